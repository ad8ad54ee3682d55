/* Building and changing a list. */
#include "core/config/setting.h"
#include "store/types/list/node.h"

SETTING(list_max_listpack_size, .name = "list-max-listpack-size", .alias = "list-max-ziplist-size",
        .type = SETTING_INT, .min = INT32_MIN, .max = INT32_MAX, .initial = "-2", .flags = SETTING_LIVE,
        .doc = "How large a list may be and stay in one allocation: a number of elements, or -1 to -5 for "
               "4, 8, 16, 32 or 64 KB.");

enum {
    NODE_COUNT_GOAL = 256, /* At most twice this keeps a seek, and the shift of tags at the front, short. */
    COUNTED_SMALL_SIZE_MAX = 8192,
    NODES_FREED_AT_ONCE = 1024, /* Fewer take less time than waking the shard's owner for the rest. */
    NODES_PER_BLOB = 4,         /* What freeing one counts as. */
};

static struct packed *as_small(struct list *list) { return (struct packed *)list; }
static struct large_list *as_large(struct list *list) { return (struct large_list *)list; }

/* Whether so many elements, with this packed_used(), may be a small list. The limit is on the size that
 * Redis's form would have, about one more byte each, so that OBJECT ENCODING changes when it does there. */
static bool fits_small(size_t count, size_t used) {
    int64_t limit = setting_list_max_listpack_size.number;
    size_t size = used + count - 1;
    if (limit < 0) return size <= (size_t)2048 << MIN(-limit, 5);
    return size <= COUNTED_SMALL_SIZE_MAX && count <= (size_t)MAX(limit, 1);
}

static size_t node_count_goal(void) {
    int64_t limit = setting_list_max_listpack_size.number;
    return limit < 0 ? NODE_COUNT_GOAL : (size_t)MIN(MAX(limit, 1), NODE_COUNT_GOAL);
}

static struct packed *node_of_blob(struct blob *blob) {
    struct packed_item address = packed_int((intptr_t)blob);
    struct packed *node = packed_of(&address, 1);
    node->flags = NODE_HOLDS_BLOB;
    return node;
}

static struct packed *node_of(struct packed_item item) {
    if (!item.ptr || item.len <= NODE_TEXT_MAX) return packed_of(&item, 1);
    struct blob *blob = blob_new(item.len);
    memcpy(blob->bytes, item.ptr, item.len);
    return node_of_blob(blob);
}

static struct packed *node_push(struct packed *node, enum list_end end, struct packed_item item) {
    return end == LIST_HEAD ? packed_push_front(node, item) : packed_push_back(node, item);
}

static struct packed *node_copy(const struct packed *node) {
    if (node_blob(node)) return node_of_blob(blob_hold(node_blob(node)));
    struct packed *copy = packed_copy(node);
    copy->flags = 0;
    return copy;
}

static void node_free(struct packed *node) {
    if (UNLIKELY(node_leave_if_lent(node))) return;
    if (node_blob(node)) blob_release(node_blob(node));
    mem_free(node);
}

static void node_replace(struct packed **node, struct packed *other) {
    node_free(*node);
    *node = other;
}

/* The node, or a copy in its stead, to be changed. */
static struct packed *writable(struct packed *node) {
    if (LIKELY(!(node->flags & NODE_LENT))) return node;
    node->flags |= NODE_LEFT;
    return node_copy(node);
}

static struct large_list *large_of(struct node_tree middle) {
    struct large_list large = {FORM_LARGE_LIST, middle.len, {packed_new(), packed_new()}, middle};
    return mem_dup(&large, sizeof large);
}

/* Puts another node at an end. The one that was there joins the middle. */
static void start_end(struct large_list *large, enum list_end end, struct packed *node) {
    struct packed *old = large->ends[end];
    large->ends[end] = node;
    if (old->count)
        node_tree_insert(&large->middle, end == LIST_HEAD ? 0 : large->middle.len, old);
    else
        mem_free(old);
}

