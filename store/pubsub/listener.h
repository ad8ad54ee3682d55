/* A caller that may be sent pushes. It becomes one at its first subscription or tracking, and stays one until
 * it has gone.
 * Owner: it changes only in a step that holds every shard, so any step reads it without a lock. So does its
 * caller's RESP version. */
#pragma once

#include "core/base/counter.h"
#include "store/engine/batch.h"
#include "store/engine/rules.h"

enum topic_kind { TOPIC_CHANNEL, TOPIC_PATTERN, TOPIC_SHARD_CHANNEL, TOPIC_PREFIX, TOPIC_KINDS };

enum {
    TRACK_ON = 1 << 0,
    TRACK_BCAST = 1 << 1,
    TRACK_OPTIN = 1 << 2,
    TRACK_OPTOUT = 1 << 3,
    TRACK_NOLOOP = 1 << 4,
};

struct listener {
    struct caller *caller;
    struct link subscriptions[TOPIC_KINDS];
    struct counter counts[TOPIC_KINDS]; /* Its own thread may read these at any time. */
    unsigned tracking;
    uint64_t redirect_id;
    atomic_bool redirect_broken; /* Set by whichever step finds out. */
};

void listeners_init(void);
/* The `admit` of a CMD_LISTENS command, whose handler then starts with listener_open(). */
enum verdict listener_admit(struct batch *batch, struct step *step);
/* The step that ends a gone caller's listening. */
void listener_admit_errand(struct caller *caller, struct batch *batch);

/* Any but the step's own caller is opened in an alone step. */
struct listener *listener_open(struct caller *caller);
/* By caller id. NULL if it is none, or has gone. */
struct listener *listener_find(uint64_t id);
void listeners_each(struct call *c, void (*visit)(struct call *c, struct listener *listener));
/* After its subscriptions or its RESP version have changed. */
void listener_settle(struct listener *listener);
/* Ends its subscriptions and its tracking. */
void listener_reset(struct listener *listener);

static inline int64_t caller_subscriptions(const struct caller *caller, enum topic_kind kind) {
    return caller->listener ? counter_get(&caller->listener->counts[kind]) : 0;
}

static inline bool caller_is_subscribed(const struct caller *caller) {
    return caller_subscriptions(caller, TOPIC_CHANNEL) || caller_subscriptions(caller, TOPIC_PATTERN) ||
           caller_subscriptions(caller, TOPIC_SHARD_CHANNEL);
}

/* RESP2 cannot tell a push from a reply, so there a subscriber may do little else. */
static inline bool caller_only_listens(const struct caller *caller) {
    /* The rule outlasts subscriptions that a cluster node has ended for it. */
    return caller->rules & 1U << RULE_SUBSCRIBED && caller_is_subscribed(caller);
}

static inline unsigned caller_tracking(const struct caller *caller) {
    return caller->listener ? caller->listener->tracking : 0;
}

/* As CLIENT GETREDIR has it. */
static inline int64_t caller_redirect(const struct caller *caller) {
    return caller_tracking(caller) ? (int64_t)caller->listener->redirect_id : -1;
}
