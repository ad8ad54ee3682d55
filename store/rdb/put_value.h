/* The parts of a value, for writing it at once or by a capture. */
#pragma once

#include "core/base/buf.h"
#include "store/rdb/put.h"
#include "store/types/hash/hash.h"
#include "store/types/stream/stream.h"
#include "store/types/zset/item.h"

/* Everything before the first element, or a stream's first node. Returns the type. */
enum rdb_type rdb_put_opening(struct rdb_writer *writer, const struct entry *entry);

/* `earliest_ms` is what hash_next_deadline() was at the opening. */
void rdb_put_field(struct rdb_writer *writer, struct hash_field field, int64_t earliest_ms);
void rdb_put_scored(struct rdb_writer *writer, struct zset_item item);

/* The oldest type that holds it. This raises the version to match. */
enum rdb_type rdb_choose_stream_type(struct rdb_writer *writer, const struct stream *stream);
void rdb_put_stream_node(struct rdb_writer *writer, const struct stream_node *node, struct buf *scratch);
/* Everything after the last node. If `later` is given, the lists of pending entries are left to it. */
struct stream_state;
void rdb_put_stream_state(struct rdb_writer *writer, const struct stream *stream, enum rdb_type type,
                          struct stream_state *later);
void rdb_put_raw_id(struct rdb_writer *writer, struct stream_id id);
void rdb_put_pending(struct rdb_writer *writer, const struct pending *pending);
