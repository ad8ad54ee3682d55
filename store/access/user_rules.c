#include "store/access/user_rules.h"

#include <ctype.h>

#include "core/resp/words.h"
#include "store/access/category.h"
#include "store/access/redact.h"

/* Each function that reads a rule returns NULL, or else one of these. */
static const char bad_syntax[] = "Syntax error";
static const char unknown_name[] = "Unknown command or category name in ACL";
static const char first_arg_of_subcommand[] = "Allowing first-arg of a subcommand is not supported";
static const char after_all_keys[] =
    "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any effect. "
    "Try 'resetkeys' to start with an empty list of patterns";
static const char after_all_channels[] =
    "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not have any "
    "effect. Try 'resetchannels' to start with an empty list of channels";
static const char no_such_password[] = "The password you are trying to remove from the user does not exist";
static const char bad_hash[] =
    "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters";

/* What Redis has and Gyre lacks. Rules written for Redis name these, mostly to deny them. They are kept,
 * with no effect, while any other unknown name stays an error: it may be a misspelt denial. */
static const char absent_names[] = "@cms @cuckoo @json @tdigest @timeseries @topk sflush ";

static bool begins_with_any(struct str text, const char *bytes) {
    return text.len && text.ptr[0] && strchr(bytes, text.ptr[0]);
}

static bool closes_selector(struct str word) { return word.len && word.ptr[word.len - 1] == ')'; }

bool is_one_word(struct str text) {
    for (size_t i = 0; i < text.len; i++)
        if (!text.ptr[i] || isspace((unsigned char)text.ptr[i])) return false;
    return true;
}

const char *user_name_fault(struct str name) {
    if (STR_IS(name, EMPTY_USER_NAME)) return "Usernames can't be a pair of quotes";
    return is_one_word(name) ? NULL : "Usernames can't contain spaces or null characters";
}

static const char *add_key_pattern(struct selector *selector, struct str rule) {
    if (selector->all_keys) return after_all_keys;
    unsigned rights = rule.ptr[0] == '~' ? RIGHTS_ALL : 0;
    size_t at = 1;
    for (bool reading_rights = !rights; reading_rights && at < rule.len;) {
        char letter = ascii_lower(rule.ptr[at++]);
        unsigned right = letter == 'r' ? RIGHT_READ : letter == 'w' ? RIGHT_WRITE : 0;
        reading_rights = letter != '~';
        if (reading_rights && !(right & ~rights)) return bad_syntax;
        rights |= right;
    }
    struct str pattern = str_after(rule, at);
    if (!rights || !is_one_word(pattern)) return bad_syntax;
    struct term *known = terms_find(&selector->keys, pattern);
    (known ? known : terms_append(&selector->keys, pattern, 0))->value |= rights;
    return NULL;
}

static const char *add_channel_pattern(struct selector *selector, struct str pattern) {
    if (selector->all_channels) return after_all_channels;
    if (!is_one_word(pattern)) return bad_syntax;
    if (!terms_find(&selector->channels, pattern)) terms_append(&selector->channels, pattern, 0);
    return NULL;
}

static void permit_command(struct selector *selector, const struct command *command, bool allowed) {
    command_set_put(&selector->commands, command, allowed);
    for (size_t i = selector->first_args.count; i-- > 0;)
        if (selector->first_args.items[i].value == (unsigned)command->id)
            terms_remove(&selector->first_args, i);
    for (int id = 0; command->has_subcommands && id < command_count(); id++)
        if (command_by_id(id)->parent == command)
            command_set_put(&selector->commands, command_by_id(id), allowed);
}

static void permit_all(struct selector *selector, bool allowed) {
    memset(&selector->commands, allowed ? 0xff : 0, sizeof selector->commands);
    selector->from_all_commands = allowed;
    terms_clear(&selector->command_rules);
    terms_clear(&selector->first_args);
}

/* It supersedes earlier rules about the same name, and about that name's subcommands. */
static void note_command_rule(struct terms *rules, struct str name, bool allowed) {
    for (size_t i = rules->count; i-- > 0;) {
        struct str earlier = rules->items[i].text;
        if (str_equal_nocase(str_head(earlier, name.len), name) &&
            (earlier.len == name.len || earlier.ptr[name.len] == '|'))
            terms_remove(rules, i);
    }
    char *text = (char *)terms_append(rules, name, allowed)->text.ptr;
    for (size_t i = 0; i < name.len; i++) text[i] = ascii_lower(text[i]);
}