/* Past the goal a node goes on until it fills a power of two, the sizes that waste nothing of a page. */
static inline bool end_takes(const struct packed *node, size_t count, size_t used, size_t cost) {
    if (node->flags & (NODE_HOLDS_BLOB | NODE_LENT) || cost > NODE_TEXT_MAX) return false;
    size_t goal = node_count_goal();
    size_t most = count < goal ? NODE_SIZE_MAX : (size_t)2 << (63 - __builtin_clzll(used - 1));
    return used + cost <= most && count < 2 * goal;
}

static void push_large(struct large_list *large, enum list_end end, struct packed_item item) {
    struct packed *node = large->ends[end];
    if (LIKELY(end_takes(node, node->count, packed_used(node), packed_cost(item))))
        large->ends[end] = node_push(node, end, item);
    else
        start_end(large, end, node_of(item));
    large->len++;
}

static NOINLINE void make_large(struct list **list) {
    struct packed *small = as_small(*list);
    struct large_list *large = large_of((struct node_tree){0});
    for (struct packed_pos at = packed_begin(); !packed_at_end(small, at);)
        push_large(large, LIST_TAIL, packed_next(small, &at));
    mem_free(small);
    *list = (struct list *)large;
}

/* Whether the list is small, once it has the form that these additions call for. */
static ALWAYS_INLINE bool stays_small(struct list **list, const struct str *texts, size_t count) {
    if (!is_packed(*list)) return false;
    const struct packed *small = as_small(*list);
    size_t used = packed_used(small);
    for (size_t i = 0; i < count; i++) used += texts[i].len;
    if (LIKELY(fits_small(small->count + count, used - count) && packed_has_room(small, count, used)))
        return true;
    make_large(list);
    return false;
}

/* Only at half the limit, so that a list near it does not change form back and forth. */
static void make_small_if_shrunk(struct list **list) {
    struct large_list *large = as_large(*list);
    if (LIKELY(large->middle.len > 2 * NODE_COUNT_GOAL)) return;
    size_t used = sizeof(struct packed);
    for (size_t index = 0; index < large->len;) {
        const struct packed *node = *place_of(large, index).node;
        used += packed_used(node) - sizeof *node;
        if (node_blob(node) || !fits_small(2 * large->len, 2 * used - 1)) return;
        index += node->count;
    }
    struct packed *small = writable(large->ends[LIST_HEAD]);
    while (large->middle.len) small = packed_merge(small, writable(node_tree_take(&large->middle, 0)));
    *list = (struct list *)packed_merge(small, writable(large->ends[LIST_TAIL]));
    mem_free(large);
}

struct list *list_new(void) {
    return (struct list *)packed_new();
}

void list_push(struct list **list, enum list_end end, const struct str *texts, size_t count) {
    if (!*list && count == 1 && fits_small(1, sizeof(struct packed) - 1 + texts->len)) {
        struct packed_item item = packed_item_of(*texts);
        *list = (struct list *)packed_of(&item, 1);
        return;
    }
    if (!*list) *list = list_new();
    bool small = stays_small(list, texts, count);
    for (size_t i = 0; i < count; i++) {
        struct packed_item item = packed_item_of(texts[i]);
        if (!small)
            push_large(as_large(*list), end, item);
        else
            *list = (struct list *)node_push(as_small(*list), end, item);
    }
}

/* Appends as many as the tail takes, and at least one. Returns how many. */
static size_t append_run(struct large_list *large, const struct packed_item *items, size_t count) {
    struct packed *tail = large->ends[LIST_TAIL];
    size_t run = 0;
    for (size_t used = packed_used(tail); run < count; run++) {
        size_t cost = packed_cost(items[run]);
        if (!end_takes(tail, tail->count + run, used, cost)) break;
        used += cost;
    }
    if (!run) {
        push_large(large, LIST_TAIL, *items);
        return 1;
    }
    large->ends[LIST_TAIL] = packed_append(tail, items, run);
    large->len += run;
    return run;
}

