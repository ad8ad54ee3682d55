#include "store/search/query/grouping.h"

#include <math.h>
#include <stdlib.h>

#include "core/base/hash.h"
#include "core/base/real.h"

/* A group is its row, followed by one of these for each reducer. */
struct tally {
    size_t count;
    union {
        struct {
            long double sum; /* Wide, so that the order of the rows seldom shows. */
            double mean, squares;
        } __attribute__((packed));
        struct value by;
        struct value *items;
    };
};

int value_compare(const struct value *a, const struct value *b, bool is_descending) {
    if (a->is == VALUE_NULL || b->is == VALUE_NULL) return (a->is == VALUE_NULL) - (b->is == VALUE_NULL);
    int order = (int)a->is - (int)b->is;
    if (!order && a->is == VALUE_NUMBER) order = (a->number > b->number) - (a->number < b->number);
    if (!order && a->is == VALUE_TEXT) order = str_compare(a->text, b->text);
    if (!order && a->is == VALUE_LIST) order = (a->count > b->count) - (a->count < b->count);
    return is_descending ? (order < 0) - (order > 0) : order;
}

void grouping_begin(struct grouping *grouping) {
    dict_init(&grouping->by_key);
    dict_init(&grouping->seen);
}

void grouping_free(struct grouping *grouping) {
    while (!dict_free_some(&grouping->by_key) || !dict_free_some(&grouping->seen)) continue;
    VEC_FREE(&grouping->groups);
    buf_free(&grouping->key);
}

static void append_key(struct buf *key, const struct value *value) {
    uint64_t header[2] = {value->is};
    double number = value->is == VALUE_NUMBER ? value->number + 0.0 : 0;
    memcpy(&header[1], &number, sizeof number);
    if (value->is == VALUE_TEXT || value->is == VALUE_LIST)
        header[1] = value->is == VALUE_TEXT ? value->text.len : value->count;
    buf_append(key, (struct str){(const char *)header, sizeof header});
    if (value->is == VALUE_TEXT) buf_append(key, value->text);
    for (size_t i = 0; value->is == VALUE_LIST && i < value->count; i++) append_key(key, &value->items[i]);
}

static size_t text_bytes(const struct value *value) {
    size_t bytes = value->is == VALUE_TEXT ? value->text.len : 0;
    for (size_t i = 0; value->is == VALUE_LIST && i < value->count; i++)
        bytes += text_bytes(&value->items[i]);
    return bytes;
}

static void *allocate(struct grouping *grouping, size_t size) {
    grouping->bytes += size;
    return arena_alloc(grouping->arena, size);
}

static struct dict_item put_key(struct grouping *grouping, struct dict *dict, size_t value_len, bool *added) {
    struct str key = buf_str(&grouping->key);
    struct dict_item item = dict_put(dict, key, hash_bytes(key), value_len, added);
    grouping->bytes += *added ? key.len + sizeof(struct value) : 0;
    return item;
}

static bool is_new_to(struct grouping *grouping, const struct tally *tally, const struct value *value) {
    if (grouping->bytes > HELD_BYTES_MAX) return false;
    bool added;
    uintptr_t owner = (uintptr_t)tally;
    grouping->key.len = 0;
    buf_append(&grouping->key, (struct str){(const char *)&owner, sizeof owner});
    append_key(&grouping->key, value);
    put_key(grouping, &grouping->seen, 0, &added);
    return added;
}

static void collect(struct grouping *grouping, struct tally *tally, struct value value) {
    if (!(tally->count & (tally->count - 1))) { /* It is full at each power of two. */
        struct value *grown = allocate(grouping, MAX(2 * tally->count, (size_t)1) * sizeof value);
        copy_bytes(grown, tally->items, tally->count * sizeof value);
        tally->items = grown;
    }
    tally->items[tally->count++] = value;
}

static void add_number(struct grouping *grouping, enum reducer_kind kind, struct tally *tally,
                       struct value *result, double number) {
    struct value value = {VALUE_NUMBER, .number = number};
    if (kind == REDUCE_QUANTILE) return collect(grouping, tally, value);
    tally->count++;
    if (kind == REDUCE_MIN || kind == REDUCE_MAX) {
        if (value_compare(&value, result, kind == REDUCE_MAX) < 0) *result = value;
    } else if (kind == REDUCE_STDDEV) { /* Welford's method. */
        double step = number - tally->mean;
        tally->mean += step / (double)tally->count;
        tally->squares += step * (number - tally->mean);
    } else {
        tally->sum += number;
    }
}

