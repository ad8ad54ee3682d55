#include "core/host/quota.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/host/sysfs.h"

/* A limit file holds "N" or "N DIVISOR". Anything else ("max", -1, no file) is no limit. */
static double read_limit(const char *folder, const char *name) {
    struct buf text = {0};
    sysfs_read(&text, "/sys/fs/cgroup%s/%s", folder, name);
    char *rest;
    double amount = strtod(text.ptr, &rest), divisor = strtod(rest, NULL);
    buf_free(&text);
    if (amount <= 0) return INFINITY;
    return divisor > 0 ? amount / divisor : amount;
}

/* The tightest limit on this process's version 2 cgroup or any above it. */
static double cgroup_limit(const char *name) {
    double limit = INFINITY;
    struct buf text = {0};
    sysfs_read(&text, "/proc/self/cgroup");
    for (char *rest = text.ptr, *line; (line = strsep(&rest, "\n"));) {
        if (strncmp(line, "0::", 3) != 0) continue;
        for (char *folder = line + 3, *end = strchr(folder, '\0'); end; end = strrchr(folder, '/')) {
            *end = '\0';
            limit = fmin(limit, read_limit(folder, name));
        }
    }
    buf_free(&text);
    return limit;
}

static double quota_cpus(void) {
    double version_1 = read_limit("/cpu", "cpu.cfs_quota_us");
    if (version_1 != INFINITY) version_1 /= read_limit("/cpu", "cpu.cfs_period_us");
    return fmin(cgroup_limit("cpu.max"), version_1);
}

double quota_memory_bytes(void) {
    return fmin(cgroup_limit("memory.max"), read_limit("/memory", "memory.limit_in_bytes"));
}

int quota_usable_cpus(int count) {
    double quota = quota_cpus();
    return quota < count ? MAX((int)(quota + 0.5), 1) : count;
}
