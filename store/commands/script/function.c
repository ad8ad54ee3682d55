#include "core/base/glob.h"
#include "store/commands/script/eval.h"
#include "store/exec/effect.h"
#include "store/exec/reply.h"
#include "store/rdb/payload.h"
#include "store/script/busy.h"
#include "store/script/library.h"

#define IN_ORDER .span = SPAN_EVERYTHING, .acl = ACL_SCRIPTING
#define CHANGES_LIBRARIES(more_flags)                                                                        \
    IN_ORDER, .flags = CMD_WRITE | CMD_NOSCRIPT | (more_flags),                                              \
              .tips = "request_policy:all_shards response_policy:all_succeeded"

void cmd_fcall(struct call *c) {
    const struct routine *function = function_find(c, c->argv[1]);
    int key_count;
    if (!function)
        reply_error(c, "ERR Function not found");
    else if (arg_script_key_count(c, "ERR Bad number of keys provided", &key_count))
        routine_run(c, function, key_count);
}
COMMAND(fcall, .name = "fcall", .handler = cmd_fcall, RUNS_ANY_SCRIPT,
        .docs = {"scripting", "7.0.0", "That of the function", "function" SCRIPT_ARGS,
                 "Run a library's function atomically."});
COMMAND(fcall_ro, .name = "fcall_ro", .handler = cmd_fcall, RUNS_READING_SCRIPT,
        .docs = {"scripting", "7.0.0", "That of the function", "function" SCRIPT_ARGS,
                 "Run a function that has the flag no-writes."});

COMMAND(function, .name = "function", .arity = -2, .span = SPAN_CALLER,
        .docs = {"scripting", "7.0.0", "That of the subcommand", "", "Manage libraries of Lua functions."});
COMMAND(function_help, .name = "function|help", .handler = command_help, .arity = 2, .span = SPAN_CALLER,
        .flags = CMD_LOADING | CMD_STALE, .acl = ACL_SCRIPTING,
        .docs = {"scripting", "7.0.0", "O(1)", "", "List the subcommands."});

static void cmd_load(struct call *c) {
    for (int i = 2; i < c->argc - 1; i++) {
        if (STR_IS(c->argv[i], "REPLACE")) continue;
        reply_errorf(c, "ERR Unknown option given: %.*s", STR_FMT(c->argv[i]));
        return;
    }
    enum install_policy policy = c->argc > 3 ? INSTALL_REPLACE : INSTALL_APPEND;
    struct link fresh;
    link_init(&fresh);
    const struct library *library = library_build(c, c->argv[c->argc - 1], policy, &fresh);
    if (!library || !libraries_install(c, &fresh, policy)) return;
    effect_changed_no_key(c);
    reply_bulk(c, library->name);
}
COMMAND(function_load, .name = "function|load", .handler = cmd_load, .arity = -3,
        CHANGES_LIBRARIES(CMD_DENYOOM),
        .docs = {"scripting", "7.0.0", "O(N) in the source's length", "[REPLACE] function-code",
                 "Add a library."});

static void cmd_delete(struct call *c) {
    struct library *library = library_find(c->argv[2]);
    if (!library) {
        reply_error(c, "ERR Library not found");
        return;
    }
    library_delete(library);
    effect_changed_no_key(c);
    reply_ok(c);
}
COMMAND(function_delete, .name = "function|delete", .handler = cmd_delete, .arity = 3, CHANGES_LIBRARIES(0),
        .docs = {"scripting", "7.0.0", "O(N) in its functions", "library-name", "Remove a library."});

static void cmd_flush(struct call *c) {
    if (c->argc > 3) {
        reply_subcommand_error(c);
    } else if (!has_flush_mode(c)) {
        reply_error(c, "ERR FUNCTION FLUSH only supports SYNC|ASYNC option");
    } else {
        libraries_flush();
        effect_changed_no_key(c);
        reply_ok(c);
    }
}
COMMAND(function_flush, .name = "function|flush", .handler = cmd_flush, .arity = -2, CHANGES_LIBRARIES(0),
        .docs = {"scripting", "7.0.0", "O(N) in the functions", "[ASYNC|SYNC]", "Remove all libraries."});

static void cmd_dump(struct call *c) {
    struct output payload = {0};
    struct rdb_writer writer = rdb_begin_payload(&payload);
    libraries_save(&writer);
    rdb_end_payload(&writer, 0);
    reply_bulk(c, (struct str){payload.bytes, payload.len});
    output_free(&payload);
}
COMMAND(function_dump, .name = "function|dump", .handler = cmd_dump, .arity = 2, IN_ORDER,
        .flags = CMD_NOSCRIPT,
        .docs = {"scripting", "7.0.0", "O(N) in the libraries' length", "",
                 "Serialise all libraries for FUNCTION RESTORE."});

static bool build_next(struct call *c, struct rdb_input *in, struct link *fresh) {
    unsigned opcode = rdb_get_byte(in);
    if (opcode != RDB_OP_FUNCTION) {
        reply_error(c, opcode == RDB_OP_FUNCTION_DRAFT ? "ERR Pre-GA function format not supported"
                                                       : "ERR given type is not a function");
        return false;
    }
    struct str source = rdb_get_string(in);
    if (in->fault) reply_error(c, "ERR Failed loading library payload");
    return !in->fault && library_build(c, source, INSTALL_REPLACE, fresh);
}

