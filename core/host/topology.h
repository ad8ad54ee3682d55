/* How many threads this host should run, and where. */
#pragma once

#include <sched.h>

#include "core/base/base.h"

struct placement {
    int cpu; /* -1: not pinned. */
    int node;
};

/* Exits with a message if a setting names a CPU that the process cannot have. Before any thread starts. */
void topology_check_settings(void);

/* The process's, whatever the calling thread is pinned to. */
cpu_set_t topology_allowed_cpus(void);
/* For threads that run no shard. */
cpu_set_t topology_background_cpus(void);
/* For the kernel's workers that serve the calling thread: the same, but on its own node unless told. */
cpu_set_t topology_kernel_worker_cpus(void);
/* How many CPUs the shards may use, or fewer under a cgroup quota. */
int topology_usable_cpus(void);
/* From the main thread only. */
struct placement topology_place(int thread, int thread_count);
/* Whether so many threads, placed with no list, take one each of the host's several CPUs. */
bool topology_fills_host(int thread_count);
/* Pins the calling thread and has its memory come from its own node. */
void topology_settle(struct placement placement);
/* The host's memory, or the cgroup's limit if that is lower. */
size_t topology_memory_bytes(void);
