#include "store/engine/recall.h"

#include "store/exec/reply.h"
#include "store/exec/stats.h"

static void do_nothing(struct call *c) { (void)c; }

static int64_t do_nothing_for_key(struct call *c, int index) {
    (void)c, (void)index;
    return 0;
}

static struct command recalled_command = {
    .name = "recalled", .handler = do_nothing, .each = do_nothing_for_key, .keys = {{.step = 1}}};

void recall_init(void) { command_adopt_internal(&recalled_command); }

static void attend_to_nobody(struct caller *caller) { (void)caller; }

static const struct caller_hooks stand_in_hooks = {.attend = attend_to_nobody};

static bool is_only_its_arguments(const struct step *step) {
    const struct command *command = step->command;
    if (command->flags & CMD_COMMITS) return !step->bundle->watch_count;
    return command->id != command_count() && !command->admit && !step->bundle &&
           !(command->flags & CMD_ALLOW_BUSY);
}

static bool can_recall(const struct batch *batch, const struct share *share, size_t first, bool has_run) {
    const struct caller *caller = share->caller;
    if (caller->hooks == &stand_in_hooks || caller->listener || caller->replays) return false;
    for (const struct step *step = batch->steps.items + first; step < batch->steps.items + share->end_step;
         step++)
        if (step->form != STEP_ANSWERED && (has_run || !is_only_its_arguments(step))) return false;
    return true;
}

static void repeat_answer(const struct lane *front, size_t index, struct output *to) {
    size_t start = index ? front->results.items[index - 1].reply_end : 0;
    output_raw(to, (struct str){front->replies.bytes + start, front->results.items[index].reply_end - start});
}

static void refuse(const struct step *step, const char *error) {
    struct call c = {
        .caller = step->caller, .out = &step->caller->replies, .stats = step->caller->desk->stats};
    counter_add(&c.stats->by_command[step->command->id].rejected, 1);
    if (!step->muted)
        reply_errorf(&c, "%s%s", step->command->flags & CMD_COMMITS ? ERR_DISCARDED_FOR : "", error);
}

static void empty_step(struct step *step) {
    *step = (struct step){.command = &recalled_command,
                          .argc = 1 + step_result_count(step),
                          .resp = step->resp,
                          .form = step->form};
}

/* Their arguments are about to go. */
static void stop_looking_ahead(struct batch *batch, const struct caller *caller) {
    VEC_EACH (part, &batch->parts) {
        VEC_EACH (op, &CONTAINER_OF(*part, struct lane, part)->ops)
            if (op->step->caller == caller) op->looks_into_value = false;
    }
}

/* `answer` is the index of its first result in the front lane. */
static void recall_share(struct batch *batch, struct share *share, size_t first, size_t answer,
                         const char *error) {
    struct caller *caller = share->caller;
    stop_looking_ahead(batch, caller);
    share->caller = arena_alloc(&batch->arena, sizeof *share->caller);
    *share->caller = (struct caller){.hooks = &stand_in_hooks, .desk = batch->desk};
    for (struct step *step = batch->steps.items + first; step < batch->steps.items + share->end_step;
         step++) {
        if (step->form == STEP_ANSWERED) {
            if (!step->muted) repeat_answer(&batch->front, answer, &caller->replies);
            answer++;
        } else {
            refuse(step, error);
            empty_step(step);
        }
        step->caller = share->caller;
        step->muted = true;
    }
    caller->in_batch = false;
    caller->hooks->attend(caller);
}

static void recall_from(struct batch *batch, const struct call *blocker, const char *error) {
    bool has_run = batch == blocker->lane->batch; /* Up to the blocker's own share. */
    size_t first = 0, answer = 0;
    VEC_EACH (share, &batch->shares) {
        if (share->caller == blocker->caller)
            has_run = false;
        else if (can_recall(batch, share, first, has_run))
            recall_share(batch, share, first, answer, error);
        for (; first < share->end_step; first++) answer += batch->steps.items[first].form == STEP_ANSWERED;
    }
}

void recall_callers(struct desk *desk, const struct call *blocker, const char *error) {
    LINK_EACH (link, &desk->stamped) {
        struct batch *batch = CONTAINER_OF(link, struct batch, at_desk);
        if (batch->stamp.ticket >= blocker->lane->batch->stamp.ticket && !batch->front.replies.splices.count)
            recall_from(batch, blocker, error);
    }
}
