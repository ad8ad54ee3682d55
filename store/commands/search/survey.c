#include "store/commands/search/survey.h"

#include "core/config/setting.h"
#include "store/engine/desk.h"
#include "store/search/unready.h"

enum { DIALECT_MAX = 4, US_PER_MS = 1000 };

SETTING(search_timeout, .name = "search-timeout", .type = SETTING_INT, .min = 0, .max = INT32_MAX,
        .initial = "30000", .flags = SETTING_LIVE,
        .doc = "How many milliseconds FT.SEARCH or FT.AGGREGATE may work, unless it has a TIMEOUT, before it "
               "ends with an error. 0 sets no limit.");

bool survey_read_option(struct reader *r, struct survey *survey) {
    struct query_options *options = &survey->query_options;
    if (reader_take(r, "VERBATIM")) return survey->is_verbatim = true;
    if (reader_take(r, "DIALECT")) return reader_int(r, 1, DIALECT_MAX, &options->dialect);
    if (reader_take(r, "TIMEOUT")) return reader_int(r, 0, INT64_MAX / US_PER_MS, &survey->timeout_ms);
    if (reader_take(r, "PARAMS"))
        return reader_list(r, &options->params) &&
               (options->params.count % 2 == 0 ||
                reader_fail(r, "Parameters must be specified in PARAM VALUE pairs"));
    if (reader_take(r, "SCORER")) return reader_text(r, &survey->scorer);
    return reader_refuse_next(r);
}

/* redis-py names TFIDF in every aggregation. Where nothing is scored, one scorer is as good as another. */
static bool check_scorer(struct reader *r, const struct survey *survey) {
    struct str scorer = survey->scorer;
    return !scorer.ptr || STR_IS(scorer, "BM25") || STR_IS(scorer, "BM25STD") ||
           (STR_IS(scorer, "TFIDF") && !survey->match_options.is_ranked) ||
           reader_refuse(r, "scorer", scorer);
}

static bool parse(struct survey *survey, struct str text, const struct portion *portion) {
    struct query_options *options = &survey->query_options;
    if (!survey->is_verbatim)
        options->stemmer =
            survey->language == portion->schema->language ? portion->stemmer : stemmer_new(survey->language);
    bool parsed = query_parse(&survey->query, text, options, &survey->arena, &survey->why);
    if (options->stemmer && options->stemmer != portion->stemmer) sb_stemmer_delete(options->stemmer);
    for (const struct restriction *each = survey->restrictions; parsed && each; each = each->next) {
        parsed = query_restrict(&survey->query, each->field, each->words, &survey->arena);
        if (!parsed)
            buf_printf(&survey->why, "Bad arguments for the filter on `%.*s`", QUOTED(each->field->name));
    }
    return parsed;
}

enum verdict survey_admit(struct batch *batch, struct step *step) {
    (void)batch;
    if (!unready_has(step->argv[1])) return ADMITTED;
    desk_sleep(step->caller, 0);
    return NOT_YET;
}

struct survey *survey_run(struct call *c, request_reader *read) {
    struct search_index *index = c->argc > 2 ? catalog_find(c->argv[1]) : NULL;
    if (!index) return NULL;
    struct portion *portion = index->portions[c->shard->index];
    struct survey *survey =
        memset(mem_realloc_buffer(NULL, sizeof *survey), 0, offsetof(struct survey, room));
    survey->arena = (struct arena){survey->room, sizeof survey->room};
    survey->query_options = (struct query_options){index->schema, .texts = index->schema->searched_texts,
                                                   .dialect = 1, .slop = SLOP_NONE};
    survey->timeout_ms = setting_search_timeout.number;
    survey->language = index->schema->language;
    struct reader reader = {c->argv, c->argc, 3, &survey->why};
    if (read(&reader, survey) && check_scorer(&reader, survey) && parse(survey, c->argv[2], portion)) {
        catalog_ready_portion(index, c->shard->index, c->now_ms);
        survey->allowance.limit_us = survey->timeout_ms * US_PER_MS;
        survey->matches =
            query_match(&survey->query, portion, &survey->match_options, &survey->allowance, &survey->arena);
        allowance_pause(&survey->allowance);
    }
    return survey;
}

/* The shards worked side by side, so the query has spent what the slowest did. */
static void answer_in_time(struct call *c, struct survey **surveys, const struct matches *by_shard,
                           request_answerer *answer) {
    struct allowance *allowance = &surveys[0]->allowance;
    for (int i = 1; i < shard_count; i++)
        if (surveys[i]->allowance.spent_us > allowance->spent_us) *allowance = surveys[i]->allowance;
    size_t start = reply_mark(c);
    if (!allowance->has_run_out) answer(c, surveys[0], by_shard);
    if (!allowance->has_run_out) return;
    reply_undo(c, start);
    reply_error(c, "Timeout limit was reached");
}

void surveys_answer(struct call *c, request_answerer *answer) {
    struct survey **surveys = call_scratch(c, (size_t)shard_count * sizeof(void *));
    struct matches *by_shard = call_scratch(c, (size_t)shard_count * sizeof *by_shard);
    for (int i = 0; i < shard_count; i++) surveys[i] = call_surveyed(c, i);
    if (!surveys[0]) return reply_errorf(c, "No such index %.*s", QUOTED(c->argv[1]));
    for (int i = 0; i < shard_count; i++) by_shard[i] = surveys[i]->matches;

    struct buf *why = &surveys[0]->why;
    if (may_use_index(c, surveys[0]->query_options.schema)) {
        if (!why->len && matches_are_complete(by_shard, shard_count, why))
            answer_in_time(c, surveys, by_shard, answer);
        else
            reply_error(c, why->ptr);
    }
    for (int i = 0; i < shard_count; i++) {
        arena_free(&surveys[i]->arena);
        buf_free(&surveys[i]->why);
        mem_free_buffer(surveys[i]);
    }
}

void reply_results_head(struct call *c, size_t mark, size_t count, size_t elements, uint64_t total) {
    static const char map[] = "%5\r\n+attributes\r\n*0\r\n+format\r\n+STRING\r\n+results\r\n";
    char head[sizeof map + (size_t)2 * RESP_HEADER_MAX];
    char *end = c->resp == 3 ? resp_put_header(stpcpy(head, map), '*', count)
                             : resp_put_header(resp_put_header(head, '*', 1 + count * elements), ':', total);
    output_insert(c->out, mark, (struct str){head, (size_t)(end - head)});
}

void reply_results_tail(struct call *c, uint64_t total) {
    if (c->resp != 3) return;
    reply_status(c, "total_results");
    reply_int(c, (int64_t)total);
    reply_status(c, "warning");
    const struct search_index *index = catalog_find(c->argv[1]);
    bool is_partial = false;
    for (int i = 0; i < shard_count; i++) is_partial |= index->portions[i]->is_scanning;
    reply_array(c, is_partial);
    if (is_partial) reply_status(c, "New fields are still being indexed, so results may be missing");
}

size_t reply_fields_begin(struct call *c) {
    if (c->resp == 3) reply_status(c, "extra_attributes");
    return reply_mark(c);
}

void reply_fields_end(struct call *c, size_t mark, size_t pairs) {
    reply_map_at(c, mark, pairs);
    if (c->resp == 3) output_raw(c->out, STR("+values\r\n*0\r\n"));
}