static bool is_absent(struct str name) {
    for (const char *word = absent_names; *word; word += strcspn(word, " ") + 1)
        if (str_equal_nocase(name, (struct str){word, strcspn(word, " ")})) return true;
    return false;
}

static const char *permit_category(struct selector *selector, struct str name, bool allowed) {
    const struct category *category = category_find(name);
    if (!category) return unknown_name;
    for (int id = 0; id < command_count(); id++)
        if (categories_of(command_by_id(id)) & category->bit)
            permit_command(selector, command_by_id(id), allowed);
    return NULL;
}

/* "get", or "config|get". */
static const struct command *find_by_rule_name(struct str name) {
    const char *bar = memchr(name.ptr, '|', name.len);
    const struct command *command = command_find(bar ? str_head(name, (size_t)(bar - name.ptr)) : name);
    return command && bar ? command_find_sub(command, str_after(name, (size_t)(bar - name.ptr) + 1))
                          : command;
}

/* "select|0". */
static const char *permit_first_arg(struct selector *selector, struct str name) {
    const char *bar = memrchr(name.ptr, '|', name.len);
    const struct command *command = bar ? find_by_rule_name(str_head(name, (size_t)(bar - name.ptr))) : NULL;
    if (!command) return unknown_name;
    if (command->parent) return first_arg_of_subcommand;
    struct str arg = str_after(name, (size_t)(bar - name.ptr) + 1);
    if (!arg.len) return bad_syntax;
    /* In Redis DEBUG has no subcommands, so any word may follow it. */
    if (command->has_subcommands && !(command->flags & CMD_PROTECTED)) return unknown_name;
    if (!is_one_word(arg)) return bad_syntax;
    VEC_EACH (known, &selector->first_args)
        if (known->value == (unsigned)command->id && str_equal_nocase(known->text, arg)) return NULL;
    terms_append(&selector->first_args, arg, (unsigned)command->id);
    return NULL;
}

static const char *apply_command_rule(struct selector *selector, struct str name, bool allowed) {
    const struct command *command = find_by_rule_name(name);
    const char *error = NULL;
    if (command)
        permit_command(selector, command, allowed);
    else if (begins_with_any(name, "@"))
        error = permit_category(selector, str_after(name, 1), allowed);
    else
        error = allowed ? permit_first_arg(selector, name) : unknown_name;
    if (error && !is_absent(name)) return error;
    note_command_rule(&selector->command_rules, name, allowed);
    return NULL;
}

static const char *apply_to_selector(struct selector *selector, struct str rule) {
    if (STR_IS(rule, "allkeys") || STR_IS(rule, "~*") || STR_IS(rule, "resetkeys")) {
        selector->all_keys = !STR_IS(rule, "resetkeys");
        terms_clear(&selector->keys);
    } else if (STR_IS(rule, "allchannels") || STR_IS(rule, "&*") || STR_IS(rule, "resetchannels")) {
        selector->all_channels = !STR_IS(rule, "resetchannels");
        terms_clear(&selector->channels);
    } else if (STR_IS(rule, "allcommands") || STR_IS(rule, "+@all")) {
        permit_all(selector, true);
    } else if (STR_IS(rule, "nocommands") || STR_IS(rule, "-@all")) {
        permit_all(selector, false);
    } else if (begins_with_any(rule, "~%")) {
        return add_key_pattern(selector, rule);
    } else if (begins_with_any(rule, "&")) {
        return add_channel_pattern(selector, str_after(rule, 1));
    } else if (begins_with_any(rule, "+-")) {
        return apply_command_rule(selector, str_after(rule, 1), rule.ptr[0] == '+');
    } else {
        return bad_syntax;
    }
    return NULL;
}

static const char *add_selector(struct user *user, struct str text) {
    struct selector *selector = VEC_PUSH(&user->selectors);
    *selector = selector_new();
    struct arena arena = {0};
    struct str *rules;
    int count;
    const char *error = words_split(text, &arena, &rules, &count) ? NULL : bad_syntax;
    for (int i = 0; !error && i < count; i++) error = apply_to_selector(selector, rules[i]);
    arena_free(&arena);
    return error;
}

static void keep_selectors(struct user *user, size_t count) {
    while (user->selectors.count > count) selector_free(&user->selectors.items[--user->selectors.count]);
}

