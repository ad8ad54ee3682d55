#include "store/engine/transaction.h"

#include "store/access/guard.h"
#include "store/access/monitor.h"
#include "store/commands/script/eval.h"
#include "store/engine/desk.h"
#include "store/engine/moment.h"
#include "store/exec/args.h"
#include "store/exec/reply.h"
#include "store/exec/stats.h"
#include "store/hotkeys/session.h"
#include "store/keyspace/watch.h"
#include "store/memory/budget.h"

enum {
    QUEUE_KEPT_MAX = 64,
    REPEATED_WATCH_REACH =
        64, /* How far back a repeat is noticed. Beyond, it is watched twice, harmlessly. */
};

#define TRANSACTION_FLAGS (CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_FAST | CMD_ALLOW_BUSY)

void transaction_queue(struct transaction *transaction, const struct step *step) {
    if (transaction->refused) return;
    transaction->all_flags = (transaction->queue.count ? transaction->all_flags : ~0U) & step->command->flags;
    transaction->any_flags |= step->command->flags;
    *VEC_PUSH(&transaction->queue) = *step;
}

void transaction_copy_queue(struct transaction *transaction) {
    for (; transaction->copied_count < transaction->queue.count; transaction->copied_count++) {
        if (!transaction->copies) transaction->copies = mem_zalloc(sizeof *transaction->copies);
        struct step *step = &transaction->queue.items[transaction->copied_count];
        size_t size = args_copy_size(step->argv, step->argc);
        step->argv = args_copy(arena_alloc(transaction->copies, size), step->argv, step->argc);
        transaction->bytes += sizeof *step + size;
    }
}

static void free_copies(struct arena *copies) {
    if (copies) arena_free(copies);
    mem_free(copies);
}

void transaction_free(struct transaction *transaction) {
    free_copies(transaction->copies);
    VEC_FREE(&transaction->queue);
}

void transaction_release_bundle(struct bundle *bundle) {
    free_copies(bundle->copies);
    for (struct watch *watch = bundle->watches, *older; bundle->owns_watches && watch; watch = older) {
        older = watch->older;
        mem_free(watch);
    }
}

/* Leaves the caller with no transaction and no watches. What they own goes with the batch. */
static struct bundle *hand_over(struct batch *batch, struct step *step) {
    struct transaction *transaction = &step->caller->transaction;
    struct bundle *bundle = step_bundle(batch, step);
    bundle->watches = transaction->watches;
    bundle->watch_count = transaction->watch_count;
    bundle->owns_watches = true;
    counter_add(&batch->desk->stats->watching_callers, -(transaction->watch_count > 0));
    bundle->copies = transaction->copies;
    bundle->refused = transaction->refused;
    if (transaction->queue.capacity > QUEUE_KEPT_MAX) VEC_FREE(&transaction->queue);
    *transaction = (struct transaction){.queue = {transaction->queue.items, 0, transaction->queue.capacity}};
    return bundle;
}

static void stop_watches(struct call *c) {
    if (c->nested) return; /* A queued UNWATCH: EXEC has stopped them. */
    for (const struct watch *watch = c->step->bundle->watches; watch; watch = watch->older)
        watch_stop(c, watch);
}

/* With no watch it needs no shard, and so does not wait for a busy script. */
static void admit_stop(struct batch *batch, struct step *step) {
    if (!hand_over(batch, step)->watches) step_answer(batch, step, step->command->handler);
}

static struct command cleanup_command = {.name = "cleanup", .handler = stop_watches};

void transactions_init(void) { command_adopt_internal(&cleanup_command); }

void transaction_admit_cleanup(struct caller *caller, struct batch *batch) {
    admit_stop(batch, batch_admit_internal(batch, caller, &cleanup_command));
}

