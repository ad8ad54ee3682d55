/* FT.SEARCH. */
#include "store/commands/search/content.h"
#include "store/exec/real.h"
#include "store/search/query/hits.h"

enum { RESULTS_BY_DEFAULT = 10, RESTRICTIONS_MAX = 32, HASHES_AHEAD = 16, HIT_WORK = 64 };

struct search {
    bool without_content, with_scores, with_sort_keys;
    int64_t offset, limit;
    struct hit_order order;
    struct selection *selections; /* NULL: every field. */
    size_t selection_count;
    struct highlighting highlighting; /* None unless it has `texts`. */
    int restriction_count;
};

static const struct field *read_field(struct reader *r, const struct schema *schema) {
    struct str name;
    if (!reader_text(r, &name)) return NULL;
    const struct field *field = selection_of(schema, name).field;
    if (!field) reader_fail(r, "Property `%.*s` not loaded nor in schema", QUOTED(name));
    return field;
}

static bool read_text_fields(struct reader *r, const struct schema *schema, uint64_t *texts) {
    struct reader names;
    if (!reader_nested(r, &names)) return false;
    if (reader_has_more(&names)) *texts = 0;
    while (reader_has_more(&names)) {
        const struct field *field = read_field(&names, schema);
        if (!field) return false;
        if (field->kind != FIELD_TEXT) return reader_fail(r, "Field `%.*s` is not TEXT", QUOTED(field->name));
        *texts |= 1ULL << field->text_number;
    }
    return true;
}

static bool read_highlight(struct reader *r, const struct schema *schema, struct highlighting *highlighting) {
    struct highlighter *h = &highlighting->highlighter;
    *highlighting =
        (struct highlighting){{.schema = schema, .open = STR("<b>"), .close = STR("</b>")}, ANY_FIELD};
    for (;;) {
        if (reader_take(r, "FIELDS")) {
            if (!read_text_fields(r, schema, &highlighting->texts)) return false;
        } else if (reader_take(r, "TAGS")) {
            if (!reader_text(r, &h->open) || !reader_text(r, &h->close)) return false;
        } else {
            return true;
        }
    }
}

static bool read_return(struct reader *r, struct survey *survey, struct search *search) {
    struct reader names;
    if (!reader_nested(r, &names)) return false;
    search->without_content |= !names.argc;
    search->selections = arena_alloc(&survey->arena, (size_t)names.argc * sizeof(struct selection));
    for (search->selection_count = 0; reader_has_more(&names); search->selection_count++)
        if (!selection_read(&names, survey->query_options.schema,
                            &search->selections[search->selection_count]))
            return false;
    return true;
}

static bool read_sortby(struct reader *r, const struct schema *schema, struct hit_order *order) {
    if (!(order->field = read_field(r, schema))) return false;
    order->is_descending = !reader_take(r, "ASC") && reader_take(r, "DESC");
    reader_take(r, "WITHCOUNT"); /* The count is always exact. */
    return true;
}

static bool read_filter(struct reader *r, struct survey *survey, struct search *search,
                        enum field_kind kind) {
    const struct field *field = read_field(r, survey->query_options.schema);
    if (!field) return false;
    if (field->kind != kind || field->is[FIELD_NOINDEX])
        return reader_fail(r, "Field `%.*s` is not an indexed %s", QUOTED(field->name),
                           field_kind_names[kind]);
    if (++search->restriction_count > RESTRICTIONS_MAX) return reader_fail(r, "Too many filters");
    struct restriction *restriction = arena_alloc(&survey->arena, sizeof *restriction);
    *restriction = (struct restriction){field, r->argv + r->at, survey->restrictions};
    survey->restrictions = restriction;
    struct str word;
    for (int i = kind == FIELD_GEO ? 4 : 2; i--;)
        if (!reader_text(r, &word)) return false;
    return true;
}

static bool read_option(struct reader *r, struct survey *survey, struct search *search) {
    struct query_options *options = &survey->query_options;
    if (reader_take(r, "LIMIT"))
        return reader_int(r, 0, RESULTS_MAX, &search->offset) &&
               reader_int(r, 0, RESULTS_MAX, &search->limit);
    if (reader_take(r, "NOCONTENT")) return search->without_content = true;
    if (reader_take(r, "RETURN")) return read_return(r, survey, search);
    if (reader_take(r, "SORTBY")) return read_sortby(r, options->schema, &search->order);
    if (reader_take(r, "WITHSCORES")) return search->with_scores = true;
    if (reader_take(r, "WITHSORTKEYS")) return search->with_sort_keys = true;
    if (reader_take(r, "HIGHLIGHT")) return read_highlight(r, options->schema, &search->highlighting);
    if (reader_take(r, "NOSTOPWORDS")) return options->keeps_stop_words = true;
    if (reader_take(r, "INORDER")) return options->in_order = true;
    if (reader_take(r, "SLOP")) return reader_int(r, SLOP_NONE, INT64_MAX, &options->slop);
    if (reader_take(r, "INFIELDS")) return read_text_fields(r, options->schema, &options->texts);
    if (reader_take(r, "INKEYS")) return reader_list(r, &survey->match_options.keys);
    if (reader_take(r, "LANGUAGE")) return reader_language(r, &survey->language);
    if (reader_take(r, "FILTER")) return read_filter(r, survey, search, FIELD_NUMERIC);
    if (reader_take(r, "GEOFILTER")) return read_filter(r, survey, search, FIELD_GEO);
    return survey_read_option(r, survey);
}

