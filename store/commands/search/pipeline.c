#include "store/commands/search/pipeline.h"

static const char *const reducer_names[REDUCER_KINDS] = {
    "COUNT",  "SUM",        "AVG", "MIN", "MAX", "STDDEV", "QUANTILE", "COUNT_DISTINCT", "COUNT_DISTINCTISH",
    "TOLIST", "FIRST_VALUE"};

struct planner {
    struct pipeline *pipeline;
    struct survey *survey;
};

static void *zeros(struct planner *p, size_t size) {
    return memset(arena_alloc(&p->survey->arena, size), 0, size);
}

static size_t find_column(const struct row_shape *shape, struct str name) {
    size_t column = 0;
    while (column < shape->count && !str_equal(shape->columns[column].name, name)) column++;
    return column;
}

static bool add_column(struct reader *r, struct row_shape *shape, struct selection column) {
    if (find_column(shape, column.name) < shape->count)
        return reader_fail(r, "Property `%.*s` specified more than once", QUOTED(column.name));
    if (shape->count == COLUMNS_MAX) return reader_fail(r, "Too many properties");
    shape->columns[shape->count++] = column;
    return true;
}

/* Until the first GROUPBY, naming a field of the schema loads it. */
static bool read_column(struct reader *r, struct planner *p, size_t *column) {
    struct row_shape *shape = p->pipeline->last_shape;
    struct str name;
    if (!reader_text(r, &name)) return false;
    struct selection selection = selection_of(p->survey->query_options.schema, name);
    bool is_first = shape == p->pipeline->first_shape;
    *column = find_column(shape, selection.name);
    p->pipeline->needs_key |= is_first && *column == COLUMN_KEY;
    p->survey->match_options.is_ranked |= is_first && *column == COLUMN_SCORE;
    if (*column < shape->count) return true;
    if (is_first && (selection.field || p->pipeline->loads_all)) return add_column(r, shape, selection);
    return reader_fail(r, "Property `%.*s` not loaded nor in schema", QUOTED(selection.name));
}

static bool read_load(struct reader *r, struct planner *p) {
    struct pipeline *pipeline = p->pipeline;
    struct row_shape *shape = pipeline->first_shape;
    if (pipeline->last_shape != shape) return reader_fail(r, "LOAD cannot be applied after GROUPBY");
    if (reader_has_more(r) && str_equal(r->argv[r->at], STR("*"))) return r->at++, pipeline->loads_all = true;
    struct reader names;
    if (!reader_nested(r, &names)) return false;
    while (reader_has_more(&names)) {
        struct selection selection;
        if (!selection_read(&names, p->survey->query_options.schema, &selection)) return false;
        size_t column = find_column(shape, selection.name);
        if (str_equal(selection.source, STR("__key"))) {
            shape->columns[COLUMN_KEY].name = selection.name;
            shape->is_hidden[COLUMN_KEY] = false;
            pipeline->needs_key = true;
        } else if ((column == shape->count || !str_equal(shape->columns[column].source, selection.source)) &&
                   !add_column(r, shape, selection)) {
            return false;
        }
    }
    return true;
}

static struct stage *add_stage(struct planner *p, struct stage stage) {
    struct pipeline *pipeline = p->pipeline;
    stage.shape = pipeline->last_shape;
    pipeline->stage_count++;
    return pipeline->last = *(pipeline->last ? &pipeline->last->next : &pipeline->first) =
               memcpy(zeros(p, sizeof stage), &stage, sizeof stage);
}

static bool read_direction(struct reader *r) { return !reader_take(r, "ASC") && reader_take(r, "DESC"); }

static struct str made_up_name(struct planner *p, const char *function, const struct reader *args) {
    struct buf name = {0};
    buf_printf(&name, "__generated_alias%s", function);
    for (int i = 0; i < args->argc; i++) {
        if (i) buf_append(&name, STR(","));
        buf_append(&name, selection_of(p->survey->query_options.schema, args->argv[i]).name);
    }
    char *lower = zeros(p, name.len);
    size_t len = name.len;
    for (size_t i = 0; i < len; i++) lower[i] = ascii_lower(name.ptr[i]);
    buf_free(&name);
    return (struct str){lower, len};
}