static void cmd_multi(struct call *c) {
    if (c->caller->transaction.open) {
        reply_error(c, "ERR MULTI calls can not be nested");
        return;
    }
    c->caller->transaction.open = true;
    reply_ok(c);
}
COMMAND(multi, .name = "multi", .handler = cmd_multi, .arity = 1, .span = SPAN_CALLER,
        .flags = TRANSACTION_FLAGS | CMD_NOT_QUEUED, .acl = ACL_TRANSACTION,
        .docs = {"transactions", "1.2.0", "O(1)", "", "Queue the commands that follow, until EXEC."});

static void exec_without_multi(struct call *c) { reply_error(c, "ERR EXEC without MULTI"); }

/* A report may read what other threads own. TIME, the one that is fast, does not. */
static bool makes_transaction_alone(const struct command *command) {
    bool reports = (command->flags & (CMD_AFTER_EARLIER | CMD_FAST)) == CMD_AFTER_EARLIER;
    return reports || command->span == SPAN_ALONE || command->flags & (CMD_LISTENS | CMD_CHANGES_USER);
}

static enum verdict admit_exec(struct batch *batch, struct step *step) {
    const struct transaction *transaction = &step->caller->transaction;
    if (!transaction->open) {
        step_answer(batch, step, exec_without_multi);
        return ADMITTED;
    }
    size_t count = transaction->refused ? 0 : transaction->queue.count;
    struct step *children = arena_alloc(&batch->arena, count * sizeof *children);
    bool changes_caller = false, alone = false, may_ask_time = false;
    for (size_t i = 0; i < count; i++) {
        children[i] = transaction->queue.items[i];
        const struct command *command = children[i].command;
        changes_caller |= command->span == SPAN_CALLER;
        alone |= makes_transaction_alone(command);
        may_ask_time |= command->span == SPAN_EVERYTHING || command->flags & CMD_AFTER_EARLIER;
    }
    if (alone && !batch->desk->sender.alone) return ONLY_ALONE;

    struct bundle *bundle = hand_over(batch, step);
    bundle->children = children;
    bundle->child_count = count;
    bundle->changes_caller = changes_caller;
    bundle->everything = alone || may_ask_time || (changes_caller && step->caller->listener);
    return changes_caller || alone ? ADMITTED_LAST : ADMITTED;
}

static NOINLINE void run_observed(struct call *c, struct step *child) {
    monitor_before_nested(c, child);
    struct hotkeys_probe probe = hotkeys_probe(c);
    call_nested(c, child);
    hotkeys_charge(c, &(struct op){.step = child, .action = ACTION_RUN}, probe);
    if (c->step->bundle->changes_caller) child->db_index = (uint16_t)c->caller->db_index;
    monitor_after_nested(c, child);
}

static NOINLINE bool lacks_memory(const struct call *c) {
    const struct bundle *bundle = c->step->bundle;
    if (c->caller->replays || !budget_is_spent()) return false;
    for (const struct step *child = bundle->children; child < bundle->children + bundle->child_count; child++)
        if (step_flags_declared(child) & CMD_DENYOOM) return true;
    return false;
}

static void cmd_exec(struct call *c) {
    const struct bundle *bundle = c->step->bundle;
    bool intact = true;
    for (const struct watch *watch = bundle->watches; watch; watch = watch->older)
        intact = intact && watch_is_intact(c, watch);
    stop_watches(c);
    if (bundle->refused) {
        reply_error(c, "EXECABORT Transaction discarded because of previous errors.");
        return;
    }
    if (UNLIKELY(mem_is_tight()) && lacks_memory(c)) {
        reply_error(c, ERR_DISCARDED_FOR ERR_OUT_OF_MEMORY);
        return;
    }
    if (!intact) {
        reply_null_array(c);
        return;
    }
    if (bundle->everything) moment_begin(c);
    reply_array(c, bundle->child_count);
    for (size_t i = 0; i < bundle->child_count; i++) {
        struct step child = bundle->children[i];
        if (bundle->changes_caller) {
            child.db_index = (uint16_t)c->caller->db_index;
            child.resp = (uint8_t)c->caller->resp;
        }
        if (UNLIKELY(caller_is_restricted(c->caller)) && !guard_allows_queued(c, &child)) continue;
        if (UNLIKELY(monitor_is_on() || hotkeys_is_on()))
            run_observed(c, &child);
        else
            call_nested(c, &child);
    }
}
COMMAND(exec, .name = "exec", .handler = cmd_exec, .admit = admit_exec, .arity = 1, .acl = ACL_TRANSACTION,
        .flags = CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_SKIP_SLOWLOG | CMD_NOT_QUEUED | CMD_COMMITS,
        .docs = {"transactions", "1.2.0", "That of the queued commands", "",
                 "Run the queued commands as one, unless a watched key has changed."});

