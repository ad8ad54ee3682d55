/* What this process's cgroups allow it. */
#pragma once

/* INFINITY if there is no limit. */
double quota_memory_bytes(void);
/* How many of so many CPUs it can keep busy. */
int quota_usable_cpus(int count);