static void restore(struct call *c, enum install_policy policy) {
    struct str contents;
    uint64_t version;
    if (!rdb_check_payload(c->argv[2], &contents, &version)) {
        reply_error(c, "ERR DUMP payload version or checksum are wrong");
        return;
    }
    struct link fresh;
    link_init(&fresh);
    for (struct rdb_input in = rdb_input_of(contents, call_arena(c)); rdb_left(&in);) {
        if (build_next(c, &in, &fresh)) continue;
        libraries_discard(&fresh);
        return;
    }
    if (!libraries_install(c, &fresh, policy)) return;
    effect_changed_no_key(c);
    reply_ok(c);
}

static void cmd_restore(struct call *c) {
    if (c->argc > 4)
        reply_subcommand_error(c);
    else if (c->argc == 3 || STR_IS(c->argv[3], "APPEND"))
        restore(c, INSTALL_APPEND);
    else if (STR_IS(c->argv[3], "REPLACE"))
        restore(c, INSTALL_REPLACE);
    else if (STR_IS(c->argv[3], "FLUSH"))
        restore(c, INSTALL_FLUSH);
    else
        reply_error(c, "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.");
}
COMMAND(function_restore, .name = "function|restore", .handler = cmd_restore, .arity = -3,
        CHANGES_LIBRARIES(CMD_DENYOOM),
        .docs = {"scripting", "7.0.0", "O(N) in the libraries' length",
                 "serialized-value [FLUSH|APPEND|REPLACE]",
                 "Add the libraries that FUNCTION DUMP serialised."});

static void reply_function(struct call *c, const struct function *function) {
    reply_map(c, 3);
    reply_bulk(c, STR("name"));
    reply_bulk(c, function->routine.name);
    reply_bulk(c, STR("description"));
    function->description.ptr ? reply_bulk(c, function->description) : reply_null(c);
    reply_bulk(c, STR("flags"));
    reply_set(c, (size_t)__builtin_popcount(function->routine.flags));
    for (int bit = 0; bit < SCRIPT_FLAG_COUNT; bit++)
        if (function->routine.flags >> bit & 1) reply_status(c, script_flag_names[bit]);
}

static void reply_library(struct call *c, const struct library *library, bool with_code) {
    reply_map(c, with_code ? 4 : 3);
    reply_bulk(c, STR("library_name"));
    reply_bulk(c, library->name);
    reply_bulk(c, STR("engine"));
    reply_bulk(c, STR("LUA"));
    reply_bulk(c, STR("functions"));
    reply_array(c, library->functions.count);
    VEC_EACH (function, &library->functions) reply_function(c, function);
    if (!with_code) return;
    reply_bulk(c, STR("library_code"));
    reply_bulk(c, library->source);
}

static void cmd_list(struct call *c) {
    bool with_code = false;
    int pattern_at = 0;
    for (int i = 2; i < c->argc; i++) {
        if (!with_code && STR_IS(c->argv[i], "WITHCODE")) {
            with_code = true;
        } else if (!pattern_at && STR_IS(c->argv[i], "LIBRARYNAME")) {
            pattern_at = ++i;
        } else {
            reply_errorf(c, "ERR Unknown argument %.*s", STR_FMT(c->argv[i]));
            return;
        }
    }
    if (pattern_at == c->argc) {
        reply_error(c, "ERR library name argument was not given");
        return;
    }
    size_t mark = reply_mark(c), count = 0;
    LINK_EACH (link, libraries_installed()) {
        const struct library *library = CONTAINER_OF(link, struct library, link);
        if (pattern_at && !glob_match(c->argv[pattern_at], library->name, true)) continue;
        reply_library(c, library, with_code);
        count++;
    }
    reply_array_at(c, mark, count);
}
COMMAND(function_list, .name = "function|list", .handler = cmd_list, .arity = -2, IN_ORDER,
        .flags = CMD_NOSCRIPT, .tips = "nondeterministic_output_order",
        .docs = {"scripting", "7.0.0", "O(N) in the functions",
                 "[LIBRARYNAME library-name-pattern] [WITHCODE]",
                 "Describe the libraries and their functions."});

static void cmd_stats(struct call *c) {
    if (!busy_reply_running(c)) return;
    struct library_sizes sizes = library_sizes();
    reply_bulk(c, STR("engines"));
    reply_map(c, 1);
    reply_bulk(c, STR("LUA"));
    reply_map(c, 2);
    reply_bulk(c, STR("libraries_count"));
    reply_int(c, sizes.libraries);
    reply_bulk(c, STR("functions_count"));
    reply_int(c, sizes.functions);
}
COMMAND(function_stats, .name = "function|stats", .handler = cmd_stats, .arity = 2, .span = SPAN_CALLER,
        .flags = CMD_NOSCRIPT | CMD_ALLOW_BUSY | CMD_AFTER_EARLIER, .acl = ACL_SCRIPTING,
        .tips = "nondeterministic_output request_policy:all_shards response_policy:special",
        .docs = {"scripting", "7.0.0", "O(1)", "",
                 "Show the function that is busy, and count the libraries."});

static void cmd_kill(struct call *c) { busy_kill(c, true); }
COMMAND(function_kill, .name = "function|kill", .handler = cmd_kill, .arity = 2, .span = SPAN_CALLER,
        .flags = CMD_NOSCRIPT | CMD_ALLOW_BUSY, .acl = ACL_SCRIPTING,
        .tips = "request_policy:all_shards response_policy:one_succeeded",
        .docs = {"scripting", "7.0.0", "O(1)", "", "End a busy function, unless it has written."});