void list_append(struct list **list, const struct str *texts, size_t count) {
    struct packed_item items[LIST_BATCH];
    for (size_t i = 0; i < count; i++) items[i] = packed_item_of(texts[i]);
    if (!*list) *list = list_new();
    if (stays_small(list, texts, count))
        *list = (struct list *)packed_append(as_small(*list), items, count);
    else
        for (size_t done = 0; done < count;) done += append_run(as_large(*list), items + done, count - done);
}

static bool is_end(const struct large_list *large, struct place place) {
    return place.node == &large->ends[LIST_HEAD] || place.node == &large->ends[LIST_TAIL];
}

static size_t in_middle(const struct large_list *large, size_t index) {
    return index - large->ends[LIST_HEAD]->count;
}

/* Makes this element the first of a node. */
static void split_before(struct large_list *large, size_t index) {
    struct place place = place_of(large, index);
    if (place.first == index) return;
    if (is_end(large, place)) start_end(large, (enum list_end)(place.node - large->ends), packed_new());
    place = place_of(large, index);
    *place.node = writable(*place.node);
    struct packed *rest = packed_split(place.node, packed_seek(*place.node, index - place.first));
    node_tree_recount(&large->middle, in_middle(large, place.first), -(ptrdiff_t)rest->count);
    node_tree_insert(&large->middle, in_middle(large, index), rest);
}

/* Joins the two middle nodes that meet here, if they are much smaller than they might be. */
static void join_at(struct node_tree *middle, size_t boundary) {
    if (boundary == 0 || boundary >= middle->len) return;
    size_t first;
    const struct packed *right = *node_tree_find(middle, boundary, &first);
    const struct packed *left = *node_tree_find(middle, boundary - 1, &first);
    if (left == right || node_blob(left) || node_blob(right) ||
        (size_t)left->count + right->count > node_count_goal() ||
        packed_used(left) + packed_used(right) > NODE_SIZE_MAX * 3 / 4)
        return;
    struct packed *taken = node_tree_take(middle, boundary);
    node_tree_recount(middle, first, taken->count);
    struct packed **node = node_tree_find(middle, first, &first);
    *node = packed_merge(writable(*node), writable(taken));
}

static void split_if_oversized(struct large_list *large, const struct packed *node, size_t first) {
    size_t count = node->count;
    if (count < 2 || (packed_used(node) <= NODE_SIZE_MAX && count <= 2 * node_count_goal())) return;
    split_before(large, first + count / 2);
    split_if_oversized(large, *place_of(large, first + count / 2).node, first + count / 2);
    split_if_oversized(large, *place_of(large, first).node, first);
}

/* Brings the counts and bounds up to date after a node has been edited. */
static void settle(struct large_list *large, struct place place, ptrdiff_t change) {
    struct packed *node = *place.node;
    size_t count = node->count;
    large->len += (size_t)change;
    if (change && !is_end(large, place)) {
        size_t first = in_middle(large, place.first);
        if (count)
            node_tree_recount(&large->middle, first, change);
        else
            mem_free(node_tree_take(&large->middle, first));
        if (change < 0) {
            join_at(&large->middle, first + count);
            if (count) join_at(&large->middle, first);
        }
    }
    if (change >= 0) split_if_oversized(large, node, place.first);
}

static void delete_in_node(struct packed **node, size_t index, size_t count) {
    if (count == (*node)->count)
        node_replace(node, packed_new());
    else
        *node = packed_delete(writable(*node), packed_seek(*node, index), count);
}

static void insert_large(struct large_list *large, size_t index, struct str text) {
    struct packed_item item = packed_item_of(text);
    if (index == 0 || index == large->len) {
        push_large(large, index ? LIST_TAIL : LIST_HEAD, item);
        return;
    }
    struct place place = place_of(large, index);
    if (text.len <= NODE_TEXT_MAX && node_blob(*place.node)) place = place_of(large, index - 1);
    if (text.len <= NODE_TEXT_MAX && !node_blob(*place.node)) {
        *place.node =
            packed_insert(writable(*place.node), packed_seek(*place.node, index - place.first), &item, 1);
        settle(large, place, 1);
        return;
    }
    split_before(large, index);
    node_tree_insert(&large->middle, in_middle(large, index), node_of(item));
    large->len++;
}

