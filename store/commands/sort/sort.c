/* SORT: read the elements into rows, weigh and order them, then send or store what each row stands for. */
#include "store/access/guard.h"
#include "store/cluster/routes.h"
#include "store/commands/sort/order.h"
#include "store/commands/sort/pattern.h"
#include "store/exec/args.h"
#include "store/exec/command.h"
#include "store/exec/effect.h"
#include "store/exec/reply.h"
#include "store/types/list/list.h"
#include "store/types/set/set.h"
#include "store/types/zset/zset.h"

#define ERR_BAD_WEIGHT "ERR One or more scores can't be converted into double"

struct sort_options {
    struct pattern by, *gets;
    size_t get_count;
    int64_t offset, limit;
    int store_at;
    bool descending, alpha, unsorted;
    bool reads_keys;
};

enum option {
    OPTION_UNKNOWN,
    OPTION_ASC,
    OPTION_DESC,
    OPTION_ALPHA,
    OPTION_BY,
    OPTION_GET,
    OPTION_STORE,
    OPTION_LIMIT
};

/* Reads the option at argv[*at], and leaves *at on its last argument. */
static enum option next_option(const struct str *argv, int argc, int *at) {
    static const struct {
        struct str word;
        int values;
    } options[] = {
        [OPTION_ASC] = {STR_INIT("ASC"), 0},     [OPTION_DESC] = {STR_INIT("DESC"), 0},
        [OPTION_ALPHA] = {STR_INIT("ALPHA"), 0}, [OPTION_BY] = {STR_INIT("BY"), 1},
        [OPTION_GET] = {STR_INIT("GET"), 1},     [OPTION_STORE] = {STR_INIT("STORE"), 1},
        [OPTION_LIMIT] = {STR_INIT("LIMIT"), 2},
    };
    for (enum option option = OPTION_ASC; option < ARRAY_LEN(options); option++) {
        if (*at + options[option].values >= argc || !str_equal_nocase(argv[*at], options[option].word))
            continue;
        *at += options[option].values;
        return option;
    }
    return OPTION_UNKNOWN;
}

static bool has_key_pattern(const struct str *argv, int argc) {
    for (int at = 2; at < argc; at++) {
        enum option option = next_option(argv, argc, &at);
        if ((option == OPTION_BY || option == OPTION_GET) && pattern_reads_keys(pattern_of(argv[at])))
            return true;
    }
    return false;
}

static int source_only(const struct str *argv, int argc, struct key_run *runs) {
    (void)argv, (void)argc;
    runs[0] = (struct key_run){1, 1, 1, KEY_RO | KEY_ACCESS};
    return 1;
}

static int source_and_destination(const struct str *argv, int argc, struct key_run *runs) {
    int count = source_only(argv, argc, runs);
    for (int at = 2; at < argc; at++) {
        if (next_option(argv, argc, &at) != OPTION_STORE) continue;
        runs[1] = (struct key_run){at, 1, 1, KEY_OW | KEY_UPDATE};
        count = 2;
    }
    return count;
}

static bool may_follow_patterns(struct call *c, const char *option) {
    if (guard_may_read_under(c, STR(""))) return true;
    reply_errorf(c, "ERR %s option of SORT denied due to insufficient ACL permissions.", option);
    return false;
}

/* On a cluster node, only a hash tag before the star keeps the pattern's keys in the slot of the sorted one.
 */
static bool stays_in_slot(struct call *c, const char *option, struct pattern pattern) {
    if (!routes.enabled || c->step->replays || !pattern_reads_keys(pattern)) return true;
    const char *open = memchr(pattern.before.ptr, '{', pattern.before.len);
    const char *close =
        open ? memchr(open, '}', (size_t)(pattern.before.ptr + pattern.before.len - open)) : NULL;
    if (close && close > open + 1 && key_slot(pattern.before) == key_slot(c->argv[1])) return true;
    reply_errorf(c,
                 "ERR %s option of SORT denied in Cluster mode when keys formed by the pattern may be in "
                 "different slots.",
                 option);
    return false;
}

