/* FT.AGGREGATE: each match becomes a row, and is pushed through the stages. */
#include "core/base/real.h"
#include "store/commands/search/pipeline.h"
#include "store/search/query/rank.h"
#include "store/search/text/words.h"

enum { COLUMN_WORK = 8, TEXT_BYTES_PER_WORK = 8 };

struct flow {
    struct call *call;
    const struct pipeline *pipeline;
    const struct search_index *index;
    struct arena *arena;
    struct allowance *allowance;
    size_t held_bytes, replied;
};

/* Asked before each row. */
static bool is_stopped(const struct flow *flow) {
    return flow->held_bytes > HELD_BYTES_MAX || reply_overflowed(flow->call) ||
           !allowance_covers(flow->allowance, flow->pipeline->first_shape->count * COLUMN_WORK);
}

static void reply_value(struct call *c, const struct value *value) {
    if (value->is == VALUE_NULL) return reply_null(c);
    if (value->is != VALUE_LIST)
        return reply_bulk(c, value->is == VALUE_TEXT ? value->text : DOUBLE_STR(value->number));
    reply_array(c, value->count);
    for (size_t i = 0; i < value->count; i++) reply_value(c, &value->items[i]);
}

static void reply_row(struct flow *flow, const struct value *row) {
    struct call *c = flow->call;
    const struct row_shape *shape = flow->pipeline->last_shape;
    bool is_document = shape == flow->pipeline->first_shape,
         with_all = is_document && flow->pipeline->loads_all;
    if (c->resp == 3) reply_map(c, 2);
    size_t mark = reply_fields_begin(c), pairs = 0;
    for (size_t i = 0; i < shape->count; i++) {
        const struct selection *column = &shape->columns[i];
        if (shape->is_hidden[i] || (is_document && row[i].is == VALUE_NULL)) continue;
        if (with_all && i >= COLUMNS_BUILT_IN && str_equal(column->name, column->source)) continue;
        reply_bulk(c, column->name);
        reply_value(c, &row[i]);
        pairs++;
    }
    if (with_all) {
        struct str key = row[COLUMN_KEY].text;
        pairs +=
            reply_all_fields(c, portion_hash(flow->index->portions[shard_of(hash_bytes(key))], key), NULL);
    }
    reply_fields_end(c, mark, pairs);
    flow->replied++;
}

/* Between equals the other columns decide, so the order does not depend on the shards. */
static bool row_precedes(const void *first, const void *second, const void *context) {
    const struct value *a = first, *b = second;
    const struct stage *stage = context;
    int order = 0;
    for (const struct sort_key *key = stage->keys; !order && key < stage->keys + stage->key_count; key++)
        order = value_compare(&a[key->column], &b[key->column], key->is_descending);
    for (size_t i = 0; !order && i < stage->shape->count; i++) order = value_compare(&a[i], &b[i], false);
    return order < 0;
}

static void push(struct flow *flow, struct stage *stage, const struct value *row) {
    if (!stage) return reply_row(flow, row);
    int64_t place = stage->seen++;
    if (stage->kind == STAGE_GROUP) {
        size_t before = stage->grouping.bytes;
        grouping_add(&stage->grouping, row);
        flow->held_bytes += stage->grouping.bytes - before;
    } else if (stage->kind == STAGE_SORT) {
        const void *bar = stage->best.bar;
        if (bar && !row_precedes(row, bar, stage)) return;
        if (stage->best.count == stage->best.items.count) flow->held_bytes += stage->best.item_size;
        memcpy(best_spare(&stage->best), row, stage->best.item_size);
        best_offer(&stage->best);
    } else if (place >= stage->offset && place - stage->offset < stage->limit) {
        push(flow, stage->next, row);
    }
}

static void begin(struct flow *flow, struct stage *stage) {
    if (stage->kind == STAGE_GROUP) grouping_begin(&stage->grouping);
    stage->best = (struct best){(size_t)stage->limit, stage->shape->count * sizeof(struct value),
                                row_precedes,         stage,
                                flow->arena,          flow->allowance};
}

/* Passes on what it held back. */
static void finish(struct flow *flow, struct stage *stage) {
    for (size_t i = 0; i < stage->grouping.groups.count && !is_stopped(flow); i++)
        push(flow, stage->next, grouping_row(&stage->grouping, i));
    /* Rows that the next stage skips need no order among themselves. */
    bool skips = stage->next && stage->next->kind == STAGE_LIMIT;
    best_sort(&stage->best, skips ? (size_t)stage->next->offset : 0);
    for (size_t i = 0; i < stage->best.count && !is_stopped(flow); i++)
        push(flow, stage->next, stage->best.items.items[i]);
    grouping_free(&stage->grouping);
    VEC_FREE(&stage->best.items);
}

