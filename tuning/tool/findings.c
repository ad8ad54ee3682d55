#include "tuning/tool/findings.h"

#include <numa.h>
#include <stdio.h>
#include <string.h>

#include "core/host/cpus.h"
#include "core/host/sysfs.h"
#include "tuning/tool/text.h"

enum { SLOW_SYNC_MS = 5, FILES_BESIDE_CLIENTS = 32, FILES_PER_SHARD = 2, RING_BYTES = 128 << 10 };

#define THP "/sys/kernel/mm/transparent_hugepage/"
#define CLOCKS "/sys/devices/system/clocksource/clocksource0/"

static void advise(struct findings *found, const char *what, const char *why, const char *by_hand) {
    size_t end = found->changes.count;
    *VEC_PUSH(&found->list) = (struct finding){what, why, by_hand, end, end};
}

/* Adds to the latest finding. */
static void fix(struct findings *found, const char *path, const char *value) {
    *VEC_PUSH(&found->changes) = (struct change){path, text_in_force(path), value};
    found->list.items[found->list.count - 1].end_change++;
}

static void want(struct findings *found, const char *name, const char *path, const char *value,
                 const char *why) {
    const char *now = text_in_force(path);
    if (!*now || text_is(now, value)) return;
    advise(found, text("%s is %s", name, now), why, NULL);
    fix(found, path, value);
}

static const char *sysctl_path(const char *name) {
    char *path = text("/proc/sys/%s", name);
    for (char *dot; (dot = strchr(path, '.'));) *dot = '/';
    return path;
}

static int64_t sysctl_number(const char *name) { return sysfs_number(0, "%s", sysctl_path(name)); }

static void want_sysctl(struct findings *found, const char *name, int value, const char *why) {
    want(found, name, sysctl_path(name), text("%d", value), why);
}

static const char *frequency_file(int cpu, const char *name) {
    return text("/sys/devices/system/cpu/cpu%d/cpufreq/%s", cpu, name);
}

static void check_processors(struct findings *found, const struct host *host) {
    cpu_set_t slow = {0};
    CPUS_EACH (cpu, &host->cpus)
        if (text_lists(text_of_file(frequency_file(cpu, "scaling_available_governors")), "performance") &&
            !text_is(text_of_file(frequency_file(cpu, "scaling_governor")), "performance"))
            CPU_SET(cpu, &slow);
    if (CPU_COUNT(&slow))
        advise(found, text("The governor of CPUs %s saves power", text_of_cpus(&slow)),
               "A shard sleeps between batches, so its clock stays low and replies come later.", NULL);
    CPUS_EACH (cpu, &slow) fix(found, frequency_file(cpu, "scaling_governor"), "performance");

    const char *clock = text_of_file(CLOCKS "current_clocksource");
    if (!text_lists("hpet acpi_pm", clock)) return;
    advise(found, text("The clock source is %s", clock),
           "Every turn of a shard reads the clock, and this one takes a system call.", NULL);
    if (text_lists(text_of_file(CLOCKS "available_clocksource"), "tsc"))
        fix(found, CLOCKS "current_clocksource", "tsc");
}

static void check_memory(struct findings *found) {
    want(found, "transparent_hugepage/enabled", THP "enabled", "madvise",
         "madvise lets Gyre choose: always inflates small heaps, and never slows loading.");
    if (text_is(text_in_force(THP "defrag"), "always"))
        want(found, "transparent_hugepage/defrag", THP "defrag", "madvise",
             "A page fault waits while the kernel moves memory about.");
    if (sysctl_number("vm.nr_hugepages"))
        advise(found, text("%lld huge pages are reserved", (long long)sysctl_number("vm.nr_hugepages")),
               "Gyre cannot use that memory. Unless another program does, free it or lower maxmemory.",
               "sysctl vm.nr_hugepages=0");
    if (host_memory_field_bytes("SwapTotal") && sysctl_number("vm.swappiness") > 1)
        want_sysctl(found, "vm.swappiness", 1,
                    "One page read back from swap holds up a shard, and every batch that needs it.");
}

