/* What the rest of the server tells the search indexes. */
#pragma once

#include "store/exec/effect.h"

/* A snapshot's auxiliary field with the commands that define the indexes, in the protocol's form. */
#define SEARCH_SNAPSHOT_FIELD "gyre-search"

/* Only while HEARER_SEARCH hears: the key has been written, or is about to be removed. */
void search_note_written(const struct key *key, bool is_going);

/* After a write that states no effect. */
static inline void search_note_loaded(const struct key *key) {
    if (UNLIKELY(effect_hearers & HEARER_SEARCH)) search_note_written(key, false);
}

/* For both, every shard is in hand. Flushing database 0 drops every definition, as it does in Redis. */
void search_drop_all(void);
/* Database 0 holds other keys now. */
void search_start_over(int64_t now_ms);
