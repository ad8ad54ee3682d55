/* Where commands meet their users' permissions. Each refusal is entered in ACL LOG.
 *
 * A caller's user changes only while none of its earlier commands is still to run (CMD_CHANGES_USER), or in
 * an alone step. So a step may look at it from any thread. */
#pragma once

#include "store/access/permit.h"
#include "store/engine/batch.h"

static inline bool caller_is_restricted(const struct caller *caller) {
    return caller->user && caller->user->restricted && !caller->replays;
}

/* On admission. If the step may not run, says why. */
void guard_admission(const struct step *step, struct buf *why);
/* The same without a word, for an ordinary command. False leaves the matter to guard_admission(). */
bool guard_passes_quietly(const struct step *step);

static ALWAYS_INLINE bool guard_passes(const struct step *step) {
    const struct caller *caller = step->caller;
    if (LIKELY(caller->unrestricted)) return true;
    return (caller->authenticated && caller->user &&
            user_plainly_may(caller->user, step->command, step->argv)) ||
           guard_passes_quietly(step);
}

/* For a restricted caller, whose rules may have changed since admission. Each sends the error if not. */
bool guard_allows_queued(struct call *exec, const struct step *step);
bool guard_allows_waiter(struct call *c);
/* For a command that the script `c` calls. Appends the error if not. */
bool guard_allows_scripted(struct call *c, const struct step *step, struct buf *why);

/* For a handler that reveals keys which its arguments do not name, such as SORT BY or a search of an index:
 * whether its user may read every key that begins with `prefix`. The handler sends its own error. */
static inline bool guard_may_read_under(const struct call *c, struct str prefix) {
    return !caller_is_restricted(c->caller) ||
           user_may_read_under(c->caller->user, c->command, c->argv, c->argc, prefix);
}

/* A client is not told which key or channel it was, unless `in_full`. */
void denial_explain(struct buf *out, struct denial denial, const struct user *user, const struct step *step,
                    bool in_full);
