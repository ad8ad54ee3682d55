#include "net/server/worker.h"

#include <pthread.h>
#include <stdio.h>

#include "core/config/info.h"
#include "core/config/setting.h"
#include "core/host/thread.h"
#include "core/loop/busy_poll.h"
#include "core/order/gate.h"
#include "net/connection/connection.h"
#include "net/server/client_budget.h"
#include "net/server/upkeep.h"
#include "store/engine/rules.h"
#include "store/persist/log_writer.h"
#include "store/script/busy.h"

SETTING(shards, .name = "shards", .type = SETTING_INT, .min = 0, .max = SHARDS_MAX, .initial = "0",
        .doc = "How many threads serve, each with one shard. 0 means one for each usable CPU.");

enum {
    BATCH_STEPS_MAX = 1024, /* What a batch touches stays in a core's own cache. */
    BATCHES_PER_TURN = 4,
    PUMP_ROUNDS = 4, /* Enough to take in a connection, read its command and send the answer. */
};

struct worker *workers;
int worker_count;
static pthread_barrier_t all_ready;
static _Thread_local struct worker *own_worker;

int workers_wanted(void) {
    int cpus = topology_usable_cpus();
    if (busy_poll_idle_ms()) cpus = MAX(cpus / 2, 1); /* The kernel polls each ring on another. */
    return setting_shards.number ? (int)setting_shards.number : MIN(cpus, SHARDS_MAX);
}

static struct connection *take_first(struct link *queue) {
    struct connection *connection = CONTAINER_OF(queue->next, struct connection, queued);
    link_remove(&connection->queued);
    return connection;
}

static bool has_work(const struct worker *worker) {
    return !link_alone(&worker->ready) || desk_has_own_work(&worker->desk) ||
           !link_alone(&worker->desk.set_aside);
}

static void send_batches(struct worker *worker) {
    struct batch *batch;
    desk_send_set_aside(&worker->desk);
    for (int i = 0; i < BATCHES_PER_TURN && has_work(worker) && (batch = desk_open(&worker->desk)); i++) {
        /* The desk's own steps do not count, or a load would leave no room to answer -LOADING. */
        size_t steps_max = batch->steps.count + BATCH_STEPS_MAX;
        while (!link_alone(&worker->ready) && batch->steps.count < steps_max)
            connection_admit(take_first(&worker->ready), batch);
        counter_add(&worker->traffic[TRAFFIC_COMMANDS], (int64_t)batch->steps.count);
        desk_submit(batch);
        loop_run_tasks(worker->loop);
        /* Replies and new input must not wait for a second slice of chores. */
        if (link_alone(&worker->ready)) break;
    }
}

static void work_alone(void *context) {
    struct worker *worker = context;
    worker->desk.sender.alone = true;
    client_budget_enforce();
    while (!link_alone(&worker->want_alone)) {
        struct batch *batch = desk_open(&worker->desk);
        connection_admit(take_first(&worker->want_alone), batch);
        desk_submit(batch);
        loop_run_tasks(worker->loop);
    }
    worker->desk.sender.alone = false;
}

static void send_output(struct worker *worker) {
    while (!link_alone(&worker->want_send))
        connection_send(CONTAINER_OF(worker->want_send.next, struct connection, send_queued));
    log_advance(worker->loop);
}

/* A batch to each connection, so that one which needs a shard holds up no other. */
static void answer_beside_script(struct worker *worker) {
    busy_refuse_admitted(&worker->desk);
    while (!link_alone(&worker->ready)) {
        struct batch *batch = desk_open_aside(&worker->desk);
        struct connection *connection = take_first(&worker->ready);
        /* The script may end meanwhile. An alone step could overtake a write that was set aside then. */
        connection->caller.rules |= 1U << RULE_BUSY;
        connection_admit(connection, batch);
        desk_answer_or_set_aside(batch);
    }
    send_output(worker);
}

static void pump(void) {
    for (int round = 0; round < PUMP_ROUNDS; round++) {
        loop_poll(own_worker->loop);
        answer_beside_script(own_worker);
    }
}

static bool turn(void *context) {
    struct worker *worker = context;
    if (UNLIKELY(rules_now() & 1U << RULE_BUSY)) {
        answer_beside_script(worker);
        return false; /* Lifting the rule wakes every thread. */
    }
    /* A stop is followed by a round of batches even if the next is asked for already, or a stream of
     * alone commands would starve everyone else. */
    bool open =
        !gate_is_closed() || (!worker->desk.in_flight && gate_pass(worker->index, work_alone, worker));
    if (open) {
        send_batches(worker);
        /* A write that is done already releases its replies in this turn. Not while waiting at the gate: the
         * task that says that it can be passed would be used up. */
        log_advance(worker->loop);
        loop_run_tasks(worker->loop);
    }
    send_output(worker);
    upkeep_note_turn(worker);

    if (!link_alone(&worker->want_alone)) gate_close();
    if (gate_is_closed()) return open;
    return has_work(worker) && worker->desk.in_flight < BATCHES_PER_SENDER;
}

static void *run_worker(void *context) {
    struct worker *worker = own_worker = context;
    topology_settle(worker->placement);
    pthread_getcpuclockid(pthread_self(), &worker->cpu_clock);

    worker->loop = loop_new();
    desk_init(&worker->desk, worker->index, worker->placement.node, worker->loop);
    gate_join(worker->index, worker->loop);
    upkeep_init(worker);
    pthread_barrier_wait(&all_ready);
    loop_run(worker->loop, turn, worker);
}

void workers_start(void) {
    worker_count = workers_wanted();
    engine_init(worker_count);
    gate_init(worker_count);
    desk_pump = pump;
    pthread_barrier_init(&all_ready, NULL, (unsigned)worker_count + 1);

    workers = mem_alloc_lines((size_t)worker_count * sizeof *workers);
    for (int i = 0; i < worker_count; i++) {
        struct worker *worker = &workers[i];
        *worker = (struct worker){.index = i, .placement = topology_place(i, worker_count)};
        link_init(&worker->connections);
        link_init(&worker->ready);
        link_init(&worker->want_alone);
        link_init(&worker->want_send);
        char name[16];
        snprintf(name, sizeof name, "shard-%hd", (short)i);
        thread_start(name, run_worker, worker);
    }

    pthread_barrier_wait(&all_ready);
}

INFO_FIELDS(workers, INFO_SERVER) {
    info_text(out, "multiplexing_api", "%s", loop_backend_name());
    info_int(out, "shards", worker_count);
}
