/* What FT.SEARCH and FT.AGGREGATE share. Each shard reads the whole request for itself and finds its own
 * matches, side by side with the others. The handler then has them all. */
#pragma once

#include "store/commands/search/shared.h"
#include "store/search/query/match.h"

enum { RESULTS_MAX = 1000000 };

/* A FILTER or a GEOFILTER. */
struct restriction {
    const struct field *field;
    const struct str *words;
    const struct restriction *next;
};

struct survey {
    struct arena arena;
    struct buf why; /* Empty unless the request is refused. */
    struct query_options query_options;
    struct match_options match_options;
    const struct restriction *restrictions;
    const char *language;
    struct str scorer;
    int64_t timeout_ms;
    bool is_verbatim;
    void *request; /* The command's own. */
    struct allowance allowance;
    struct query query;
    struct matches matches;
    _Alignas(8) char room[32 << 10]; /* The arena's first block, which is all that most queries need. */
};

/* A query on a new index waits here, holding up nobody, until the slices have taken in the existing keys. One
 * that cannot wait, as in a transaction, does the rest of that work itself. */
enum verdict survey_admit(struct batch *batch, struct step *step);

/* Reads every argument after the query. It passes those that it does not know to survey_read_option(). */
typedef bool request_reader(struct reader *r, struct survey *survey);
bool survey_read_option(struct reader *r, struct survey *survey);
struct survey *survey_run(struct call *c, request_reader *read);

/* With the first shard's survey, and the matches of each. */
typedef void request_answerer(struct call *c, struct survey *survey, const struct matches *by_shard);
void surveys_answer(struct call *c, request_answerer *answer);

/* The results go between these two. What comes before them depends on their number, and is put in at a mark
 * from reply_mark(), before or after they are written. In RESP2 each result has `elements` of them. */
void reply_results_head(struct call *c, size_t mark, size_t count, size_t elements, uint64_t total);
void reply_results_tail(struct call *c, uint64_t total);
/* A result's fields go between these two. */
size_t reply_fields_begin(struct call *c);
void reply_fields_end(struct call *c, size_t mark, size_t pairs);

#define COMMON_SYNTAX                                                                                        \
    "[VERBATIM] [PARAMS count:int (name value)...] [SCORER scorer] [DIALECT dialect:int] "                   \
    "[TIMEOUT milliseconds:int]"