static void cmd_unwatch(struct call *c) {
    stop_watches(c);
    reply_ok(c);
}

static enum verdict admit_unwatch(struct batch *batch, struct step *step) {
    admit_stop(batch, step);
    return ADMITTED;
}
COMMAND(unwatch, .name = "unwatch", .handler = cmd_unwatch, .admit = admit_unwatch, .arity = 1,
        .flags = TRANSACTION_FLAGS, .acl = ACL_TRANSACTION,
        .docs = {"transactions", "2.2.0", "O(N) in the watched keys", "", "Stop watching all keys."});

static void discard_without_multi(struct call *c) { reply_error(c, "ERR DISCARD without MULTI"); }

static enum verdict admit_discard(struct batch *batch, struct step *step) {
    if (step->caller->transaction.open) return admit_unwatch(batch, step);
    step_answer(batch, step, discard_without_multi);
    return ADMITTED;
}
COMMAND(discard, .name = "discard", .handler = cmd_unwatch, .admit = admit_discard, .arity = 1,
        .flags = TRANSACTION_FLAGS | CMD_NOT_QUEUED, .acl = ACL_TRANSACTION,
        .docs = {"transactions", "2.0.0", "O(N) in the queued commands", "",
                 "Drop the queued commands and stop watching all keys."});

static void watch_inside_multi(struct call *c) { reply_error(c, "ERR WATCH inside MULTI is not allowed"); }

static bool is_watched(const struct transaction *transaction, int db_index, struct str name) {
    int reach = REPEATED_WATCH_REACH;
    for (const struct watch *watch = transaction->watches; watch && reach--; watch = watch->older)
        if (watch->db_index == db_index && str_equal(name, (struct str){watch->name, watch->len}))
            return true;
    return false;
}

static enum verdict admit_watch(struct batch *batch, struct step *step) {
    struct transaction *transaction = &step->caller->transaction;
    if (transaction->open) {
        step_answer(batch, step, watch_inside_multi);
        return ADMITTED;
    }
    struct bundle *bundle = step_bundle(batch, step);
    for (int i = 1; i < step->argc; i++) {
        struct str name = step->argv[i];
        if (is_watched(transaction, step->db_index, name)) continue;
        struct watch *watch = mem_alloc(sizeof *watch + name.len);
        *watch = (struct watch){transaction->watches, hash_bytes(name), 0, step->db_index, name.len};
        memcpy(watch->name, name.ptr, name.len);
        bundle->watches = transaction->watches = watch;
        bundle->watch_count++;
        counter_add(&batch->desk->stats->watching_callers, !transaction->watch_count);
        transaction->watch_count++;
        transaction->watch_bytes += sizeof *watch + name.len;
    }
    return ADMITTED;
}

static void cmd_watch(struct call *c) {
    struct watch *watch = c->step->bundle->watches;
    for (size_t i = 0; i < c->step->bundle->watch_count; i++, watch = watch->older) watch_start(c, watch);
    reply_ok(c);
}
COMMAND(watch, .name = "watch", .handler = cmd_watch, .admit = admit_watch, .arity = -2,
        .flags = TRANSACTION_FLAGS | CMD_NOT_QUEUED, .acl = ACL_TRANSACTION,
        .keys = {KEYS_FROM(1, -1, 1, KEY_RO)},
        .docs = {"transactions", "2.2.0", "O(1) a key", "key...",
                 "Make the next EXEC fail if one of these keys changes first."});
