/* Blocked callers.
 *
 * A waiter stands in a queue on each key that it waits for. Its links, and `finished`, belong to whoever has
 * all of its shards in hand (queue.c). Its timer and its caller belong to the caller's thread (waiter.c),
 * which hears of every outcome through a notice sent when the deciding batch has ended. */
#pragma once

#include "store/engine/batch.h"
#include "store/exec/block.h"
#include "store/keyspace/shard.h"

struct wait_link {
    struct link link;
    struct wait_queue *queue; /* NULL for a key that it named twice. */
    struct waiter *waiter;
};

/* Why its own thread sends a step for it. */
enum wait_errand { ERRAND_NONE, ERRAND_RETRY, ERRAND_GIVE_UP };

struct waiter {
    struct step step; /* The command to run again. */
    struct loop *loop;
    enum value_kind kind;
    bool wakes_on_loss, minds_hang_up;
    int first_key, key_count;
    int woken_by;
    struct filter_entries filtered;
    int64_t timeout_us;
    _Atomic int64_t retry_at_ms;
    atomic_int holders; /* Its caller, and each notice on its way. */
    bool finished;
    struct output reply;

    /* Its own thread's. */
    bool settled, answered, released;
    enum wait_errand errand, errand_sent;
    uint64_t mark;
    int64_t give_up_at_us;
    struct timer timer;

    struct wait_link links[];
};

struct wait_notice {
    struct task task;
    struct waiter *waiter;
    uint64_t mark; /* Of the batch that decided it. */
    bool finished; /* Otherwise it should try again, in a step with all of its shards. */
};

/* queue.c, with shards in hand. */
void waiters_note_written(const struct key *key);
void waiters_note_all_written(struct call *c, struct db *db);
/* After a step: runs the waiters of the keys that it wrote, longest waiting first. */
void waiters_serve(struct call *c);
void waiter_retry(struct call *c, struct waiter *waiter);
/* With every shard in hand. `visit` may end the wait, and may be shown a waiter once for each of its keys. */
void waiters_each(struct call *c, void (*visit)(struct call *c, struct waiter *waiter, const char *text),
                  const char *text);
/* Ends the wait as a time-out would, or with this error. False if it had ended already. */
bool waiter_give_up(struct call *c, struct waiter *waiter, const char *error);

void waiters_give_up_all(struct call *c, const char *error);

/* waiter.c */
void waiters_init(void);
int64_t waiters_count(void);
void waiter_notify(struct call *c, struct waiter *waiter);
void waiters_send_notices(struct lane *lane, uint64_t mark);
/* Its caller has come back from a batch. The waiter may be gone afterwards. */
void waiter_settle(struct waiter *waiter);
bool waiter_has_errand(const struct waiter *waiter);
void waiter_admit_errand(struct waiter *waiter, struct batch *batch);
