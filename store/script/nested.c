#include "store/script/nested.h"

#include "core/base/real.h"
#include "store/access/guard.h"
#include "store/access/monitor.h"
#include "store/cluster/routes.h"
#include "store/commands/server/debug.h"
#include "store/engine/rules.h"
#include "store/exec/stats.h"
#include "store/observe/unknown.h"
#include "store/script/busy.h"
#include "store/script/from_reply.h"
#include "store/script/wording.h"

enum { ARGS_KEPT_MAX = 1024 };

/* All static, because a Lua error may leave at any point. */
static struct output replies = {.bounded = true};
static struct arena scratch;
static VEC(struct str) args;
static struct buf refusal;
/* The connection's own state belongs to its thread, and may already reflect its later commands. */
static struct caller stand_in;

void nested_begin(struct run *run) {
    run->call = *run->outer;
    run->call.out = &replies;
    run->call.scratch = &scratch;
    run->call.scripted = true;
}

static void forget_last_command(void) {
    if (UNLIKELY(replies.splices.count)) output_truncate(&replies, 0);
    replies.len = 0;
    if (scratch.chunks) arena_reset(&scratch);
}

void nested_end(void) {
    output_reset(&replies);
    forget_last_command();
    if (UNLIKELY(args.capacity > ARGS_KEPT_MAX)) VEC_FREE(&args);
}

static struct step with_stand_in(const struct run *run) {
    const struct caller *caller = run->outer->caller;
    stand_in.desk = caller->desk;
    stand_in.id = caller->id;
    stand_in.replays = caller->replays;
    stand_in.authenticated = true;
    stand_in.db_index = run->step.db_index;
    stand_in.resp = run->step.resp;
    struct step step = run->step;
    step.caller = &stand_in;
    return step;
}

bool nested_rules_allow(const struct run *run, unsigned flags, struct buf *why) {
    if (LIKELY(!rules_now())) return true;
    if (run->routine->flags & SCRIPT_ALLOW_OOM) flags &= ~(unsigned)CMD_DENYOOM;
    struct step step = with_stand_in(run);
    return rules_judge(&step,
                       flags | CMD_ALLOW_BUSY | CMD_LOADING |
                           (run->routine->flags & SCRIPT_ALLOW_STALE ? CMD_STALE : 0),
                       why) != RULING_REFUSE;
}

static struct str number_text(double number) {
    char *text = arena_alloc(&scratch, DOUBLE_TEXT_MAX);
    int64_t whole;
    return double_as_int64(number, &whole) ? int_str_in(text, whole) : double_str_in(text, number);
}

/* Fills in the step's command, which may be NULL, and arguments. Returns an error, or NULL. */
static ALWAYS_INLINE const char *read_command(lua_State *L, struct step *step) {
    forget_last_command();
    int argc = lua_gettop(L);
    if (!argc) return "ERR Please specify at least one argument for this redis lib call";
    args.count = 0;
    for (int i = 1; i <= argc; i++) {
        struct str arg = lua_type(L, i) == LUA_TNUMBER ? number_text(lua_tonumber(L, i)) : to_str(L, i);
        if (!arg.ptr) return "ERR Lua redis lib command arguments must be strings or integers";
        *VEC_PUSH(&args) = arg;
    }
    step->argv = args.items;
    step->argc = argc;
    step->command = command_named(args.items, argc);
    return NULL;
}

static bool routes_allow(struct run *run) {
    bool first_write = !run->wrote && run->step.command->flags & CMD_WRITE;
    bool any_slot = run->routine->flags & (SCRIPT_UNDECLARED | SCRIPT_ALLOW_CROSS_SLOT);
    refusal.len = 0;
    return routes_allow_scripted(run->outer, &run->step, first_write, any_slot ? NULL : &run->slot, &refusal);
}

/* Once a script has written, nothing stops it: it could not be undone. */
static const char *find_objection(struct run *run) {
    const struct command *command = run->step.command;
    if (!command) {
        unknown_command_count(command_find(run->step.argv[0]), run->step.argv);
        return "ERR Unknown Redis command called from script";
    }
    if (!command_arity_fits(command, run->step.argc))
        return "ERR Wrong number of args calling Redis command from script";
    if ((command->flags & CMD_NOSCRIPT || command->span == SPAN_ALONE) && !debug_is_open_to_scripts(command))
        return "ERR This Redis command is not allowed from script";
    refusal.len = 0;
    if (UNLIKELY(caller_is_restricted(run->step.caller)) &&
        !guard_allows_scripted(&run->call, &run->step, &refusal))
        return refusal.ptr;
    if (run->read_only && command->flags & (CMD_WRITE | CMD_MAY_WRITE))
        return "ERR Write commands are not allowed from read-only scripts.";
    if (UNLIKELY(rules_now() & 1U << RULE_STALE) && run->routine->flags & SCRIPT_ALLOW_STALE &&
        !(command->flags & CMD_STALE))
        return "ERR Can not execute the command on a stale replica";
    if (routes.enabled && !routes_allow(run)) return refusal.ptr;
    if (run->wrote || !(command->flags & CMD_WRITE)) return NULL;
    if (!nested_rules_allow(run, command->flags, &refusal)) return refusal.ptr;
    return busy_note_first_write(run) ? NULL : busy_kill_error(run);
}

static void execute(struct run *run) {
    struct call *c = &run->call;
    if (LIKELY(run->step.command->span != SPAN_CALLER)) {
        call_nested(c, &run->step);
    } else {
        struct step step = with_stand_in(run);
        call_nested(c, &step);
        run->step.db_index = (uint16_t)stand_in.db_index;
    }
    if (UNLIKELY(monitor_is_on())) monitor_after_nested(c, &run->step);
    if (UNLIKELY(replies.overflowed)) call_mend_overflow(c);
    run->outer->followed_up |= c->followed_up;
}

static NOINLINE void push_refusal(lua_State *L, const struct run *run, const char *error) {
    if (run->step.command) counter_add(&run->call.stats->by_command[run->step.command->id].rejected, 1);
    stats_count_error((struct str){error, strcspn(error, " ")});
    push_counted_error(L, str_of(error == refusal.ptr ? error : wording_for_caller(L, error)));
}

/* Pushes the reply, and returns whether it is not an error. */
static bool call_command(lua_State *L) {
    struct run *run = run_in_progress(L);
    const char *error = read_command(L, &run->step);
    if (UNLIKELY(error)) {
        push_error(L, wording_for_caller(L, error));
        return false;
    }
    error = find_objection(run);
    if (UNLIKELY(error)) {
        push_refusal(L, run, error);
        return false;
    }
    execute(run);
    if (UNLIKELY(run->step.argc > LUA_MINSTACK)) lua_settop(L, 0); /* They may have filled the stack. */
    push_reply(L, &replies);
    return replies.bytes[0] != '-';
}

int nested_call(lua_State *L) { return call_command(L) ? 1 : lua_error(L); }

int nested_pcall(lua_State *L) {
    call_command(L);
    return 1;
}

int nested_is_permitted(lua_State *L) {
    struct step step = run_in_progress(L)->step;
    const char *error = read_command(L, &step);
    if (error) return raise_api_error(L, error);
    if (!step.command) return raise_api_error(L, "ERR Invalid command passed to redis.acl_check_cmd()");
    if (!command_arity_fits(step.command, step.argc))
        return raise_api_error(L, "ERR Wrong number of args for redis.acl_check_cmd()");
    lua_pushboolean(L, !caller_is_restricted(step.caller) ||
                           !user_judge(step.caller->user, step.command, step.argv, step.argc).reason);
    return 1;
}
