#include "store/commands/stream/idempotency.h"

#include "core/base/hash.h"
#include "store/exec/caller.h"

static uint64_t rotated(uint64_t bits) { return bits << 1 | bits >> 63; }

/* Unseeded, and the same bytes as Redis's: the names are saved in snapshots and sent to replicas. */
struct str digest_content(struct entry_words words, struct content_digest *digest) {
    XXH128_hash_t sum = {0}, parity = {0};
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    for (size_t i = 0; i < words.count; i += 2) {
        struct str field = words.words[i], value = words.words[i + 1];
        uint64_t field_len = field.len;
        XXH3_128bits_reset(&state);
        XXH3_128bits_update(&state, field.ptr, field.len);
        XXH3_128bits_update(&state, &field_len, sizeof field_len);
        XXH3_128bits_update(&state, value.ptr, value.len);
        XXH128_hash_t pair = XXH3_128bits_digest(&state);
        sum = (XXH128_hash_t){sum.low64 + pair.low64, sum.high64 + pair.high64};
        parity = (XXH128_hash_t){parity.low64 ^ pair.low64, parity.high64 ^ pair.high64};
    }
    digest->halves[0] = sum.low64 ^ rotated(parity.high64);
    digest->halves[1] = sum.high64 ^ rotated(parity.low64);
    return (struct str){(const char *)digest->halves, sizeof digest->halves};
}

/* The repeat is not journalled: replayed after the message had expired, it would add an entry. */
bool answer_if_repeated(struct call *c, struct stream *stream, struct str producer, struct str message) {
    if (producers_next_due_ms(stream->producers) <= c->now_ms) stream_tidy(stream, c->now_ms);
    const struct message *known = producers_find(stream->producers, producer, message);
    if (!known) return false;
    stream->messages_repeated++;
    reply_id(c, known->id);
    return true;
}

void remember_message(struct call *c, const struct stream_key *found, struct str producer, struct str message,
                      struct stream_id id) {
    struct message *known = producers_find(found->stream->producers, producer, message);
    if (known)
        known->id = id;
    else
        stream_remember(found->stream, producer, message, id, c->now_ms);
    schedule_tidying(found);
    effect_changed_quietly(&found->key, EVENT_STREAM, NULL);
    EFFECT_RESTATE(c, STR("XIDMPRECORD"), found->key.name, producer, message, ID_STR(id));
}

static void cmd_xidmprecord(struct call *c) {
    struct str producer = c->argv[2], message = c->argv[3];
    struct stream_id id;
    struct stream_key found;
    if (!arg_id(c, 4, &id)) return;
    if (!producer.len) return reply_error(c, "ERR producer ID must be non-empty");
    if (!message.len) return reply_error(c, "ERR idempotent ID must be non-empty");
    if (!require_stream(c, 1, &found)) return;
    if (!log_find(&found.stream->log, id, &(struct stream_entry){0}))
        return reply_error(c, "ERR No such message in stream");

    const struct message *known = producers_find(found.stream->producers, producer, message);
    if (known && id_equal(known->id, id)) return reply_ok(c);
    /* Where a replayed one was first made, another clock or other limits had let its old use go. */
    if (known && !c->caller->replays &&
        id.ms < (uint64_t)message_expiry_ms(known, found.stream->message_limits))
        return reply_error(c, "ERR IID already exists for this producer with a different stream ID");
    remember_message(c, &found, producer, message, id);
    reply_ok(c);
}
COMMAND(xidmprecord, .name = "xidmprecord", .handler = cmd_xidmprecord, .arity = 5,
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_STREAM,
        .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)},
        .docs = {"stream", "8.6.2", "O(log N)", "key pid iid stream-id",
                 "Record that an existing entry came from a producer's idempotent message."});

static bool parse_limit(struct call *c, int at, const char *name, int max, const char *unit,
                        uint32_t *limit) {
    int64_t value;
    if (*limit) {
        reply_errorf(c, "ERR %s specified multiple times", name);
        return false;
    }
    if (!arg_int64(c, at, &value)) return false;
    if (value < 1 || value > max) {
        reply_errorf(c, "ERR %s must be between 1 and %d %s", name, max, unit);
        return false;
    }
    *limit = (uint32_t)value;
    return true;
}

static void cmd_xcfgset(struct call *c) {
    struct stream_key found;
    if (!require_stream(c, 1, &found)) return;
    if (c->argc == 2) return reply_error(c, "ERR At least one parameter must be specified");
    struct message_limits limits = {0}, *current = &found.stream->message_limits;
    for (int at = 3; at <= c->argc; at += 2) {
        bool is_duration = STR_IS(c->argv[at - 1], "idmp-duration");
        if (at == c->argc || !(is_duration || STR_IS(c->argv[at - 1], "idmp-maxsize")))
            return reply_error(c, ERR_SYNTAX);
        if (is_duration
                ? !parse_limit(c, at, "IDMP-DURATION", MESSAGE_DURATION_MAX_S, "seconds", &limits.duration_s)
                : !parse_limit(c, at, "IDMP-MAXSIZE", MESSAGES_PER_PRODUCER_MAX, "entries",
                               &limits.per_producer))
            return;
    }
    if (!limits.duration_s) limits.duration_s = current->duration_s;
    if (!limits.per_producer) limits.per_producer = current->per_producer;
    if (limits.duration_s != current->duration_s || limits.per_producer != current->per_producer) {
        *current = limits;
        stream_forget_messages(found.stream);
        schedule_tidying(&found);
        effect_changed_quietly(&found.key, EVENT_STREAM, NULL);
    }
    reply_ok(c);
}
COMMAND(xcfgset, .name = "xcfgset", .handler = cmd_xcfgset, .arity = -2, .flags = CMD_WRITE | CMD_FAST,
        .acl = ACL_STREAM, .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)},
        .docs = {
            "stream", "8.6.0", "O(1)", "key [IDMP-DURATION seconds:int] [IDMP-MAXSIZE entries:int]",
            "Set how long and how many idempotent messages a stream remembers. A change forgets them all."});