/* A document's hash is looked up once, and only if some column needs it. */
struct source {
    const struct portion *portion;
    const struct segment *segment;
    doc_id doc;
    const struct hash *hash;
};

static struct value load(struct flow *flow, struct source *source, const struct selection *column) {
    const struct field *field = column->field;
    if (field && field->kind == FIELD_NUMERIC) {
        double number = numbers_get(&source->segment->columns.items[field->number].numbers, source->doc);
        return (struct value){isnan(number) ? VALUE_NULL : VALUE_NUMBER, .number = number};
    }
    struct str text;
    if (field && field->is[FIELD_SORTABLE] && field->kind < FIELD_NUMERIC) {
        text = segment_text(source->segment, field, source->doc, false);
        return (struct value){text.ptr ? VALUE_TEXT : VALUE_NULL, .text = text};
    }
    if (!source->hash)
        source->hash =
            portion_hash(source->portion, portion_key(source->portion, source->segment, source->doc));
    char digits[INT64_TEXT_MAX];
    if (!hash_get(source->hash, column->source, flow->call->now_ms, digits, &text))
        return (struct value){VALUE_NULL};
    if (text.ptr == digits) {
        text = text_copy(flow->arena, text);
        flow->held_bytes += text.len;
    }
    return (struct value){VALUE_TEXT, .text = text};
}

static void push_segment(struct flow *flow, const struct portion *portion,
                         const struct segment_matches *matches, const double *scores) {
    const struct row_shape *shape = flow->pipeline->first_shape;
    struct stage *first = flow->pipeline->first;
    struct value row[COLUMNS_MAX];
    row[COLUMN_KEY] = (struct value){VALUE_NULL};
    for (uint32_t i = 0; i < matches->count && !is_stopped(flow); i++) {
        if (first && first->kind == STAGE_LIMIT && first->seen - first->offset >= first->limit) return;
        struct source source = {portion, matches->segment, matches->docs[i]};
        if (flow->pipeline->needs_key)
            row[COLUMN_KEY] =
                (struct value){VALUE_TEXT, .text = portion_key(portion, source.segment, source.doc)};
        row[COLUMN_SCORE] = (struct value){VALUE_NUMBER, .number = scores ? scores[i] : 0};
        for (size_t column = COLUMNS_BUILT_IN; column < shape->count; column++) {
            row[column] = load(flow, &source, &shape->columns[column]);
            if (row[column].is == VALUE_TEXT)
                allowance_covers(flow->allowance, row[column].text.len / TEXT_BYTES_PER_WORK);
        }
        push(flow, first, row);
    }
}

static void answer(struct call *c, struct survey *survey, const struct matches *by_shard) {
    const struct pipeline *pipeline = survey->request;
    struct flow flow = {c, pipeline, catalog_find(c->argv[1]), &survey->arena, &survey->allowance};
    struct ranking ranking;
    bool is_ranked = survey->match_options.is_ranked;
    if (is_ranked) ranking_init(&ranking, by_shard, shard_count, &survey->arena);
    for (struct stage *stage = pipeline->first; stage; stage = stage->next) begin(&flow, stage);

    size_t start = reply_mark(c);
    uint64_t total = 0;
    for (const struct matches *matches = by_shard; matches < by_shard + shard_count; matches++) {
        total += matches->count;
        for (const struct segment_matches *own = matches->segments; own; own = own->next)
            push_segment(&flow, matches->portion, own, is_ranked ? ranking_scores(&ranking, own) : NULL);
    }
    for (struct stage *stage = pipeline->first; stage; stage = stage->next) {
        if (stage->kind == STAGE_GROUP) total = stage->grouping.groups.count;
        finish(&flow, stage);
    }
    if (flow.held_bytes > HELD_BYTES_MAX) {
        reply_undo(c, start);
        return reply_error(c, "ERR the aggregation needs more than 1 GB");
    }
    reply_results_head(c, start, flow.replied, 1, total);
    reply_results_tail(c, total);
}

static void *survey_aggregate(struct call *c) { return survey_run(c, pipeline_read); }
static void cmd_aggregate(struct call *c) { surveys_answer(c, answer); }
SEARCH_COMMAND(aggregate, .name = "ft.aggregate", .handler = cmd_aggregate, .admit = survey_admit,
               .survey = survey_aggregate, .arity = -3, .flags = CMD_READONLY,
               .docs = {
                   "search", "1.1.0", "O(N) for N matches",
                   "index query [ADDSCORES] [LOAD count (field [AS alias])...] "
                   "[GROUPBY count:int [property...] [REDUCE function count:int [arg...] [AS alias]]...]... "
                   "[SORTBY count:int (property [ASC|DESC])... [MAX most:int]] "
                   "[LIMIT offset:int count:int] " COMMON_SYNTAX,
                   "Group, reduce and sort the documents that match a query."});
