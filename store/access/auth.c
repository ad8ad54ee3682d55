#include "store/access/auth.h"

#include "core/config/setting.h"
#include "store/access/denial_log.h"
#include "store/access/redact.h"
#include "store/access/roster.h"
#include "store/exec/caller.h"
#include "store/exec/command.h"
#include "store/exec/reply.h"

enum { ALLOW_NO, ALLOW_YES, ALLOW_LOCAL };
SETTING(enable_debug_command, .name = "enable-debug-command", .type = SETTING_ENUM,
        .choices = (const char *const[]){"no", "yes", "local", NULL}, .initial = "no",
        .doc = "Who may send DEBUG.");

bool auth_allows_protected(const struct caller *caller) {
    return setting_enable_debug_command.number == ALLOW_YES ||
           (setting_enable_debug_command.number == ALLOW_LOCAL && caller->local);
}

static void become(struct caller *caller, struct user *user) {
    caller->user = user;
    caller->authenticated = true;
    caller->unrestricted = false;
}

void auth_reset(struct caller *caller) {
    become(caller, caller->hooks->each_peer ? &default_user : NULL);
    caller->authenticated = !auth_is_required();
}

bool auth_log_in(struct call *c, struct str name, struct str password) {
    struct user *user = roster_find(&users, name);
    /* The password is hashed even for an unknown name, so that the time taken does not give names away. */
    if (user_has_password(user ? user : &default_user, password) && user && user->enabled) {
        become(c->caller, user);
        return true;
    }
    denial_log_add(&(struct denial_report){.reason = DENIED_AUTH,
                                           .context = c->nested ? CONTEXT_MULTI : CONTEXT_TOP,
                                           .object = c->argv[0],
                                           .user_name = name,
                                           .caller = c->caller,
                                           .running = c});
    reply_error(c, "WRONGPASS invalid username-password pair or user is disabled.");
    return false;
}

bool auth_log_in_by_certificate(struct caller *caller, struct str name) {
    struct user *user = roster_find(&users, name);
    bool accepted = user && user->enabled;
    if (accepted)
        become(caller, user);
    else
        denial_log_add(&(struct denial_report){
            .reason = DENIED_CERTIFICATE, .object = STR(""), .user_name = name, .caller = caller});
    return accepted;
}

static void cmd_auth(struct call *c) {
    if (c->argc > 3)
        reply_error(c, ERR_SYNTAX);
    else if (c->argc == 2 && default_user.needs_no_password)
        reply_error(
            c, "ERR AUTH <password> called without any password configured for the default user. Are you "
               "sure your configuration is correct?");
    else if (auth_log_in(c, c->argc == 3 ? c->argv[1] : DEFAULT_USER_NAME, c->argv[c->argc - 1]))
        reply_ok(c);
}
COMMAND(auth, .name = "auth", .handler = cmd_auth, .arity = -2, .span = SPAN_CALLER, .acl = ACL_CONNECTION,
        .flags = CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_FAST | CMD_NO_AUTH | CMD_ALLOW_BUSY |
                 CMD_CHANGES_USER,
        .is_secret = secret_throughout,
        .docs = {"connection", "1.0.0", "O(1)", "[username] password", "Log this connection in."});