static bool parse(struct call *c, struct sort_options *ask) {
    *ask = (struct sort_options){
        .by = {PATTERN_ELEMENT}, .limit = -1, .reads_keys = has_key_pattern(c->argv, c->argc)};
    ask->gets = call_scratch(c, (size_t)c->argc / 2 * sizeof *ask->gets);
    for (int at = 2; at < c->argc; at++) {
        enum option option = next_option(c->argv, c->argc, &at);
        if (option == OPTION_STORE && c->command->flags & CMD_READONLY) option = OPTION_UNKNOWN;
        switch (option) {
        case OPTION_UNKNOWN: reply_error(c, ERR_SYNTAX); return false;
        case OPTION_ASC: ask->descending = false; break;
        case OPTION_DESC: ask->descending = true; break;
        case OPTION_ALPHA: ask->alpha = true; break;
        case OPTION_GET:
            if (!may_follow_patterns(c, "GET")) return false;
            ask->gets[ask->get_count] = pattern_of(c->argv[at]);
            if (!stays_in_slot(c, "GET", ask->gets[ask->get_count++])) return false;
            break;
        case OPTION_STORE: ask->store_at = at; break;
        case OPTION_BY:
            ask->by = pattern_of(c->argv[at]);
            if (pattern_reads_keys(ask->by) && !may_follow_patterns(c, "BY")) return false;
            if (!stays_in_slot(c, "BY", ask->by)) return false;
            ask->unsorted |= !pattern_reads_keys(ask->by);
            break;
        case OPTION_LIMIT:
            if (!arg_int64(c, at - 1, &ask->offset) || !arg_int64(c, at, &ask->limit)) return false;
        }
    }
    if (ask->get_count == 0) ask->gets[ask->get_count++] = (struct pattern){PATTERN_ELEMENT};
    return true;
}

static size_t count_of(const struct entry *source) {
    const void *value = entry_value(source);
    return source->kind == KIND_LIST  ? list_len(value)
           : source->kind == KIND_SET ? set_count(value)
                                      : zset_count(value);
}

/* Each of these three reads `count` elements, after skipping some. */
static void read_list(struct call *c, const struct list *list, bool reverse, size_t skipped,
                      struct str *elements, size_t count) {
    struct list_cursor cursor =
        reverse ? list_after(list, list_len(list) - 1 - skipped) : list_before(list, skipped);
    for (size_t i = 0; i < count; i++) {
        struct packed_item item = list_step(&cursor, reverse ? LIST_TAIL : LIST_HEAD);
        elements[i] = packed_str_in(item.ptr ? NULL : call_scratch(c, INT64_TEXT_MAX), item);
    }
}

static void read_zset(struct call *c, const struct zset *zset, bool reverse, size_t skipped,
                      struct str *elements, size_t count) {
    struct zset_walk walk;
    zset_walk_start(&walk, zset, zset_span_limit(zset_span_of_all(zset), skipped, count, reverse), reverse);
    for (size_t i = 0; i < count; i++)
        elements[i] = zset_walk_keep(&walk, zset_walk_next(&walk)->member, call_arena(c));
}

static void read_set(struct call *c, const struct set *set, size_t skipped, struct str *elements,
                     size_t count) {
    struct set_iter iter;
    struct str member;
    set_iter_start(&iter, set);
    for (size_t i = 0; i < skipped + count && set_iter_next(&iter, &member); i++)
        if (i >= skipped)
            elements[i - skipped] =
                (struct str){memcpy(call_scratch(c, member.len), member.ptr, member.len), member.len};
}