static bool is_hash(struct str text) {
    for (size_t i = 0; i < text.len; i++)
        if (!begins_with_any(str_after(text, i), "0123456789abcdef")) return false;
    return text.len == PASSWORD_HASH_LEN;
}

/* `sign` is > or < for a password, # or ! for a hash. */
static const char *change_password(struct user *user, char sign, struct str given) {
    char space[PASSWORD_HASH_LEN];
    bool is_plain = sign == '>' || sign == '<';
    if (is_plain) password_hash(given, space);
    struct str hash = is_plain ? (struct str){space, sizeof space} : given;
    if (!is_hash(hash)) return bad_hash;
    const struct term *known = terms_find(&user->passwords, hash);
    if (sign == '>' || sign == '#') {
        if (!known) terms_append(&user->passwords, hash, 0);
        user->needs_no_password = false;
    } else if (known) {
        terms_remove(&user->passwords, (size_t)(known - user->passwords.items));
    } else {
        return no_such_password;
    }
    return NULL;
}

static void clear_passwords(struct user *user, bool needs_none) {
    terms_clear(&user->passwords);
    user->needs_no_password = needs_none;
}

void user_set_only_password(struct user *user, struct str password) {
    clear_passwords(user, true);
    if (password.len) change_password(user, '>', password);
}

static bool is_about_password(struct str rule) { return begins_with_any(rule, "><#!"); }

static const char *apply_to_user(struct user *user, struct str rule) {
    if (STR_IS(rule, "on") || STR_IS(rule, "off")) {
        user->enabled = STR_IS(rule, "on");
    } else if (STR_IS(rule, "sanitize-payload") || STR_IS(rule, "skip-sanitize-payload")) {
        user->skips_sanitizing = !STR_IS(rule, "sanitize-payload");
    } else if (STR_IS(rule, "nopass") || STR_IS(rule, "resetpass")) {
        clear_passwords(user, STR_IS(rule, "nopass"));
    } else if (STR_IS(rule, "clearselectors")) {
        keep_selectors(user, 1);
    } else if (STR_IS(rule, "reset")) {
        clear_passwords(user, false);
        user->enabled = user->skips_sanitizing = false;
        keep_selectors(user, 0);
        *VEC_PUSH(&user->selectors) = selector_new();
    } else if (is_about_password(rule)) {
        return change_password(user, rule.ptr[0], str_after(rule, 1));
    } else if (begins_with_any(rule, "(")) {
        return add_selector(user, (struct str){rule.ptr + 1, rule.len - 2});
    } else if (rule.len) {
        return apply_to_selector(user->selectors.items, rule);
    }
    return NULL;
}

/* Cuts it short at the first word that may be a password, which a selector may hold by mistake. */
static void show_without_password(struct buf *out, struct str rule) {
    for (size_t at = 0; at < rule.len; at++) {
        if (!is_about_password(str_after(rule, at)) ||
            (at && !begins_with_any(str_after(rule, at - 1), "( \t")))
            continue;
        buf_append(out, str_head(rule, at + 1));
        buf_append(out, STR(REDACTED));
        return;
    }
    buf_append(out, rule);
}

/* A selector may be spread over several words. Returns where the rule ends, or -1 if it never does. */
static int last_word_of_rule(const struct str *words, int count, int first) {
    if (!begins_with_any(words[first], "(")) return first;
    for (int last = first; last < count; last++)
        if (closes_selector(words[last])) return last;
    return -1;
}

bool user_apply(struct user *user, const struct str *rules, int count, struct rule_error *error) {
    *error = (struct rule_error){0};
    for (int first = 0, last; first < count; first = last + 1) {
        last = last_word_of_rule(rules, count, first);
        if (last >= 0) continue;
        show_without_password(&error->rule, rules[first]);
        return false;
    }
    struct buf rule = {0};
    for (int at = 0; at < count && !error->reason;) {
        rule.len = 0;
        for (int last = last_word_of_rule(rules, count, at); at <= last; at++) {
            if (rule.len) buf_append(&rule, STR(" "));
            buf_append(&rule, rules[at]);
        }
        error->reason = apply_to_user(user, buf_str(&rule));
    }
    if (error->reason) show_without_password(&error->rule, buf_str(&rule));
    error->names_unknown = error->reason == unknown_name;
    buf_free(&rule);
    user_settle(user);
    return !error->reason;
}
