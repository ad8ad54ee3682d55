/* What follows a stream's nodes, as it was at one moment, written in pieces.
 *
 * All but the lists of pending entries is encoded at once, with a gap for each list. A group's list comes
 * from a view, and while it is read its ids are dealt out to the gaps of their owners, which follow it. */
#pragma once

#include "store/rdb/put_value.h"

struct stream_state *stream_state_capture(const struct stream *stream, enum rdb_type type);
/* Works for some microseconds. True once all is written and the state is freed. */
bool stream_state_write_some(struct stream_state *state, struct rdb_writer *writer);

/* For rdb_put_stream_state(). Each leaves a gap at the end of what it has written. An owner is of the latest
 * group, and NULL stands for the released entries. */
void stream_state_defer_group(struct stream_state *state, struct group *group);
void stream_state_defer_owner(struct stream_state *state, const struct consumer *owner);
