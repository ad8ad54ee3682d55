/* Dictionaries for autocomplete. Each is a key of its own, and has nothing to do with a search index. */
#include <math.h>

#include "store/exec/args.h"
#include "store/exec/command.h"
#include "store/exec/effect.h"
#include "store/exec/real.h"
#include "store/types/suggest/suggestions.h"

#define ERR_BAD_SCORE "ERR invalid score"

static const char *encoding_of(const void *value) {
    (void)value;
    return "raw";
}

static void *copy_of(const void *value) { return suggestions_copy(value); }
static bool free_some_of(void *value) { return suggestions_free_some(value); }

static size_t bytes_of(const void *value, size_t samples) {
    (void)samples;
    return suggestions_bytes(value);
}

/* Clients know a dictionary by this name. */
VALUE_TYPE(KIND_SUGGESTIONS, .name = "trietype0", .encoding = encoding_of, .copy = copy_of,
           .free_some = free_some_of, .bytes = bytes_of);

/* False, with the error sent, if the key holds something else. Otherwise *all is its value, or NULL. */
static bool find_suggestions(const struct key *key, struct suggestions **all) {
    struct entry *entry;
    if (!db_find_kind(key, KIND_SUGGESTIONS, &entry)) return false;
    *all = entry ? entry_value(entry) : NULL;
    return true;
}

static bool parse_add_options(struct call *c, bool *increments, struct str *payload) {
    for (int i = 4; i < c->argc; i++) {
        struct str word = c->argv[i];
        if (STR_IS(word, "INCR")) {
            *increments = true;
        } else if (!STR_IS(word, "PAYLOAD")) {
            reply_errorf(c, "Unknown argument `%.*s`", STR_FMT(str_head(word, ERR_QUOTE_MAX)));
            return false;
        } else if (++i == c->argc) {
            reply_error(c, "Invalid payload: Expected an argument, but none provided");
            return false;
        } else {
            *payload = c->argv[i];
        }
    }
    return true;
}

static void cmd_ft_sugadd(struct call *c) {
    struct key key = call_key(c, 1);
    struct suggestions *all;
    struct suggestion new = {c->argv[2]}, old;
    bool increments = false;
    double score;
    if (c->argc > 7) return reply_arity_error(c);
    if (!parse_add_options(c, &increments, &new.payload) || !find_suggestions(&key, &all) ||
        !arg_double_or(c, 3, ERR_BAD_SCORE, &score))
        return;
    if (!suggestion_text_is_valid(new.text))
        return reply_errorf(c, "ERR a suggestion must be UTF-8 text of at most %d bytes", SUGGESTION_LEN_MAX);
    new.score = (float)score;
    if (increments && all && suggestions_find(all, new.text, &old)) new.score += old.score;
    if (!isfinite(new.score)) return reply_error(c, ERR_BAD_SCORE);

    if (new.text.len) {
        if (!all) db_set_value(&key, KIND_SUGGESTIONS, all = suggestions_new(), DEADLINE_NONE);
        suggestions_put(all, new);
        effect_changed(&key, EVENT_GENERIC, NULL);
    }
    reply_int(c, all ? (int64_t)suggestions_count(all) : 0);
}
COMMAND(ft_sugadd, .name = "ft.sugadd", .handler = cmd_ft_sugadd, .arity = -4,
        .flags = CMD_WRITE | CMD_DENYOOM, .acl = ACL_SEARCH, .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)},
        .docs = {"suggestion", "1.0.0", "O(L) for a text of length L",
                 "key string score:double [INCR] [PAYLOAD payload]",
                 "Add a text to a dictionary of suggestions or change its score, and count the dictionary."});