static void reduce(struct grouping *grouping, const struct reducer *reducer, struct tally *tally,
                   struct value *result, const struct value *row) {
    if (reducer->kind == REDUCE_COUNT) {
        tally->count++;
        return;
    }
    const struct value *value = &row[reducer->column];
    double number = value->is == VALUE_NUMBER ? value->number : 0;
    if (reducer->by_column == ROW_ORDER) {
        if (!tally->count++) *result = *value;
    } else if (reducer->kind == REDUCE_FIRST_VALUE) {
        int order =
            tally->count++ ? value_compare(&row[reducer->by_column], &tally->by, reducer->is_descending) : -1;
        if (order > 0 || (!order && value_compare(value, result, false) >= 0)) return;
        tally->by = row[reducer->by_column];
        *result = *value;
    } else if (reducer->kind >= REDUCE_COUNT_DISTINCT) {
        if (value->is == VALUE_NULL || !is_new_to(grouping, tally, value)) return;
        if (reducer->kind == REDUCE_TOLIST) return collect(grouping, tally, *value);
        tally->count++;
    } else if (value->is == VALUE_NUMBER || (value->is == VALUE_TEXT && parse_double(value->text, &number))) {
        add_number(grouping, reducer->kind, tally, result, number);
    }
}

static struct tally *tallies_of(const struct grouping *grouping, struct value *group) {
    return (struct tally *)(group + grouping->column_count + grouping->reducer_count);
}

static struct value *new_group(struct grouping *grouping, const struct value *row) {
    size_t width = grouping->column_count + grouping->reducer_count;
    size_t tallies_size = grouping->reducer_count * sizeof(struct tally);
    struct value *group = allocate(grouping, width * sizeof *group + tallies_size);
    for (size_t i = 0; i < width; i++)
        group[i] = i < grouping->column_count ? row[grouping->columns[i]] : (struct value){VALUE_NULL};
    memset(tallies_of(grouping, group), 0, tallies_size);
    return *VEC_PUSH(&grouping->groups) = group;
}

void grouping_add(struct grouping *grouping, const struct value *row) {
    /* One long text may be in every column. */
    size_t key_bytes = 0;
    for (size_t i = 0; i < grouping->column_count; i++) key_bytes += text_bytes(&row[grouping->columns[i]]);
    if (key_bytes > HELD_BYTES_MAX) {
        grouping->bytes += key_bytes;
        return;
    }
    grouping->key.len = 0;
    for (size_t i = 0; i < grouping->column_count; i++)
        append_key(&grouping->key, &row[grouping->columns[i]]);
    bool added;
    char *stored = put_key(grouping, &grouping->by_key, sizeof(void *), &added).value;
    struct value *group = added ? new_group(grouping, row) : NULL;
    added ? memcpy(stored, &group, sizeof(void *)) : memcpy(&group, stored, sizeof(void *));
    for (size_t i = 0; i < grouping->reducer_count; i++)
        reduce(grouping, &grouping->reducers[i], &tallies_of(grouping, group)[i],
               &group[grouping->column_count + i], row);
}

static int by_value(const void *a, const void *b) { return value_compare(a, b, false); }

static struct value number_value(double number) {
    return isnan(number) ? (struct value){VALUE_NULL} : (struct value){VALUE_NUMBER, .number = number};
}

static struct value conclude(const struct reducer *reducer, struct tally *tally, struct value so_far) {
    double count = (double)tally->count;
    if (tally->count && (reducer->kind == REDUCE_QUANTILE || reducer->kind == REDUCE_TOLIST))
        qsort(tally->items, tally->count, sizeof *tally->items, by_value);
    switch (reducer->kind) {
    case REDUCE_COUNT:
    case REDUCE_COUNT_DISTINCT:
    case REDUCE_COUNT_DISTINCTISH: return number_value(count);
    case REDUCE_SUM: return number_value((double)tally->sum);
    case REDUCE_AVG: return tally->count ? number_value((double)tally->sum / count) : so_far;
    case REDUCE_STDDEV: return number_value(tally->count > 1 ? sqrt(tally->squares / (count - 1)) : 0);
    case REDUCE_QUANTILE:
        return tally->count ? tally->items[(size_t)fmax(ceil(reducer->quantile * count) - 1, 0)] : so_far;
    case REDUCE_TOLIST: return (struct value){VALUE_LIST, .items = tally->items, .count = tally->count};
    default: return so_far;
    }
}

const struct value *grouping_row(struct grouping *grouping, size_t index) {
    struct value *group = grouping->groups.items[index], *results = group + grouping->column_count;
    for (size_t i = 0; i < grouping->reducer_count; i++)
        results[i] = conclude(&grouping->reducers[i], &tallies_of(grouping, group)[i], results[i]);
    return group;
}
