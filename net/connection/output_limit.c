#include "net/connection/output_limit.h"

#include <inttypes.h>

#include "core/config/info.h"
#include "core/config/setting.h"
#include "core/resp/words.h"
#include "net/replication/replicas.h"
#include "store/pubsub/listener.h"

enum client_class { CLASS_NORMAL, CLASS_REPLICA, CLASS_PUBSUB, CLASS_COUNT };

/* Zero means no limit. */
struct limit {
    int64_t hard, soft, soft_seconds;
};

static const char *const class_names[] = {"normal", "slave", "pubsub"};
static struct limit limits[CLASS_COUNT];
static _Atomic int64_t dropped_count;
size_t output_limit_least;

/* NULL, or what is wrong. */
static const char *read_class(const struct str *words, struct limit *into) {
    struct limit *limit = STR_IS(words[0], "replica") ? &into[CLASS_REPLICA] : NULL;
    for (int i = 0; i < CLASS_COUNT; i++)
        if (str_equal_nocase(words[0], str_of(class_names[i]))) limit = &into[i];
    if (!limit) return "Invalid client class specified in buffer limit configuration.";
    if (!parse_byte_size(words[1], &limit->hard) || !parse_byte_size(words[2], &limit->soft) ||
        !parse_int64(words[3], &limit->soft_seconds) || limit->soft_seconds < 0)
        return "Error in hard, soft or soft_seconds setting in buffer limit configuration.";
    return NULL;
}

static const char *read_classes(struct str text, struct limit *into) {
    struct arena arena = {0};
    struct str *words;
    int count = 0;
    const char *error = NULL;
    if (!words_split(text, &arena, &words, &count) || count % 4)
        error = "Wrong number of arguments in buffer limit configuration.";
    for (int i = 0; !error && i < count; i += 4) error = read_class(words + i, into);
    arena_free(&arena);
    return error;
}

/* Classes that are not named keep their limits. */
static bool parse_limits(struct str given, struct setting_value *value, struct buf *why) {
    struct limit merged[CLASS_COUNT];
    memcpy(merged, limits, sizeof merged);
    const char *error = read_classes(given, merged);
    if (error) buf_printf(why, "%s", error);
    for (int i = 0; !error && i < CLASS_COUNT; i++)
        buf_printf(&value->text, "%s%s %" PRId64 " %" PRId64 " %" PRId64, i ? " " : "", class_names[i],
                   merged[i].hard, merged[i].soft, merged[i].soft_seconds);
    return !error;
}

static void decode_limits(void);
SETTING(client_output_buffer_limit, .name = "client-output-buffer-limit", .type = SETTING_WORDS,
        .initial = "normal 0 0 0 replica 256mb 64mb 60 pubsub 32mb 8mb 60", .flags = SETTING_LIVE,
        .parse = parse_limits, .stored = decode_limits,
        .doc =
            "For each class of client: close one that is owed the first number of bytes, or the second for "
            "longer than the third in seconds. 0 means no limit.");

static void decode_limits(void) {
    read_classes(setting_client_output_buffer_limit.text, limits);
    output_limit_least = SIZE_MAX;
    for (const struct limit *limit = limits; limit < limits + CLASS_COUNT; limit++) {
        if (limit->hard) output_limit_least = MIN(output_limit_least, (size_t)limit->hard);
        if (limit->soft) output_limit_least = MIN(output_limit_least, (size_t)limit->soft);
    }
}

bool output_limit_is_passed(struct connection *c) {
    struct limit own = limits[c->caller.is_replica               ? CLASS_REPLICA
                              : caller_is_subscribed(&c->caller) ? CLASS_PUBSUB
                                                                 : CLASS_NORMAL],
                 *limit = &own;
    /* What the backlog holds anyway costs nothing. */
    if (c->caller.is_replica && own.hard) own.hard = MAX(own.hard, setting_repl_backlog_size.number);
    int64_t owed = (int64_t)(c->caller.is_replica ? replica_lag_bytes(c->replica) : connection_unsent(c)),
            now_us = loop_now_us(c->socket.loop);
    if (!limit->soft || owed < limit->soft)
        c->over_soft_limit_at_us = 0;
    else if (!c->over_soft_limit_at_us)
        c->over_soft_limit_at_us = now_us;

    bool passed =
        (limit->hard && owed >= limit->hard) ||
        (c->over_soft_limit_at_us && (now_us - c->over_soft_limit_at_us) / 1000000 > limit->soft_seconds);
    dropped_count += passed;
    return passed;
}

INFO_FIELDS(output_limit, INFO_STATS) {
    info_int(out, "client_output_buffer_limit_disconnections", dropped_count);
}
INFO_RESET(output_limit) { dropped_count = 0; }
