#include "store/cluster/routes.h"

#include <time.h>

#include "store/blocking/waiter.h"
#include "store/cluster/slot_keys.h"
#include "store/engine/desk.h"
#include "store/pubsub/topic.h"

#define ERR_DOWN "CLUSTERDOWN The cluster is down"
#define ERR_FENCED "CLUSTERDOWN The cluster is down and only accepts read commands"

enum { NO_SLOT = -1, SEVERAL_SLOTS = -2 };

struct routes routes;
static _Alignas(CACHE_LINE) _Atomic int64_t writable_until_us;

void routes_settle(void) {
    routes.served = routes.foreign = (struct slot_set){0};
    for (int slot = 0; routes.own_group != GROUP_NONE && slot < SLOT_COUNT; slot++)
        if (!routes_own(slot)) slot_set_add(&routes.foreign, slot);
    for (int slot = 0; routes.standing == STANDING_PRIMARY && slot < SLOT_COUNT; slot++)
        if (routes.owners[slot] == routes.own_group && !slot_set_has(&routes.held, slot))
            slot_set_add(&routes.served, slot);
    routes.serves_all = slot_set_count(&routes.served) == SLOT_COUNT;
    routes.holds_any = routes.holds_keyless || slot_set_count(&routes.held);
    if (!desks) return;
    slot_keys_recount_foreign();
    desks_wake_sleepers();
}

int64_t routes_clock_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

void routes_allow_writes_until(int64_t at_us) { atomic_store(&writable_until_us, at_us); }

bool routes_allow_writes(void) {
    int64_t until_us = atomic_load(&writable_until_us);
    return until_us == INT64_MAX || routes_clock_us() < until_us;
}

/* Every command of a batch has arrived before the first is admitted, so one look at the clock serves all. */
static bool is_inside_fence(struct batch *batch) {
    if (!batch->inside_fence) batch->inside_fence = routes_allow_writes();
    return batch->inside_fence;
}

struct keys_seen {
    int slot;
    struct str stem; /* Of the latest. The keys of one command mostly share theirs. */
};

static ALWAYS_INLINE void add_key(struct keys_seen *seen, struct str key) {
    if (seen->stem.len && str_equal(str_head(key, seen->stem.len), seen->stem)) return;
    struct key_place place = key_place(key);
    seen->slot = seen->slot == NO_SLOT || seen->slot == place.slot ? place.slot : SEVERAL_SLOTS;
    seen->stem = str_head(key, place.stem_len);
}

static void add_keys(struct keys_seen *seen, const struct step *step) {
    if (step->command->has_one_key) return add_key(seen, step->argv[1]);
    struct key_run runs[KEY_SPECS_MAX];
    /* A malformed count of keys is for the handler to refuse. */
    int count = step->command->keys[0].flags ? command_keys(step->command, step->argv, step->argc, runs) : 0;
    for (int run = 0; run < count; run++)
        for (int i = 0; i < runs[run].count; i++)
            add_key(seen, step->argv[runs[run].first + i * runs[run].step]);
}

static int slot_of(const struct step *step) {
    struct keys_seen seen = {NO_SLOT};
    add_keys(&seen, step);
    return seen.slot;
}

/* A channel may be left wherever it was joined. */
static bool only_leaves_channels(const struct command *command) {
    return command->flags & CMD_LISTENS && !(command->flags & CMD_DENYOOM);
}

static bool may_use_undeclared_keys(const struct command *command) {
    if (command->acl & ACL_SCRIPTING && command->flags & (CMD_MAY_WRITE | CMD_READONLY)) return true;
    return command->flags & CMD_WRITE && !command->keys[0].flags;
}

/* What a command, or the transaction that it commits, asks of the node. */
struct demand {
    struct keys_seen keys;
    bool unbounded, names_channel;
};

static struct demand demand_of(const struct step *step) {
    const struct transaction *transaction = &step->caller->transaction;
    const struct step *steps = step;
    size_t count = 1;
    if (step->command->flags & CMD_COMMITS) {
        steps = transaction->queue.items;
        count = transaction->refused ? 0 : transaction->queue.count;
    }
    struct demand demand = {.keys.slot = NO_SLOT};
    for (size_t i = 0; i < count; i++) {
        const struct command *command = steps[i].command;
        if (!only_leaves_channels(command)) add_keys(&demand.keys, &steps[i]);
        demand.unbounded |= may_use_undeclared_keys(command);
        demand.names_channel |= command->keys[0].flags & KEY_NOT_KEY && command->flags & CMD_PUBSUB;
    }
    return demand;
}

static bool serves(int slot, bool from_replica) {
    return routes_own(slot) &&
           (routes.standing == STANDING_PRIMARY || (routes.standing == STANDING_REPLICA && from_replica));
}

static void redirect(int slot, struct caller *caller, struct buf *why) {
    if (routes.owners[slot] == GROUP_NONE)
        buf_printf(why, "CLUSTERDOWN Hash slot not served");
    else if (!routes.redirect(slot, caller, why))
        buf_printf(why, ERR_DOWN);
}

