/* XADD and XTRIM, which share their options. */
#include "store/commands/stream/idempotency.h"
#include "store/exec/caller.h"

#define ERR_ID_NOT_ABOVE_TOP                                                                                 \
    "ERR The ID specified in XADD is equal or smaller than the target stream top item"

enum { DEFAULT_LIMIT_NODES = 100, DEFAULT_LIMIT_UNSIZED = 10000, DEFAULT_LIMIT_MAX = 1000000 };

struct add_options {
    struct trim trim;
    bool limit_given, references_given, must_exist;
    int producer_at, message_at; /* Indexes in argv, or 0. */
    int id_at;
    enum { ID_AUTOMATIC, ID_MS_GIVEN, ID_GIVEN } id_form;
    struct stream_id id;
};

/* Each of these reads the option at argv[at], and returns how many arguments it took, or 0 after an error. */
static int parse_goal(struct call *c, int at, struct trim *trim) {
    if (trim->goal != TRIM_NOTHING)
        return refuse(c, "ERR syntax error, MAXLEN and MINID options at the same time are not compatible");
    trim->approximate = at + 2 < c->argc && STR_IS(c->argv[at + 1], "~");
    int taken = trim->approximate || (at + 2 < c->argc && STR_IS(c->argv[at + 1], "=")) ? 3 : 2;
    if (STR_IS(c->argv[at], "minid")) {
        trim->goal = TRIM_TO_ID;
        return arg_id(c, at + taken - 1, &trim->min_id) ? taken : 0;
    }
    int64_t length;
    if (!arg_int64(c, at + taken - 1, &length)) return 0;
    if (length < 0) return refuse(c, "ERR The MAXLEN argument must be >= 0.");
    trim->goal = TRIM_TO_LENGTH;
    trim->max_length = (uint64_t)length;
    return taken;
}

static int parse_limit(struct call *c, int at, struct add_options *options) {
    int64_t limit;
    if (!arg_int64(c, at + 1, &limit)) return 0;
    if (limit < 0) return refuse(c, "ERR The LIMIT argument must be >= 0.");
    options->trim.limit = (uint64_t)limit;
    options->limit_given = true;
    return 2;
}

static int parse_producer(struct call *c, int at, bool names_message, struct add_options *options) {
    if (options->producer_at) return refuse(c, "ERR syntax error, IDMP/IDMPAUTO specified multiple times");
    if (!c->argv[at + 1].len)
        return refuse(c, names_message ? "ERR syntax error, IDMP requires a non-empty producer ID"
                                       : "ERR syntax error, IDMPAUTO requires a non-empty producer ID");
    options->producer_at = at + 1;
    if (!names_message) return 2;
    if (!c->argv[at + 2].len) return refuse(c, "ERR syntax error, IDMP requires a non-empty idempotent ID");
    options->message_at = at + 2;
    return 3;
}

static int parse_new_id(struct call *c, int at, struct add_options *options) {
    struct str text = c->argv[at];
    options->id_at = at;
    if (STR_IS(text, "*")) return 1;
    bool open_seq = text.len > 2 && memcmp(text.ptr + text.len - 2, "-*", 2) == 0;
    if (open_seq) text.len -= 2;
    options->id_form = open_seq ? ID_MS_GIVEN : ID_GIVEN;
    if (!parse_id(text, 0, &options->id) || (open_seq && memchr(text.ptr, '-', text.len)))
        return refuse(c, ERR_STREAM_ID);
    /* Redis logs the id that it chose beside the producer. */
    if (options->producer_at && !c->caller->replays)
        return refuse(c, "ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs");
    return 1;
}

