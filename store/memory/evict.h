/* Eviction. Each shard publishes how cold its next victim would be, and takes only keys that are about as
 * cold as the best on offer anywhere, so the victims are the whole server's best. */
#pragma once

#include "store/keyspace/shard.h"

/* Evicts from c->shard while memory is tight, until the monotonic time end_us at most. False if it stopped
 * because the shard has nothing to give, or another has better. */
bool evict_some(struct call *c, int64_t end_us);
/* One round of c->shard's own best victims, whatever the others offer. False if it has none. */
bool evict_regardless(struct call *c);
/* With the shard in hand, after its keys may have changed. */
void evict_refresh_offer(struct shard *shard, int64_t now_ms);
/* In an alone step, after a change of policy. */
void evict_reset_offers(void);

/* The rest from any thread. Whether any shard has a key that the policy may take. */
bool evict_is_possible(void);
/* Has the shards with the best victims evict soon. */
void evict_soon(int64_t now_ms);
