/* Adding items to a Bloom filter, and asking after them. */
#include "core/base/real.h"
#include "store/commands/bloom/open.h"
#include "store/commands/shared/replies.h"

enum { BATCH = 16, HOOK_COVERS = 4 };

static bool prefetch_items(struct lookahead *ahead) {
    for (int i = 2; i < MIN(ahead->argc, 2 + HOOK_COVERS); i++)
        bloom_prefetch(ahead->value, bloom_hash_of(ahead->value, ahead->argv[i]));
    return false;
}

/* For a loop over argv[first], argv[first + 1] and so on, whose cache misses then overlap. */
struct hashes {
    int first;
    struct bloom_hash batch[BATCH];
};

static struct bloom_hash hash_in_turn(struct call *c, const struct bloom *bloom, struct hashes *hashes,
                                      int index) {
    int place = (index - hashes->first) % BATCH;
    for (int i = 0; !place && i < MIN(c->argc - index, BATCH); i++) {
        hashes->batch[i] = bloom_hash_of(bloom, c->argv[index + i]);
        bloom_prefetch(bloom, hashes->batch[i]);
    }
    return hashes->batch[place];
}

/* For these two a key of another type is an empty filter. */
static const struct bloom *find_to_ask(struct call *c) {
    struct key key = call_key(c, 1);
    const struct entry *entry = db_find(&key);
    return entry && entry->kind == KIND_BLOOM ? entry_value(entry) : NULL;
}

static void cmd_bf_exists(struct call *c) {
    const struct bloom *bloom = find_to_ask(c);
    reply_boolean(c, bloom && bloom_contains(bloom, bloom_hash_of(bloom, c->argv[2])));
}
COMMAND(bf_exists, .name = "bf.exists", .handler = cmd_bf_exists, .arity = 3,
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_BLOOM, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)},
        .prefetch = prefetch_items, .prefetch_type = KIND_BLOOM,
        .docs = {"bf", "1.0.0", "O(L) for L layers", "key item",
                 "Say whether an item may have been added to a Bloom filter. A no is certain."});

static void cmd_bf_mexists(struct call *c) {
    const struct bloom *bloom = find_to_ask(c);
    struct hashes hashes = {.first = 2};
    reply_array(c, (size_t)c->argc - 2);
    for (int i = 2; i < c->argc; i++)
        reply_boolean(c, bloom && bloom_contains(bloom, hash_in_turn(c, bloom, &hashes, i)));
}
COMMAND(bf_mexists, .name = "bf.mexists", .handler = cmd_bf_mexists, .arity = -3,
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_BLOOM, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)},
        .prefetch = prefetch_items, .prefetch_type = KIND_BLOOM,
        .docs = {"bf", "1.0.0", "O(N*L) for N items and L layers", "key item...",
                 "Say of each item whether it may have been added to a Bloom filter."});

enum outcome { WAS_THERE, ADDED, REFUSED };

/* Replies too. */
static enum outcome add(struct call *c, struct bloom *bloom, struct bloom_hash hash, bool may_grow) {
    bloom_expect(bloom, hash);
    if (bloom_contains(bloom, hash)) {
        reply_boolean(c, false);
        return WAS_THERE;
    }
    if (UNLIKELY(bloom_is_full(bloom)) &&
        !(may_grow && bloom->expansion &&
          filter_grow(c, bloom, bloom_last_layer(bloom)->capacity * bloom->expansion))) {
        reply_error(c, bloom->expansion ? "ERR problem inserting into filter"
                                        : "ERR non scaling filter is full");
        return REFUSED;
    }
    bloom_insert(bloom, hash);
    reply_boolean(c, true);
    return ADDED;
}

static void restate_items(struct call *c, int first, int end) {
    if (!effects_recorded()) return;
    size_t count = (size_t)(end - first);
    struct str *argv = call_scratch(c, (2 + count) * sizeof *argv);
    argv[0] = STR("BF.MADD");
    argv[1] = c->argv[1];
    memcpy(argv + 2, c->argv + first, count * sizeof *argv);
    effect_restate(c, argv, 2 + count);
}