static void check_nodes(struct findings *found, const struct host *host, const struct plan *plan) {
    if (CPU_COUNT(&host->nodes) < 2) return;
    want_sysctl(found, "kernel.numa_balancing", 0,
                "It unmaps pages to learn who uses them, and a pinned shard's are in place already.");
    want_sysctl(found, "vm.zone_reclaim_mode", 0,
                "An allocation on a full node waits for reclaim rather than use another node.");
    if (plan->node >= 0 && host->nic.node >= 0 && host->nic.node != plan->node)
        advise(found, text("%s is on node %d, not %d", host->nic.name, host->nic.node, plan->node),
               "Every packet crosses between the nodes. Name a nearer card with --nic if there is one.",
               NULL);

    if (*sysfs_root) return; /* libnuma knows only the host that it runs on. */
    if (numa_available() < 0) {
        advise(found, "NUMA policy calls are denied",
               "Shards keep the memory policy that they inherit. A container needs CAP_SYS_NICE.", NULL);
        return;
    }
    struct bitmask *allowed = numa_get_mems_allowed();
    CPUS_EACH (node, &host->nodes)
        if ((plan->node < 0 || plan->node == node) && !numa_bitmask_isbitset(allowed, (unsigned)node))
            advise(found, text("Node %d has no memory that this process may use", node),
                   "Shards there would reach across for every key. See cpuset.mems, or use --node.", NULL);
    numa_bitmask_free(allowed);
}

static bool is_running(const char *name) {
    for (const char **process = text_names("/proc", "[0-9]*"); *process; process++)
        if (text_is(text_of_file(text("/proc/%s/comm", *process)), name)) return true;
    return false;
}

static const char *irq_file(const char *irq) { return text("/proc/irq/%s/smp_affinity_list", irq); }

static bool irq_is_astray(const char *irq, const struct plan *plan) {
    cpu_set_t now = cpus_read("%s", irq_file(irq));
    return !cpus_within(&now, &plan->spare_cpus);
}

static void check_interrupts(struct findings *found, const struct nic *nic, const struct plan *plan) {
    int order[CPU_SETSIZE], spare = cpus_in_order(&plan->spare_cpus, order);
    bool far = plan->node >= 0 && nic->node >= 0 && nic->node != plan->node;
    if (!spare || !nic->irqs.count || far) return;

    size_t astray = 0;
    VEC_EACH (irq, &nic->irqs) astray += irq_is_astray(*irq, plan);
    if (astray)
        advise(found, text("%s can interrupt the shards", nic->name),
               text("A batch waits for its slowest shard. Interrupts belong on CPUs %s.",
                    text_of_cpus(&plan->spare_cpus)),
               NULL);
    for (size_t i = 0; i < nic->irqs.count; i++)
        if (irq_is_astray(nic->irqs.items[i], plan))
            fix(found, irq_file(nic->irqs.items[i]), text("%d", order[i % (size_t)spare]));

    if (is_running("irqbalance"))
        advise(found, "irqbalance is running", "It moves interrupts back to the shards' CPUs.",
               "systemctl disable --now irqbalance");
    if (nic->queues < spare)
        advise(found, text("%s has fewer queues than the %d CPUs kept for it", nic->name, spare),
               "One queue's packets are handled by one CPU.",
               text("ethtool -L %s combined %d", nic->name, spare));
}

