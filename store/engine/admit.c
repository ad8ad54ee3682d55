/* Admission settles, in each caller's order, everything that can refuse a command, so that once a step is
 * stamped no part of it can fail while another succeeds. */
#include "store/engine/admit.h"

#include <ctype.h>

#include "core/base/log.h"
#include "store/access/auth.h"
#include "store/access/guard.h"
#include "store/access/monitor.h"
#include "store/blocking/filter.h"
#include "store/cluster/routes.h"
#include "store/commands/script/eval.h"
#include "store/engine/desk.h"
#include "store/engine/rules.h"
#include "store/engine/transaction.h"
#include "store/exec/reply.h"
#include "store/exec/stats.h"
#include "store/observe/timing.h"
#include "store/observe/unknown.h"

void command_adopt_internal(struct command *command) { command->id = command_count(); }

struct bundle *step_bundle(struct batch *batch, struct step *step) {
    step->bundle = arena_alloc(&batch->arena, sizeof *step->bundle);
    *step->bundle = (struct bundle){.next = batch->bundles};
    return batch->bundles = step->bundle;
}

static struct call front_call(struct batch *batch, struct step *step) {
    step->form = STEP_ANSWERED;
    batch->front.replies.reply_start = batch->front.replies.len;
    return (struct call){.argv = step->argv,
                         .argc = step->argc,
                         .db_index = step->db_index,
                         .resp = step->resp,
                         .now_ms = batch->stamp.time_ms,
                         .command = step->command,
                         .caller = step->caller,
                         .out = &batch->front.replies,
                         .lane = &batch->front,
                         .step = step,
                         .stats = batch->desk->stats,
                         .scratch = &batch->arena,
                         .hashed_arg = -1};
}

void step_answer(struct batch *batch, struct step *step, void (*handler)(struct call *c)) {
    if (!batch->stamp.time_ms) batch->stamp.time_ms = order_time_ms();
    struct call c = front_call(batch, step);
    struct timing timing = timing_begin(&c);
    handler(&c);
    timing_end(&c, &timing);
    counter_add(&c.stats->by_command[step->command->id].failed, c.failed);
    lane_add_result(&batch->front, 0, false);
}

static struct step step_of(struct caller *caller, const struct command *command) {
    return (struct step){.command = command,
                         .caller = caller,
                         .db_index = (uint16_t)caller->db_index,
                         .resp = (uint8_t)caller->resp,
                         .muted = caller->reply_mode != REPLY_ON,
                         .no_touch = caller->no_touch,
                         .replays = caller->replays,
                         .tracks = caller->tracks};
}

/* Inlined, the model's bits would be put together again for every command. */
NOINLINE void admission_begin(struct admission *admission, struct caller *caller) {
    *admission = (struct admission){.model = step_of(caller, NULL),
                                    .needs_care = (caller->transaction.open && routes.enabled) ||
                                                  caller->reply_mode != REPLY_ON || caller->rules ||
                                                  caller->tracks_flipped,
                                    .needs_checks = !caller->unrestricted || routes.enabled};
}

static struct step *add_step(struct batch *batch, struct caller *caller, const struct command *command) {
    struct step *step = VEC_PUSH(&batch->steps);
    *step = step_of(caller, command);
    return step;
}

struct step *batch_admit_internal(struct batch *batch, struct caller *caller, const struct command *command) {
    struct step *step = add_step(batch, caller, command);
    step->muted = true;
    return step;
}

static void answer_error(struct batch *batch, struct step *step, const char *error) {
    struct call c = front_call(batch, step);
    reply_error(&c, error);
    lane_add_result(&batch->front, 0, false);
}

void batch_admit_error(struct batch *batch, struct caller *caller, const char *error) {
    answer_error(batch, add_step(batch, caller, NULL), error);
}

static NOINLINE enum verdict refuse(struct batch *batch, struct step *step, struct buf *why) {
    if (step->command) counter_add(&batch->desk->stats->by_command[step->command->id].rejected, 1);
    step->caller->transaction.refused = step->caller->transaction.open;
    if (step->command && step->command->flags & CMD_COMMITS) {
        struct buf error = {0};
        buf_printf(&error, ERR_DISCARDED_FOR "%s", why->ptr + (strncmp(why->ptr, "ERR ", 4) == 0 ? 4 : 0));
        answer_error(batch, step, error.ptr);
        buf_free(&error);
        transaction_admit_cleanup(step->caller, batch);
    } else {
        answer_error(batch, step, why->ptr);
    }
    buf_free(why);
    return ADMITTED;
}

