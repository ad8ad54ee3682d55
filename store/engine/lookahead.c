#include "store/engine/lookahead.h"

#include "store/keyspace/shard.h"
#include "store/memory/usage.h"

uint64_t call_luck(const struct call *c) {
    /* A nested step's address is not its own for the whole batch. */
    return c->nested || c->serving ? random_u64() : random_derive(c->lane->batch->secret, (uintptr_t)c->step);
}

static size_t window_end(const struct prefetcher *p, size_t first) {
    return MIN(first + LOOKAHEAD_OPS, p->count);
}

/* To a long string, or to free a value. Where those are rare, looking would cost more than it saves. */
static bool may_follow_pointer(const struct op *op) {
    if (!op->db || op->db->keys.boxed_count <= op->db->keys.table.count / 8) return false;
    const struct command *command = op->step->command;
    return command->acl & ACL_STRING || command->keys[0].flags & KEY_RM;
}

/* Walks into several values at once, a step each in turn. */
static void look_into_values(struct prefetcher *p, size_t first) {
    struct {
        bool (*prefetch)(struct lookahead *ahead);
        struct lookahead ahead;
    } walks[LOOKAHEAD_OPS];
    size_t walk_count = 0;

    for (size_t i = first; i < window_end(p, first); i++) {
        const struct op *op = &p->ops[i];
        if (!op->looks_into_value && !may_follow_pointer(op)) continue;
        const struct step *step = op->step;
        const struct entry *entry = pool_at_if_live(&op->db->keys.pool, *likely_ref(p, i));
        if (!entry || !entry->boxed) continue;
        const char *value = entry_value(entry);
        for (size_t line = 0; line < 3; line++) PREFETCH(value + line * CACHE_LINE);

        const struct command *command = step->command;
        bool is_subject = op->arg == command->keys[0].first || command->keys[0].keyword;
        if (!op->looks_into_value || !command->prefetch || command->prefetch_type != entry->kind ||
            !is_subject)
            continue;
        walks[walk_count].prefetch = command->prefetch;
        walks[walk_count++].ahead = (struct lookahead){.value = value,
                                                       .argv = step->argv,
                                                       .argc = step->argc,
                                                       .luck = random_derive(p->secret, (uintptr_t)step)};
    }
    while (walk_count) {
        size_t going_on = 0;
        for (size_t i = 0; i < walk_count; i++) {
            if (!walks[i].prefetch(&walks[i].ahead)) continue;
            walks[i].ahead.round++;
            if (going_on != i) walks[going_on] = walks[i];
            going_on++;
        }
        walk_count = going_on;
    }
}

static void fetch_groups(const struct prefetcher *p, size_t first) {
    const void *groups[LOOKAHEAD_OPS];
    size_t count = 0;
    for (size_t i = first, end = window_end(p, first); i < end; i++) {
        const struct op *op = &p->ops[i];
        if (LIKELY(op->db && op->db->keys.table.directory))
            groups[count++] = table_home_group(&op->db->keys.table, op->hash);
    }
    for (size_t i = 0; i < count; i++) PREFETCH(groups[i]);
}

static void fetch_stragglers(struct prefetcher *p) {
    for (size_t i = 0; i < p->straggler_count; i++) {
        const struct op *op = &p->ops[p->stragglers[i]];
        struct table_probe probe;
        const uint32_t *slot = table_first(&op->db->keys.table, op->hash, &probe);
        if (slot) pool_prefetch(&op->db->keys.pool, *likely_ref(p, p->stragglers[i]) = *slot);
    }
    p->straggler_count = 0;
}

static void fetch_entries(struct prefetcher *p, size_t first) {
    struct {
        const char *start, *last;
    } slots[LOOKAHEAD_OPS];
    size_t count = 0;
    for (size_t i = first, end = window_end(p, first); i < end; i++) {
        const struct op *op = &p->ops[i];
        *likely_ref(p, i) = REF_NONE;
        if (UNLIKELY(!op->db || !op->db->keys.table.directory)) continue;
        const struct db_keys *keys = &op->db->keys;
        const struct table_group *group = table_home_group(&keys->table, op->hash);
        uint32_t matches = table_group_matches(group, table_tag(op->hash));
        if (UNLIKELY(!matches)) {
            usage_prefetch(op->db, op->hash);
            if (group->passed) {
                PREFETCH(group + 1);
                p->stragglers[p->straggler_count++] = i;
            }
            continue;
        }
        uint32_t ref = *likely_ref(p, i) = group->refs[__builtin_ctz(matches)];
        pool_prefetch_page(&keys->pool, ref);
        const char *start = slots[count].start = pool_slot(&keys->pool, ref);
        slots[count++].last = start + MIN(pool_slot_size(&keys->pool, ref), (size_t)POOL_PREFETCHED_MAX) - 1;
        matches &= matches - 1;
        if (UNLIKELY(matches)) pool_prefetch(&keys->pool, group->refs[__builtin_ctz(matches)]);
    }
    for (size_t i = 0; i < count; i++) PREFETCH(slots[i].start);
    for (size_t i = 0; i < count; i++) {
        PREFETCH(slots[i].last);
        for (const char *at = slots[i].start + CACHE_LINE; UNLIKELY(at < slots[i].last); at += CACHE_LINE)
            PREFETCH(at);
    }
}

void prefetch_for(struct prefetcher *p, size_t first) {
    const size_t window = LOOKAHEAD_OPS;
    if (p->count == 1 && !p->ops->looks_into_value) {
        *likely_ref(p, 0) = REF_NONE;
        return;
    }
    if (first == 0) {
        fetch_groups(p, 0);
        fetch_groups(p, window);
        fetch_entries(p, 0);
    }
    fetch_stragglers(p);
    fetch_entries(p, first + window);
    fetch_groups(p, first + 2 * window);
    look_into_values(p, first);
}