static void cmd_bf_add(struct call *c) {
    struct key key = call_key(c, 1);
    struct entry *entry;
    if (!db_find_kind(&key, KIND_BLOOM, &entry)) return;
    struct bloom *bloom = entry ? entry_value(entry) : filter_create(&key, filter_defaults());
    if (!bloom || add(c, bloom, bloom_hash_of(bloom, c->argv[2]), true) != ADDED) return;
    effect_changed(&key, EVENT_GENERIC, NULL);
    if (!entry) restate_items(c, 2, 3);
}
COMMAND(bf_add, .name = "bf.add", .handler = cmd_bf_add, .arity = 3, .flags = CMD_WRITE | CMD_DENYOOM,
        .acl = ACL_BLOOM, .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_INSERT)}, .prefetch = prefetch_items,
        .prefetch_type = KIND_BLOOM,
        .docs = {
            "bf", "1.0.0", "O(L) for L layers", "key item",
            "Add an item to a Bloom filter, creating that if need be, and say whether the item was new."});

/* `request` is NULL if the filter has to exist. A full filter that does not scale ends the reply early. */
static void add_many(struct call *c, int first, const struct filter_request *request) {
    struct key key = call_key(c, 1);
    struct entry *entry;
    if (!db_find_kind(&key, KIND_BLOOM, &entry)) return;
    if (!entry && !request) return reply_error(c, ERR_NO_FILTER);
    struct bloom *bloom = entry ? entry_value(entry) : filter_create(&key, *request);
    if (!bloom) return;

    struct hashes hashes = {.first = first};
    size_t mark = reply_mark(c);
    int next = first, added_end = first;
    bool refused = false;
    while (next < c->argc && !(refused && !bloom->expansion)) {
        enum outcome outcome = add(c, bloom, hash_in_turn(c, bloom, &hashes, next++), !refused);
        if (outcome == ADDED) added_end = next;
        refused |= outcome == REFUSED;
    }
    reply_array_at(c, mark, (size_t)(next - first));
    if (added_end == first) return;
    effect_changed(&key, EVENT_GENERIC, NULL);
    /* A replay is never short of memory, and would take what was refused here. */
    if (!entry || refused) restate_items(c, first, added_end);
}

static void cmd_bf_madd(struct call *c) {
    struct filter_request request = filter_defaults();
    add_many(c, 2, &request);
}
COMMAND(bf_madd, .name = "bf.madd", .handler = cmd_bf_madd, .arity = -3, .flags = CMD_WRITE | CMD_DENYOOM,
        .acl = ACL_BLOOM, .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_INSERT)}, .prefetch = prefetch_items,
        .prefetch_type = KIND_BLOOM,
        .docs = {
            "bf", "1.0.0", "O(N*L) for N items and L layers", "key item...",
            "Add items to a Bloom filter, creating that if need be, and say of each whether it was new."});

/* Reads the option at argv[*index], which is not the last argument, and moves past it. */
static bool parse_insert_option(struct call *c, int *index, struct filter_request *request) {
    struct str word = c->argv[(*index)++];
    if (STR_IS(word, "CAPACITY"))
        return arg_int64_in(c, (*index)++, 1, FILTER_CAPACITY_MAX, "Bad capacity", &request->capacity);
    if (STR_IS(word, "EXPANSION"))
        return arg_int64_in(c, (*index)++, 0, BLOOM_EXPANSION_MAX, "Bad expansion", &request->expansion);
    bool is_rate = STR_IS(word, "ERROR");
    double *rate = &request->error_rate;
    if (is_rate && parse_double(c->argv[(*index)++], rate) && *rate > 0 && *rate < 1) return true;
    reply_error(c, is_rate ? "Bad error rate" : "Unknown argument received");
    return false;
}

static void cmd_bf_insert(struct call *c) {
    struct filter_request request = filter_defaults();
    bool creates = true, scales = true;
    int i = 2;
    while (i + 1 < c->argc && !STR_IS(c->argv[i], "ITEMS")) {
        if (STR_IS(c->argv[i], "NOCREATE")) {
            creates = false;
            i++;
        } else if (STR_IS(c->argv[i], "NONSCALING")) {
            scales = false;
            i++;
        } else if (!parse_insert_option(c, &i, &request)) {
            return;
        }
    }
    if (i + 1 >= c->argc) return reply_arity_error(c);
    if (!scales) request.expansion = 0;
    add_many(c, i + 1, creates ? &request : NULL);
}
COMMAND(bf_insert, .name = "bf.insert", .handler = cmd_bf_insert, .arity = -4,
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_BLOOM,
        .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_INSERT)},
        .docs = {"bf", "1.0.0", "O(N*L) for N items and L layers",
                 "key [CAPACITY capacity:int] [ERROR error:double] [EXPANSION expansion:int] [NOCREATE] "
                 "[NONSCALING] ITEMS item...",
                 "Add items to a Bloom filter, and say how it is to be created if it is missing."});
