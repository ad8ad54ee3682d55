#include "net/server/upkeep.h"

#include "core/config/info.h"
#include "core/config/setting.h"
#include "core/memory/holes.h"
#include "core/memory/spares.h"
#include "net/connection/connection.h"
#include "net/server/client_budget.h"
#include "store/memory/budget.h"
#include "store/pubsub/listener.h"

enum { TICKS_PER_SECOND = 2, TICK_US = 1000000 / TICKS_PER_SECOND };

static bool apply_timeout(struct buf *why) {
    (void)why;
    for (int i = 0; i < worker_count; i++) loop_signal(workers[i].loop, &workers[i].look_again);
    return true;
}
SETTING(timeout, .name = "timeout", .type = SETTING_INT, .min = 0, .max = INT32_MAX, .initial = "0",
        .flags = SETTING_LIVE, .apply = apply_timeout,
        .doc = "Close a client that has been idle for this many seconds. 0 means never.");

static void start_ticking(struct worker *worker) {
    if (!worker->tick.place) loop_set_timer(worker->loop, &worker->tick, loop_now_us(worker->loop) + TICK_US);
}

static void close_idle_connections(struct worker *worker) {
    int64_t oldest_us = loop_now_us(worker->loop) - setting_timeout.number * 1000000;
    LINK_EACH (link, &worker->connections) {
        struct connection *connection = CONTAINER_OF(link, struct connection, member);
        const struct caller *caller = &connection->caller;
        if (connection->active_at_us < oldest_us && !caller->in_batch && !caller->waiter && !caller->asleep &&
            !caller_is_subscribed(caller) && !caller->monitors && !caller->is_replica)
            connection_drop(connection);
    }
}

static void on_tick(struct timer *timer) {
    struct worker *worker = CONTAINER_OF(timer, struct worker, tick);
    bool busy = false;
    for (int kind = 0; kind < TRAFFIC_KINDS; kind++) {
        int64_t total = counter_get(&worker->traffic[kind]), recent = total - worker->traffic_at_tick[kind];
        counter_set(&worker->traffic_per_second[kind], recent * TICKS_PER_SECOND);
        worker->traffic_at_tick[kind] = total;
        busy |= recent != 0;
    }
    bool times_out = setting_timeout.number && !link_alone(&worker->connections);
    if (times_out) close_idle_connections(worker);
    if (busy || times_out) start_ticking(worker);
    mem_note_peak();
    budget_inspect();
    client_budget_check();
    if (busy) return;
    loop_rest(worker->loop);
    desk_rest(&worker->desk);
    spares_free();
    mem_collect();
}

static void on_look_again(struct signal *signal) {
    start_ticking(CONTAINER_OF(signal, struct worker, look_again));
}

void upkeep_init(struct worker *worker) {
    worker->tick.fire = on_tick;
    worker->look_again.run = on_look_again;
}

void upkeep_note_turn(struct worker *worker) {
    counter_add(&worker->turns, 1);
    holes_note_growth();
    if (worker->tick.place) return;
    if (setting_timeout.number ||
        counter_get(&worker->traffic[TRAFFIC_COMMANDS]) != worker->traffic_at_tick[TRAFFIC_COMMANDS])
        start_ticking(worker);
}

INFO_FIELDS(traffic, INFO_STATS) {
    int64_t totals[TRAFFIC_KINDS] = {0}, rates[TRAFFIC_KINDS] = {0}, turns = 0;
    for (int i = 0; i < worker_count; i++) {
        turns += counter_get(&workers[i].turns);
        for (int kind = 0; kind < TRAFFIC_KINDS; kind++) {
            totals[kind] += counter_get(&workers[i].traffic[kind]);
            rates[kind] += counter_get(&workers[i].traffic_per_second[kind]);
        }
    }
    info_int(out, "instantaneous_ops_per_sec", rates[TRAFFIC_REQUESTS]);
    info_int(out, "total_net_input_bytes", totals[TRAFFIC_BYTES_IN]);
    info_int(out, "total_net_output_bytes", totals[TRAFFIC_BYTES_OUT]);
    info_text(out, "instantaneous_input_kbps", "%.2f", (double)rates[TRAFFIC_BYTES_IN] / 1024);
    info_text(out, "instantaneous_output_kbps", "%.2f", (double)rates[TRAFFIC_BYTES_OUT] / 1024);
    info_int(out, "total_reads_processed", totals[TRAFFIC_READS]);
    info_int(out, "total_writes_processed", totals[TRAFFIC_WRITES]);
    info_int(out, "eventloop_cycles", turns);
    info_int(out, "client_query_buffer_limit_disconnections", totals[TRAFFIC_INPUT_LIMIT_DROPS]);
    info_int(out, "avg_pipeline_length_sum", totals[TRAFFIC_REQUESTS]);
    info_int(out, "avg_pipeline_length_cnt", totals[TRAFFIC_PIPELINES]);
    info_text(out, "avg_pipeline_length", "%.2f",
              (double)totals[TRAFFIC_REQUESTS] / (double)MAX(totals[TRAFFIC_PIPELINES], 1));
}

INFO_RESET(traffic) {
    for (int i = 0; i < worker_count; i++) {
        counter_set(&workers[i].turns, 0);
        for (int kind = 0; kind < TRAFFIC_KINDS; kind++) {
            counter_set(&workers[i].traffic[kind], 0);
            workers[i].traffic_at_tick[kind] = 0;
        }
    }
}
