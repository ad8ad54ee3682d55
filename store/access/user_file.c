#include "store/access/user_file.h"

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/config/directive.h"
#include "core/config/reader.h"
#include "core/config/setting.h"
#include "core/resp/words.h"
#include "store/access/auth.h"
#include "store/access/user_rules.h"
#include "store/exec/args.h"
#include "store/exec/reply.h"

SETTING(aclfile, .name = "aclfile", .type = SETTING_TEXT, .initial = "",
        .doc = "The file of users that start-up and ACL LOAD read and ACL SAVE writes. Empty for none.");

enum { ERRORS_MAX_BYTES = 4096 };

struct words {
    struct str *items;
    size_t count, capacity;
};

/* A rule that does not name a command is not repeated, since it may be a mistyped password. */
static void explain(struct rule_error *error, struct buf *why) {
    if (!error->reason)
        buf_printf(why, "Unmatched parenthesis in selector definition");
    else if (error->names_unknown)
        buf_printf(why, "Error in applying operation '%.*s': %s", STR_FMT(buf_str(&error->rule)),
                   error->reason);
    else
        buf_printf(why, "%s", error->reason);
    buf_free(&error->rule);
}

/* From a name and its rules. NULL on failure. */
static struct user *read_user(const struct str *words, int count, struct buf *why) {
    const char *fault = user_name_fault(words[0]);
    if (fault) {
        buf_printf(why, "%s", fault);
        return NULL;
    }
    struct user *user = user_new(words[0]);
    struct rule_error error;
    if (user_apply(user, words + 1, count - 1, &error)) return user;
    explain(&error, why);
    user_free(user);
    return NULL;
}

/* An ACL file has no quoting: a quote is part of its password or pattern. */
static void split_at_spaces(struct str line, struct words *words) {
    words->count = 0;
    for (size_t start = 0, end = 0; end <= line.len; end++) {
        if (end < line.len && is_one_word((struct str){line.ptr + end, 1})) continue;
        if (end > start) *VEC_PUSH(words) = (struct str){line.ptr + start, end - start};
        start = end + 1;
    }
}

static bool has_no_break_space(struct str text) { return memmem(text.ptr, text.len, "\xc2\xa0", 2); }

/* It would silently make the next rule a part of the password. */
static bool has_no_break_space_in_password(const struct words *words) {
    for (size_t i = 2; i < words->count; i++) {
        struct str rule = words->items[i];
        if (rule.ptr[0] == '>' && has_no_break_space(rule)) return true;
    }
    return false;
}

static void read_line(const char *origin, size_t number, struct words *words, struct roster *roster,
                      struct buf *errors) {
    if (words->count < 2 || !STR_IS(words->items[0], "user")) {
        buf_printf(errors, "%s:%zu should start with user keyword followed by the username. ", origin,
                   number);
        return;
    }
    if (STR_IS(words->items[1], EMPTY_USER_NAME)) words->items[1] = STR("");
    if (roster_find(roster, words->items[1])) {
        buf_printf(errors, "WARNING: Duplicate user '%.*s' found on line %zu. ", STR_FMT(words->items[1]),
                   number);
        return;
    }
    struct buf why = {0};
    struct user *user = read_user(words->items + 1, (int)words->count - 1, &why);
    if (user)
        roster_put(roster, user);
    else
        buf_printf(errors, "%s:%zu: %s. ", origin, number, why.ptr);
    buf_free(&why);
}

bool user_file_read(const char *origin, struct str text, struct roster *roster, struct buf *errors) {
    const char *fault = config_encoding_fault(text);
    if (fault) buf_printf(errors, "%s: %s. ", origin, fault);
    struct words words = {0};
    for (size_t number = 1; !fault && text.len && errors->len < ERRORS_MAX_BYTES; number++) {
        struct str line = config_line_content(config_take_line(&text));
        split_at_spaces(line, &words);
        size_t errors_before = errors->len;
        if (words.count) read_line(origin, number, &words, roster, errors);
        if (errors->len > errors_before ? has_no_break_space(line) : has_no_break_space_in_password(&words))
            buf_printf(errors, "%s:%zu: put a plain space in place of the no-break space. ", origin, number);
    }
    VEC_FREE(&words);
    return !errors->len;
}

/* `write_word` writes each word of its line. */
static void write_user(const struct user *user, void (*write_word)(struct buf *out, struct str word),
                       const char *line_end, struct buf *out) {
    struct buf line = {0};
    struct words words = {0};
    user_print(user, &line);
    split_at_spaces(buf_str(&line), &words);
    buf_printf(out, "user%s", user->name.len ? "" : " " EMPTY_USER_NAME);
    for (size_t i = 1; i < words.count; i++) {
        buf_append(out, STR(" "));
        write_word(out, words.items[i]);
    }
    buf_printf(out, "%s", line_end);
    VEC_FREE(&words);
    buf_free(&line);
}

void user_file_write(const struct roster *roster, struct buf *out) {
    VEC_EACH (user, roster) write_user(*user, buf_append, "\n", out);
}

static bool load(struct caller *by, struct buf *errors) {
    const char *path = setting_aclfile.text.ptr;
    struct buf text = {0};
    struct roster fresh = {0};
    if (!file_read(path, CONFIG_FILE_MAX_BYTES, &text))
        buf_printf(errors, "Error loading ACLs, opening file '%s': %m", path);
    else if (user_file_read(path, buf_str(&text), &fresh, errors))
        users_replace(&fresh, by);
    else
        buf_printf(
            errors,
            "WARNING: ACL errors detected, no change to the previously active ACL rules was performed");
    if (!errors->len && !auth_is_required())
        log_notice("%s leaves the default user open to clients that give no password", path);
    roster_free(&fresh);
    buf_free(&text);
    return !errors->len;
}

