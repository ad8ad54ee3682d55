#include "core/host/topology.h"

#include <math.h>
#include <numa.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/config/setting.h"
#include "core/host/cpus.h"
#include "core/host/quota.h"

static bool parse_cpu_list(struct str given, struct setting_value *value, struct buf *why) {
    cpu_set_t set;
    buf_printf(&value->text, "%.*s", STR_FMT(given));
    if (cpus_parse(value->text.ptr, &set)) return true;
    buf_printf(why, "argument must be a list of CPUs below %d, such as 0-3,8 or 0-14:2", CPU_SETSIZE);
    return false;
}

SETTING(server_cpulist, .name = "server-cpulist", .alias = "server_cpulist", .type = SETTING_TEXT,
        .initial = "", .parse = parse_cpu_list,
        .doc = "The CPUs that shards are pinned to, such as 0-3,8 or 0-14:2. Empty means the process's.");
SETTING(bio_cpulist, .name = "bio-cpulist", .alias = "bio_cpulist", .type = SETTING_TEXT, .initial = "",
        .parse = parse_cpu_list,
        .doc = "The CPUs for background threads and io_uring's kernel workers. Empty means the process's.");

static cpu_set_t affinity_of(pid_t thread) {
    cpu_set_t set;
    if (sched_getaffinity(thread, sizeof set, &set)) panic("cannot read the CPU affinity: %m");
    return set;
}

cpu_set_t topology_allowed_cpus(void) { return affinity_of(getpid()); }

static cpu_set_t listed_or_allowed(const struct setting *list) {
    cpu_set_t set;
    return list->text.len && cpus_parse(list->text.ptr, &set) ? set : topology_allowed_cpus();
}

/* The kernel is asked, because isolated CPUs are outside the inherited mask and yet can be had. */
static void check_list(const struct setting *list) {
    if (!list->text.len) return;
    cpu_set_t wanted = listed_or_allowed(list), before = affinity_of(0);
    bool any = sched_setaffinity(0, sizeof wanted, &wanted) == 0;
    cpu_set_t granted = affinity_of(0);
    sched_setaffinity(0, sizeof before, &before);
    CPUS_EACH (cpu, &wanted)
        if (!any || !CPU_ISSET(cpu, &granted))
            log_and_exit("%s names CPU %d, which is absent, offline or outside this process's cpuset",
                         list->name, cpu);
}

void topology_check_settings(void) {
    check_list(&setting_server_cpulist);
    check_list(&setting_bio_cpulist);
}

cpu_set_t topology_background_cpus(void) { return listed_or_allowed(&setting_bio_cpulist); }

cpu_set_t topology_kernel_worker_cpus(void) {
    cpu_set_t background = topology_background_cpus(), own = affinity_of(0);
    if (setting_bio_cpulist.text.len || CPU_COUNT(&own) > 1) return background;
    cpu_set_t near = cpus_on_node(cpus_node(sched_getcpu()));
    CPU_AND(&near, &near, &background);
    return CPU_COUNT(&near) ? near : background;
}

int topology_usable_cpus(void) {
    cpu_set_t cpus = listed_or_allowed(&setting_server_cpulist);
    return quota_usable_cpus(CPU_COUNT(&cpus));
}

struct placement topology_place(int thread, int thread_count) {
    static int order[CPU_SETSIZE], count;
    if (!count) {
        cpu_set_t cpus = listed_or_allowed(&setting_server_cpulist);
        count = cpus_in_order(&cpus, order);
    }
    /* With CPUs to spare and no list, every server on the host would pick the same ones. */
    if (!setting_server_cpulist.text.len && (thread_count < count || topology_usable_cpus() < count))
        return (struct placement){.cpu = -1};
    int cpu = order[thread % count];
    return (struct placement){cpu, cpus_node(cpu)};
}

bool topology_fills_host(int thread_count) {
    return thread_count > 1 && thread_count == sysconf(_SC_NPROCESSORS_ONLN) &&
           !setting_server_cpulist.text.len && topology_usable_cpus() == thread_count;
}

void topology_settle(struct placement placement) {
    cpu_set_t cpus = topology_allowed_cpus(); /* The thread was started on the background's. */
    if (placement.cpu >= 0) {
        CPU_ZERO(&cpus);
        CPU_SET(placement.cpu, &cpus);
    }
    if (sched_setaffinity(0, sizeof cpus, &cpus)) log_warning("Cannot move a shard to its CPU: %m");
    if (placement.cpu >= 0 && numa_available() >= 0) numa_set_localalloc();
}

size_t topology_memory_bytes(void) {
    return (size_t)fmin((double)sysconf(_SC_PHYS_PAGES) * getpagesize(), quota_memory_bytes());
}
