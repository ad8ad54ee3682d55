/* Making, changing and dropping indexes and their aliases. */
#include "store/cluster/routes.h"
#include "store/commands/key/lifetime.h"
#include "store/commands/search/shared.h"

#define FIELD_SYNTAX                                                                                         \
    "(field [AS alias] <TEXT|TAG|NUMERIC|GEO> [WEIGHT weight:double] [NOSTEM] [SEPARATOR separator] "        \
    "[CASESENSITIVE] [SORTABLE] [UNF] [NOINDEX])..."

static void reply_done(struct call *c) {
    effect_changed_no_key(c);
    reply_ok(c);
}

/* A query that follows in the same pipeline has to find that the index is not ready. */
static enum verdict admit_create(struct batch *batch, struct step *step) {
    (void)batch, (void)step;
    return ADMITTED_LAST;
}

static void cmd_create(struct call *c) {
    if (c->db_index) return reply_error(c, "Cannot create index on db != 0");
    if (catalog_find(c->argv[1])) return reply_error(c, "Index already exists");
    struct buf why = {0};
    struct schema *schema = schema_parse(c->argv, c->argc, &why);
    if (!schema) return reply_why(c, &why);
    if (!may_use_index(c, schema)) return schema_free(schema);
    catalog_add(schema, c->expiry_ms);
    if (effects_recorded()) effect_restate(c, schema->argv, (size_t)schema->argc);
    reply_done(c);
}
SEARCH_COMMAND(create, .name = "ft.create", .handler = cmd_create, .admit = admit_create, .arity = -2,
               .flags = CMD_WRITE | CMD_DENYOOM,
               .docs = {
                   "search", "1.0.0", "O(1), and then O(N) in slices for N keys",
                   "index [ON HASH] [PREFIX count:int prefix...] [LANGUAGE language] [SCORE score:double] "
                   "[MAXTEXTFIELDS] [STOPWORDS count:int [word...]] SCHEMA " FIELD_SYNTAX,
                   "Define a search index over hashes."});

static void cmd_alter(struct call *c) {
    struct search_index *index = arg_index(c, 1);
    if (!index) return;
    struct buf why = {0};
    struct reader reader = {c->argv, c->argc, 2, &why};
    struct schema *schema = NULL;
    if (reader_take(&reader, "SCHEMA") && reader_take(&reader, "ADD"))
        schema = schema_with_fields(index->schema, (struct str_list){c->argv + 4, (size_t)c->argc - 4}, &why);
    else
        reader_refuse_next(&reader);
    if (!schema) return reply_why(c, &why);
    catalog_widen(index, schema, c->expiry_ms);
    reply_done(c);
}
SEARCH_COMMAND(alter, .name = "ft.alter", .handler = cmd_alter, .arity = -5, .flags = CMD_WRITE | CMD_DENYOOM,
               .docs = {"search", "1.0.0", "O(1), and then O(N) in slices for N keys",
                        "index SCHEMA ADD " FIELD_SYNTAX, "Add fields to an index."});

/* Stops, and returns false, when `visit` does. */
static bool each_document(struct call *c, struct search_index *index,
                          bool (*visit)(struct call *c, struct str key)) {
    for (int i = 0; i < shard_count; i++) {
        const struct portion *portion = catalog_ready_portion(index, i, c->expiry_ms);
        VEC_EACH (segment, &portion->segments)
            DOCSET_EACH (walk, &(*segment)->live)
                if (!visit(c, portion_key(portion, *segment, (doc_id)walk.doc))) return false;
    }
    return true;
}

static bool may_delete(struct call *c, struct str key) {
    return !user_judge(c->caller->user, command_find(STR("del")), (struct str[]){STR("DEL"), key}, 2).reason;
}

static bool delete_document(struct call *c, struct str name) {
    if (routes_hide(name)) return true; /* It may be a copy that is about to be the only one. */
    struct key key = call_key_named(c, 0, name);
    if (key_delete(&key) && !key.call->unjournalled) EFFECT_ASIDE_IN(&key, STR("DEL"), name);
    return true;
}

