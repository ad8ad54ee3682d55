#include "store/access/monitor.h"

#include <inttypes.h>

#include "core/base/clock.h"
#include "core/resp/words.h"
#include "store/access/redact.h"
#include "store/exec/reply.h"
#include "store/pubsub/listener.h"

static VEC(struct caller *) monitors;

static void push_line(struct call *c, const struct step *step, const struct command *command) {
    if (!monitors.count) return;
    int64_t now_us = clock_unix_us();
    now_us = MIN(MAX(now_us, c->now_ms * 1000), c->now_ms * 1000 + 999); /* Lines keep their order. */
    struct buf line = {0};
    buf_printf(&line, "+%" PRId64 ".%06" PRId64 " [%d ", now_us / 1000000, now_us % 1000000, step->db_index);
    const struct caller *caller = c->caller;
    if (c->scripted)
        buf_append(&line, STR("lua"));
    else if (caller->hooks->print_address)
        caller->hooks->print_address(caller, &line);
    else
        buf_append(&line, caller->replays ? STR("master") : STR("server"));
    buf_append(&line, STR("]"));
    for (int i = 0; i < step->argc; i++) {
        buf_append(&line, STR(" "));
        words_show(&line, redacted_arg(command, step->argv, i));
    }
    buf_append(&line, STR("\r\n"));
    VEC_EACH (monitor, &monitors) output_raw(push_to_caller(c, *monitor), buf_str(&line));
    buf_free(&line);
}

static void push_admitted_line(struct call *c) { push_line(c, c->step, command_named(c->argv, c->argc)); }

static struct command line_command = {
    .name = "monitor line", .handler = push_admitted_line, .flags = CMD_SKIP_SLOWLOG};

void monitor_init(void) { command_adopt_internal(&line_command); }

/* A script's line comes before those of its commands. Any other follows its reply, and EXEC's its commands.
 */
static bool line_comes_first(const struct command *command) {
    return command->flags & CMD_SKIP_MONITOR && command->acl & ACL_SCRIPTING;
}

static bool line_comes_last(const struct command *command) {
    bool is_internal = command->id == command_count();
    return !is_internal && !(command->flags & (CMD_SKIP_MONITOR | CMD_ADMIN));
}

void monitor_admit_line(struct batch *batch, size_t index) {
    struct step shown = batch->steps.items[index];
    bool first = line_comes_first(shown.command);
    if (!first && !line_comes_last(shown.command)) return;
    /* While a script holds the shards, a line would hold up the answer, and with it any SCRIPT KILL. */
    if (rules_now() & (1U << RULE_BUSY | 1U << RULE_LOADING)) return;
    struct step *line = batch_admit_internal(batch, shown.caller, &line_command);
    line->argv = shown.argv;
    line->argc = shown.argc;
    line->tracks = false;
    if (shown.form != STEP_ANSWERED) line->db_index = shown.db_index; /* SELECT's line shows its outcome. */
    shown.caller->commands_sent--;                                    /* It is counted by steps. */
    if (!first) return;
    batch->steps.items[index] = *line;
    *line = shown;
}

void monitor_before_nested(struct call *c, const struct step *step) {
    if (line_comes_first(step->command)) push_line(c, step, step->command);
}

void monitor_after_nested(struct call *c, const struct step *step) {
    if (line_comes_last(step->command) && !(rules_now() & 1U << RULE_LOADING))
        push_line(c, step, step->command);
}

void monitor_stop(struct caller *caller) {
    if (!caller->monitors) return;
    caller->monitors = false;
    VEC_EACH (monitor, &monitors)
        if (*monitor == caller) *monitor = monitors.items[--monitors.count];
    rule_enforce(RULE_MONITOR, monitors.count);
}

ADMISSION_RULE(RULE_MONITOR) {
    if (!step->caller->monitors || !(flags & (CMD_READONLY | CMD_WRITE | CMD_MAY_WRITE))) return RULING_ALLOW;
    buf_printf(why, "ERR Replica can't interact with the keyspace");
    return RULING_REFUSE;
}

static void cmd_monitor(struct call *c) {
    if (c->nested) return reply_error(c, "ERR MONITOR isn't allowed for DENY BLOCKING client");
    if (c->caller->monitors) return; /* Redis does not answer a repeat either. */
    listener_open(c->caller);
    c->caller->monitors = true;
    *VEC_PUSH(&monitors) = c->caller;
    rule_enforce(RULE_MONITOR, true);
    reply_ok(c);
}
COMMAND(monitor, .name = "monitor", .handler = cmd_monitor, .arity = 1, .span = SPAN_ALONE,
        .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE,
        .docs = {"server", "1.0.0", "O(1)", "", "Receive a line for each command that the server runs."});