static bool has_file(struct call *c) {
    if (!setting_aclfile.text.len)
        reply_error(c,
                    "ERR This Redis instance is not configured to use an ACL file. You may want to specify "
                    "users via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have "
                    "a Redis configuration file set) in order to store users in the Redis configuration.");
    return setting_aclfile.text.len;
}

#define FILE_COMMAND                                                                                         \
    .arity = 2, .span = SPAN_ALONE, .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE

static void cmd_acl_load(struct call *c) {
    if (!has_file(c)) return;
    struct buf errors = {0};
    load(c->caller, &errors) ? reply_ok(c) : reply_errorf(c, "ERR %s", errors.ptr);
    buf_free(&errors);
}
COMMAND(acl_load, .name = "acl|load", .handler = cmd_acl_load, FILE_COMMAND,
        .docs = {"server", "6.0.0", "O(N) in the users", "",
                 "Replace all users by those in the ACL file, or on any error none."});

static void cmd_acl_save(struct call *c) {
    if (!has_file(c)) return;
    struct buf text = {0};
    user_file_write(&users, &text);
    if (file_replace(setting_aclfile.text.ptr, buf_str(&text))) {
        reply_ok(c);
    } else {
        log_warning("Could not save the users to %s: %m", setting_aclfile.text.ptr);
        reply_error(c,
                    "ERR There was an error trying to save the ACLs. Please check the server logs for more "
                    "information");
    }
    buf_free(&text);
}
COMMAND(acl_save, .name = "acl|save", .handler = cmd_acl_save, FILE_COMMAND,
        .tips = "request_policy:all_nodes response_policy:all_succeeded",
        .docs = {"server", "6.0.0", "O(N) in the users", "", "Write all users to the ACL file."});

/* The config's `user` lines. They are read into users only once all settings are known, since what a new
 * user may do depends on one. */
struct declaration {
    struct buf place;
    struct str *words;
    int count;
    bool included;
};
static VEC(struct declaration) declarations;
/* CONFIG REWRITE leaves included files alone, so a line of the main file overrides a user of theirs. */
static struct roster included_users;

static void note_declaration(const char *place, const struct str *values, int count, bool included) {
    struct str *words = args_copy(mem_alloc(args_copy_size(values, count)), values, count);
    struct declaration *declaration = VEC_PUSH(&declarations);
    *declaration = (struct declaration){.words = words, .count = count, .included = included};
    buf_printf(&declaration->place, "%s", place);
}

static void read_declaration(const struct declaration *declaration, struct roster *roster, struct buf *why) {
    struct buf reason = {0};
    struct user *user = NULL;
    if (setting_aclfile.text.len)
        buf_printf(&reason, "users are declared either in the config or in an aclfile, not in both");
    else if (roster_find(roster, declaration->words[0]))
        buf_printf(&reason, "Duplicate user found. A user can only be defined once in config files");
    else
        user = read_user(declaration->words, declaration->count, &reason);
    if (user)
        roster_put(roster, user);
    else
        buf_printf(why, "%s: %s", declaration->place.ptr, reason.ptr);
    buf_free(&reason);
}

bool users_take_declared(struct roster *roster, struct buf *why) {
    roster_free(&included_users);
    VEC_EACH (declaration, &declarations) {
        if (!why->len) read_declaration(declaration, declaration->included ? &included_users : roster, why);
        buf_free(&declaration->place);
        mem_free(declaration->words);
    }
    VEC_FREE(&declarations);
    VEC_EACH (user, &included_users)
        if (!roster_find(roster, (*user)->name)) roster_put(roster, user_copy(*user));
    return !why->len;
}

static bool same_rules(const struct user *a, const struct user *b) {
    struct buf first = {0}, second = {0};
    user_print(a, &first);
    user_print(b, &second);
    bool same = str_equal(buf_str(&first), buf_str(&second));
    buf_free(&first);
    buf_free(&second);
    return same;
}

/* Only users that would otherwise come back different. A needless line for the default user would override
 * any later edit of `requirepass`. */
static void write_declarations(struct buf *out, const char *line_end) {
    if (setting_aclfile.text.len) return;
    struct user *plain_default = default_user_new();
    VEC_EACH (user, &users) {
        const struct user *implied = roster_find(&included_users, (*user)->name);
        if (!implied && *user == &default_user) implied = plain_default;
        if (!implied || !same_rules(*user, implied)) write_user(*user, words_quote, line_end, out);
    }
    user_free(plain_default);
    VEC_EACH (user, &included_users) {
        if (roster_find(&users, (*user)->name)) continue;
        struct user *disabled = user_new((*user)->name);
        write_user(disabled, words_quote, line_end, out);
        user_free(disabled);
    }
}

DIRECTIVE(user, .name = "user", .read = note_declaration, .write = write_declarations);

void users_start(void) {
    commands_seal();
    struct roster declared = {0};
    struct buf why = {0};
    if (!users_take_declared(&declared, &why)) log_and_exit("%s", why.ptr);
    users_replace(&declared, NULL);
    if (setting_aclfile.text.len && !load(NULL, &why)) log_and_exit("%s", why.ptr);
}
