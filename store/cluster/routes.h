/* Which slots this node serves, and where it sends clients for the rest. net/cluster/ decides that; here it
 * is applied to commands. Owner: `routes` changes only at start-up or in an alone step, so it is read without
 * a lock. */
#pragma once

#include "store/engine/batch.h"
#include "store/engine/rules.h"
#include "store/keyspace/slot.h"

#define ERR_BAD_SLOT "ERR Invalid or out of range slot"
#define ERR_CLUSTER_DISABLED "ERR This instance has cluster support disabled"

enum standing {
    STANDING_UNSURE, /* Nothing says yet that its data is its group's. */
    STANDING_SPARE,  /* It is in no group. */
    STANDING_REPLICA,
    STANDING_PRIMARY,
};

struct routes {
    bool enabled;
    bool serves_all, holds_any; /* Derived, as is `served`: what a primary owns and does not hold. */
    struct slot_set served;
    struct slot_set foreign; /* Derived too: what a member's group does not own. */

    enum standing standing;
    int own_group;
    struct str own_group_id; /* Empty if it has none. */
    struct slot_set held;    /* They are changing hands, so their commands wait to hear who has them. */
    bool holds_keyless;      /* So do writes that name no key, even if no slot is held. */
    /* Optional: takes a published message to the other nodes, or to those of this group. */
    void (*forward)(bool within_group, struct str channel, struct str message);
    /* For a slot that has an owner: appends MOVED, unless there is no other node to send the caller to. */
    bool (*redirect)(int slot, struct caller *caller, struct buf *why);
    int16_t owners[SLOT_COUNT];
};

extern struct routes routes;

/* After a change: fills in what is derived, and has waiting commands judged again. */
void routes_settle(void);
/* With every shard in hand: sends away the blocked clients and shard subscribers whose slots have gone. */
void routes_dismiss_clients(struct call *c);

struct waiter;
/* Before a blocked command runs again, which is without admission. If its slot has gone, or time alone
 * could make it write past the fence, this ends its wait and returns true. */
bool routes_dismiss_waiter(struct call *c, struct waiter *waiter);
bool routes_hold_waiter(const struct waiter *waiter);

/* The fence. It counts time that the host spent suspended, as etcd's clock does. */
int64_t routes_clock_us(void);
/* From any thread. */
void routes_allow_writes_until(int64_t at_us);
bool routes_allow_writes(void);

/* On admission. `flags` are as for a rule. */
enum ruling routes_judge(struct batch *batch, const struct step *step, unsigned flags, struct buf *why);

/* For a command of a script. *slot is the one that the script has used so far, or -1; NULL lets it use any.
 */
bool routes_allow_scripted(const struct call *script, const struct step *step, bool first_write, int *slot,
                           struct buf *why);

/* Whether this node's group owns the slot. */
static inline bool routes_own(int slot) {
    return routes.own_group != GROUP_NONE && routes.owners[slot] == routes.own_group;
}

/* Whether the key is one that has left, or is still arriving. Listings leave it out. */
static inline bool routes_hide(struct str key) {
    return UNLIKELY(routes.enabled) && !routes.serves_all && slot_set_has(&routes.foreign, key_slot(key));
}

/* The common case of routes_judge() (bench/run: cluster). */
static ALWAYS_INLINE bool routes_plainly_allow(const struct batch *batch, const struct step *step) {
    const struct command *command = step->command;
    return command->has_one_key && (batch->inside_fence || command->flags & CMD_READONLY) &&
           !(command->flags & CMD_MAY_WRITE) && slot_set_has(&routes.served, key_slot(step->argv[1]));
}
