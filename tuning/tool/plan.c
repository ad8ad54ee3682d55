#include "tuning/tool/plan.h"

#include <stdio.h>

#include "core/host/cpus.h"
#include "core/host/quota.h"
#include "tuning/tool/text.h"

enum { SPARE_FROM_CPUS = 4, CORES_PER_SPARE = 8, MEMORY_PERCENT = 80 };

/* From the end of the order, since the kernel's own chores favour the first CPU. */
static cpu_set_t choose_spare(const cpu_set_t *all, const cpu_set_t *near_nic) {
    cpu_set_t spare = {0};
    if (CPU_COUNT(all) < SPARE_FROM_CPUS) return spare;
    int order[CPU_SETSIZE], count = cpus_in_order(near_nic, order), near_cores = host_count_cores(near_nic);
    int cores = host_count_cores(all) / CORES_PER_SPARE;
    if (!cores) CPU_SET(order[count - 1], &spare);
    for (int i = MAX(near_cores - cores, near_cores / 2); i < near_cores; i++) {
        cpu_set_t core = cpus_siblings(order[i]);
        CPU_OR(&spare, &spare, &core);
    }
    CPU_AND(&spare, &spare, all);
    return spare;
}

static int node_for_spare(const struct host *host) {
    int first = 0, node = host->nic.node;
    while (!CPU_ISSET(first, &host->nodes)) first++;
    return node >= 0 && CPU_ISSET(node, &host->nodes) ? node : first;
}

struct plan plan_make(const struct host *host, int node, bool cache) {
    struct plan plan = {.node = node, .cache = cache, .spare_node = node < 0 ? node_for_spare(host) : node};
    cpu_set_t cpus = host->cpus;
    int64_t memory = host->memory_bytes;
    if (node >= 0) {
        if (!CPU_ISSET(node, &host->nodes))
            give_up("node %d has no usable CPU; the nodes are %s", node, text_of_cpus(&host->nodes));
        cpus = host_cpus_on_node(host, node);
        int64_t on_node = host_node_bytes(node);
        if (on_node) memory = MIN(memory, on_node);
    }
    plan.max_memory_bytes = memory * MEMORY_PERCENT / 100;

    plan.shards = quota_usable_cpus(CPU_COUNT(&cpus));
    if (plan.shards < CPU_COUNT(&cpus)) return plan;
    cpu_set_t near_nic = host_cpus_on_node(host, plan.spare_node);
    plan.spare_cpus = choose_spare(&cpus, &near_nic);
    CPU_XOR(&plan.shard_cpus, &cpus, &plan.spare_cpus);
    plan.shards = CPU_COUNT(&plan.shard_cpus);
    return plan;
}

void plan_print_config(const struct plan *plan) {
    printf("# Written by gyre-tune. Before binding a public address, set a password.\n"
           "bind 127.0.0.1 -::1\nport 6379\nsupervised auto\n");
    printf("maxclients %d\ntcp-backlog %d\n\n", PLAN_CLIENTS, PLAN_BACKLOG);

    if (CPU_COUNT(&plan->shard_cpus))
        printf("# One shard on each.\nserver-cpulist %s\n", text_of_cpus(&plan->shard_cpus));
    else
        printf("# All that the cgroup's quota can keep busy.\nshards %d\n", plan->shards);
    if (CPU_COUNT(&plan->spare_cpus))
        printf("# Kept free for syncs, snapshots and interrupts.\nbio-cpulist %s\n",
               text_of_cpus(&plan->spare_cpus));

    printf("\n# %d%% of the memory%s. The rest is for clients, the page cache and the kernel.\n",
           MEMORY_PERCENT, plan->node < 0 ? "" : text(" of node %d", plan->node));
    printf("maxmemory %lldmb\n", (long long)MAX(plan->max_memory_bytes >> 20, 1));
    if (plan->cache)
        printf("maxmemory-policy allkeys-lfu\n\n# A cache starts empty.\nappendonly no\nsave \"\"\n");
    else
        printf("maxmemory-policy noeviction\n\n# A crash loses nothing, and a power cut about a second.\n"
               "appendonly yes\nappendfsync everysec\n");
}

void plan_print_placement(const struct plan *plan) {
    int order[CPU_SETSIZE], count = cpus_in_order(&plan->shard_cpus, order);
    printf("  %-10s %d, %s", "shards", plan->shards, count ? "on CPUs " : "not pinned");
    for (int i = 0; i < count; i++) {
        int first = order[i];
        printf(i ? ",%d" : "%d", first);
        while (i + 1 < count && order[i + 1] == order[i] + 1) i++;
        if (order[i] > first) printf("-%d", order[i]);
    }
    printf("\n");
}