static struct ordering read_rows(struct call *c, const struct entry *source, bool reverse, size_t skipped,
                                 size_t count) {
    struct str *elements = call_scratch(c, count * sizeof *elements);
    if (count && source->kind == KIND_LIST)
        read_list(c, entry_value(source), reverse, skipped, elements, count);
    if (count && source->kind == KIND_ZSET)
        read_zset(c, entry_value(source), reverse, skipped, elements, count);
    if (count && source->kind == KIND_SET) read_set(c, entry_value(source), skipped, elements, count);
    struct ordering ordering = {.rows = call_scratch(c, count * sizeof(struct keyed)),
                                .elements = elements,
                                .weights = elements,
                                .count = count};
    for (size_t i = 0; i < count; i++) ordering.rows[i].item = &elements[i];
    return ordering;
}

static void look_up_rows(struct call *c, const struct pattern *pattern, const struct keyed *rows,
                         size_t count, struct str *texts) {
    for (size_t i = 0; i < count; i++) texts[i] = *(const struct str *)rows[i].item;
    pattern_look_up(c, pattern, texts, count);
}

/* Most sorts go by the elements as they are, so the weights get their own array only when one differs. */
static struct str *own_weights(struct call *c, struct ordering *ordering) {
    size_t bytes = ordering->count * sizeof *ordering->weights;
    if (ordering->weights == ordering->elements)
        ordering->weights = memcpy(call_scratch(c, bytes), ordering->elements, bytes);
    return ordering->weights;
}

static void collate_weights(struct call *c, struct ordering *ordering) {
    for (size_t i = 0; i < ordering->count; i++) {
        struct str weight = ordering->weights[i];
        struct str key = weight.ptr ? collation_key(weight, call_arena(c)) : weight;
        if (key.ptr != weight.ptr || key.len != weight.len) own_weights(c, ordering)[i] = key;
    }
}

static bool put_in_order(struct call *c, const struct sort_options *ask, struct ordering ordering) {
    for (size_t first = 0; pattern_reads_keys(ask->by) && first < ordering.count; first += PATTERN_BATCH)
        pattern_look_up(c, &ask->by, own_weights(c, &ordering) + first,
                        MIN(ordering.count - first, (size_t)PATTERN_BATCH));
    /* What is stored must not depend on the locale. */
    if (ask->alpha && !ask->store_at) collate_weights(c, &ordering);
    ordering.spare = call_scratch(c, ordering.count * sizeof *ordering.spare);
    if (!ask->alpha) return order_by_number(ordering);
    order_by_bytes(ordering);
    return true;
}

/* Each row's results in turn go to the end of *list, or without one into the reply. */
static ALWAYS_INLINE void emit_results(struct call *c, const struct sort_options *ask,
                                       const struct keyed *rows, size_t count, struct list **list) {
    size_t batch = MIN(count, (size_t)PATTERN_BATCH);
    struct str *texts = call_scratch(c, ask->get_count * batch * sizeof *texts);
    for (; count && (list || !reply_overflowed(c)); rows += batch, count -= batch) {
        batch = MIN(batch, count);
        for (size_t get = 0; get < ask->get_count; get++)
            look_up_rows(c, &ask->gets[get], rows, batch, texts + get * batch);
        for (size_t row = 0; row < batch; row++) {
            for (const struct str *text = texts + row; text < texts + ask->get_count * batch; text += batch) {
                if (list)
                    list_push(list, LIST_TAIL, text, 1);
                else if (text->ptr)
                    reply_bulk(c, *text);
                else
                    reply_null(c);
            }
        }
    }
}

static void reply_rows(struct call *c, const struct sort_options *ask, const struct keyed *rows,
                       size_t count) {
    if (!reply_has_room(c, count * ask->get_count, STR("_\r\n").len)) return;
    reply_array(c, count * ask->get_count);
    emit_results(c, ask, rows, count, NULL);
}

/* Ties in a set go by hash order, and a field's deadline by the time, so a replay could differ. */
static void restate_as_pushes(struct call *c, struct str name, const struct list *list) {
    enum { PER_COMMAND = 64 };
    struct str argv[2 + PER_COMMAND] = {STR("RPUSH"), name};
    char digits[PER_COMMAND][INT64_TEXT_MAX];
    struct list_cursor cursor = list_from(list, LIST_HEAD);
    EFFECT_RESTATE(c, STR("DEL"), name);
    for (size_t left = list_len(list), count; left; left -= count) {
        count = MIN(left, (size_t)PER_COMMAND);
        for (size_t i = 0; i < count; i++) argv[2 + i] = packed_str_in(digits[i], list_next(&cursor));
        effect_restate(c, argv, 2 + count);
    }
}

