/* ACL, but for the subcommands of the log and the file. */
#include <openssl/rand.h>

#include "core/base/hex.h"
#include "store/access/category.h"
#include "store/access/guard.h"
#include "store/access/redact.h"
#include "store/access/roster.h"
#include "store/access/user_rules.h"
#include "store/exec/args.h"
#include "store/exec/fields.h"

#define FOR_ANYONE .span = SPAN_CALLER, .flags = CMD_NOSCRIPT | CMD_LOADING | CMD_STALE
#define READS_USERS FOR_ANYONE | CMD_ADMIN
#define CHANGES_USERS                                                                                        \
    .span = SPAN_ALONE, .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE,                         \
    .is_secret = secret_after_subcommand, .tips = "request_policy:all_nodes response_policy:all_succeeded"

COMMAND(acl, .name = "acl", .arity = -2,
        .docs = {"server", "6.0.0", "Depends on the subcommand", "", "Manage users and their permissions."});
COMMAND(acl_help, .name = "acl|help", .handler = command_help, .arity = 2, .span = SPAN_CALLER,
        .flags = CMD_LOADING | CMD_STALE,
        .docs = {"server", "6.0.0", "O(1)", "", "List the subcommands of ACL."});

static void cmd_setuser(struct call *c) {
    const char *fault = user_name_fault(c->argv[2]);
    if (fault) return reply_errorf(c, "ERR %s", fault);
    const struct user *known = roster_find(&users, c->argv[2]);
    struct user *user = known ? user_copy(known) : user_new(c->argv[2]);
    struct rule_error error;
    if (user_apply(user, c->argv + 3, c->argc - 3, &error)) {
        users_put(user, c->caller);
        return reply_ok(c);
    }
    struct str rule = buf_str(&error.rule);
    if (error.reason)
        reply_errorf(c, "ERR Error in ACL SETUSER modifier '%.*s': %s", STR_FMT(rule), error.reason);
    else
        reply_errorf(c, "ERR Unmatched parenthesis in acl selector starting at '%.*s'.", STR_FMT(rule));
    buf_free(&error.rule);
    user_free(user);
}
COMMAND(acl_setuser, .name = "acl|setuser", .handler = cmd_setuser, .arity = -3, CHANGES_USERS,
        .docs = {"server", "6.0.0", "O(N) in the rules and the connections", "username [rule...]",
                 "Create a user or change its rules: all of them, or on any error none."});

static void cmd_deluser(struct call *c) {
    for (int i = 2; i < c->argc; i++)
        if (str_equal(c->argv[i], DEFAULT_USER_NAME))
            return reply_error(c, "ERR The 'default' user cannot be removed");
    int64_t count = 0;
    for (int i = 2; i < c->argc; i++) count += users_remove(c->argv[i], c->caller);
    reply_int(c, count);
}
COMMAND(acl_deluser, .name = "acl|deluser", .handler = cmd_deluser, .arity = -3, CHANGES_USERS,
        .docs = {"server", "6.0.0", "O(N) in the connections", "username...",
                 "Remove users and close their connections."});

static void reply_rules(struct call *c, const char *name, const struct selector *selector,
                        void (*print)(const struct selector *selector, struct buf *out)) {
    struct buf text = {0};
    print(selector, &text);
    reply_str_field(c, name, buf_str(&text));
    buf_free(&text);
}

static void reply_selector_fields(struct call *c, const struct selector *selector) {
    reply_rules(c, "commands", selector, selector_print_commands);
    reply_rules(c, "keys", selector, selector_print_keys);
    reply_rules(c, "channels", selector, selector_print_channels);
}

static void cmd_getuser(struct call *c) {
    const struct user *user = roster_find(&users, c->argv[2]);
    if (!user) return reply_null(c);
    const char *flags[USER_FLAGS_MAX];
    int flag_count = user_flags(user, flags);
    reply_map(c, 6);
    reply_bulk(c, STR("flags"));
    reply_set(c, (size_t)flag_count);
    for (int i = 0; i < flag_count; i++) reply_bulk(c, str_of(flags[i]));
    reply_bulk(c, STR("passwords"));
    reply_array(c, user->passwords.count);
    VEC_EACH (hash, &user->passwords) reply_bulk(c, hash->text);
    reply_selector_fields(c, user->selectors.items);
    reply_bulk(c, STR("selectors"));
    reply_array(c, user->selectors.count - 1);
    for (size_t i = 1; i < user->selectors.count; i++) {
        reply_map(c, 3);
        reply_selector_fields(c, &user->selectors.items[i]);
    }
}
COMMAND(acl_getuser, .name = "acl|getuser", .handler = cmd_getuser, .arity = 3, READS_USERS,
        .is_secret = secret_after_subcommand,
        .docs = {"server", "6.0.0", "O(N) in the user's rules", "username", "Describe a user."});