static void check_limits(struct findings *found, const struct host *host, const struct plan *plan) {
    if (sysctl_number("net.core.somaxconn") < PLAN_BACKLOG)
        want_sysctl(found, "net.core.somaxconn", PLAN_BACKLOG,
                    "When all clients reconnect at once, those that overflow the queue wait a second.");
    int files = PLAN_CLIENTS + FILES_BESIDE_CLIENTS + FILES_PER_SHARD * plan->shards;
    if (host_limit("Max open files") < files)
        advise(found, text("A process may open %lld files", (long long)host_limit("Max open files")),
               "Each client takes one, so maxclients would be lowered. The systemd unit sets its own limit.",
               text("ulimit -n %d", files));

    int64_t locked = (int64_t)RING_BYTES * plan->shards;
    if (host->no_io_uring)
        advise(found, text("There is no io_uring: %s", host->no_io_uring),
               "Gyre falls back to epoll, which takes two system calls for each ready connection.",
               sysctl_number("kernel.io_uring_disabled") ? "sysctl kernel.io_uring_disabled=0" : NULL);
    else if (host_limit("Max locked memory") < locked)
        advise(found, text("A process may lock %lld bytes", (long long)host_limit("Max locked memory")),
               "Rings count against that, and a shard that gets none uses epoll.",
               text("ulimit -l %lld", (long long)locked >> 10));
}

static void check_drive(struct findings *found, const struct drive *drive) {
    const char *name = text("The scheduler of %s", drive->name);
    const char *path = text("/sys/block/%s/queue/scheduler", drive->name), *choices = text_of_file(path);
    if (drive->kind == DRIVE_NVME)
        want(found, name, path, "none", "The log is one stream of appends, which NVMe serves best unsorted.");
    else if (text_is(text_in_force(path), "bfq"))
        want(found, name, path, text_lists(choices, "mq-deadline") ? "mq-deadline" : "none",
             "It delays the log's syncs to be fair to other programs.");
    if (drive->kind == DRIVE_SPINNING)
        advise(found, text("%s is a spinning disk", drive->name),
               "Each sync waits for a seek, and a rewrite competes with the log for the head.", NULL);
}

static void check_storage(struct findings *found, const struct host *host) {
    const struct storage *storage = &host->storage;
    if (text_lists("tmpfs ramfs", storage->file_system))
        advise(found, text("%s is in memory", storage->dir),
               "The log would take memory from the data, and be gone after a reboot.", NULL);
    if (text_lists(storage->mount_options, "nobarrier") || text_lists(storage->mount_options, "barrier=0"))
        advise(found, text("%s is mounted without barriers", storage->mount_point),
               "A sync leaves the data in the drive's cache, where a power cut loses it.",
               text("mount -o remount,barrier '%s'", storage->mount_point));
    VEC_EACH (drive, &storage->drives) check_drive(found, drive);
    if (!host->syncs.error && host->syncs.median_ms > SLOW_SYNC_MS)
        advise(found, text("A sync takes %.1f ms", host->syncs.median_ms),
               text("Under appendfsync always, a client that waits for each write makes %.0f a second.",
                    1000 / host->syncs.median_ms),
               NULL);
}

void findings_gather(struct findings *findings, const struct host *host, const struct plan *plan) {
    check_processors(findings, host);
    check_memory(findings);
    check_nodes(findings, host, plan);
    check_interrupts(findings, &host->nic, plan);
    check_limits(findings, host, plan);
    if (!plan->cache) check_storage(findings, host);
}

void findings_print(const struct findings *findings) {
    if (!findings->list.count) puts("  Nothing.");
    VEC_EACH (finding, &findings->list) printf("  * %s.\n    %s\n", finding->what, finding->why);
}

/* A line break in a mount point's name must not end the comment. */
static void print_comment(char *comment) {
    for (char *line; (line = strsep(&comment, "\n"));) printf("# %s\n", line);
}

void findings_print_commands(const struct findings *findings) {
    const struct change *changes = findings->changes.items;
    bool any = false;
    VEC_EACH (finding, &findings->list) {
        if (!finding->by_hand && finding->first_change == finding->end_change) continue;
        any = true;
        print_comment(text("%s.", finding->what));
        if (finding->by_hand) print_comment(text("If that suits this host: %s", finding->by_hand));
        for (size_t i = finding->first_change; i < finding->end_change; i++)
            printf("echo %s > %s\n", changes[i].after, changes[i].path);
    }
    if (!any) puts("# None.");
}