static void cmd_ft_sugdel(struct call *c) {
    struct key key = call_key(c, 1);
    struct suggestions *all;
    if (!find_suggestions(&key, &all)) return;
    bool removed = all && suggestions_remove(all, c->argv[2]);
    reply_int(c, removed);
    if (!removed) return;
    if (!suggestions_count(all)) db_delete(&key);
    effect_changed(&key, EVENT_GENERIC, NULL);
}
COMMAND(ft_sugdel, .name = "ft.sugdel", .handler = cmd_ft_sugdel, .arity = 3, .flags = CMD_WRITE,
        .acl = ACL_SEARCH, .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)},
        .docs = {"suggestion", "1.0.0", "O(L) for a text of length L", "key string",
                 "Remove a text from a dictionary of suggestions."});

static void cmd_ft_suglen(struct call *c) {
    struct key key = call_key(c, 1);
    struct suggestions *all;
    if (find_suggestions(&key, &all)) reply_int(c, all ? (int64_t)suggestions_count(all) : 0);
}
COMMAND(ft_suglen, .name = "ft.suglen", .handler = cmd_ft_suglen, .arity = 2,
        .flags = CMD_READONLY | CMD_FAST, .acl = ACL_SEARCH, .keys = {KEY_AT(1, KEY_RO)},
        .docs = {"suggestion", "1.0.0", "O(1)", "key", "Count the texts in a dictionary of suggestions."});

enum { FUZZY = 1 << 0, WITH_SCORES = 1 << 1, WITH_PAYLOADS = 1 << 2, MOST = 1 << 3, TRIM = 1 << 4 };
enum { DEFAULT_MOST = 5, TRIM_RATIO = 10 };

static const struct opt_table get_opts = {.if_unknown = "Unrecognized argument: ",
                                          .opts = {
                                              {STR_INIT("FUZZY"), FUZZY},
                                              {STR_INIT("WITHSCORES"), WITH_SCORES},
                                              {STR_INIT("WITHPAYLOADS"), WITH_PAYLOADS},
                                              {STR_INIT("MAX"), MOST, .values = 1},
                                              {STR_INIT("TRIM"), TRIM},
                                          }};

static void reply_suggestions(struct call *c, const struct suggestion *found, size_t count, unsigned given) {
    reply_array(c, count * (1 + (size_t)__builtin_popcount(given & (WITH_SCORES | WITH_PAYLOADS))));
    for (const struct suggestion *one = found; one < found + count && !reply_overflowed(c); one++) {
        reply_bulk(c, one->text);
        if (given & WITH_SCORES) reply_double(c, one->score);
        if (given & WITH_PAYLOADS) one->payload.len ? reply_bulk(c, one->payload) : reply_null(c);
    }
}

static void cmd_ft_sugget(struct call *c) {
    struct opts opts;
    int64_t most = DEFAULT_MOST;
    if (!suggestion_text_is_valid(c->argv[2]))
        return reply_error(c, c->argv[2].len > SUGGESTION_LEN_MAX ? "Invalid query length" : "Invalid query");
    if (!opts_parse(c, 3, &get_opts, &opts)) return;
    if (opts.given & MOST && !arg_int64_in(c, opts_value(&opts, MOST), 1, INT64_MAX,
                                           "MAX: Value is outside acceptable bounds", &most))
        return;
    struct key key = call_key(c, 1);
    struct suggestions *all;
    if (!find_suggestions(&key, &all)) return;
    if (!all) return reply_array(c, 0);

    size_t count = MIN((size_t)most, suggestions_count(all));
    struct suggestion *found = call_scratch(c, count * sizeof *found);
    count = suggestions_complete(all, c->argv[2], opts.given & FUZZY, found, count, call_arena(c));
    while (opts.given & TRIM && count > 1 && found[count - 1].score < found->score / TRIM_RATIO) count--;
    reply_suggestions(c, found, count, opts.given);
}
COMMAND(ft_sugget, .name = "ft.sugget", .handler = cmd_ft_sugget, .arity = -3, .flags = CMD_READONLY,
        .acl = ACL_SEARCH, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)},
        .docs = {"suggestion", "1.0.0", "O(L*M) for M results of length L",
                 "key prefix [FUZZY] [WITHSCORES] [WITHPAYLOADS] [MAX max:int] [TRIM]",
                 "List the best completions of a prefix, in any letter case."});
