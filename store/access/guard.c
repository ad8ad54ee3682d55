#include "store/access/guard.h"

#include "store/access/denial_log.h"
#include "store/exec/reply.h"

void denial_explain(struct buf *out, struct denial denial, const struct user *user, const struct step *step,
                    bool in_full) {
    const char *noun = denial.reason == DENIED_KEY ? "key" : "channel";
    if (denial.reason == DENIED_COMMAND) {
        buf_printf(out, "User %.*s has no permissions to run the '%s' command", STR_FMT(user->name),
                   step->command->name);
    } else if (in_full) {
        buf_printf(out, "User %.*s has no permissions to access the '", STR_FMT(user->name));
        buf_append(out, step->argv[denial.arg]);
        buf_printf(out, "' %s", noun);
    } else {
        buf_printf(out, "No permissions to access a %s", noun);
    }
}

static struct denial denial_of(const struct step *step) {
    const struct user *user = step->caller->user;
    if (user_plainly_may(user, step->command, step->argv)) return (struct denial){0};
    return user_judge(user, step->command, step->argv, step->argc);
}

/* `running` is NULL on admission. Appends `preface` and the explanation to `why`, if that is given. */
static enum denial_reason check(const struct call *running, const struct step *step,
                                enum denial_context context, const char *preface, struct buf *why) {
    struct denial denial = denial_of(step);
    if (LIKELY(!denial.reason)) return DENIED_NOTHING;
    const struct user *user = step->caller->user;
    denial_log_add(
        &(struct denial_report){.reason = denial.reason,
                                .context = context,
                                .object = denial.arg ? step->argv[denial.arg] : str_of(step->command->name),
                                .user_name = user->name,
                                .caller = step->caller,
                                .running = running});
    if (why) {
        buf_printf(why, "%s", preface);
        denial_explain(why, denial, user, step, false);
    }
    return denial.reason;
}

void guard_admission(const struct step *step, struct buf *why) {
    struct caller *caller = step->caller;
    if (caller_is_restricted(caller))
        check(NULL, step, caller->transaction.open ? CONTEXT_MULTI : CONTEXT_TOP, "NOPERM ", why);
    else
        caller->unrestricted = caller->authenticated;
}

bool guard_passes_quietly(const struct step *step) {
    const struct caller *caller = step->caller;
    return caller->authenticated && caller_is_restricted(caller) &&
           !user_judge(caller->user, step->command, step->argv, step->argc).reason;
}

bool guard_allows_queued(struct call *exec, const struct step *step) {
    static const char *const reasons[] = {
        [DENIED_COMMAND] = "execute the command or subcommand",
        [DENIED_KEY] = "touch the specified keys",
        [DENIED_CHANNEL] = "access one of the channels used as arguments",
    };
    enum denial_reason reason = check(exec, step, CONTEXT_MULTI, NULL, NULL);
    if (!reason) return true;
    bool failed = exec->failed; /* EXEC itself has not. */
    reply_errorf(exec,
                 "NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC "
                 "call. This command is no longer allowed for the following reason: no permission to %s",
                 reasons[reason]);
    exec->failed = failed;
    return false;
}

bool guard_allows_waiter(struct call *c) {
    struct buf why = {0};
    if (!check(c, c->step, CONTEXT_TOP, "NOPERM ", &why)) return true;
    reply_error(c, why.ptr);
    buf_free(&why);
    return false;
}

bool guard_allows_scripted(struct call *c, const struct step *step, struct buf *why) {
    return !check(c, step, CONTEXT_SCRIPT, "ERR ACL failure in script: ", why);
}
