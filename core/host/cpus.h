/* Sets of CPUs, and which CPUs share a core or a NUMA node. The server and gyre-tune both plan with this. */
#pragma once

#include <sched.h>

#include "core/base/buf.h"

#define CPUS_EACH(cpu, set)                                                                                  \
    for (int(cpu) = 0; (cpu) < CPU_SETSIZE; (cpu)++)                                                         \
        if (CPU_ISSET(cpu, set))

/* A list such as "0-3,8" or, with a stride, "0-14:2". An empty text is an empty set. */
bool cpus_parse(const char *text, cpu_set_t *set);
/* Appends the list as the kernel would write it. */
void cpus_format(struct buf *out, const cpu_set_t *set);
/* The list in a file under sysfs_root. Empty if it cannot be read. */
PRINTF_LIKE(1) cpu_set_t cpus_read(const char *path, ...);
bool cpus_within(const cpu_set_t *part, const cpu_set_t *whole);

/* 0 where the kernel knows no nodes. */
int cpus_node(int cpu);
cpu_set_t cpus_on_node(int node);
/* The hardware threads of this CPU's core, itself included. */
cpu_set_t cpus_siblings(int cpu);

/* The order in which to give these CPUs work: one thread of each core before any second thread, and node by
 * node within that. Returns how many there are. */
int cpus_in_order(const cpu_set_t *set, int order[static CPU_SETSIZE]);
