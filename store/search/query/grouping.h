/* GROUPBY and its reducers, over rows of values. */
#pragma once

#include "core/base/buf.h"
#include "core/memory/arena.h"
#include "store/types/dict.h"

/* What an aggregation may hold back. A grouping whose `bytes` are more has left something out. */
#define HELD_BYTES_MAX ((size_t)1 << 30)

enum value_type_tag { VALUE_NUMBER, VALUE_TEXT, VALUE_LIST, VALUE_NULL };

struct value {
    enum value_type_tag is;
    union {
        double number;
        struct str text;
        struct {
            const struct value *items;
            size_t count;
        };
    };
};

/* Numbers, then texts, then lists. Null comes last, also if `is_descending`. */
int value_compare(const struct value *a, const struct value *b, bool is_descending);

enum reducer_kind {
    REDUCE_COUNT,
    REDUCE_SUM,
    REDUCE_AVG,
    REDUCE_MIN,
    REDUCE_MAX,
    REDUCE_STDDEV,
    REDUCE_QUANTILE,
    REDUCE_COUNT_DISTINCT,
    REDUCE_COUNT_DISTINCTISH,
    REDUCE_TOLIST,
    REDUCE_FIRST_VALUE,
    REDUCER_KINDS,
};

/* As by_column: the first row to arrive wins. */
#define ROW_ORDER SIZE_MAX

struct reducer {
    enum reducer_kind kind;
    size_t column, by_column;
    bool is_descending;
    double quantile;
};

/* Set the first five, and call grouping_begin(). A row's texts and lists must outlast it. */
struct grouping {
    const size_t *columns;
    size_t column_count;
    const struct reducer *reducers;
    size_t reducer_count;
    struct arena *arena;

    struct dict by_key, seen;
    VEC(struct value *) groups;
    struct buf key;
    size_t bytes;
};

void grouping_begin(struct grouping *grouping);
void grouping_add(struct grouping *grouping, const struct value *row);
/* Once for each group, after the last row: its columns, and then what each reducer made. */
const struct value *grouping_row(struct grouping *grouping, size_t group);
void grouping_free(struct grouping *grouping);
