/* Any query is either refused with its position or the word at fault, or can be matched, ranked and
 * highlighted. The first byte chooses the dialect and the options. The query is indexed as a document too,
 * which tries the tokeniser. */
#include "store/keyspace/shard.h"
#include "store/search/query/highlight.h"
#include "store/search/query/rank.h"

static const struct str definition[] = {
    STR_INIT("FT.CREATE"), STR_INIT("i"), STR_INIT("SCHEMA"),  STR_INIT("t"),      STR_INIT("TEXT"),
    STR_INIT("SORTABLE"),  STR_INIT("u"), STR_INIT("TEXT"),    STR_INIT("NOSTEM"), STR_INIT("g"),
    STR_INIT("TAG"),       STR_INIT("n"), STR_INIT("NUMERIC"), STR_INIT("p"),      STR_INIT("GEO")};
static const struct str params[] = {STR_INIT("w"),   STR_INIT("Two words"), STR_INIT("x"),
                                    STR_INIT("1.5"), STR_INIT("e"),         STR_INIT("")};

static void add_document(struct segment *segment, const struct portion *portion, struct str text) {
    struct field_value values[] = {{text}, {text}, {text}, {text, 1.5}, {text, 10, 20}};
    struct document document = {.values = {values, ARRAY_LEN(values)}};
    segment_add(segment, portion->schema, &document, 0, portion->stemmer);
}

static void search(const struct query *query, struct portion portion, struct str text, struct arena *arena) {
    struct segment *segment = segment_new(portion.schema);
    static struct db empty;
    portion.db = &empty;
    portion.segments.items = &segment;
    portion.segments.count = 1;
    add_document(segment, &portion, STR("running cats, two words 北京大学"));
    add_document(segment, &portion, text);
    add_document(segment, &portion, text);
    segment_delete(segment, 1);

    struct allowance endless = {0};
    struct matches matches =
        query_match(query, &portion, &(struct match_options){.is_ranked = true}, &endless, arena);
    struct ranking ranking;
    ranking_init(&ranking, &matches, 1, arena);
    const double *scores = matches.segments ? ranking_scores(&ranking, matches.segments) : NULL;
    for (uint64_t i = 0; scores && i < matches.count; i++)
        ASSERT(scores[i] >= 0 && matches.segments->docs[i] != 1);
    struct output marked = {0}, plain = {0};
    struct highlighter untagged = {query, portion.schema, STR(""), STR(""), &endless, matches.segments, 2};
    if (matches.count) {
        highlight(&untagged, portion.schema->fields.items, text, &marked);
        output_bulk(&plain, text);
        ASSERT(str_equal((struct str){marked.bytes, marked.len}, (struct str){plain.bytes, plain.len}));
    }
    output_free(&marked);
    output_free(&plain);
    while (!segment_free_some(segment)) continue;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size) return 0;
    struct buf why = {0};
    struct schema *schema = schema_parse(definition, ARRAY_LEN(definition), &why);
    struct portion portion = {schema, .stemmer = stemmer_new(schema->language)};
    struct str text = {(const char *)data + 1, size - 1};
    struct query_options options = {.schema = portion.schema,
                                    .params = {params, ARRAY_LEN(params)},
                                    .stemmer = data[0] & 2 ? NULL : portion.stemmer,
                                    .texts = portion.schema->searched_texts,
                                    .dialect = 1 + (data[0] & 1),
                                    .slop = data[0] & 4 ? 1 : SLOP_NONE,
                                    .in_order = data[0] & 8};
    struct arena arena = {0};
    struct query query;
    if (query_parse(&query, text, &options, &arena, &why))
        search(&query, portion, text, &arena);
    else
        ASSERT(strstr(why.ptr, " at offset ") || strstr(why.ptr, "` is repeated too often"));
    buf_free(&why);
    arena_free(&arena);
    sb_stemmer_delete(portion.stemmer);
    schema_free(schema);
    return 0;
}
