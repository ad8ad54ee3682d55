#include "store/exec/reply.h"
#include "store/pubsub/topic.h"

/* `name` is NULL if there was nothing to leave. `leaving` does not count the subscription that it names. */
static void confirm(struct call *c, enum topic_kind kind, const struct str *name, bool leaving) {
    const struct caller *caller = c->caller;
    int64_t count = kind == TOPIC_SHARD_CHANNEL ? caller_subscriptions(caller, kind)
                                                : caller_subscriptions(caller, TOPIC_CHANNEL) +
                                                      caller_subscriptions(caller, TOPIC_PATTERN);
    output_header(c->out, c->resp == 3 ? '>' : '*', 3);
    reply_bulk(c, str_of(c->command->name));
    name ? reply_bulk(c, *name) : reply_null(c);
    reply_int(c, count - leaving);
}

static void subscribe(struct call *c, enum topic_kind kind) {
    if (kind == TOPIC_SHARD_CHANNEL && c->nested)
        return reply_error(c, "ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client");
    struct listener *listener = listener_open(c->caller);
    for (int i = 1; i < c->argc; i++) {
        topic_join(listener, kind, c->argv[i]);
        confirm(c, kind, &c->argv[i], false);
    }
    listener_settle(listener);
}

static void unsubscribe(struct call *c, enum topic_kind kind) {
    struct listener *listener = listener_open(c->caller);
    for (int i = 1; i < c->argc; i++) {
        topic_leave(listener, kind, c->argv[i]);
        confirm(c, kind, &c->argv[i], false);
    }
    if (c->argc == 1) {
        if (link_alone(&listener->subscriptions[kind])) confirm(c, kind, NULL, false);
        LINK_EACH (link, &listener->subscriptions[kind]) {
            struct str name = topic_name(subscribed_topic(link));
            confirm(c, kind, &name, true);
            topic_leave(listener, kind, name);
        }
    }
    listener_settle(listener);
}

/* Confirmations are pushes, which CLIENT REPLY does not silence. */
static enum verdict admit_subscription(struct batch *batch, struct step *step) {
    step->muted = false;
    return listener_admit(batch, step);
}

#define SUBSCRIPTION_COMMAND(id, act, kind, least_arity, more_flags, ...)                                    \
    static void cmd_##id(struct call *c) { act(c, kind); }                                                   \
    COMMAND(id, .name = #id, .handler = cmd_##id, .admit = admit_subscription, .arity = -(least_arity),      \
            .span = SPAN_EVERYTHING,                                                                         \
            .flags = CMD_PUBSUB | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_LISTENS |                     \
                     CMD_WHILE_SUBSCRIBED | (more_flags),                                                    \
            __VA_ARGS__)

SUBSCRIPTION_COMMAND(subscribe, subscribe, TOPIC_CHANNEL, 2, CMD_DENYOOM, .channels = CHANNELS_ALL,
                     .docs = {"pubsub", "2.0.0", "O(1) a channel", "channel...",
                              "Receive what is published on these channels."});
SUBSCRIPTION_COMMAND(psubscribe, subscribe, TOPIC_PATTERN, 2, CMD_DENYOOM, .channels = CHANNEL_PATTERNS,
                     .docs = {"pubsub", "2.0.0", "O(1) a pattern", "pattern...",
                              "Receive what is published on channels that match these glob patterns."});
SUBSCRIPTION_COMMAND(ssubscribe, subscribe, TOPIC_SHARD_CHANNEL, 2, CMD_DENYOOM, .channels = CHANNELS_ALL,
                     .keys = {KEYS_FROM(1, -1, 1, KEY_NOT_KEY)},
                     .docs = {"pubsub", "7.0.0", "O(1) a channel", "shardchannel...",
                              "Receive what is published on these shard channels."});
SUBSCRIPTION_COMMAND(unsubscribe, unsubscribe, TOPIC_CHANNEL, 1, 0,
                     .docs = {"pubsub", "2.0.0", "O(1) a channel", "[channel...]",
                              "Leave these channels, or all."});
SUBSCRIPTION_COMMAND(punsubscribe, unsubscribe, TOPIC_PATTERN, 1, 0,
                     .docs = {"pubsub", "2.0.0", "O(1) a pattern", "[pattern...]",
                              "Leave these patterns, or all."});
SUBSCRIPTION_COMMAND(sunsubscribe, unsubscribe, TOPIC_SHARD_CHANNEL, 1, 0,
                     .keys = {KEYS_FROM(1, -1, 1, KEY_NOT_KEY)},
                     .docs = {"pubsub", "7.0.0", "O(1) a channel", "[shardchannel...]",
                              "Leave these shard channels, or all."});