static bool read_request(struct reader *r, struct survey *survey) {
    struct search *search = survey->request = arena_alloc(&survey->arena, sizeof *search);
    *search = (struct search){.limit = RESULTS_BY_DEFAULT};
    while (reader_has_more(r))
        if (!read_option(r, survey, search)) return false;
    survey->match_options.is_ranked = search->limit && (search->with_scores || !search->order.field);
    return true;
}

static void *survey_search(struct call *c) { return survey_run(c, read_request); }

static void reply_sort_key(struct call *c, const struct search *search, const struct hit *hit) {
    const struct field *field = search->order.field;
    bool is_number = field && field->kind == FIELD_NUMERIC;
    if (is_number ? isnan(hit->number) : !hit->text.ptr) return reply_null(c);
    struct buf key = {0};
    buf_append(&key, is_number ? STR("#") : STR("$"));
    buf_append(&key, is_number ? DOUBLE_STR(hit->number) : hit->text);
    reply_bulk(c, buf_str(&key));
    buf_free(&key);
}

static void reply_label(struct call *c, const char *name) {
    if (c->resp == 3) reply_status(c, name);
}

static size_t elements_of_hit(const struct search *search) {
    return 1U + search->with_scores + search->with_sort_keys + !search->without_content;
}

static void reply_hit(struct call *c, const struct search *search, const struct hit *hit,
                      const struct hash *hash) {
    if (c->resp == 3) reply_map(c, elements_of_hit(search) + 1);
    reply_label(c, "id");
    reply_bulk(c, hit->key);
    if (search->with_scores) reply_label(c, "score"), reply_double(c, hit->score);
    if (search->with_sort_keys) reply_label(c, "sortkey"), reply_sort_key(c, search, hit);
    if (!hash) {
        if (c->resp == 3) reply_label(c, "values"), reply_array(c, 0);
        return;
    }
    struct highlighting own = search->highlighting, *highlighting = own.texts ? &own : NULL;
    own.highlighter.matches = hit->matches;
    own.highlighter.doc = hit->doc;
    size_t mark = reply_fields_begin(c);
    reply_fields_end(c, mark,
                     search->selections ? reply_selected_fields(c, hash, search->selections,
                                                                search->selection_count, highlighting)
                                        : reply_all_fields(c, hash, highlighting));
}

/* At most HASHES_AHEAD, in passes, so that their cache misses overlap. */
static void reply_hits(struct call *c, const struct search *search, void *const *hits, size_t count) {
    struct key keys[HASHES_AHEAD];
    const struct hash *hashes[HASHES_AHEAD] = {0};
    size_t fetched = search->without_content ? 0 : count;
    for (size_t i = 0; i < fetched; i++) keys[i] = call_key_named(c, 0, ((const struct hit *)hits[i])->key);
    if (fetched) db_prefetch(keys, fetched);
    for (size_t i = 0; i < fetched; i++) {
        const struct hit *hit = hits[i];
        hashes[i] = portion_hash(hit->portion, hit->key);
        for (size_t line = 0; line < 3; line++) PREFETCH((const char *)hashes[i] + line * CACHE_LINE);
    }
    for (size_t i = 0; i < count; i++) reply_hit(c, search, hits[i], hashes[i]);
}

static void answer(struct call *c, struct survey *survey, const struct matches *by_shard) {
    struct search *search = survey->request;
    search->highlighting.highlighter.query = &survey->query;
    search->highlighting.highlighter.allowance = &survey->allowance;
    struct ranking ranking;
    bool is_ranked = survey->match_options.is_ranked;
    if (is_ranked) ranking_init(&ranking, by_shard, shard_count, &survey->arena);
    struct best hits = hits_choose(
        by_shard, shard_count, is_ranked ? &ranking : NULL, &search->order, (size_t)search->offset,
        search->limit ? (size_t)(search->offset + search->limit) : 0, c->now_ms, &survey->arena);

    uint64_t total = 0;
    for (int i = 0; i < shard_count; i++) total += by_shard[i].count;
    size_t first = MIN((size_t)search->offset, hits.count);
    size_t work = HASHES_AHEAD * (HIT_WORK + search->selection_count);
    reply_results_head(c, reply_mark(c), hits.count - first, elements_of_hit(search), total);
    for (size_t at = first;
         at < hits.count && !reply_overflowed(c) && allowance_covers(&survey->allowance, work);
         at += HASHES_AHEAD)
        reply_hits(c, search, hits.items.items + at, MIN(hits.count - at, (size_t)HASHES_AHEAD));
    reply_results_tail(c, total);
    hits_free(&hits);
}

static void cmd_search(struct call *c) { surveys_answer(c, answer); }
SEARCH_COMMAND(search, .name = "ft.search", .handler = cmd_search, .admit = survey_admit,
               .survey = survey_search, .arity = -3, .flags = CMD_READONLY,
               .docs = {"search", "1.0.0", "O(N) for N occurrences of the query's terms",
                        "index query [NOCONTENT] [NOSTOPWORDS] [WITHSCORES] [WITHSORTKEYS] "
                        "[FILTER field min:double max:double]... "
                        "[GEOFILTER field longitude:double latitude:double radius:double unit]... "
                        "[INKEYS count:int name...] [INFIELDS count:int field...] "
                        "[RETURN count:int (field [AS alias])...] "
                        "[HIGHLIGHT [FIELDS count:int field...] [TAGS open close]] [SLOP slop:int] [INORDER] "
                        "[LANGUAGE language] [SORTBY field [ASC|DESC] [WITHCOUNT]] "
                        "[LIMIT offset:int count:int] " COMMON_SYNTAX,
                        "Find the documents that match a query, best first."});
