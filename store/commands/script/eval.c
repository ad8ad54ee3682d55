#include "store/commands/script/eval.h"

#include "store/exec/reply.h"
#include "store/script/busy.h"
#include "store/script/cache.h"
#include "store/script/declared.h"
#include "store/script/sha1.h"

#define ERR_NO_SCRIPT "NOSCRIPT No matching script. Please use EVAL."

bool arg_script_key_count(struct call *c, const char *if_malformed, int *count) {
    int64_t given;
    if (!arg_int64_in(c, 2, INT64_MIN, INT64_MAX, if_malformed, &given)) return false;
    if (given < 0 || given > c->argc - 3) {
        reply_error(c, given < 0 ? "ERR Number of keys can't be negative"
                                 : "ERR Number of keys can't be greater than number of args");
        return false;
    }
    *count = (int)given;
    return true;
}

bool has_flush_mode(const struct call *c) {
    return c->argc == 2 || (c->argc == 3 && (STR_IS(c->argv[2], "SYNC") || STR_IS(c->argv[2], "ASYNC")));
}

static void cmd_eval(struct call *c) {
    int key_count;
    if (!arg_script_key_count(c, NULL, &key_count)) return;
    const struct routine *script = cache_load(c, c->argv[1], false);
    if (script) routine_run(c, script, key_count);
}
COMMAND(eval, .name = "eval", .handler = cmd_eval, RUNS_ANY_SCRIPT,
        .docs = {"scripting", "2.6.0", "That of the script", "script" SCRIPT_ARGS,
                 "Run a Lua script atomically."});
COMMAND(eval_ro, .name = "eval_ro", .handler = cmd_eval, RUNS_READING_SCRIPT,
        .docs = {"scripting", "7.0.0", "That of the script", "script" SCRIPT_ARGS,
                 "Run a Lua script that may not write."});

static void cmd_evalsha(struct call *c) {
    int key_count = 0;
    if (c->argv[1].len == SHA1_HEX_LEN && !arg_script_key_count(c, NULL, &key_count)) return;
    const struct routine *script = cache_find(c->argv[1]);
    if (script)
        routine_run(c, script, key_count);
    else
        reply_error(c, ERR_NO_SCRIPT);
}
COMMAND(evalsha, .name = "evalsha", .handler = cmd_evalsha, RUNS_ANY_SCRIPT,
        .docs = {"scripting", "2.6.0", "That of the script", "sha1" SCRIPT_ARGS,
                 "Run a cached script, named by its SHA-1."});
COMMAND(evalsha_ro, .name = "evalsha_ro", .handler = cmd_evalsha, RUNS_READING_SCRIPT,
        .docs = {"scripting", "7.0.0", "That of the script", "sha1" SCRIPT_ARGS,
                 "Run a cached script that may not write."});

static unsigned script_flags_of(const struct step *step) {
    void (*handler)(struct call * c) = step->command->handler;
    if (handler == cmd_eval) return declared_in_source(step->argv[1]);
    if (handler != cmd_evalsha && handler != cmd_fcall) return SCRIPT_UNDECLARED;
    return declared_for(step->argv[1], handler == cmd_fcall);
}

unsigned step_flags_declared(const struct step *step) {
    unsigned flags = step->command->flags;
    unsigned declared = flags & CMD_MAY_WRITE ? script_flags_of(step) : SCRIPT_UNDECLARED;
    if (declared & SCRIPT_UNDECLARED) return flags;
    if (declared & SCRIPT_NO_WRITES) return flags & ~(unsigned)CMD_MAY_WRITE;
    return flags | CMD_WRITE | (declared & SCRIPT_ALLOW_OOM ? 0 : CMD_DENYOOM);
}

COMMAND(script, .name = "script", .arity = -2, .span = SPAN_CALLER,
        .docs = {"scripting", "2.6.0", "That of the subcommand", "", "Manage the cache of scripts."});
