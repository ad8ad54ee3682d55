/* What a user may do. These only answer; store/access/guard.h acts on the answers. */
#pragma once

#include "store/access/user.h"

/* Of several, the greatest is reported: it comes from the selector that was nearest to allowing. */
enum denial_reason {
    DENIED_NOTHING,
    DENIED_COMMAND,
    DENIED_KEY,
    DENIED_CHANNEL,
    DENIED_AUTH,
    DENIED_CERTIFICATE
};

struct denial {
    enum denial_reason reason;
    int arg; /* Which key or channel. */
};

/* Arity has been checked. */
struct denial user_judge(const struct user *user, const struct command *command, const struct str *argv,
                         int argc);
/* Whether one selector allows both this command and reading every key that begins with `prefix`. */
bool user_may_read_under(const struct user *user, const struct command *command, const struct str *argv,
                         int argc, struct str prefix);
/* A pattern is allowed only by the very same pattern. */
bool user_may_hear(const struct user *user, struct str channel, bool is_pattern);

/* True is final, false is not (bench/run: GET as a restricted user). */
static ALWAYS_INLINE bool user_plainly_may(const struct user *user, const struct command *command,
                                           const struct str *argv) {
    return command_set_has(&user->by_prefix, command) && prefix_begins(&user->prefix, argv[1]);
}