static void explain_unknown(const struct step *step, const struct command *container, struct buf *why) {
    if (step->caller->authenticated) unknown_command_count(container, step->argv);
    if (container) {
        buf_printf(why, "ERR unknown subcommand '%.*s'. Try ",
                   STR_FMT(str_head(step->argv[1], ERR_QUOTE_MAX)));
        for (const char *letter = container->name; *letter; letter++) buf_printf(why, "%c", toupper(*letter));
        buf_printf(why, " HELP.");
        return;
    }
    buf_printf(why, "ERR unknown command '%.*s'", STR_FMT(str_head(step->argv[0], ERR_QUOTE_MAX)));
    if (step->argc > 1) buf_printf(why, ", with args beginning with: ");
    size_t start = why->len;
    for (int i = 1; i < step->argc && why->len - start < ERR_QUOTE_MAX; i++)
        buf_printf(why, "'%.*s' ", STR_FMT(str_head(step->argv[i], ERR_QUOTE_MAX - (why->len - start))));
}

/* In Redis's order. Leaves `why` empty if there is no objection. */
static void find_objection(const struct step *step, struct buf *why) {
    const struct command *command = step->command;
    const struct caller *caller = step->caller;
    if (!command_arity_fits(command, step->argc))
        buf_printf(why, "ERR " ERR_ARITY_OF, command->name);
    else if (command->flags & CMD_PROTECTED && !auth_allows_protected(caller))
        buf_printf(why,
                   "ERR DEBUG command not allowed. If the enable-debug-command option is set to \"local\", "
                   "you can run it from a local connection, otherwise you need to set this option in the "
                   "configuration file, and then restart the server.");
    else if (!caller->authenticated && auth_is_required() && !(command->flags & CMD_NO_AUTH))
        buf_printf(why, "NOAUTH Authentication required.");
    else if (caller->transaction.open && command->flags & CMD_NO_MULTI)
        buf_printf(why, "ERR Command not allowed inside a transaction");
    else if (!caller->unrestricted)
        guard_admission(step, why);
}

static size_t share_start(const struct batch *batch) {
    return batch->shares.count ? batch->shares.items[batch->shares.count - 1].end_step : 0;
}

bool step_opens_share(const struct batch *batch) { return batch->steps.count - 1 == share_start(batch); }

static bool is_queued(const struct step *step) {
    return step->caller->transaction.open && !(step->command->flags & CMD_NOT_QUEUED);
}

void admit_to_queue(struct batch *batch, struct step *step) {
    transaction_queue(&step->caller->transaction, step);
    output_raw(front_call(batch, step).out, STR("+QUEUED\r\n"));
    lane_add_result(&batch->front, 0, false);
}

static enum verdict place(struct batch *batch, struct step *step) {
    const struct command *command = step->command;
    struct caller *caller = step->caller;
    if (is_queued(step)) {
        admit_to_queue(batch, step);
        return ADMITTED;
    }
    if (command->flags & CMD_CHANGES_USER && !step_opens_share(batch)) return NOT_YET;
    if (command->admit) return command->admit(batch, step);
    if (command->span == SPAN_CALLER) {
        if (command->flags & CMD_AFTER_EARLIER && !step_opens_share(batch)) return NOT_YET;
        step_answer(batch, step, command->handler);
        return caller->quitting ? ADMITTED_LAST : ADMITTED;
    }
    if (command->span == SPAN_ALONE) return batch->desk->sender.alone ? ADMITTED_LAST : ONLY_ALONE;
    if (command->flags & CMD_BLOCKING &&
        (!command->may_block || command->may_block(step->argv, step->argc))) {
        waiter_filter_enter(step, &batch->filtered);
        return ADMITTED_LAST;
    }
    return ADMITTED;
}

/* EXEC does what any of its commands does, and is permitted what all of them are. */
static unsigned flags_to_judge(const struct step *step) {
    enum { PERMISSIONS = CMD_LOADING | CMD_STALE };
    const struct transaction *transaction = &step->caller->transaction;
    unsigned flags = step->command->flags;
    if (!(flags & CMD_COMMITS) || !transaction->queue.count) return flags;
    return (flags & ~(unsigned)PERMISSIONS) | (transaction->all_flags & PERMISSIONS) |
           (transaction->any_flags & (CMD_WRITE | CMD_DENYOOM | CMD_MAY_WRITE));
}

