/* Adding and removing the skiplist's items. */
#include "store/types/zset/balance.h"

enum { APPENDED_TOGETHER = 32, POPS_FORESEEN = 3, FREE_WORK_PER_CALL = 1024, FREE_WORK_PER_BLOCK = 8 };

static void hash_refs(const struct table_owner *owner, const uint32_t *refs, size_t count, uint64_t *hashes) {
    enum { AHEAD = 16 };
    const struct skiplist *list = CONTAINER_OF(owner, struct skiplist, owner);
    for (size_t i = 0; i < count + AHEAD; i++) {
        if (i < count) record_prefetch(skiplist_record(list, refs[i]));
        if (i >= AHEAD) hashes[i - AHEAD] = record_hash(skiplist_record(list, refs[i - AHEAD]));
    }
}

struct skiplist *skiplist_new(size_t expected_count) {
    struct skiplist *list = mem_alloc(sizeof *list);
    *list = (struct skiplist){.form = FORM_SKIPLIST, .owner = {hash_refs}, .first_unused = NO_LEAF_NUMBER};
    list->top = &balance_new_leaf(list)->node;
    table_reserve(&list->members, expected_count);
    return list;
}

/* Frees the last block that has no children, and returns how much work that was. */
static size_t free_last_block(struct skiplist *list) {
    struct node *node = list->top;
    unsigned height = list->height;
    for (; height && node->count; height--) node = as_guide(node)->children[node->count - 1];
    size_t work = FREE_WORK_PER_BLOCK + node->count;
    for (unsigned i = 0; list->had_long_member && i < node->count; i++)
        record_free(leaf_record(as_leaf(node), i));
    if (node->parent)
        mem_free(node->parent->texts[--node->parent->node.count]);
    else
        list->top = NULL;
    mem_free(node);
    return work;
}

/* Each child that is measured stands for the members of those that are skipped after it. */
static double long_bytes_below(struct node *node, unsigned height, size_t samples) {
    double bytes = 0;
    if (!height) {
        for (unsigned i = 0; i < node->count; i++) {
            const uint8_t *record = leaf_record(as_leaf(node), i);
            if (record_is_long(record)) bytes += (double)mem_size(record_long_member(record));
        }
        return bytes;
    }
    const struct guide *guide = as_guide(node);
    size_t taken = MIN(samples, (size_t)node->count);
    for (size_t i = 0; i < taken; i++) {
        size_t first = i * node->count / taken, members = 0;
        for (size_t slot = first; slot < (i + 1) * node->count / taken; slot++) members += guide->sizes[slot];
        bytes += long_bytes_below(guide->children[first], height - 1, samples / taken) * (double)members /
                 MAX(guide->sizes[first], 1U);
    }
    return bytes;
}

size_t skiplist_bytes(const struct skiplist *list, size_t samples) {
    return mem_size(list) + mem_size(list->leaves.items) + list->members.bytes + list->block_bytes +
           (list->had_long_member ? (size_t)long_bytes_below(list->top, list->height, samples) : 0);
}

bool skiplist_free_some(struct skiplist *list) {
    for (size_t work = 0; list->top; work += free_last_block(list))
        if (work >= FREE_WORK_PER_CALL) return false;
    if (!table_free_some(&list->members)) return false;
    VEC_FREE(&list->leaves);
    mem_free(list);
    return true;
}

static void add_to_sizes(struct skiplist *list, const struct leaf *leaf, int change) {
    list->count += (uint32_t)change;
    for (const struct node *node = &leaf->node; node->parent; node = &node->parent->node)
        node->parent->sizes[node->slot] += (uint32_t)change;
}

/* Returns the record's reference, for the caller to put in the member index. */
static uint32_t link_record(struct skiplist *list, struct zset_place place, const uint8_t *record) {
    unsigned cell;
    for (;;) {
        observer_warn(list->observer, as_leaf(place.node)->number);
        cell = leaf_insert(as_leaf(place.node), place.index, record);
        if (LIKELY(cell != NO_CELL)) break;
        balance_make_room(list, place, record_item(record));
        place = skiplist_place_for(list, record_item(record));
    }
    add_to_sizes(list, place.node, 1);
    return ref_of(place.node, cell);
}

/* The member index no longer points at them. */
static void unlink_records(struct skiplist *list, struct zset_place first, unsigned count) {
    struct leaf *leaf = as_leaf(first.node);
    leaf_remove(leaf, first.index, count);
    add_to_sizes(list, leaf, -(int)count);
    balance_settle(list, leaf);
}

