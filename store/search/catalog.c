#include "store/search/catalog.h"

#include "core/base/clock.h"
#include "store/engine/rules.h"
#include "store/keyspace/chores.h"
#include "store/persist/capture.h"
#include "store/search/hooks.h"
#include "store/search/unready.h"

/* So small a database is not worth slices. */
enum { KEYS_SCANNED_AT_ONCE = 2048 };

static VEC(struct search_index *) indexes;

size_t catalog_count(void) { return indexes.count; }
struct search_index *catalog_at(size_t i) {
    return indexes.items[i];
}

static struct buf *alias_in(const struct search_index *index, struct str name) {
    VEC_EACH (alias, &index->aliases)
        if (str_equal(buf_str(alias), name)) return alias;
    return NULL;
}

struct search_index *catalog_find_alias(struct str alias) {
    VEC_EACH (index, &indexes)
        if (alias_in(*index, alias)) return *index;
    return NULL;
}

struct search_index *catalog_find(struct str name) {
    VEC_EACH (index, &indexes)
        if (str_equal((*index)->schema->name, name)) return *index;
    return catalog_find_alias(name);
}

void catalog_add_alias(struct search_index *index, struct str alias) {
    struct buf copy = {0};
    buf_append(&copy, alias);
    *VEC_PUSH(&index->aliases) = copy;
    if (index->unready_count) unready_add(alias);
}

void catalog_remove_alias(struct str name) {
    struct search_index *index = catalog_find_alias(name);
    if (!index) return;
    unready_remove(name);
    struct buf *alias = alias_in(index, name);
    buf_free(alias);
    *alias = index->aliases.items[--index->aliases.count];
}

static void each_name(const struct search_index *index, void (*visit)(struct str name)) {
    visit(index->schema->name);
    VEC_EACH (alias, &index->aliases) visit(buf_str(alias));
}

static void note_progress(struct search_index *index, struct portion *portion) {
    if (!portion->is_unready || portion->is_scanning) return;
    portion->is_unready = false;
    if (!--index->unready_count) each_name(index, unready_remove);
}

struct portion *catalog_ready_portion(struct search_index *index, int shard, int64_t now_ms) {
    struct portion *portion = index->portions[shard];
    if (portion->is_unready) portion_scan(portion, ALL_KEYS, now_ms);
    note_progress(index, portion);
    portion_expire(portion, now_ms);
    return portion;
}

static void scan(struct search_index *index, int64_t now_ms) {
    size_t key_count = 0;
    for (int i = 0; i < shard_count; i++) key_count += shards[i].dbs[0].keys.table.count;
    /* Nobody is kept waiting during a load, and what follows it must find the index complete. */
    bool at_once = key_count <= KEYS_SCANNED_AT_ONCE || rules_now() & 1U << RULE_LOADING;
    for (int i = 0; i < shard_count; i++) {
        portion_rescan(index->portions[i], index->schema);
        if (at_once) portion_scan(index->portions[i], ALL_KEYS, now_ms);
        note_progress(index, index->portions[i]);
    }
}

static void make_portions(struct search_index *index, int64_t now_ms) {
    for (int i = 0; i < shard_count; i++) {
        index->portions[i] = portion_new(index->schema, &shards[i].dbs[0]);
        index->portions[i]->is_unready = true;
    }
    index->unready_count = shard_count;
    each_name(index, unready_add);
    scan(index, now_ms);
}

static void dispose_portions(struct search_index *index) {
    for (int i = 0; i < shard_count; i++) portion_dispose(index->portions[i]);
}

void catalog_add(struct schema *schema, int64_t now_ms) {
    struct search_index *index = mem_zalloc(sizeof *index + (size_t)shard_count * sizeof(void *));
    index->schema = schema;
    *VEC_PUSH(&indexes) = index;
    effects_hear(HEARER_SEARCH, true);
    make_portions(index, now_ms);
}

void catalog_widen(struct search_index *index, struct schema *schema, int64_t now_ms) {
    schema_free(index->schema);
    index->schema = schema;
    scan(index, now_ms);
}

void catalog_withdraw(struct search_index *gone) {
    size_t kept = 0;
    VEC_EACH (index, &indexes)
        if (*index != gone) indexes.items[kept++] = *index;
    indexes.count = kept;
    effects_hear(HEARER_SEARCH, kept);
}

void search_index_free(struct search_index *gone) {
    each_name(gone, unready_remove);
    dispose_portions(gone);
    VEC_EACH (alias, &gone->aliases) buf_free(alias);
    VEC_FREE(&gone->aliases);
    schema_free(gone->schema);
    mem_free(gone);
}

void search_drop_all(void) {
    VEC_EACH (index, &indexes) search_index_free(*index);
    VEC_FREE(&indexes);
    effects_hear(HEARER_SEARCH, false);
}

void search_start_over(int64_t now_ms) {
    VEC_EACH (index, &indexes) {
        dispose_portions(*index);
        make_portions(*index, now_ms);
    }
}

void search_note_written(const struct key *key, bool is_going) {
    if (key->db->index) return;
    VEC_EACH (index, &indexes) {
        if (!schema_covers((*index)->schema, key->name)) continue;
        const struct entry *entry = is_going ? NULL : db_find_raw(key->db, key->name, key->hash);
        portion_note((*index)->portions[key->db->shard->index], key->name, key->hash, entry,
                     key->call->expiry_ms);
    }
}

static bool index_chore(struct call *c, int64_t end_us) {
    VEC_EACH (index, &indexes) {
        struct portion *portion = (*index)->portions[c->shard->index];
        while (portion_work(portion, c->now_ms)) {
            note_progress(*index, portion);
            if (clock_monotonic_us() >= end_us) return true;
        }
        chores_due_by(c->shard, portion_due_ms(portion));
    }
    return false;
}
CHORE(index_chore);

static void save_definitions(struct rdb_writer *writer) {
    struct output commands = {0};
    VEC_EACH (index, &indexes) {
        const struct schema *schema = (*index)->schema;
        output_command(&commands, schema->argv, (size_t)schema->argc);
        VEC_EACH (alias, &(*index)->aliases)
            output_command(&commands, (struct str[]){STR("FT.ALIASADD"), buf_str(alias), schema->name}, 3);
    }
    if (commands.len)
        rdb_put_aux(writer, STR(SEARCH_SNAPSHOT_FIELD), (struct str){commands.bytes, commands.len});
    output_free(&commands);
}
AT_START(register_search_preamble) { capture_register_preamble(save_definitions); }