static void store_rows(struct call *c, const struct sort_options *ask, const struct keyed *rows,
                       size_t count) {
    struct list *list = NULL;
    emit_results(c, ask, rows, count, &list);
    struct key key = call_key(c, ask->store_at);
    if (list) {
        db_set_value(&key, KIND_LIST, list, DEADLINE_NONE);
        effect_changed(&key, EVENT_LIST, "sortstore");
        if (ask->reads_keys && effects_recorded()) restate_as_pushes(c, key.name, list);
    } else if (db_delete(&key)) {
        effect_changed(&key, EVENT_GENERIC, "del");
    }
    reply_int(c, (int64_t)(count * ask->get_count));
}

static void cmd_sort(struct call *c) {
    struct sort_options ask;
    if (!parse(c, &ask)) return;
    struct key key = call_key(c, 1);
    const struct entry *source = db_find(&key);
    if (source && source->kind != KIND_LIST && source->kind != KIND_SET && source->kind != KIND_ZSET) {
        reply_error(c, ERR_WRONG_TYPE);
        return;
    }
    /* A set has no order of its own to store, or for a script to depend on. */
    if (ask.unsorted && (ask.store_at || c->scripted) && source && source->kind == KIND_SET) {
        ask.unsorted = false;
        ask.alpha = true;
        ask.by = (struct pattern){PATTERN_ELEMENT};
    }
    size_t total = source ? count_of(source) : 0, first = MIN((size_t)MAX(ask.offset, 0), total);
    size_t count = MIN((size_t)ask.limit, total - first); /* A negative limit is none. */
    const struct keyed *chosen;
    if (ask.unsorted) {
        chosen = read_rows(c, source, ask.descending, first, count).rows;
    } else {
        struct ordering ordering = read_rows(c, source, false, 0, total);
        ordering.wanted = first + count;
        ordering.descending = ask.descending;
        if (!put_in_order(c, &ask, ordering)) {
            reply_error(c, ERR_BAD_WEIGHT);
            return;
        }
        chosen = ordering.rows + first;
    }
    (ask.store_at ? store_rows : reply_rows)(c, &ask, chosen, count);
}

#define SORT_ACL (ACL_LIST | ACL_SET | ACL_SORTEDSET | ACL_DANGEROUS)
#define SORT_COST "O(N) to read and weigh, O(N log N) at worst to order"
#define SORT_ARGS                                                                                            \
    "key [BY by-pattern:pattern] [LIMIT offset:int count:int] [GET get-pattern:pattern]... [ASC|DESC] "      \
    "[ALPHA]"

COMMAND(sort, .name = "sort", .handler = cmd_sort, .arity = -2,
        .flags = CMD_WRITE | CMD_READS_TOO | CMD_DENYOOM, .acl = SORT_ACL,
        .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS),
                 {.flags = KEY_RO | KEY_ACCESS},
                 {.flags = KEY_OW | KEY_UPDATE}},
        .find_keys = source_and_destination, .needs_everything = has_key_pattern,
        .docs = {"generic", "1.0.0", SORT_COST, SORT_ARGS " [STORE destination:key]",
                 "Order the elements of a list, set or sorted set, by themselves or by other keys."});
COMMAND(sort_ro, .name = "sort_ro", .handler = cmd_sort, .arity = -2, .flags = CMD_READONLY, .acl = SORT_ACL,
        .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS), {.flags = KEY_RO | KEY_ACCESS}}, .find_keys = source_only,
        .needs_everything = has_key_pattern,
        .docs = {"generic", "7.0.0", SORT_COST, SORT_ARGS, "SORT without STORE, for replicas."});
