/* INFO's lines about each thread and each shard. */
#include <inttypes.h>
#include <time.h>

#include "core/base/clock.h"
#include "core/config/info.h"
#include "net/server/worker.h"
#include "store/exec/stats.h"
#include "store/keyspace/shard.h"

static int64_t cpu_us(const struct worker *worker) {
    struct timespec used = {0};
    clock_gettime(worker->cpu_clock, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

static int64_t recent(const struct peak *peak) {
    return clock_monotonic_us() - counter_get(&peak->at_us) < PEAK_LIFE_US ? counter_get(&peak->value) : 0;
}

INFO_FIELDS(client_loads, INFO_CLIENTS) {
    int64_t input = 0, output = 0, watching = 0, timed = 0;
    for (const struct worker *worker = workers; worker < workers + worker_count; worker++) {
        input = MAX(input, recent(&worker->input_peak));
        output = MAX(output, recent(&worker->output_peak));
        watching += counter_get(&worker->desk.stats->watching_callers);
        timed += counter_get(&worker->desk.stats->waiters_with_timeout);
    }
    info_int(out, "client_recent_max_input_buffer", input);
    info_int(out, "client_recent_max_output_buffer", output);
    info_int(out, "watching_clients", watching);
    info_int(out, "clients_in_timeout_table", timed);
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
