/* Publishing, and asking who would hear it. Any one shard in hand is enough to read the subscriptions. */
#include "core/base/glob.h"
#include "store/cluster/routes.h"
#include "store/exec/effect.h"
#include "store/exec/reply.h"
#include "store/pubsub/topic.h"

#define PUBSUB_FLAGS (CMD_PUBSUB | CMD_LOADING | CMD_STALE)

static void publish(struct call *c, enum topic_kind kind) {
    if (!routes.forward)
        effect_pass_on(c);
    else if (!c->step->replays)
        routes.forward(kind == TOPIC_SHARD_CHANNEL, c->argv[1], c->argv[2]);
    reply_int(c, (int64_t)topic_publish(c, kind, c->argv[1], c->argv[2]));
}

static void cmd_publish(struct call *c) { publish(c, TOPIC_CHANNEL); }
COMMAND(publish, .name = "publish", .handler = cmd_publish, .arity = 3, .channels = CHANNEL_FIRST,
        .flags = PUBSUB_FLAGS | CMD_FAST | CMD_MAY_WRITE,
        .docs = {"pubsub", "2.0.0", "O(N) in the receivers, and in all patterns", "channel message",
                 "Send a message to a channel's subscribers, and count them."});

static void cmd_spublish(struct call *c) { publish(c, TOPIC_SHARD_CHANNEL); }
COMMAND(spublish, .name = "spublish", .handler = cmd_spublish, .arity = 3, .channels = CHANNEL_FIRST,
        .flags = PUBSUB_FLAGS | CMD_FAST | CMD_MAY_WRITE, .keys = {KEY_AT(1, KEY_NOT_KEY)},
        .docs = {"pubsub", "7.0.0", "O(N) in the receivers", "shardchannel message",
                 "Send a message to a shard channel's subscribers, and count them."});

COMMAND(pubsub, .name = "pubsub", .arity = -2, .span = SPAN_CALLER,
        .docs = {"pubsub", "2.8.0", "Depends on the subcommand", "", "Inspect subscriptions."});
COMMAND(pubsub_help, .name = "pubsub|help", .handler = command_help, .arity = 2, .span = SPAN_CALLER,
        .flags = CMD_LOADING | CMD_STALE, .docs = {"pubsub", "6.2.0", "O(1)", "", "List these subcommands."});

static void list_topics(struct call *c, enum topic_kind kind) {
    if (c->argc > 3) return reply_subcommand_error(c);
    size_t mark = reply_mark(c), count = 0;
    LINK_EACH (link, topics_of(kind)) {
        struct str name = topic_name(CONTAINER_OF(link, struct topic, among_kind));
        if (c->argc == 3 && !glob_match(c->argv[2], name, false)) continue;
        reply_bulk(c, name);
        count++;
    }
    reply_array_at(c, mark, count);
}

static void cmd_pubsub_channels(struct call *c) { list_topics(c, TOPIC_CHANNEL); }
COMMAND(pubsub_channels, .name = "pubsub|channels", .handler = cmd_pubsub_channels, .arity = -2,
        .flags = PUBSUB_FLAGS,
        .docs = {"pubsub", "2.8.0", "O(N) in the channels", "[pattern]",
                 "List the channels that have a subscriber."});

static void cmd_pubsub_shardchannels(struct call *c) { list_topics(c, TOPIC_SHARD_CHANNEL); }
COMMAND(pubsub_shardchannels, .name = "pubsub|shardchannels", .handler = cmd_pubsub_shardchannels,
        .arity = -2, .flags = PUBSUB_FLAGS,
        .docs = {"pubsub", "7.0.0", "O(N) in the shard channels", "[pattern]",
                 "List the shard channels that have a subscriber."});

static void count_subscribers(struct call *c, enum topic_kind kind) {
    reply_array(c, 2 * (size_t)(c->argc - 2));
    for (int i = 2; i < c->argc; i++) {
        const struct topic *topic = topic_find(kind, c->argv[i]);
        reply_bulk(c, c->argv[i]);
        reply_int(c, topic ? (int64_t)topic->subscriber_count : 0);
    }
}

static void cmd_pubsub_numsub(struct call *c) { count_subscribers(c, TOPIC_CHANNEL); }
COMMAND(pubsub_numsub, .name = "pubsub|numsub", .handler = cmd_pubsub_numsub, .arity = -2,
        .flags = PUBSUB_FLAGS,
        .docs = {"pubsub", "2.8.0", "O(1) a channel", "[channel...]", "Count each channel's subscribers."});

static void cmd_pubsub_shardnumsub(struct call *c) { count_subscribers(c, TOPIC_SHARD_CHANNEL); }
COMMAND(pubsub_shardnumsub, .name = "pubsub|shardnumsub", .handler = cmd_pubsub_shardnumsub, .arity = -2,
        .flags = PUBSUB_FLAGS,
        .docs = {"pubsub", "7.0.0", "O(1) a channel", "[shardchannel...]",
                 "Count each shard channel's subscribers."});

static void cmd_pubsub_numpat(struct call *c) { reply_int(c, topic_count(TOPIC_PATTERN)); }
COMMAND(pubsub_numpat, .name = "pubsub|numpat", .handler = cmd_pubsub_numpat, .arity = 2,
        .flags = PUBSUB_FLAGS,
        .docs = {"pubsub", "2.8.0", "O(1)", "", "Count the distinct patterns that have a subscriber."});