static uint32_t add(struct skiplist *list, struct zset_place place, struct zset_item item, uint64_t hash) {
    uint8_t record[RECORD_MAX];
    record_write(record, item, hash);
    list->had_long_member |= record_is_long(record);
    uint32_t ref = link_record(list, place, record);
    table_insert(&list->members, hash, ref, &list->owner);
    return ref;
}

static void rescore(struct skiplist *list, uint32_t *slot, struct zset_item item) {
    uint8_t record[RECORD_MAX];
    record_rescore(record, skiplist_record(list, *slot), item.score);
    struct zset_place old = skiplist_place_of(list, *slot);
    observer_warn(list->observer, as_leaf(old.node)->number);
    *slot = REF_NONE; /* Another record may be given the old reference meanwhile. */
    unlink_records(list, old, 1);
    *slot = link_record(list, skiplist_place_for(list, item), record);
}

enum zset_outcome skiplist_put(struct skiplist *list, struct str member, double *score, unsigned conditions) {
    uint64_t hash = hash_bytes(member);
    struct table_probe probe;
    uint32_t *slot = skiplist_find(list, member, hash, &probe);
    if (!slot) {
        if (conditions & ZSET_ONLY_EXISTING) return ZSET_DECLINED;
        struct zset_item item = {member, *score};
        add(list, skiplist_place_for(list, item), item, hash);
        return ZSET_ADDED;
    }
    enum zset_outcome outcome =
        zset_judge_update(record_score(skiplist_record(list, *slot)), score, conditions);
    if (outcome == ZSET_UPDATED) rescore(list, slot, (struct zset_item){member, *score});
    return outcome;
}

void skiplist_append(struct skiplist *list, const struct zset_item *items, size_t count) {
    const struct leaf *last = skiplist_end_leaf(list, true);
    for (size_t done = 0; done < count; done += APPENDED_TOGETHER) {
        uint64_t hashes[APPENDED_TOGETHER];
        size_t together = MIN(count - done, (size_t)APPENDED_TOGETHER);
        for (size_t i = 0; i < together; i++) PREFETCH(items[done + i].member.ptr);
        for (size_t i = 0; i < together; i++) {
            hashes[i] = hash_bytes(items[done + i].member);
            table_prefetch(&list->members, hashes[i]);
        }
        for (size_t i = 0; i < together; i++)
            last = skiplist_leaf(
                list, add(list, (struct zset_place){last, last->node.count}, items[done + i], hashes[i]));
    }
}

bool skiplist_remove(struct skiplist *list, struct str member) {
    struct table_probe probe;
    const uint32_t *slot = skiplist_find(list, member, hash_bytes(member), &probe);
    if (!slot) return false;
    uint32_t ref = *slot;
    observer_warn(list->observer, skiplist_leaf(list, ref)->number);
    table_remove(&list->members, &probe, slot, &list->owner);
    record_free(skiplist_record(list, ref));
    unlink_records(list, skiplist_place_of(list, ref), 1);
    return true;
}

/* One pop is usually followed by more, so this starts loading the index slot of a later one. */
static void foresee_pops(const struct skiplist *list, const struct leaf *leaf, bool highest) {
    if (leaf->node.count <= POPS_FORESEEN) return;
    unsigned index = highest ? leaf->node.count - 1U - POPS_FORESEEN : POPS_FORESEEN;
    table_prefetch(&list->members, record_hash(leaf_record(leaf, index)));
}

void skiplist_remove_ranks(struct skiplist *list, size_t first, size_t count) {
    while (count) {
        struct zset_place place = skiplist_place_at(list, first);
        const struct leaf *leaf = place.node;
        unsigned here = (unsigned)MIN(count, (size_t)leaf->node.count - place.index);
        if (count == 1) foresee_pops(list, leaf, first > 0);
        observer_warn(list->observer, leaf->number);
        uint64_t hashes[LEAF_ITEMS_MAX];
        skiplist_hash_run(list, leaf, place.index, here, hashes);
        for (unsigned i = 0; i < here; i++) {
            unsigned cell = leaf->order[place.index + i];
            struct table_probe probe;
            const uint32_t *slot = skiplist_slot_of(list, ref_of(leaf, cell), hashes[i], &probe);
            table_remove(&list->members, &probe, slot, &list->owner);
            record_free(leaf_cell(leaf, cell));
        }
        unlink_records(list, place, here);
        count -= here;
    }
}
