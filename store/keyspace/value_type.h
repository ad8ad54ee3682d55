/* What the keyspace needs to know about a kind of value. Each registers from beside its commands. */
#pragma once

#include "core/base/base.h"

struct key;

enum value_kind {
    KIND_STRING = 1,
    KIND_LIST,
    KIND_SET,
    KIND_ZSET,
    KIND_HASH,
    KIND_STREAM,
    KIND_BLOOM,
    KIND_SUGGESTIONS,
    KIND_LIMIT
};

struct value_type {
    const char *name;                           /* For TYPE. */
    const char *(*encoding)(const void *value); /* For OBJECT ENCODING, in Redis's terms. */
    void *(*copy)(const void *value);
    /* Works for some tens of microseconds at most, and returns true once all is freed. */
    bool (*free_some)(void *value);
    /* For MEMORY USAGE. Of a value in many nodes, it measures about this many and scales up. */
    size_t (*bytes)(const void *value, size_t samples);
    /* Optional: whether it is a single small block, which may be moved. */
    bool (*is_one_block)(const void *value);

    /* Only for values whose parts have deadlines. next_deadline() is a lower bound, or DEADLINE_NONE.
     * expire_some() removes a bounded number of parts that are due, as a handler would: it states its
     * effects, and deletes the key if nothing is left. */
    int64_t (*next_deadline)(const void *value);
    void (*expire_some)(const struct key *key, void *value);
};

extern struct value_type value_types[KIND_LIMIT];

#define VALUE_TYPE(kind, ...)                                                                                \
    AT_START(register_##kind) { value_types[kind] = (struct value_type){__VA_ARGS__}; }                      \
    extern struct value_type value_types[KIND_LIMIT]
