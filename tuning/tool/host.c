#include "tuning/tool/host.h"

#include <liburing.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/host/cpus.h"
#include "core/host/quota.h"
#include "core/host/sysfs.h"
#include "tuning/tool/text.h"

static int64_t kilobytes_as_bytes(const char *path, const char *label) {
    return strtoll(text_after(text_of_file(path), label), NULL, 10) * 1024;
}

int64_t host_memory_field_bytes(const char *label) { return kilobytes_as_bytes("/proc/meminfo", label); }

int64_t host_node_bytes(int node) {
    return kilobytes_as_bytes(text("/sys/devices/system/node/node%d/meminfo", node),
                              text("Node %d MemTotal", node));
}

int64_t host_limit(const char *label) {
    const char *soft = text_after(text_of_file("/proc/self/limits"), label), *hard = strchrnul(soft, ' ');
    char *end;
    int64_t limit = strtoll(hard, &end, 10);
    return end == hard ? INT64_MAX : limit;
}

cpu_set_t host_cpus_on_node(const struct host *host, int node) {
    cpu_set_t cpus = CPU_COUNT(&host->nodes) > 1 ? cpus_on_node(node) : host->cpus;
    CPU_AND(&cpus, &cpus, &host->cpus);
    return cpus;
}

int host_count_cores(const cpu_set_t *cpus) {
    int cores = 0;
    cpu_set_t seen = {0};
    CPUS_EACH (cpu, cpus) {
        cpu_set_t siblings = cpus_siblings(cpu);
        cores += !CPU_ISSET(cpu, &seen);
        CPU_OR(&seen, &seen, &siblings);
    }
    return cores;
}

static const char *why_no_io_uring(void) {
    const char *release = text_of_file("/proc/sys/kernel/osrelease");
    if (*release && strverscmp(release, "6.1") < 0) return text("Linux %s is older than 6.1", release);
    int64_t disabled = sysfs_number(0, "/proc/sys/kernel/io_uring_disabled");
    if (disabled == 2 || (disabled == 1 && sysfs_number(-1, "/proc/sys/kernel/io_uring_group") < 0))
        return text("kernel.io_uring_disabled is %d", (int)disabled);
    if (*sysfs_root) return NULL;

    struct io_uring ring;
    int result = io_uring_queue_init(1, &ring, IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);
    if (result < 0) return text("the kernel refuses this process a ring (%s)", strerror(-result));
    io_uring_queue_exit(&ring);
    return NULL;
}

void host_survey(struct host *host, const char *nic, const char *dir) {
    host->cpus = cpus_read("/sys/devices/system/cpu/online");
    cpu_set_t allowed;
    if (cpus_parse(text_after(text_of_file("/proc/self/status"), "Cpus_allowed_list"), &allowed) &&
        CPU_COUNT(&allowed))
        CPU_AND(&host->cpus, &host->cpus, &allowed);
    host->memory_bytes = (int64_t)fmin((double)host_memory_field_bytes("MemTotal"), quota_memory_bytes());
    if (!CPU_COUNT(&host->cpus) || host->memory_bytes <= 0)
        give_up("cannot find the CPUs in %s/sys and the memory in %s/proc", sysfs_root, sysfs_root);

    CPUS_EACH (cpu, &host->cpus) {
        int node = cpus_node(cpu);
        CPU_SET(node, &host->nodes);
    }
    host->no_io_uring = why_no_io_uring();
    host->nic = nic_survey(nic);
    host->storage = storage_survey(dir);
}

static const char *so_many(size_t count, const char *noun) {
    return text("%zu %s%s", count, noun, count == 1 ? "" : "s");
}

static const char *gigabytes(int64_t bytes) { return text("%.1f GB", (double)bytes / (1 << 30)); }

static const char *or_else(const char *value, const char *otherwise) { return *value ? value : otherwise; }

static const char *limit_text(const char *label) {
    int64_t limit = host_limit(label);
    return limit == INT64_MAX ? "unlimited" : text("%lld", (long long)limit);
}

static void row(const char *label, const char *value) { printf("  %-10s %s\n", label, value); }

static void print_processors(const struct host *host) {
    int order[CPU_SETSIZE], count = cpus_in_order(&host->cpus, order);
    row("processor", or_else(text_after(text_of_file("/proc/cpuinfo"), "model name"), "unknown"));
    row("CPUs",
        text("%s: %s, %s", text_of_cpus(&host->cpus), so_many((size_t)host_count_cores(&host->cpus), "core"),
             so_many((size_t)count, "thread")));
    CPUS_EACH (node, &host->nodes) {
        cpu_set_t cpus = host_cpus_on_node(host, node);
        if (CPU_COUNT(&host->nodes) > 1)
            row(text("node %d", node),
                text("CPUs %s, %s", text_of_cpus(&cpus), gigabytes(host_node_bytes(node))));
    }
    const char *governor = text("/sys/devices/system/cpu/cpu%d/cpufreq/scaling_governor", order[0]);
    row("governor", or_else(text_of_file(governor), "none"));
}

static void print_devices(const struct host *host) {
    static const char *const kinds[] = {"NVMe", "SSD", "spinning disk", "virtual disk"};
    const struct nic *nic = &host->nic;
    const struct storage *storage = &host->storage;
    if (nic->name)
        row("NIC",
            text("%s: %s, %s%s", nic->name, so_many((size_t)nic->queues, "queue"),
                 so_many(nic->irqs.count, "interrupt"), nic->node < 0 ? "" : text(", node %d", nic->node)));
    else
        row("NIC", "no default route; name one with --nic");
    row("data", text("%s, on %s", storage->dir, storage->file_system));
    VEC_EACH (drive, &storage->drives)
        row("drive",
            text("%s: %s, scheduler %s", drive->name, kinds[drive->kind],
                 or_else(text_in_force(text("/sys/block/%s/queue/scheduler", drive->name)), "none")));
    if (host->syncs.error)
        row("sync", text("not measured: %s", strerror(host->syncs.error)));
    else
        row("sync", text("%.2f ms, at worst %.2f ms", host->syncs.median_ms, host->syncs.worst_ms));
}

void host_print(const struct host *host) {
    print_processors(host);
    row("memory", text("%s, swap %s, transparent huge pages %s", gigabytes(host->memory_bytes),
                       gigabytes(host_memory_field_bytes("SwapTotal")),
                       or_else(text_in_force("/sys/kernel/mm/transparent_hugepage/enabled"), "absent")));
    row("kernel", text("%s, %s io_uring", or_else(text_of_file("/proc/sys/kernel/osrelease"), "unknown"),
                       host->no_io_uring ? "without" : "with"));
    row("limits", text("open files %s, locked bytes %s", limit_text("Max open files"),
                       limit_text("Max locked memory")));
    print_devices(host);
}
