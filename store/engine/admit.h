/* Makes a caller's commands steps of a batch. Most need only a few tests, which are here to be inlined. */
#pragma once

#include "core/resp/request.h"
#include "store/access/guard.h"
#include "store/cluster/routes.h"
#include "store/engine/rules.h"

/* What holds for all of a caller's commands, until one of them needs care. */
struct admission {
    struct step model;
    bool needs_care;
    bool needs_checks; /* Of each command's permissions or slot. */
};

void admission_begin(struct admission *admission, struct caller *caller);
enum verdict admit_with_care(struct batch *batch, struct step *step);
void admit_to_queue(struct batch *batch, struct step *step);

static ALWAYS_INLINE bool meets_no_objection(const struct batch *batch, const struct admission *admission,
                                             const struct step *step) {
    const struct command *command = step->command;
    if (UNLIKELY(!command || !command->is_ordinary || !command_arity_fits(command, step->argc) ||
                 admission->needs_care || rules_now() & command->heeded_rules))
        return false;
    return LIKELY(!admission->needs_checks) ||
           (guard_passes(step) && (!routes.enabled || routes_plainly_allow(batch, step)));
}

/* The arguments must last until the caller has left the batch. */
static ALWAYS_INLINE enum verdict batch_admit(struct batch *batch, struct admission *admission,
                                              const struct request *request) {
    const struct command *command = command_find(request->argv[0]);
    struct caller *caller = admission->model.caller;
    struct step *step = VEC_PUSH(&batch->steps);
    *step = admission->model;
    step->command = command;
    step->argv = request->argv;
    step->argc = request->argc;
    step->is_framed = !request->is_inline;
    if (UNLIKELY(!meets_no_objection(batch, admission, step))) {
        enum verdict verdict = admit_with_care(batch, step);
        admission_begin(admission, caller);
        return verdict;
    }
    caller->last_command = command;
    if (UNLIKELY(caller->transaction.open)) admit_to_queue(batch, step);
    return ADMITTED;
}
