/* COMMAND and its subcommands. */
#include "core/base/glob.h"
#include "store/access/category.h"
#include "store/commands/server/describe.h"
#include "store/exec/reply.h"

#define ABOUT_COMMANDS .flags = CMD_LOADING | CMD_STALE, .acl = ACL_CONNECTION, .span = SPAN_CALLER
#define ANY_ORDER .tips = "nondeterministic_output_order"

/* Takes "get" or "object|encoding". */
static const struct command *find_by_full_name(struct str name) {
    const char *bar = memchr(name.ptr, '|', name.len);
    if (!bar) return command_find(name);
    size_t head = (size_t)(bar - name.ptr);
    const struct command *container = command_find(str_head(name, head));
    return container ? command_find_sub(container, (struct str){bar + 1, name.len - head - 1}) : NULL;
}

static void cmd_command(struct call *c) {
    reply_array(c, command_count_under(NULL));
    COMMANDS_UNDER (command, NULL) describe_info(c, command);
}
COMMAND(command, .name = "command", .handler = cmd_command, .arity = -1, ABOUT_COMMANDS, ANY_ORDER,
        .docs = {"server", "2.8.13", "O(N) for N commands", "",
                 "Describe every command to a client library."});

static void cmd_info(struct call *c) {
    if (c->argc == 2) {
        cmd_command(c);
        return;
    }
    reply_array(c, (size_t)c->argc - 2);
    for (int i = 2; i < c->argc && !reply_overflowed(c); i++) {
        const struct command *command = find_by_full_name(c->argv[i]);
        if (command)
            describe_info(c, command);
        else
            reply_null(c);
    }
}
COMMAND(command_info, .name = "command|info", .handler = cmd_info, .arity = -2, ABOUT_COMMANDS, ANY_ORDER,
        .docs = {"server", "2.8.13", "O(N) for N commands", "[command-name...]",
                 "Give the arity, flags and key positions of some commands, or of all."});

static void cmd_docs(struct call *c) {
    if (c->argc == 2) {
        reply_map(c, command_count_under(NULL));
        COMMANDS_UNDER (command, NULL) describe_docs(c, command);
        return;
    }
    size_t mark = reply_mark(c), found = 0;
    for (int i = 2; i < c->argc && !reply_overflowed(c); i++) {
        const struct command *command = find_by_full_name(c->argv[i]);
        if (!command) continue;
        describe_docs(c, command);
        found++;
    }
    reply_map_at(c, mark, found);
}
COMMAND(command_docs, .name = "command|docs", .handler = cmd_docs, .arity = -2, ABOUT_COMMANDS, ANY_ORDER,
        .docs = {"server", "7.0.0", "O(N) for N commands", "[command-name...]",
                 "Give the summary and syntax of some commands, or of all."});

static void cmd_count(struct call *c) { reply_int(c, (int64_t)command_count_under(NULL)); }
COMMAND(command_count, .name = "command|count", .handler = cmd_count, .arity = 2, ABOUT_COMMANDS,
        .docs = {"server", "2.8.13", "O(N) for N commands", "", "Count the commands, without subcommands."});

typedef bool command_filter(const struct command *command, struct str argument);

static bool name_matches(const struct command *command, struct str pattern) {
    return glob_match(pattern, str_of(command->name), true);
}

static void reply_names(struct call *c, command_filter *filter, struct str argument) {
    size_t mark = reply_mark(c), count = 0;
    for (int id = 0; id < command_count(); id++) {
        if (!filter(command_by_id(id), argument)) continue;
        reply_bulk(c, str_of(command_by_id(id)->name));
        count++;
    }
    reply_array_at(c, mark, count);
}

static void cmd_list(struct call *c) {
    struct str kind = c->argc == 5 && STR_IS(c->argv[2], "filterby") ? c->argv[3] : STR("");
    if (c->argc == 2)
        reply_names(c, name_matches, STR("*"));
    else if (STR_IS(kind, "pattern"))
        reply_names(c, name_matches, c->argv[4]);
    else if (STR_IS(kind, "aclcat"))
        reply_names(c, command_in_category, c->argv[4]);
    else if (STR_IS(kind, "module"))
        reply_array(c, 0);
    else
        reply_error(c, ERR_SYNTAX);
}
COMMAND(command_list, .name = "command|list", .handler = cmd_list, .arity = -2, ABOUT_COMMANDS, ANY_ORDER,
        .docs = {"server", "7.0.0", "O(N) for N commands",
                 "[FILTERBY <MODULE module-name|ACLCAT category|PATTERN pattern>]",
                 "Name the commands and subcommands."});

static bool takes_keys(const struct command *command) {
    for (int i = 0; i < KEY_SPECS_MAX; i++)
        if (command->keys[i].flags && !(command->keys[i].flags & KEY_NOT_KEY)) return true;
    return false;
}

/* Returns NULL, or else the error. */
static const char *find_key_runs(const struct str *argv, int argc, struct key_run *runs, int *count) {
    const struct command *command = command_named(argv, argc);
    if (!command) return "ERR Invalid command specified";
    if (!takes_keys(command)) return "ERR The command has no key arguments";
    if (!command_arity_fits(command, argc)) return "ERR Invalid number of arguments specified for command";
    *count = command_keys(command, argv, argc, runs);
    if (command->key_flags) runs[0].flags = command->key_flags(argv, argc);
    if (*count <= 0 && command->flags & CMD_NO_MANDATORY_KEYS) {
        *count = 0;
        return NULL;
    }
    return *count > 0 ? NULL : "ERR Invalid arguments specified for command";
}

static void reply_keys(struct call *c, bool with_flags) {
    const struct str *argv = c->argv + 2;
    struct key_run runs[KEY_SPECS_MAX];
    int run_count;
    const char *error = find_key_runs(argv, c->argc - 2, runs, &run_count);
    if (error) {
        reply_error(c, error);
        return;
    }
    size_t mark = reply_mark(c), count = 0;
    for (const struct key_run *run = runs; run < runs + run_count; run++) {
        for (int i = 0; i < run->count; i++, count++) {
            if (with_flags) reply_array(c, 2);
            reply_bulk(c, argv[run->first + i * run->step]);
            if (with_flags) describe_key_flags(c, run->flags);
        }
    }
    reply_array_at(c, mark, count);
}

static void cmd_getkeys(struct call *c) { reply_keys(c, false); }
COMMAND(command_getkeys, .name = "command|getkeys", .handler = cmd_getkeys, .arity = -3, ABOUT_COMMANDS,
        .docs = {"server", "2.8.13", "O(N) for N arguments", "command [arg...]",
                 "Pick out the keys among a command's arguments."});

static void cmd_getkeysandflags(struct call *c) { reply_keys(c, true); }
COMMAND(command_getkeysandflags, .name = "command|getkeysandflags", .handler = cmd_getkeysandflags,
        .arity = -3, ABOUT_COMMANDS,
        .docs = {"server", "7.0.0", "O(N) for N arguments", "command [arg...]",
                 "Pick out a command's keys, and say what it would do to each."});

COMMAND(command_help, .name = "command|help", .handler = command_help, .arity = 2, ABOUT_COMMANDS,
        .docs = {"server", "5.0.0", "O(1)", "", "List the subcommands of COMMAND."});
