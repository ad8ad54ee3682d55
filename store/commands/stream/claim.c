/* Moving pending entries between consumers, and releasing them. */
#include "store/commands/stream/delivery.h"

enum { AUTOCLAIM_DEFAULT_COUNT = 100, AUTOCLAIM_LOOKS_PER_COUNT = 10 };

struct claim {
    int64_t min_idle_ms, delivered_ms;
    int64_t deliveries; /* Negative if not given. */
    bool forced, ids_only;
    struct stream_id last_id;
};

static bool arg_number(struct call *c, int index, const char *error, int64_t *value) {
    return arg_int64_in(c, index, INT64_MIN, INT64_MAX, error, value);
}

static bool arg_min_idle(struct call *c, const char *error, struct claim *claim) {
    *claim = (struct claim){.delivered_ms = c->now_ms, .deliveries = -1};
    if (!arg_number(c, 4, error, &claim->min_idle_ms)) return false;
    claim->min_idle_ms = MAX(claim->min_idle_ms, 0);
    return true;
}

enum claim_result { CLAIM_PASSED, CLAIM_TAKEN, CLAIM_ABANDONED };

/* `pending` is NULL if the id is not. Replies with an element if it takes the entry. */
static enum claim_result claim_one(struct delivery *delivery, const struct claim *claim, struct stream_id id,
                                   const struct pending *pending) {
    struct call *c = delivery->call;
    struct stream_entry entry;
    if (!pending && !claim->forced) return CLAIM_PASSED;
    if (!log_find(&delivery->from->stream->log, id, &entry)) {
        if (pending) delivery_abandon(delivery, id);
        return pending ? CLAIM_ABANDONED : CLAIM_PASSED;
    }
    static const struct pending forced = {.deliveries = 1};
    if (!pending) pending = &forced;
    if (!pending_idle_for(pending, claim->min_idle_ms, c->now_ms)) return CLAIM_PASSED;

    int64_t deliveries = claim->ids_only ? pending->deliveries : pending_redelivered(pending);
    delivery_assign(delivery, id, claim->delivered_ms,
                    claim->deliveries < 0 ? deliveries : claim->deliveries);
    delivery->consumer->active_ms = c->now_ms;
    if (claim->ids_only)
        reply_id(c, id);
    else
        reply_stream_entry(c, &entry);
    return CLAIM_TAKEN;
}

static bool parse_claim_option(struct call *c, int *at, struct claim *claim) {
    struct str word = c->argv[*at];
    bool has_value = *at + 1 < c->argc;
    if (STR_IS(word, "force")) return claim->forced = true;
    if (STR_IS(word, "justid")) return claim->ids_only = true;
    if (has_value && STR_IS(word, "lastid")) return arg_id(c, ++*at, &claim->last_id);
    if (has_value && STR_IS(word, "retrycount"))
        return arg_number(c, ++*at, "ERR Invalid RETRYCOUNT option argument for XCLAIM", &claim->deliveries);
    bool relative = STR_IS(word, "idle");
    if (!has_value || !(relative || STR_IS(word, "time"))) {
        reply_errorf(c, "ERR Unrecognized XCLAIM option '%.*s'", STR_FMT(word));
        return false;
    }
    int64_t ms;
    if (!arg_number(c, ++*at,
                    relative ? "ERR Invalid IDLE option argument for XCLAIM"
                             : "ERR Invalid TIME option argument for XCLAIM",
                    &ms))
        return false;
    /* A client's clock may be off, so an impossible time is taken as now rather than refused. */
    claim->delivered_ms = ms < 0 || ms > c->now_ms ? c->now_ms : relative ? c->now_ms - ms : ms;
    return true;
}

