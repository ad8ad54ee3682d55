/* How one server should use the host. */
#pragma once

#include "tuning/tool/host.h"

enum { PLAN_CLIENTS = 10000, PLAN_BACKLOG = 4096 };

struct plan {
    int node; /* -1: all of them. */
    bool cache;
    int shards;
    cpu_set_t shard_cpus; /* Empty under a quota, where nothing should be pinned. */
    cpu_set_t spare_cpus; /* For interrupts and background work. Empty on a small host. */
    int spare_node;
    int64_t max_memory_bytes;
};

struct plan plan_make(const struct host *host, int node, bool cache);
void plan_print_config(const struct plan *plan);
/* The CPUs that the shards take, in the server's order. */
void plan_print_placement(const struct plan *plan);
