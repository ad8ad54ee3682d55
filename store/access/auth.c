#include "store/access/auth.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include "core/config/setting.h"
#include "store/access/redact.h"
#include "store/exec/caller.h"
#include "store/exec/command.h"
#include "store/exec/reply.h"

SETTING(requirepass, .name = "requirepass", .type = SETTING_TEXT, .initial = "",
        .flags = SETTING_LIVE | SETTING_SECRET,
        .doc = "The password that clients must give. Empty for none.");

enum { ALLOW_NO, ALLOW_YES, ALLOW_LOCAL };
SETTING(enable_debug_command, .name = "enable-debug-command", .type = SETTING_ENUM,
        .choices = (const char *const[]){"no", "yes", "local", NULL}, .initial = "no",
        .doc = "Who may send DEBUG.");

bool auth_is_required(void) { return setting_requirepass.text.len != 0; }

bool auth_allows_protected(const struct caller *caller) {
    return setting_enable_debug_command.number == ALLOW_YES ||
           (setting_enable_debug_command.number == ALLOW_LOCAL && caller->local);
}

/* Digests are compared, so that the time taken says nothing of the password or its length. */
static bool password_matches(struct str given) {
    unsigned char digests[2][SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)given.ptr, given.len, digests[0]);
    SHA256((const unsigned char *)setting_requirepass.text.ptr, setting_requirepass.text.len, digests[1]);
    return CRYPTO_memcmp(digests[0], digests[1], SHA256_DIGEST_LENGTH) == 0;
}

bool auth_log_in(struct call *c, struct str user, struct str password) {
    if (!str_equal(user, STR("default")) || (auth_is_required() && !password_matches(password))) {
        reply_error(c, "WRONGPASS invalid username-password pair or user is disabled.");
        return false;
    }
    c->caller->authenticated = true;
    return true;
}

static void cmd_auth(struct call *c) {
    if (c->argc > 3)
        reply_error(c, ERR_SYNTAX);
    else if (c->argc == 2 && !auth_is_required())
        reply_error(
            c, "ERR AUTH <password> called without any password configured for the default user. Are you "
               "sure your configuration is correct?");
    else if (auth_log_in(c, c->argc == 3 ? c->argv[1] : STR("default"), c->argv[c->argc - 1]))
        reply_ok(c);
}
COMMAND(auth, .name = "auth", .handler = cmd_auth, .arity = -2, .span = SPAN_CALLER, .acl = ACL_CONNECTION,
        .flags = CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_FAST | CMD_NO_AUTH | CMD_ALLOW_BUSY,
        .is_secret = secret_throughout,
        .docs = {"connection", "1.0.0", "O(1)", "[username] password", "Log this connection in."});