static int parse_option(struct call *c, int at, bool adding, struct add_options *options) {
    struct str word = c->argv[at];
    int following = c->argc - at - 1;
    if (adding && word.len && word.ptr[0] <= '9') return parse_new_id(c, at, options);
    if (following && (STR_IS(word, "maxlen") || STR_IS(word, "minid")))
        return parse_goal(c, at, &options->trim);
    if (following && STR_IS(word, "limit")) return parse_limit(c, at, options);
    if (!options->references_given && parse_references(word, &options->trim.references)) {
        options->references_given = true;
        return 1;
    }
    if (!adding) return refuse(c, ERR_SYNTAX);
    if (STR_IS(word, "nomkstream")) {
        options->must_exist = true;
        return 1;
    }
    if (following && STR_IS(word, "idmpauto")) return parse_producer(c, at, false, options);
    if (following >= 2 && STR_IS(word, "idmp")) return parse_producer(c, at, true, options);
    return parse_new_id(c, at, options);
}

static bool parse_options(struct call *c, bool adding, struct add_options *options) {
    for (int at = 2, taken; at < c->argc && !options->id_at; at += taken) {
        taken = parse_option(c, at, adding, options);
        if (!taken) return false;
    }
    struct trim *trim = &options->trim;
    if (trim->goal == TRIM_NOTHING && trim->limit)
        return refuse(c, "ERR syntax error, LIMIT cannot be used without specifying a trimming strategy");
    if (trim->goal == TRIM_NOTHING && !adding)
        return refuse(c, "ERR syntax error, XTRIM must be called with a trimming strategy");
    if (c->caller->replays && !trim->approximate) { /* Redis logs an exact goal, and leaves the limit in. */
        options->limit_given = false;
        trim->limit = 0;
    }
    if (options->limit_given && !trim->approximate)
        return refuse(c, "ERR syntax error, LIMIT cannot be used without the special ~ option");
    if (trim->approximate && !options->limit_given) {
        uint64_t per_node = configured_node_limits().max_entries;
        trim->limit = per_node ? MIN(per_node, DEFAULT_LIMIT_MAX / DEFAULT_LIMIT_NODES) * DEFAULT_LIMIT_NODES
                               : DEFAULT_LIMIT_UNSIZED;
    }
    return true;
}

/* Restates itself in a form that does not depend on where nodes end. */
static uint64_t trim_stream(struct call *c, const struct stream_key *found, const struct trim *trim) {
    struct stream_id last;
    uint64_t removed = stream_trim(found->stream, trim, &last);
    if (!removed) return 0;
    schedule_tidying(found);
    effect_changed(&found->key, EVENT_STREAM, "xtrim");

    struct str key = found->key.name, references = references_word(trim->references);
    int64_t length = (int64_t)found->stream->log.length;
    if (trim->references == REFERENCES_KEEP)
        EFFECT_RESTATE(c, STR("XTRIM"), key, STR("MAXLEN"), INT_STR(length));
    else if (trim->references == REFERENCES_DELETE)
        EFFECT_RESTATE(c, STR("XTRIM"), key, STR("MAXLEN"), INT_STR(length), references);
    else if (id_is_max(last))
        EFFECT_RESTATE(c, STR("XTRIM"), key, STR("MAXLEN"), STR("0"), references);
    else
        EFFECT_RESTATE(c, STR("XTRIM"), key, STR("MINID"), ID_STR(id_after(last)), references);
    return removed;
}

static bool choose_id(struct call *c, struct stream_id last, const struct add_options *options,
                      struct stream_id *id) {
    if (id_is_max(last))
        return refuse(c, "ERR The stream has exhausted the last possible ID, unable to add more items");
    *id = options->id_form == ID_AUTOMATIC ? (struct stream_id){(uint64_t)c->now_ms, 0} : options->id;
    if (options->id_form == ID_AUTOMATIC && id->ms <= last.ms) *id = id_after(last);
    if (options->id_form == ID_MS_GIVEN && id->ms == last.ms) id->seq = last.seq + 1;
    return id_less(last, *id) || refuse(c, ERR_ID_NOT_ABOVE_TOP);
}

