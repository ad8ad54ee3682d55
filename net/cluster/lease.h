/* This node's lease in etcd, and the fence that follows from it. A thread of its own renews it, so a long
 * command or a slow disk does not look like death. Any thread may call these. */
#pragma once

#include "net/cluster/registry.h"

/* `changed` is called when the lease is another, or etcd's revision has moved. */
void lease_prepare(struct registry registry, int64_t seconds, void (*changed)(void));
void lease_start(void);
/* Stops writes for good, and waits a moment for etcd to hear of it. */
void lease_give_up(void);

struct lease {
    int64_t id;        /* 0 while it has none. */
    int64_t length_us; /* As granted. */
    int64_t revision;  /* etcd's, when it was last renewed. */
    bool is_current;   /* It cannot have lapsed. */
};
struct lease lease_now(void);

/* Writes are allowed while this lease, which an office names, is the node's and is current. 0 stops them. */
void lease_bind_writes(int64_t id);