static bool read_reducer(struct reader *r, struct planner *p, struct reducer *reducer, struct str *name) {
    struct str unknown;
    while (reducer->kind < REDUCER_KINDS && !reader_take(r, reducer_names[reducer->kind])) reducer->kind++;
    if (reducer->kind == REDUCER_KINDS)
        return reader_text(r, &unknown) && reader_refuse(r, "reducer", unknown);
    struct reader args;
    if (!reader_nested(r, &args) ||
        (reducer->kind != REDUCE_COUNT && !read_column(&args, p, &reducer->column)))
        return false;
    if (reducer->kind == REDUCE_QUANTILE && !reader_double(&args, 0, 1, &reducer->quantile)) return false;
    if (reducer->kind == REDUCE_FIRST_VALUE && reader_take(&args, "BY")) {
        if (!read_column(&args, p, &reducer->by_column)) return false;
        reducer->is_descending = read_direction(&args);
    } else if (reducer->kind == REDUCE_FIRST_VALUE) {
        reducer->by_column = ROW_ORDER;
    }
    if (reader_has_more(&args)) return reader_refuse_next(&args);
    if (reader_take(r, "AS")) return reader_text(r, name);
    *name = made_up_name(p, reducer_names[reducer->kind], &args);
    return true;
}

static bool read_groupby(struct reader *r, struct planner *p) {
    struct row_shape *shape = zeros(p, sizeof *shape);
    size_t *columns = zeros(p, (COLUMNS_MAX + 1) * sizeof *columns);
    struct reducer *reducers = zeros(p, (COLUMNS_MAX + 1) * sizeof *reducers);
    struct reader names;
    if (!reader_nested(r, &names)) return false;
    for (size_t *column = columns; reader_has_more(&names); column++)
        if (!read_column(&names, p, column) ||
            !add_column(r, shape, p->pipeline->last_shape->columns[*column]))
            return false;
    size_t column_count = shape->count;
    for (struct reducer *reducer = reducers; reader_take(r, "REDUCE"); reducer++) {
        struct selection column = {0};
        if (!read_reducer(r, p, reducer, &column.name) || !add_column(r, shape, column)) return false;
    }
    p->pipeline->last_shape = shape;
    add_stage(p, (struct stage){STAGE_GROUP, .grouping = {columns, column_count, reducers,
                                                          shape->count - column_count, &p->survey->arena}});
    return true;
}

static bool read_sortby(struct reader *r, struct planner *p) {
    struct reader names;
    if (!reader_nested(r, &names)) return false;
    if (names.argc > 2 * COLUMNS_MAX) return reader_fail(r, "Too many properties");
    struct sort_key *keys = zeros(p, (size_t)names.argc * sizeof *keys);
    struct stage *stage = add_stage(p, (struct stage){STAGE_SORT, .keys = keys, .limit = INT64_MAX});
    for (; reader_has_more(&names); stage->key_count++) {
        if (!read_column(&names, p, &keys[stage->key_count].column)) return false;
        keys[stage->key_count].is_descending = read_direction(&names);
    }
    p->pipeline->needs_key |= stage->shape == p->pipeline->first_shape;
    if (reader_take(r, "MAX") && !reader_int(r, 0, INT64_MAX, &stage->limit)) return false;
    if (!stage->limit) stage->limit = INT64_MAX;
    reader_take(r, "WITHCOUNT");
    return true;
}

static bool read_limit(struct reader *r, struct planner *p) {
    struct stage *before = p->pipeline->last, *stage = add_stage(p, (struct stage){STAGE_LIMIT});
    if (!reader_int(r, 0, INT64_MAX / 2, &stage->offset) || !reader_int(r, 0, INT64_MAX / 2, &stage->limit))
        return false;
    if (before && before->kind == STAGE_SORT)
        before->limit = MIN(before->limit, stage->offset + stage->limit);
    return true;
}

static bool read_option(struct reader *r, struct planner *p) {
    if (reader_take(r, "LOAD")) return read_load(r, p);
    if (reader_take(r, "GROUPBY")) return read_groupby(r, p);
    if (reader_take(r, "SORTBY")) return read_sortby(r, p);
    if (reader_take(r, "LIMIT")) return read_limit(r, p);
    if (!reader_take(r, "ADDSCORES")) return survey_read_option(r, p->survey);
    p->pipeline->first_shape->is_hidden[COLUMN_SCORE] = false;
    return p->survey->match_options.is_ranked = true;
}

bool pipeline_read(struct reader *r, struct survey *survey) {
    struct planner p = {.survey = survey};
    struct pipeline *pipeline = survey->request = p.pipeline = zeros(&p, sizeof *pipeline);
    struct row_shape *shape = pipeline->first_shape = pipeline->last_shape = zeros(&p, sizeof *shape);
    add_column(r, shape, (struct selection){.source = STR("__key"), .name = STR("__key")});
    add_column(r, shape, (struct selection){.source = STR("__score"), .name = STR("__score")});
    shape->is_hidden[COLUMN_KEY] = shape->is_hidden[COLUMN_SCORE] = true;
    while (reader_has_more(r)) {
        if (!read_option(r, &p)) return false;
        if (pipeline->stage_count > STAGES_MAX) return reader_fail(r, "Too many steps");
    }
    pipeline->needs_key |= pipeline->loads_all;
    return true;
}
