/* The slots of the Redis Cluster protocol. They say which node holds a key, and have nothing to do with
 * shards. Everything here is pure, so any thread may use it. */
#pragma once

#include "core/base/str.h"

enum { SLOT_COUNT = 16384 };
/* In place of the number of the group of nodes that owns a slot. */
enum { GROUP_NONE = -1 };

struct key_place {
    int slot; /* Of the key's hash tag, if it has one, and otherwise of all of it. */
    size_t
        stem_len; /* Up to the end of its tag, or 0. Any key that starts with the same is in the same slot. */
};
struct key_place key_place(struct str key);
static inline int key_slot(struct str key) { return key_place(key).slot; }

/* Slot n is bit n % 8 of byte n / 8, so the bytes may be sent as they are. */
struct slot_set {
    uint8_t bits[SLOT_COUNT / 8];
};

static inline bool slot_set_has(const struct slot_set *set, int slot) {
    return set->bits[slot >> 3] >> (slot & 7) & 1;
}

static inline void slot_set_add(struct slot_set *set, int slot) {
    set->bits[slot >> 3] |= (uint8_t)(1 << (slot & 7));
}

static inline void slot_set_remove(struct slot_set *set, int slot) {
    set->bits[slot >> 3] &= (uint8_t) ~(1 << (slot & 7));
}

int slot_set_count(const struct slot_set *set);
