/* A shard's background work: expiry that no read triggers, and freeing what was too large to free at once.
 * It runs in slices, as steps of ordinary batches. */
#pragma once

#include "store/keyspace/shard.h"

/* A handler, for c->shard. */
void chores_run_slice(struct call *c);
void chores_reschedule(struct shard *shard, int64_t at_ms);
/* From any thread: has a slice run soon. */
void chores_poke(struct shard *shard);
int64_t chores_due_at_ms(const struct shard *shard);

/* A chore of another module's. It is asked in every slice, works on c->shard until the monotonic time end_us
 * at most, and returns true if it has more to do at once. For later work it calls chores_due_by(). */
typedef bool chore(struct call *c, int64_t end_us);
void chore_register(chore *run);
#define CHORE(run)                                                                                           \
    AT_START(register_chore_##run) { chore_register(run); }                                                  \
    void chore_register(chore *)

/* Frees the item: now if it is small, otherwise in later slices. */
void chores_dispose(struct shard *shard, bool (*free_some)(void *item), void *item);
/* Frees a little of what waits, of which there must be some. */
void chores_free_garbage(struct shard *shard);
/* For tests, in an alone step. */
void chores_reschedule_all(void);
void chores_enable_expiry(bool enabled);

static inline void chores_due_by(struct shard *shard, int64_t at_ms) {
    if (at_ms < counter_get(&shard->chores_at_ms)) chores_reschedule(shard, at_ms);
}
