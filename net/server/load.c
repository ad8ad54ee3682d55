/* INFO's lines about each thread and each shard. */
#include <inttypes.h>
#include <time.h>

#include "core/config/info.h"
#include "net/server/worker.h"
#include "store/exec/stats.h"
#include "store/keyspace/shard.h"

static int64_t cpu_us(const struct worker *worker) {
    struct timespec used = {0};
    clock_gettime(worker->cpu_clock, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

INFO_FIELDS(threads, INFO_THREADS) {
    for (const struct worker *worker = workers; worker < workers + worker_count; worker++)
        buf_printf(out, "io_thread_%d:clients=%d,reads=%" PRId64 ",writes=%" PRId64 "\r\n", worker->index,
                   atomic_load(&worker->connection_count), counter_get(&worker->traffic[TRAFFIC_READS]),
                   counter_get(&worker->traffic[TRAFFIC_WRITES]));
}

INFO_FIELDS(shards, INFO_SHARDS) {
    for (int i = 0; i < worker_count; i++) {
        const struct counter *totals = shards[i].stats->totals;
        int64_t keys = 0;
        for (int db = 0; db < db_count(); db++) keys += counter_get(&shards[i].dbs[db].key_count);
        buf_printf(out,
                   "shard_%d:keys=%" PRId64 ",operations=%" PRId64 ",busy_usec=%" PRId64 ",cpu_usec=%" PRId64
                   ",cpu=%d,node=%d\r\n",
                   i, keys, counter_get(&totals[STAT_OPERATIONS]), counter_get(&totals[STAT_BUSY_NS]) / 1000,
                   cpu_us(&workers[i]), workers[i].placement.cpu, workers[i].placement.node);
    }
}