static void cmd_xclaim(struct call *c) {
    struct stream_key found;
    struct claim claim;
    if (!require_group(c, &found) ||
        !arg_min_idle(c, "ERR Invalid min-idle-time argument for XCLAIM", &claim))
        return;
    struct stream_id *ids = call_scratch(c, (size_t)c->argc * sizeof *ids);
    int at = 5, id_count = 0;
    for (; at < c->argc && parse_id(c->argv[at], 0, &ids[id_count]); at++) id_count++;
    for (; at < c->argc; at++)
        if (!parse_claim_option(c, &at, &claim)) return;

    struct delivery delivery;
    delivery_begin(&delivery, c, &found, c->argv[3]);
    if (id_less(found.group->last_id, claim.last_id)) {
        found.group->last_id = claim.last_id;
        delivery.moved_group = true;
    }
    size_t mark = reply_mark(c), taken = 0;
    for (int i = 0; i < id_count && !reply_overflowed(c); i++)
        taken += claim_one(&delivery, &claim, ids[i], group_find_pending(found.group, ids[i])) == CLAIM_TAKEN;
    reply_array_at(c, mark, taken);
    delivery_end(&delivery);
}

static bool prefetch_xclaim(struct lookahead *ahead) { return prefetch_owned(ahead, 5); }

COMMAND(xclaim, .name = "xclaim", .handler = cmd_xclaim, .arity = -6,
        .flags = CMD_WRITE | CMD_READS_TOO | CMD_FAST, .acl = ACL_STREAM,
        .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .tips = "nondeterministic_output",
        .prefetch = prefetch_xclaim, .prefetch_type = KIND_STREAM,
        .docs = {
            "stream", "5.0.0", "O(log N) for each id",
            "key group consumer min-idle-time:int id... [IDLE ms:int] [TIME unix-time-milliseconds:time] "
            "[RETRYCOUNT count:int] [FORCE] [JUSTID] [LASTID lastid]",
            "Give pending entries that have been idle long enough to another consumer."});

static bool parse_autoclaim(struct call *c, struct claim *claim, struct stream_id *start, int64_t *count) {
    if (!arg_min_idle(c, "ERR Invalid min-idle-time argument for XAUTOCLAIM", claim) ||
        !arg_range_start(c, 5, start))
        return false;
    for (int at = 6; at < c->argc; at++) {
        if (at + 1 < c->argc && STR_IS(c->argv[at], "count")) {
            if (!arg_int64_in(c, ++at, 1, INT64_MAX / sizeof *start, "ERR COUNT must be > 0", count))
                return false;
        } else if (STR_IS(c->argv[at], "justid")) {
            claim->ids_only = true;
        } else {
            reply_error(c, ERR_SYNTAX);
            return false;
        }
    }
    return true;
}

/* The head of the reply is known last. */
static void reply_autoclaim_head(struct call *c, size_t mark, struct stream_id next, size_t taken) {
    char head[3 * RESP_BULK_OVERHEAD + STREAM_ID_TEXT_MAX];
    char *end = resp_put_header(resp_put_bulk(resp_put_header(head, '*', 3), ID_STR(next)), '*', taken);
    output_insert(c->out, mark, (struct str){head, (size_t)(end - head)});
}

static void cmd_xautoclaim(struct call *c) {
    struct claim claim;
    struct stream_id start;
    struct stream_key found;
    int64_t count = AUTOCLAIM_DEFAULT_COUNT;
    if (!parse_autoclaim(c, &claim, &start, &count) || !require_group(c, &found)) return;

    struct delivery delivery;
    delivery_begin(&delivery, c, &found, c->argv[3]);
    VEC(struct stream_id) abandoned = {0};
    size_t mark = reply_mark(c), taken = 0;
    struct id_cursor cursor;
    const struct pending *pending = group_seek_pending(found.group, start, &cursor);
    for (int64_t looks = count * AUTOCLAIM_LOOKS_PER_COUNT;
         pending && looks && taken + abandoned.count < (size_t)count && !reply_overflowed(c); looks--) {
        struct stream_id id = pending->id;
        enum claim_result result = claim_one(&delivery, &claim, id, pending);
        taken += result == CLAIM_TAKEN;
        if (result == CLAIM_ABANDONED) *VEC_PUSH(&abandoned) = id;
        pending = result == CLAIM_ABANDONED ? group_seek_pending(found.group, id, &cursor)
                                            : group_next_pending(found.group, &cursor);
    }
    reply_autoclaim_head(c, mark, pending ? pending->id : STREAM_ID_MIN, taken);
    reply_array(c, abandoned.count);
    VEC_EACH (id, &abandoned) reply_id(c, *id);
    VEC_FREE(&abandoned);
    delivery_end(&delivery);
}
COMMAND(xautoclaim, .name = "xautoclaim", .handler = cmd_xautoclaim, .arity = -6,
        .flags = CMD_WRITE | CMD_READS_TOO | CMD_FAST, .acl = ACL_STREAM,
        .keys = {KEY_AT(1, KEY_RW | KEY_DELETE)}, .tips = "nondeterministic_output",
        .docs = {"stream", "6.2.0", "O(count log N)",
                 "key group consumer min-idle-time:int start [COUNT count:int] [JUSTID]",
                 "Scan a group's pending entries and give the idle ones to a consumer."});

