/* Deletes, in slices, the keys of slots that a primary does not own. Its log and replicas get the deletions.
 */
#pragma once

#include "store/keyspace/slot.h"

/* In an alone step: replaces the slots to empty. An empty set stops it. */
void trim_set_slots(const struct slot_set *slots);
/* From any thread: whether none of them has a key left. */
bool trim_is_done(void);