static void cmd_list(struct call *c) {
    struct buf line = {0};
    reply_array(c, users.count);
    VEC_EACH (user, &users) {
        line.len = 0;
        user_print(*user, &line);
        reply_bulk(c, buf_str(&line));
    }
    buf_free(&line);
}
COMMAND(acl_list, .name = "acl|list", .handler = cmd_list, .arity = 2, READS_USERS,
        .docs = {"server", "6.0.0", "O(N) in the users", "", "List all users as lines of an ACL file."});

static void cmd_users(struct call *c) {
    reply_array(c, users.count);
    VEC_EACH (user, &users) reply_bulk(c, (*user)->name);
}
COMMAND(acl_users, .name = "acl|users", .handler = cmd_users, .arity = 2, READS_USERS,
        .docs = {"server", "6.0.0", "O(N) in the users", "", "List the names of all users."});

static void cmd_whoami(struct call *c) {
    c->caller->user ? reply_bulk(c, c->caller->user->name) : reply_null(c);
}
COMMAND(acl_whoami, .name = "acl|whoami", .handler = cmd_whoami, .arity = 2, FOR_ANYONE,
        .docs = {"server", "6.0.0", "O(1)", "", "Name this connection's user."});

static void cmd_cat(struct call *c) {
    if (c->argc > 3) return reply_subcommand_error(c);
    size_t mark = reply_mark(c), count = 0;
    if (c->argc == 2) {
        for (; categories[count].name; count++) reply_bulk(c, str_of(categories[count].name));
        return reply_array_at(c, mark, count);
    }
    const struct category *category = category_find(c->argv[2]);
    if (!category)
        return reply_errorf(c, "ERR Unknown category '%.*s'", STR_FMT(str_head(c->argv[2], ERR_QUOTE_MAX)));
    for (int id = 0; id < command_count(); id++) {
        if (!(categories_of(command_by_id(id)) & category->bit)) continue;
        reply_bulk(c, str_of(command_by_id(id)->name));
        count++;
    }
    reply_array_at(c, mark, count);
}
COMMAND(acl_cat, .name = "acl|cat", .handler = cmd_cat, .arity = -2, FOR_ANYONE,
        .docs = {"server", "6.0.0", "O(1)", "[category]", "List the categories, or the commands of one."});

static void cmd_genpass(struct call *c) {
    enum { DEFAULT_BITS = 256, BITS_MAX = 4096 };
    if (c->argc > 3) return reply_subcommand_error(c);
    int64_t bits = DEFAULT_BITS;
    if (c->argc == 3 && !arg_int64(c, 2, &bits)) return;
    if (bits <= 0 || bits > BITS_MAX)
        return reply_errorf(c,
                            "ERR ACL GENPASS argument must be the number of bits for the output password, a "
                            "positive number up to %d",
                            BITS_MAX);
    unsigned char random[BITS_MAX / 8];
    char text[2 * sizeof random];
    if (RAND_bytes(random, sizeof random) != 1) return reply_error(c, "ERR no source of random numbers");
    hex_encode(text, random, sizeof random);
    reply_bulk(c, (struct str){text, (size_t)(bits + 3) / 4});
}
COMMAND(acl_genpass, .name = "acl|genpass", .handler = cmd_genpass, .arity = -2, FOR_ANYONE,
        .docs = {"server", "6.0.0", "O(1)", "[bits:int]", "Make a random password."});

static void cmd_dryrun(struct call *c) {
    const struct user *user = roster_find(&users, c->argv[2]);
    if (!user) return reply_errorf(c, "ERR User '%.*s' not found", STR_FMT(c->argv[2]));
    struct step step = {.argv = c->argv + 3, .argc = c->argc - 3};
    step.command = command_named(step.argv, step.argc);
    if (!step.command) return reply_errorf(c, "ERR Command '%.*s' not found", STR_FMT(step.argv[0]));
    if (!command_arity_fits(step.command, step.argc))
        return reply_errorf(c, "ERR " ERR_ARITY_OF, step.command->name);
    struct denial denial = user_judge(user, step.command, step.argv, step.argc);
    if (!denial.reason) return reply_ok(c);
    struct buf why = {0};
    denial_explain(&why, denial, user, &step, true);
    reply_bulk(c, buf_str(&why));
    buf_free(&why);
}

/* The command that it is asked about may have secrets of its own. */
static bool secret_in_dryrun(const struct str *argv, int index) {
    if (index <= 3) return false;
    const struct command *command = command_named(argv + 3, index - 2);
    return command && command->is_secret && command->is_secret(argv + 3, index - 3);
}
COMMAND(acl_dryrun, .name = "acl|dryrun", .handler = cmd_dryrun, .arity = -4, READS_USERS,
        .is_secret = secret_in_dryrun,
        .docs = {"server", "7.0.0", "O(N) in the arguments", "username command [arg...]",
                 "Say whether a user may run a command, without running it."});
