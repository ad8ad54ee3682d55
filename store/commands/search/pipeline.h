/* FT.AGGREGATE's arguments, as stages that rows pass through. */
#pragma once

#include "store/commands/search/content.h"
#include "store/search/query/best.h"
#include "store/search/query/grouping.h"

enum { COLUMNS_MAX = 128, STAGES_MAX = 16 };
/* A document's row begins with these. */
enum { COLUMN_KEY, COLUMN_SCORE, COLUMNS_BUILT_IN };

/* The columns of rows, which each GROUPBY replaces. */
struct row_shape {
    struct selection columns[COLUMNS_MAX];
    bool is_hidden[COLUMNS_MAX];
    size_t count;
};

struct sort_key {
    size_t column;
    bool is_descending;
};

struct stage {
    enum { STAGE_GROUP, STAGE_SORT, STAGE_LIMIT } kind;
    const struct row_shape *shape; /* Of the rows that leave it. */
    struct grouping grouping;
    const struct sort_key *keys;
    size_t key_count;
    struct best best;
    int64_t offset, limit; /* A sort has a limit too. */
    int64_t seen;
    struct stage *next;
};

struct pipeline {
    struct row_shape *first_shape, *last_shape;
    struct stage *first, *last;
    int stage_count;
    bool loads_all, needs_key;
};

request_reader pipeline_read;
