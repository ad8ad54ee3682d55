/* CLIENT PAUSE. A pause begins in an alone step, and the first desk's timer ends it. */
#include "core/base/clock.h"
#include "store/commands/connection/client.h"
#include "store/commands/script/eval.h"
#include "store/engine/desk.h"
#include "store/engine/rules.h"
#include "store/exec/args.h"
#include "store/exec/reply.h"
#include "store/keyspace/chores.h"

/* The first desk's, or anyone's in an alone step. */
static int64_t until_us;
static struct timer end_timer;
static bool stops_reads;

static void end_pause(void) {
    until_us = 0;
    rule_enforce(RULE_PAUSE, false);
    for (int i = 0; i < shard_count; i++) chores_poke(&shards[i]);
}

static void watch_the_time(struct timer *timer) {
    if (until_us > clock_monotonic_us())
        loop_set_timer(desks[0]->sender.loop, timer, until_us);
    else if (until_us)
        end_pause();
}

static void on_pause_begun(struct signal *signal) {
    (void)signal;
    end_timer.fire = watch_the_time;
    watch_the_time(&end_timer);
}

static void cmd_client_pause(struct call *c) {
    static struct signal begun = {.run = on_pause_begun};
    if (c->argc > 4) return reply_subcommand_error(c);
    bool all = c->argc == 3 || STR_IS(c->argv[3], "ALL");
    if (!all && !STR_IS(c->argv[3], "WRITE"))
        return reply_error(c, "ERR CLIENT PAUSE mode must be WRITE or ALL");
    int64_t ms;
    if (!arg_int64_in(c, 2, INT64_MIN, INT64_MAX, "ERR timeout is not an integer or out of range", &ms) ||
        !arg_int64_in(c, 2, 0, INT64_MAX, "ERR timeout is negative", &ms) ||
        !arg_int64_in(c, 2, 0, INT64_MAX - c->now_ms, "ERR timeout is out of range", &ms))
        return;

    /* A pause in force is only ever lengthened or widened. */
    int64_t end_us = clock_monotonic_us() + MIN(ms, INT64_MAX / 4000) * 1000;
    stops_reads = all || (until_us && stops_reads);
    until_us = MAX(until_us, end_us);
    rule_enforce(RULE_PAUSE, true);
    loop_signal(desks[0]->sender.loop, &begun);
    reply_ok(c);
}
COMMAND(client_pause, .name = "client|pause", .handler = cmd_client_pause, .arity = -3, .span = SPAN_ALONE,
        .flags = CLIENT_FLAGS | CMD_ADMIN, .acl = ACL_CONNECTION,
        .docs = {"connection", "3.0.0", "O(1)", "timeout:int [WRITE|ALL]",
                 "Hold back all commands, or all writes, for some milliseconds. Nothing expires meanwhile."});

static void cmd_client_unpause(struct call *c) {
    end_pause();
    reply_ok(c);
}
COMMAND(client_unpause, .name = "client|unpause", .handler = cmd_client_unpause, .arity = 2,
        .span = SPAN_ALONE, .flags = CLIENT_FLAGS | CMD_ADMIN, .acl = ACL_CONNECTION,
        .docs = {"connection", "6.2.0", "O(1)", "", "End a pause now."});

/* Loading a library is a write, so a function's flags cannot change between this and its call. */
static bool may_write(const struct step *step) {
    if (!(step->command->flags & CMD_COMMITS)) return step_flags_declared(step) & (CMD_WRITE | CMD_MAY_WRITE);
    VEC_EACH (queued, &step->caller->transaction.queue)
        if (may_write(queued)) return true;
    return false;
}

ADMISSION_RULE(RULE_PAUSE) {
    if (step->caller->is_replica) return RULING_ALLOW;
    return stops_reads || may_write(step) ? ruling_pause(step) : RULING_ALLOW;
}
