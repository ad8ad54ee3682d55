#include "store/script/run.h"

#include "store/cluster/routes.h"
#include "store/engine/moment.h"
#include "store/engine/rules.h"
#include "store/exec/reply.h"
#include "store/observe/timing.h"
#include "store/script/busy.h"
#include "store/script/nested.h"
#include "store/script/to_reply.h"

const char *const script_flag_names[SCRIPT_FLAG_COUNT] = {"no-writes", "allow-oom", "allow-stale",
                                                          "no-cluster", "allow-cross-slot-keys"};

static struct run current;

struct run *run_in_progress(lua_State *L) {
    if (UNLIKELY(!current.routine)) raise_error(L, "ERR this can only be called inside a script invocation");
    return &current;
}

void run_describe_error(lua_State *L, struct buf *text) {
    if (lua_istable(L, -1)) {
        push_raw_field(L, -1, "err");
        buf_printf(text, "%s", lua_isstring(L, -1) ? lua_tostring(L, -1) : "ERR unknown error");
        lua_pop(L, 1);
    } else if (lua_isboolean(L, -1)) {
        buf_printf(text, "ERR %s", lua_toboolean(L, -1) ? "true" : "false");
    } else {
        buf_printf(text, "ERR %s", lua_isstring(L, -1) ? lua_tostring(L, -1) : luaL_typename(L, -1));
    }
}

static NOINLINE void reply_failure(struct call *c, const struct routine *routine) {
    lua_State *L = routine->vm->L;
    struct buf text = {0};
    run_describe_error(L, &text);
    buf_printf(&text, " script: %.*s", STR_FMT(routine->name));
    if (vm_error_place.line) buf_printf(&text, ", on %s:%d.", vm_error_place.source, vm_error_place.line);
    reply_script_error(c, L, text.ptr);
    buf_free(&text);
}

/* A script that declares its flags is refused before it starts, or not at all. */
static bool may_start(struct call *c, unsigned flags) {
    if (flags & SCRIPT_NO_CLUSTER && routes.enabled) {
        reply_error(c, "ERR Can not run script on cluster, 'no-cluster' flag is set.");
        return false;
    }
    bool will_write = !(flags & (SCRIPT_UNDECLARED | SCRIPT_NO_WRITES));
    if (LIKELY(!will_write && !(rules_now() & 1U << RULE_STALE))) return true;
    struct buf why = {0};
    if (nested_rules_allow(&current, will_write ? CMD_WRITE | CMD_DENYOOM : 0, &why) && will_write &&
        c->command->flags & CMD_READONLY)
        buf_printf(&why, "ERR Can not execute a script with write flag using *_ro command.");
    if (!why.len) return true;
    reply_error(c, why.ptr);
    buf_free(&why);
    return false;
}

static void push_list(lua_State *L, const struct str *items, int count) {
    lua_createtable(L, count, 0);
    for (int i = 0; i < count; i++) {
        push_str(L, items[i]);
        lua_rawseti(L, -2, i + 1);
    }
}

/* A function gets the list as an argument, a script as a global. */
static void pass_list(const struct routine *routine, enum vm_slot name, const struct str *items, int count) {
    lua_State *L = routine->vm->L;
    if (!routine->is_function) lua_pushvalue(L, name);
    push_list(L, items, count);
    if (!routine->is_function) lua_rawset(L, SLOT_GLOBALS);
}

static void run_to_the_end(struct call *c, const struct routine *routine, int key_count) {
    struct vm *vm = routine->vm;
    lua_rawgeti(vm->L, LUA_REGISTRYINDEX, routine->ref);
    pass_list(routine, SLOT_KEYS, c->argv + 3, key_count);
    pass_list(routine, SLOT_ARGV, c->argv + 3 + key_count, c->argc - 3 - key_count);

    uint64_t start = clock_ticks();
    busy_watch_run(&current);
    bool succeeded = vm_call(vm, routine->is_function ? 2 : 0);
    busy_end_watch();
    if (LIKELY(succeeded))
        reply_lua_value(c, vm->L, current.step.resp);
    else
        reply_failure(c, routine);
    script_usage_add(routine->usage, timing_ns_between(start, clock_ticks()), c->failed);
}

void routine_run(struct call *c, const struct routine *routine, int key_count) {
    if (!c->nested) moment_begin(c);
    current.routine = routine;
    current.outer = c;
    current.step = *c->step;
    current.step.bundle = NULL;
    current.step.resp = 2;
    current.read_only = c->command->flags & CMD_READONLY || routine->flags & SCRIPT_NO_WRITES;
    current.wrote = false;
    current.slot = -1;
    nested_begin(&current);
    if (may_start(c, routine->flags)) run_to_the_end(c, routine, key_count);
    nested_end();
    vm_settle(routine->vm);
    current.routine = NULL;
}
