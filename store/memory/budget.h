/* maxmemory: one budget for the data of all shards. Buffers are not counted against it.
 *
 * A write that finds memory tight evicts first, in its own lane, so eviction keeps pace with writing. Chores
 * take what is left over. Well past the limit writes wait for them, and with nothing to evict writes are
 * refused. Nothing is evicted or refused for a replay. */
#pragma once

#include "core/base/buf.h"
#include "store/exec/call.h"

#define ERR_OUT_OF_MEMORY "OOM command not allowed when used memory > 'maxmemory'."

/* Once, after the shards exist. */
void budget_init(void);
/* The `apply` of the settings that it follows. */
bool budget_apply(struct buf *why);
/* 0 if there is none. */
size_t budget_limit(void);
/* How much memory that holds nothing the server may keep before it works hard to reclaim it. */
size_t budget_waste_allowed(void);
/* Whether the data and this much waste are more than the limit and that. */
bool budget_is_strained(size_t waste);

/* From any thread: whether a command that may need memory is refused now. */
bool budget_refuses(void);
/* The same as of the latest review, for a thread that may not read settings. */
bool budget_was_refusing(void);
/* For a value that is far larger than the command that asks for it: whether there is room, or could be made.
 */
bool budget_could_hold(const struct call *c, uint64_t bytes);

/* Now and then, from a thread that was busy: memory also grows and empties where no shard reviews it. */
void budget_inspect(void);

/* The engine's side. Before a whole command, if mem_is_tight(): false means that it must be refused. */
bool budget_make_room(struct call *c);
/* Whether a write that was admitted must be refused all the same. EXEC asks, since it has its own reply. */
bool budget_is_spent(void);
/* After a run of ops, with the shard still in hand. */
void budget_review(struct shard *shard, int64_t now_ms);
