#include "core/host/cpus.h"

#include <ctype.h>
#include <stdlib.h>

#include "core/host/sysfs.h"

static bool take(const char **text, char wanted) {
    if (**text != wanted) return false;
    ++*text;
    return true;
}

static bool take_number(const char **text, long *number) {
    if (!isdigit((unsigned char)**text)) return false;
    char *end;
    *number = strtol(*text, &end, 10);
    *text = end;
    return *number < CPU_SETSIZE;
}

/* libnuma's parser knows no strides, and no CPUs but this host's. */
bool cpus_parse(const char *text, cpu_set_t *set) {
    CPU_ZERO(set);
    if (!*text) return true;
    do {
        long first, stride = 1;
        if (!take_number(&text, &first)) return false;
        long last = first;
        if (take(&text, '-')) {
            if (!take_number(&text, &last) || last < first) return false;
            if (take(&text, ':') && (!take_number(&text, &stride) || !stride)) return false;
        }
        for (long cpu = first; cpu <= last; cpu += stride) CPU_SET(cpu, set);
    } while (take(&text, ','));
    return !*text;
}

void cpus_format(struct buf *out, const cpu_set_t *set) {
    const char *separator = "";
    buf_printf(out, "%s", separator);
    CPUS_EACH (cpu, set) {
        int first = cpu;
        while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, set)) cpu++;
        buf_printf(out, "%s%d", separator, first);
        if (cpu > first) buf_printf(out, "-%d", cpu);
        separator = ",";
    }
}

cpu_set_t cpus_read(const char *path, ...) {
    struct buf name = {0}, text = {0};
    va_list args;
    va_start(args, path);
    buf_vprintf(&name, path, args);
    va_end(args);
    cpu_set_t set;
    if (!sysfs_read(&text, "%s", name.ptr) || !cpus_parse(text.ptr, &set)) CPU_ZERO(&set);
    buf_free(&name);
    buf_free(&text);
    return set;
}

bool cpus_within(const cpu_set_t *part, const cpu_set_t *whole) {
    cpu_set_t both;
    CPU_AND(&both, part, whole);
    return CPU_EQUAL(&both, part);
}

cpu_set_t cpus_on_node(int node) { return cpus_read("/sys/devices/system/node/node%d/cpulist", node); }

int cpus_node(int cpu) {
    cpu_set_t nodes = cpus_read("/sys/devices/system/node/online");
    CPUS_EACH (node, &nodes) {
        cpu_set_t members = cpus_on_node(node);
        if (CPU_ISSET(cpu, &members)) return node;
    }
    return 0;
}

cpu_set_t cpus_siblings(int cpu) {
    cpu_set_t siblings = cpus_read("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
    CPU_SET(cpu, &siblings);
    return siblings;
}

static int by_value(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

int cpus_in_order(const cpu_set_t *set, int order[static CPU_SETSIZE]) {
    int count = 0;
    CPUS_EACH (cpu, set) {
        cpu_set_t siblings = cpus_siblings(cpu);
        int earlier = 0;
        CPUS_EACH (sibling, &siblings) earlier += sibling < cpu && CPU_ISSET(sibling, set);
        order[count++] = (earlier * CPU_SETSIZE + cpus_node(cpu)) * CPU_SETSIZE + cpu;
    }
    qsort(order, (size_t)count, sizeof *order, by_value);
    for (int i = 0; i < count; i++) order[i] %= CPU_SETSIZE;
    return count;
}