COMMAND(script_help, .name = "script|help", .handler = command_help, .arity = 2, .span = SPAN_CALLER,
        .flags = CMD_LOADING | CMD_STALE, .acl = ACL_SCRIPTING,
        .docs = {"scripting", "5.0.0", "O(1)", "", "List the subcommands."});

static void cmd_load(struct call *c) {
    const struct routine *script = cache_load(c, c->argv[2], true);
    if (script) reply_bulk(c, script->name);
}
COMMAND(script_load, .name = "script|load", .handler = cmd_load, .arity = 3, .span = SPAN_EVERYTHING,
        .flags = CMD_NOSCRIPT | CMD_STALE, .acl = ACL_SCRIPTING,
        .tips = "request_policy:all_nodes response_policy:all_succeeded",
        .docs = {"scripting", "2.6.0", "O(N) in the script's length", "script",
                 "Compile a script and keep it until SCRIPT FLUSH."});

static void cmd_exists(struct call *c) {
    reply_array(c, (size_t)c->argc - 2);
    for (int i = 2; i < c->argc; i++) reply_int(c, cache_find(c->argv[i]) != NULL);
}
COMMAND(script_exists, .name = "script|exists", .handler = cmd_exists, .arity = -3, .span = SPAN_EVERYTHING,
        .flags = CMD_NOSCRIPT, .acl = ACL_SCRIPTING,
        .tips = "request_policy:all_shards response_policy:agg_logical_and",
        .docs = {"scripting", "2.6.0", "O(1) a script", "sha1...",
                 "Tell which of these scripts are cached."});

static void cmd_show(struct call *c) {
    const struct routine *script = cache_find(c->argv[2]);
    script ? reply_bulk(c, cache_source(script)) : reply_error(c, ERR_NO_SCRIPT);
}
COMMAND(script_show, .name = "script|show", .handler = cmd_show, .arity = 3, .span = SPAN_EVERYTHING,
        .flags = CMD_NOSCRIPT, .acl = ACL_SCRIPTING,
        .docs = {"scripting", "8.0.0", "O(N) in the script's length", "sha1",
                 "Read a cached script's source, as in Valkey."});

static void cmd_flush(struct call *c) {
    if (!has_flush_mode(c)) {
        reply_error(c, "ERR SCRIPT FLUSH only support SYNC|ASYNC option");
        return;
    }
    cache_flush();
    reply_ok(c);
}
COMMAND(script_flush, .name = "script|flush", .handler = cmd_flush, .arity = -2, .span = SPAN_EVERYTHING,
        .flags = CMD_NOSCRIPT, .acl = ACL_SCRIPTING,
        .tips = "request_policy:all_nodes response_policy:all_succeeded",
        .docs = {"scripting", "2.6.0", "O(N) in the cached scripts", "[ASYNC|SYNC]",
                 "Forget all cached scripts."});

static void cmd_kill(struct call *c) { busy_kill(c, false); }
COMMAND(script_kill, .name = "script|kill", .handler = cmd_kill, .arity = 2, .span = SPAN_CALLER,
        .flags = CMD_NOSCRIPT | CMD_ALLOW_BUSY, .acl = ACL_SCRIPTING,
        .tips = "request_policy:all_shards response_policy:one_succeeded",
        .docs = {"scripting", "2.6.0", "O(1)", "", "End a busy script, unless it has written."});

static void cmd_debug(struct call *c) {
    if (STR_IS(c->argv[2], "NO"))
        reply_ok(c);
    else if (STR_IS(c->argv[2], "YES") || STR_IS(c->argv[2], "SYNC"))
        reply_error(c, "ERR this server has no Lua debugger");
    else
        reply_error(c, "ERR Use SCRIPT DEBUG YES/SYNC/NO");
}
COMMAND(script_debug, .name = "script|debug", .handler = cmd_debug, .arity = 3, .span = SPAN_CALLER,
        .flags = CMD_NOSCRIPT, .acl = ACL_SCRIPTING,
        .docs = {"scripting", "3.2.0", "O(1)", "<YES|SYNC|NO>", "Accept only NO: there is no debugger."});