/* A replica has a rule of its own for writes. */
static bool is_fenced_out(bool inside_fence) {
    return routes.standing == STANDING_UNSURE || (routes.standing == STANDING_PRIMARY && !inside_fence);
}

enum ruling routes_judge(struct batch *batch, const struct step *step, unsigned flags, struct buf *why) {
    if (step->caller->replays) return RULING_ALLOW;
    struct demand demand = demand_of(step);
    int slot = demand.keys.slot;
    if (slot == SEVERAL_SLOTS) {
        buf_printf(why, "CROSSSLOT Keys in request don't hash to the same slot");
        return RULING_REFUSE;
    }
    bool writes = flags & CMD_WRITE;
    bool is_elsewhere =
        slot >= 0 && !serves(slot, !writes && (step->caller->reads_replicas || demand.names_channel));
    bool changes_hands = slot >= 0 && slot_set_has(&routes.held, slot);
    /* A replica that is taking over holds only what it would send away. */
    bool held = routes.standing == STANDING_REPLICA ? changes_hands && is_elsewhere
                                                    : changes_hands || (routes.holds_any && demand.unbounded);
    bool inside_fence = (held || flags & (CMD_WRITE | CMD_MAY_WRITE)) && is_inside_fence(batch);
    if (held && inside_fence) return RULING_WAIT; /* Past the fence nobody knows when a hold will end. */

    /* It may have the slot and not have heard so, and then the last owner would send the client straight
     * back. */
    if (is_elsewhere && changes_hands)
        buf_printf(why, ERR_DOWN);
    else if (is_elsewhere)
        redirect(slot, step->caller, why);
    else if (writes && is_fenced_out(inside_fence))
        buf_printf(why, ERR_FENCED);
    return why->len ? RULING_REFUSE : RULING_ALLOW;
}

bool routes_allow_scripted(const struct call *script, const struct step *step, bool first_write, int *slot,
                           struct buf *why) {
    if (step->replays) return true;
    int own = slot_of(step);
    if (own == SEVERAL_SLOTS)
        buf_printf(why,
                   "ERR Command '%s' in script attempted to access keys that don't hash to the same slot",
                   step->command->name);
    else if (own != NO_SLOT && !serves(own, true))
        buf_printf(why, routes.owners[own] == GROUP_NONE
                            ? "ERR Script attempted to access a slot not served"
                            : "ERR Script attempted to access a non local key in a cluster node");
    else if (first_write && is_fenced_out(!routes.holds_any && script->lane->batch->inside_fence))
        buf_printf(why, ERR_FENCED);
    else if (own != NO_SLOT && slot) {
        if (*slot == NO_SLOT) *slot = slot_of(script->step);
        if (*slot == NO_SLOT) *slot = own;
        if (*slot != own)
            buf_printf(why, "ERR Script attempted to access keys that do not hash to the same slot");
    }
    return !why->len;
}

static int slot_awaited(const struct waiter *waiter) {
    return key_slot(waiter->step.argv[waiter->first_key]);
}

bool routes_dismiss_waiter(struct call *c, struct waiter *waiter) {
    int slot = slot_awaited(waiter);
    bool writes = waiter->step.command->flags & CMD_WRITE;
    struct buf why = {0};
    if (!serves(slot, !writes && waiter->step.caller->reads_replicas))
        redirect(slot, waiter->step.caller, &why);
    else if (writes && waiter->retry_at_ms && !routes_allow_writes())
        buf_printf(&why, ERR_FENCED);
    else
        return false;
    waiter_give_up(c, waiter, why.ptr);
    buf_free(&why);
    return true;
}

bool routes_hold_waiter(const struct waiter *waiter) {
    return routes.holds_any && slot_set_has(&routes.held, slot_awaited(waiter));
}

static void dismiss_waiter(struct call *c, struct waiter *waiter, const char *unused) {
    (void)unused;
    routes_dismiss_waiter(c, waiter);
}

/* The topic goes with its last subscriber. */
static void dismiss_subscribers(struct call *c, struct topic *topic) {
    for (size_t left = topic->subscriber_count; left; left--) {
        struct listener *listener = subscribed_listener(topic->subscriptions.next);
        struct output *out = push_to_caller(c, listener->caller);
        output_header(out, listener->caller->resp == 3 ? '>' : '*', 3);
        output_bulk(out, STR("sunsubscribe"));
        output_bulk(out, topic_name(topic));
        output_int(out, caller_subscriptions(listener->caller, TOPIC_SHARD_CHANNEL) - 1);
        topic_leave(listener, TOPIC_SHARD_CHANNEL, topic_name(topic));
    }
}

void routes_dismiss_clients(struct call *c) {
    waiters_each(c, dismiss_waiter, NULL);
    LINK_EACH (link, topics_of(TOPIC_SHARD_CHANNEL)) {
        struct topic *topic = CONTAINER_OF(link, struct topic, among_kind);
        if (!routes_own(key_slot(topic_name(topic)))) dismiss_subscribers(c, topic);
    }
}