/* A script that says that it writes is refused when it starts, too late for the rest of a transaction. */
static unsigned flags_for_rules(const struct step *step) {
    const struct transaction *transaction = &step->caller->transaction;
    unsigned flags = flags_to_judge(step);
    if (!transaction->open || !(flags & CMD_MAY_WRITE) || !(rules_now() & RULES_FOR_WRITES)) return flags;
    if (!(flags & CMD_COMMITS)) return step_flags_declared(step);
    VEC_EACH (queued, &transaction->queue) flags |= step_flags_declared(queued) & (CMD_WRITE | CMD_DENYOOM);
    return flags;
}

/* Clients follow a redirection of EXEC only if it comes bare. */
static enum verdict send_away(struct batch *batch, struct step *step, struct buf *why) {
    if (!(step->command->flags & CMD_COMMITS)) return refuse(batch, step, why);
    counter_add(&batch->desk->stats->by_command[step->command->id].rejected, 1);
    answer_error(batch, step, why->ptr);
    buf_free(why);
    transaction_admit_cleanup(step->caller, batch);
    return ADMITTED;
}

static enum verdict conclude(struct batch *batch, struct step *step, struct buf *why) {
    size_t index = batch->steps.count - 1;
    bool shown = monitor_is_on() && step->command &&
                 (why->len ? step->command->flags & CMD_COMMITS : !is_queued(step));
    enum verdict verdict = why->len ? refuse(batch, step, why) : place(batch, step);
    if (UNLIKELY(shown) && verdict != NOT_YET && verdict != ONLY_ALONE) monitor_admit_line(batch, index);
    return verdict;
}

static enum verdict judge(struct batch *batch, struct step *step, struct buf *why) {
    enum ruling routed = RULING_ALLOW;
    if (routes.enabled && !why->len) routed = routes_judge(batch, step, flags_to_judge(step), why);
    if (routed == RULING_REFUSE) return send_away(batch, step, why);
    if (routed == RULING_WAIT || (!why->len && (rules_now() | step->caller->rules) &&
                                  rules_judge(step, flags_for_rules(step), why) == RULING_WAIT)) {
        desk_sleep(step->caller, 0);
        return NOT_YET;
    }
    return conclude(batch, step, why);
}

static bool is_http(struct str word) { return STR_IS(word, "POST") || STR_IS(word, "Host:"); }

NOINLINE enum verdict admit_with_care(struct batch *batch, struct step *step) {
    struct caller *caller = step->caller;
    const struct command *container = NULL;
    if (step->command && step->command->has_subcommands && step->argc > 1) {
        container = step->command;
        step->command = command_find_sub(container, step->argv[1]);
    }
    bool uses_flip = caller->tracks_flipped && !STR_IS(step->argv[0], "CLIENT");
    enum reply_mode mode = caller->reply_mode;
    if (mode == REPLY_SKIP_NEXT) caller->reply_mode = REPLY_ON;
    if (step->command) caller->last_command = step->command;

    if (!step->command && is_http(step->argv[0])) {
        log_warning(
            "Closing a client that speaks HTTP: a web page may be using a browser to reach this port");
        batch->steps.count--;
        caller->quitting = true;
        return ADMITTED_LAST;
    }
    struct buf why = {0};
    bool has_begun = caller->wait_ends_us; /* As WAIT does, it comes here each time that it is woken. */
    if (!step->command)
        explain_unknown(step, container, &why);
    else if (!has_begun)
        find_objection(step, &why);
    ASSERT(step->command || why.len);
    enum verdict verdict = has_begun ? conclude(batch, step, &why) : judge(batch, step, &why);
    if (verdict == NOT_YET || verdict == ONLY_ALONE) {
        batch->steps.count--;
        caller->reply_mode = mode;
    } else if (uses_flip && !caller->transaction.open) {
        caller->tracks = !caller->tracks;
        caller->tracks_flipped = false;
    }
    return verdict;
}

void batch_end_share(struct batch *batch, struct caller *caller) {
    if (batch->steps.count == share_start(batch)) return;
    caller->commands_sent += batch->steps.count - share_start(batch);
    *VEC_PUSH(&batch->shares) = (struct share){.caller = caller, .end_step = batch->steps.count};
    caller->in_batch = true;
    if (caller->transaction.open) transaction_copy_queue(&caller->transaction);
}