static void restate_add(struct call *c, struct str id, struct entry_words words) {
    struct str *argv = call_scratch(c, (3 + words.count) * sizeof *argv);
    argv[0] = STR("XADD");
    argv[1] = c->argv[1];
    argv[2] = id;
    memcpy(argv + 3, words.words, words.count * sizeof *argv);
    effect_restate(c, argv, 3 + words.count);
}

static void cmd_xadd(struct call *c) {
    struct add_options options = {0};
    if (!parse_options(c, true, &options)) return;
    int word_count = options.id_at ? c->argc - options.id_at - 1 : 0;
    if (!word_count || word_count % 2) return reply_arity_error(c);
    if (options.id_form == ID_GIVEN && id_is_min(options.id))
        return reply_error(c, "ERR The ID specified in XADD must be greater than 0-0");
    struct entry_words words = entry_words_of(c->argv + options.id_at + 1, (size_t)word_count);

    struct stream_key found;
    if (!find_stream(c, 1, &found)) return;
    if (!found.stream && options.must_exist) return reply_null(c);

    struct content_digest digest;
    struct str producer = c->argv[options.producer_at], message = c->argv[options.message_at];
    if (options.producer_at) {
        if (!options.message_at) message = digest_content(words, &digest);
        /* With an id it is a replay of one that was added, whatever is remembered here. */
        bool may_repeat = found.stream && options.id_form == ID_AUTOMATIC;
        if (may_repeat && answer_if_repeated(c, found.stream, producer, message)) return;
    }

    struct stream_id id;
    if (!choose_id(c, found.stream ? found.stream->last_id : STREAM_ID_MIN, &options, &id)) return;
    if (words.bytes > STREAM_ENTRY_BYTES_MAX)
        return reply_error(c, "ERR Elements are too large to be stored");
    if (!found.stream) create_stream(&found);
    stream_append(found.stream, id, words, configured_node_limits());

    char space[STREAM_ID_TEXT_MAX];
    struct str id_text = id_str_in(space, id);
    effect_changed(&found.key, EVENT_STREAM, "xadd");
    if (effects_recorded()) restate_add(c, id_text, words);
    if (options.producer_at) remember_message(c, &found, producer, message, id);
    if (options.trim.goal != TRIM_NOTHING) trim_stream(c, &found, &options.trim);
    reply_bulk(c, id_text);
}

static bool prefetch_tail(struct lookahead *ahead) {
    const struct stream_node *tail = &((const struct stream *)ahead->value)->log.tail;
    if (tail->block) node_prefetch_append(tail, ahead->round);
    return tail->block && ahead->round == 0;
}

COMMAND(xadd, .name = "xadd", .handler = cmd_xadd, .arity = -5, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST,
        .acl = ACL_STREAM, .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .tips = "nondeterministic_output",
        .prefetch = prefetch_tail, .prefetch_type = KIND_STREAM,
        .docs = {"stream", "5.0.0", "O(1), and as XTRIM when it trims",
                 "key [NOMKSTREAM] [KEEPREF|DELREF|ACKED] [IDMPAUTO pid|IDMP pid iid] "
                 "[<MAXLEN|MINID> [=|~] threshold [LIMIT count:int]] <*|id> (field value)...",
                 "Append an entry to a stream, and optionally trim its oldest."});

static void cmd_xtrim(struct call *c) {
    struct add_options options = {0};
    struct stream_key found;
    if (!parse_options(c, false, &options) || !find_stream(c, 1, &found)) return;
    reply_int(c, found.stream ? (int64_t)trim_stream(c, &found, &options.trim) : 0);
}
COMMAND(xtrim, .name = "xtrim", .handler = cmd_xtrim, .arity = -4, .flags = CMD_WRITE, .acl = ACL_STREAM,
        .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)}, .tips = "nondeterministic_output",
        .docs = {"stream", "5.0.0", "O(N) in the nodes removed, and in the entries that groups refer to",
                 "key <MAXLEN|MINID> [=|~] threshold [LIMIT count:int] [KEEPREF|DELREF|ACKED]",
                 "Remove a stream's oldest entries, down to a length or an id."});