struct release {
    enum { RELEASE_SILENT, RELEASE_FAIL, RELEASE_FATAL } mode;
    int64_t deliveries; /* Negative if not given. */
    bool forced;
    struct id_list list;
};

static bool parse_release_option(struct call *c, int *at, struct release *release) {
    struct str word = c->argv[*at];
    bool has_value = *at + 1 < c->argc;
    if (STR_IS(word, "force")) return release->forced = true;
    if (has_value && STR_IS(word, "retrycount"))
        return arg_int64(c, ++*at, &release->deliveries) &&
               (release->deliveries >= 0 || refuse(c, "ERR Invalid RETRYCOUNT value, must be >= 0"));
    if (!has_value || !STR_IS(word, "ids")) {
        reply_errorf(c, "ERR Unrecognized XNACK option '%.*s'", STR_FMT(word));
        return false;
    }
    int64_t count;
    if (!arg_int64_in(c, ++*at, 1, INT32_MAX, "ERR numids must be a positive integer", &count)) return false;
    if (count >= c->argc - *at) return refuse(c, "ERR number of IDs doesn't match numids");
    release->list.first = *at + 1;
    release->list.count = (int)count;
    *at += (int)count;
    return true;
}

static bool parse_release(struct call *c, struct release *release) {
    if (STR_IS(c->argv[3], "fail"))
        release->mode = RELEASE_FAIL;
    else if (STR_IS(c->argv[3], "fatal"))
        release->mode = RELEASE_FATAL;
    else if (!STR_IS(c->argv[3], "silent"))
        return refuse(c, "ERR mode must be SILENT, FAIL, or FATAL");
    for (int at = 4; at < c->argc; at++)
        if (!parse_release_option(c, &at, release)) return false;
    return release->list.count ? arg_ids(c, &release->list)
                               : refuse(c, "ERR syntax error, expected IDS keyword");
}

static int64_t deliveries_after(const struct release *release, int64_t deliveries) {
    if (release->deliveries >= 0) return release->deliveries;
    if (release->mode == RELEASE_FATAL) return INT64_MAX;
    return deliveries - (release->mode == RELEASE_SILENT && deliveries > 0);
}

static void cmd_xnack(struct call *c) {
    struct stream_key found;
    struct release release = {.mode = RELEASE_SILENT, .deliveries = -1};
    if (!require_group(c, &found) || !parse_release(c, &release)) return;
    int released = 0;
    for (int i = 0; i < release.list.count; i++) {
        struct stream_id id = release.list.ids[i];
        const struct pending *pending = group_find_pending(found.group, id);
        if (!pending && !(release.forced && log_find(&found.stream->log, id, &(struct stream_entry){0})))
            continue;
        group_assign(found.group, id, NULL, 0, deliveries_after(&release, pending ? pending->deliveries : 0));
        released++;
    }
    if (released) pending_reassigned(&found);
    reply_int(c, released);
}

static bool prefetch_xnack(struct lookahead *ahead) { return prefetch_owned(ahead, 6); }

COMMAND(xnack, .name = "xnack", .handler = cmd_xnack, .arity = -7, .flags = CMD_WRITE | CMD_FAST,
        .acl = ACL_STREAM, .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .prefetch = prefetch_xnack,
        .prefetch_type = KIND_STREAM,
        .docs = {"stream", "8.8.0", "O(log N) for each id",
                 "key group <SILENT|FAIL|FATAL> IDS numids:int id... [RETRYCOUNT count:int] [FORCE]",
                 "Take pending entries away from their consumers, to be claimed again at once."});
