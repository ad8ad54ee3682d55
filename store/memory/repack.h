/* Keeps resident memory close to what is allocated, by moving the keyspace's blocks out of the allocator's
 * sparse pages (core/memory/holes.h). All of this may be called from any thread. */
#pragma once

#include "store/keyspace/shard.h"

/* Starts a repacking if much more is resident than allocated. It looks at most every few milliseconds. */
void repack_if_wasteful(void);
/* Starts one in any case, after compacting every shard. */
void repack_soon(void);
bool repack_is_running(void);

/* With the shard in hand: does its part, if it has one, until the monotonic time end_us at most. True if
 * there is more to do at once. */
bool repack_work(struct call *c, int64_t end_us);
/* Pages that are freed in the next moments go straight back to the system. The allocator has no call that
 * returns those which it has already decided to keep. */
void repack_expect_free_pages(void);