static void drop(struct call *c, const char *keyword, bool deletes_by_default) {
    struct buf why = {0};
    struct reader reader = {c->argv, c->argc, 2, &why};
    bool deletes = reader_take(&reader, keyword) != deletes_by_default;
    reader_take(&reader, ""); /* What redis-py sends in place of the keyword. */
    if (reader_has_more(&reader) && !reader_refuse_next(&reader)) return reply_why(c, &why);
    struct search_index *index = arg_index(c, 1);
    if (!index) return;
    if (deletes && caller_is_restricted(c->caller) && !each_document(c, index, may_delete))
        return reply_error(c, ERR_INDEX_FORBIDDEN);
    catalog_withdraw(index); /* So it stays as it is while its keys are deleted. */
    if (deletes) each_document(c, index, delete_document);
    EFFECT_RESTATE(c, STR("FT.DROPINDEX"), index->schema->name);
    search_index_free(index);
    reply_done(c);
}

static void cmd_dropindex(struct call *c) { drop(c, "DD", false); }
SEARCH_COMMAND(dropindex, .name = "ft.dropindex", .handler = cmd_dropindex, .arity = -2, .flags = CMD_WRITE,
               .docs = {"search", "2.0.0", "O(1), or with DD O(N) for N documents", "index [DD]",
                        "Remove an index, and with DD its hashes too."});

static void cmd_drop(struct call *c) { drop(c, "KEEPDOCS", true); }
SEARCH_COMMAND(drop, .name = "ft.drop", .handler = cmd_drop, .arity = -2, .flags = CMD_WRITE,
               .docs = {"search", "1.0.0", "O(N) for N documents", "index [KEEPDOCS]",
                        "Remove an index, and its hashes unless they are to be kept.", "2.0.0",
                        "FT.DROPINDEX"});

static void set_alias(struct call *c, bool may_exist) {
    struct search_index *index = catalog_find(c->argv[2]), *taken = catalog_find(c->argv[1]);
    if (!index || !str_equal(index->schema->name, c->argv[2]))
        return reply_error(c, ERR_UNKNOWN_INDEX " (or name is an alias itself)");
    if (!may_use_index(c, index->schema) || (taken && !may_use_index(c, taken->schema))) return;
    if (taken && str_equal(taken->schema->name, c->argv[1]))
        return reply_error(c, "Alias conflicts with an existing index name");
    if (taken && !may_exist) return reply_error(c, "Alias already exists");
    catalog_remove_alias(c->argv[1]);
    catalog_add_alias(index, c->argv[1]);
    reply_done(c);
}

static void cmd_aliasadd(struct call *c) { set_alias(c, false); }
SEARCH_COMMAND(aliasadd, .name = "ft.aliasadd", .handler = cmd_aliasadd, .arity = 3,
               .flags = CMD_WRITE | CMD_DENYOOM,
               .docs = {"search", "1.0.0", "O(1)", "alias index", "Give an index another name."});

static void cmd_aliasupdate(struct call *c) { set_alias(c, true); }
SEARCH_COMMAND(aliasupdate, .name = "ft.aliasupdate", .handler = cmd_aliasupdate, .arity = 3,
               .flags = CMD_WRITE | CMD_DENYOOM,
               .docs = {"search", "1.0.0", "O(1)", "alias index",
                        "Give an index another name, taking it from any index that has it."});

static void cmd_aliasdel(struct call *c) {
    if (!catalog_find_alias(c->argv[1])) return reply_error(c, "Alias does not exist");
    if (!arg_index(c, 1)) return;
    catalog_remove_alias(c->argv[1]);
    reply_done(c);
}
SEARCH_COMMAND(aliasdel, .name = "ft.aliasdel", .handler = cmd_aliasdel, .arity = 2, .flags = CMD_WRITE,
               .docs = {"search", "1.0.0", "O(1)", "alias", "Remove an alias."});
