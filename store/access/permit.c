#include "store/access/permit.h"

#include "core/base/glob.h"

struct request_args {
    const struct command *command;
    const struct str *argv;
    int argc;
};

static ALWAYS_INLINE bool matches(const struct term *pattern, struct str text) {
    return pattern->is_prefix ? prefix_begins(&pattern->prefix, text)
                              : glob_match(pattern->text, text, false);
}

static bool allows_command(const struct selector *selector, const struct request_args *r) {
    if (command_set_has(&selector->commands, r->command) || r->command->flags & CMD_NO_AUTH) return true;
    VEC_EACH (arg, &selector->first_args)
        if (arg->value == (unsigned)r->command->id && r->argc > 1 && str_equal_nocase(arg->text, r->argv[1]))
            return true;
    return false;
}

static unsigned rights_for(unsigned key_flags) {
    return (key_flags & KEY_ACCESS ? RIGHT_READ : 0) |
           (key_flags & (KEY_INSERT | KEY_UPDATE | KEY_DELETE) ? RIGHT_WRITE : 0);
}

static ALWAYS_INLINE bool allows_key(const struct selector *selector, struct str key, unsigned rights) {
    VEC_EACH (pattern, &selector->keys)
        if ((pattern->value & rights) == rights && matches(pattern, key)) return true;
    return false;
}

/* Its index, or 0. A command whose key count is malformed is refused by its handler. */
static int first_denied_key(const struct selector *selector, const struct request_args *r) {
    const struct command *command = r->command;
    if (selector->all_keys || !(command->keys[0].flags || command->find_keys)) return 0;
    struct key_run runs[KEY_SPECS_MAX] = {{1, 1, 1, command->keys[0].flags}};
    int count = command->has_one_key ? 1 : command_keys(command, r->argv, r->argc, runs);
    if (command->key_flags) runs[0].flags = command->key_flags(r->argv, r->argc);
    for (int at = 0; at < count; at++) {
        struct key_run run = runs[at];
        if (run.flags & KEY_NOT_KEY) continue;
        unsigned rights = rights_for(run.flags);
        for (int arg = run.first; run.count--; arg += run.step)
            if (!allows_key(selector, r->argv[arg], rights)) return arg;
    }
    return 0;
}

static bool allows_channel(const struct selector *selector, struct str channel, bool is_pattern) {
    if (selector->all_channels) return true;
    if (is_pattern) return terms_find(&selector->channels, channel);
    VEC_EACH (pattern, &selector->channels)
        if (matches(pattern, channel)) return true;
    return false;
}

static int first_denied_channel(const struct selector *selector, const struct request_args *r) {
    enum channel_args which = r->command->channels;
    int first = r->command->parent ? 2 : 1;
    int end = which == CHANNELS_NONE ? first : which == CHANNEL_FIRST ? first + 1 : r->argc;
    for (int arg = first; arg < end; arg++)
        if (!allows_channel(selector, r->argv[arg], which == CHANNEL_PATTERNS)) return arg;
    return 0;
}

static struct denial judge(const struct selector *selector, const struct request_args *r) {
    if (!allows_command(selector, r)) return (struct denial){DENIED_COMMAND, 0};
    int arg = first_denied_key(selector, r);
    if (arg) return (struct denial){DENIED_KEY, arg};
    arg = first_denied_channel(selector, r);
    return (struct denial){arg ? DENIED_CHANNEL : DENIED_NOTHING, arg};
}

struct denial user_judge(const struct user *user, const struct command *command, const struct str *argv,
                         int argc) {
    struct denial nearest = {DENIED_COMMAND, 0};
    VEC_EACH (selector, &user->selectors) {
        struct denial denial = judge(selector, &(struct request_args){command, argv, argc});
        if (!denial.reason) return denial;
        if (denial.reason > nearest.reason || (denial.reason == nearest.reason && denial.arg > nearest.arg))
            nearest = denial;
    }
    return nearest;
}

/* Conservative: a star that might be escaped, or inside a class, does not count. A bracket after a hyphen may
 * be the end of a range, and then closes nothing. */
static bool ends_in_wildcard(struct str pattern) {
    if (!pattern.len || pattern.ptr[pattern.len - 1] != '*' || memchr(pattern.ptr, '\\', pattern.len))
        return false;
    bool in_class = false;
    for (size_t i = 0; i < pattern.len; i++)
        in_class = in_class ? pattern.ptr[i] != ']' || pattern.ptr[i - 1] == '-' : pattern.ptr[i] == '[';
    return !in_class;
}

static bool covers(const struct term *pattern, struct str prefix) {
    if (pattern->is_prefix && pattern->text.len == 1) return true;
    return ends_in_wildcard(pattern->text) && matches(pattern, prefix);
}

bool user_may_read_under(const struct user *user, const struct command *command, const struct str *argv,
                         int argc, struct str prefix) {
    VEC_EACH (selector, &user->selectors) {
        if (judge(selector, &(struct request_args){command, argv, argc}).reason) continue;
        if (selector->all_keys) return true;
        VEC_EACH (pattern, &selector->keys)
            if (pattern->value & RIGHT_READ && covers(pattern, prefix)) return true;
    }
    return false;
}

bool user_may_hear(const struct user *user, struct str channel, bool is_pattern) {
    VEC_EACH (selector, &user->selectors)
        if (allows_channel(selector, channel, is_pattern)) return true;
    return false;
}