void list_insert(struct list **list, size_t index, struct str text) {
    if (stays_small(list, &text, 1)) {
        struct packed_item item = packed_item_of(text);
        *list = (struct list *)packed_insert(as_small(*list), packed_seek(as_small(*list), index), &item, 1);
    } else {
        insert_large(as_large(*list), index, text);
    }
}

void list_set(struct list **list, size_t index, struct str text) {
    if (stays_small(list, &text, 1)) {
        *list = (struct list *)packed_replace(as_small(*list), packed_seek(as_small(*list), index),
                                              packed_item_of(text));
        return;
    }
    struct large_list *large = as_large(*list);
    struct place place = place_of(large, index);
    if (text.len <= NODE_TEXT_MAX && !node_blob(*place.node)) {
        *place.node = packed_replace(writable(*place.node), packed_seek(*place.node, index - place.first),
                                     packed_item_of(text));
        settle(large, place, 0);
    } else {
        delete_in_node(place.node, index - place.first, 1);
        settle(large, place, -1);
        insert_large(large, index, text);
    }
    make_small_if_shrunk(list);
}

static void drop_from_node(struct packed **node, enum list_end end, size_t count) {
    if (count == 1 && !((*node)->flags & (NODE_HOLDS_BLOB | NODE_LENT)))
        *node = end == LIST_HEAD ? packed_pop_front(*node) : packed_pop_back(*node);
    else if (count)
        delete_in_node(node, end == LIST_HEAD ? 0 : (*node)->count - count, count);
}

/* Detaches the whole nodes among the `count` elements of the middle that are nearest an end. */
static struct node_tree cut_middle(struct node_tree *middle, enum list_end end, size_t count) {
    if (count >= middle->len) return node_tree_split(middle, 0);
    size_t first;
    const struct packed *last_kept =
        *node_tree_find(middle, end == LIST_HEAD ? count : middle->len - count - 1, &first);
    if (end == LIST_TAIL) return node_tree_split(middle, first + last_kept->count);
    struct node_tree kept = node_tree_split(middle, first), cut = *middle;
    *middle = kept;
    return cut;
}

/* For more elements than the end's node has. */
static NOINLINE struct list *drop_across_nodes(struct large_list *large, enum list_end end, size_t count) {
    struct packed **node = &large->ends[end];
    count -= (*node)->count;
    drop_from_node(node, end, (*node)->count);
    struct node_tree cut = count > 1 ? cut_middle(&large->middle, end, count) : (struct node_tree){0};
    if (large->middle.len)
        node_replace(node, node_tree_take(&large->middle, end == LIST_HEAD ? 0 : large->middle.len - 1));
    else
        node = &large->ends[!end];
    drop_from_node(node, end, count - cut.len);
    return cut.len ? (struct list *)large_of(cut) : NULL;
}

struct list *list_drop(struct list **list, enum list_end end, size_t count) {
    if (is_packed(*list)) {
        struct packed *small = as_small(*list);
        drop_from_node(&small, end, count);
        *list = (struct list *)small;
        return NULL;
    }
    struct large_list *large = as_large(*list);
    struct list *dropped = NULL;
    if (LIKELY(count <= large->ends[end]->count))
        drop_from_node(&large->ends[end], end, count);
    else
        dropped = drop_across_nodes(large, end, count);
    large->len -= count;
    make_small_if_shrunk(list);
    return dropped;
}

/* Removes the match that a cursor has just passed, and further ones in the same node. */
static size_t remove_in_node(struct packed **node, struct packed_pos at, enum list_end from,
                             struct packed_item item, size_t most) {
    if (node_blob(*node)) {
        delete_in_node(node, 0, 1);
        return 1;
    }
    if (from == LIST_HEAD) packed_prev(*node, &at);
    size_t removed = 0;
    do *node = packed_delete(writable(*node), at, 1);
    while (++removed < most &&
           (from == LIST_HEAD ? packed_find(*node, &at, item, 1) : packed_find_back(*node, &at, item)));
    return removed;
}

