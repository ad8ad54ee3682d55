/* The hardware, as far as it decides where Gyre should run. */
#pragma once

#include <sched.h>

#include "tuning/tool/nic.h"
#include "tuning/tool/storage.h"

struct host {
    cpu_set_t cpus;  /* Those that this process may use. */
    cpu_set_t nodes; /* Those that have any of them. */
    int64_t memory_bytes;
    const char *no_io_uring; /* Why not, or NULL. */
    struct nic nic;
    struct storage storage;
    struct sync_times syncs;
};

/* All but the syncs, which take time. */
void host_survey(struct host *host, const char *nic, const char *dir);
void host_print(const struct host *host);

cpu_set_t host_cpus_on_node(const struct host *host, int node);
int64_t host_node_bytes(int node);
int host_count_cores(const cpu_set_t *cpus);
/* A size in /proc/meminfo, such as "SwapTotal". */
int64_t host_memory_field_bytes(const char *label);
/* The hard limit on a line of /proc/self/limits, or INT64_MAX. */
int64_t host_limit(const char *label);
