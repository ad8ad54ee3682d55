/* Whole databases, across shards: for SPAN_EVERYTHING commands. */
#pragma once

#include "store/keyspace/db.h"

/* Must not write. It is never shown an expired key. */
typedef void keyspace_visitor(void *context, const struct entry *entry);

size_t keyspace_size(struct call *c, int db_index);
void keyspace_each(struct call *c, keyspace_visitor *visit, void *context);
/* Visits about `count` keys and returns the next cursor, which is below 2^53, and 0 at the end. It removes
 * the expired keys that it passes. */
uint64_t keyspace_scan(struct call *c, uint64_t cursor, size_t count, keyspace_visitor *visit, void *context);
/* NULL if the database is empty. */
const struct entry *keyspace_random(struct call *c);
/* Both state their own effects. Memory is freed later in slices, unless `at_once`. */
void keyspace_flush(struct call *c, int db_index, bool at_once);
void keyspace_swap(struct call *c, int first_index, int second_index);