size_t list_remove(struct list **list, enum list_end from, struct str text, size_t most) {
    size_t removed = 0;
    /* `kept` counts the elements, from that end, that have been looked at and stay. */
    for (size_t kept = 0, len, index; removed < most && kept < (len = list_len(*list));) {
        struct list_cursor cursor =
            from == LIST_HEAD ? list_before(*list, kept) : list_after(*list, len - kept - 1);
        if (!list_find(&cursor, from, text, len, &index)) break;
        if (is_packed(*list)) {
            struct packed *small = as_small(*list);
            removed = remove_in_node(&small, cursor.at, from, packed_item_of(text), most);
            *list = (struct list *)small;
            return removed;
        }
        struct place place = place_of(as_large(*list), index);
        size_t count = remove_in_node(place.node, cursor.at, from, packed_item_of(text), most - removed);
        kept = from == LIST_HEAD ? place.first + (*place.node)->count : len - count - place.first;
        settle(as_large(*list), place, -(ptrdiff_t)count);
        removed += count;
    }
    if (removed) make_small_if_shrunk(list);
    return removed;
}

struct list *list_copy(const struct list *list) {
    if (is_packed(list)) return (struct list *)packed_copy((const struct packed *)list);
    const struct large_list *large = (const struct large_list *)list;
    struct large_list copy = *large;
    copy.middle = node_tree_copy(&large->middle, node_copy);
    for (size_t end = 0; end < ARRAY_LEN(copy.ends); end++) copy.ends[end] = node_copy(large->ends[end]);
    return mem_dup(&copy, sizeof copy);
}

struct packed **list_lend_nodes(struct large_list *large, size_t *count) {
    enum { AHEAD = 16 };
    struct packed **nodes = mem_alloc((node_tree_list(&large->middle, NULL) + 2) * sizeof(struct packed *));
    size_t lent = 0;
    if (large->ends[LIST_HEAD]->count) nodes[lent++] = large->ends[LIST_HEAD];
    lent += node_tree_list(&large->middle, nodes + lent);
    if (large->ends[LIST_TAIL]->count) nodes[lent++] = large->ends[LIST_TAIL];
    for (size_t i = 0; i < lent; i++) {
        if (i + AHEAD < lent) PREFETCH(nodes[i + AHEAD]);
        nodes[i]->flags |= NODE_LENT;
    }
    *count = lent;
    return nodes;
}

void list_return_node(struct packed *node) {
    if (node_end_loan(node)) node_free(node);
}

static size_t node_bytes(const struct packed *node) { return mem_size(node) + mem_size(node_blob(node)); }

size_t list_bytes(const struct list *list, size_t samples) {
    if (is_packed(list)) return mem_size(list);
    const struct large_list *large = (const struct large_list *)list;
    size_t bytes = node_tree_estimate(&large->middle, node_bytes, samples);
    return bytes + mem_size(list) + node_bytes(large->ends[LIST_HEAD]) + node_bytes(large->ends[LIST_TAIL]);
}

bool list_free_some(struct list *list) {
    if (!is_packed(list)) {
        struct large_list *large = as_large(list);
        for (size_t work = 0; work < NODES_FREED_AT_ONCE && large->middle.len;) {
            struct packed *nodes[NODE_TREE_FANOUT];
            size_t count = node_tree_take_last(&large->middle, nodes);
            for (size_t i = 0; i < count; i++) PREFETCH(nodes[i]);
            for (size_t i = 0; i < count; i++) {
                work += node_blob(nodes[i]) ? NODES_PER_BLOB : 1;
                node_free(nodes[i]);
            }
        }
        if (large->middle.len) return false;
        node_free(large->ends[LIST_HEAD]);
        node_free(large->ends[LIST_TAIL]);
    }
    mem_free(list);
    return true;
}
