#include "store/script/registration.h"

#include <ctype.h>

#include "store/exec/reply.h"
#include "store/script/api.h"
#include "store/script/busy.h"
#include "store/script/dialect.h"
#include "store/script/directory.h"
#include "store/script/frozen.h"
#include "store/script/wording.h"

#define LOADING_GLOBALS "loading globals" /* In the registry. */
#define GIVEN_TO "given to redis.register_function"

static struct {
    struct library *library; /* NULL between loads. */
    struct vm *vm;
    struct dict names;
} loading;

/* The stack indexes of what a registration gave, or 0. */
struct request {
    int name, callback, description;
    unsigned flags;
};

bool library_name_is_valid(struct str name) {
    for (size_t i = 0; i < name.len; i++)
        if (!isalnum((uint8_t)name.ptr[i]) && name.ptr[i] != '_') return false;
    return name.len;
}

struct str text_kept_in(struct arena *arena, struct str text) {
    return (struct str){memcpy(arena_alloc(arena, text.len), text.ptr, text.len), text.len};
}

struct str text_folded_in(struct arena *arena, struct str text) {
    char *folded = arena_alloc(arena, text.len);
    for (size_t i = 0; i < text.len; i++) folded[i] = ascii_lower(text.ptr[i]);
    return (struct str){folded, text.len};
}

static void require(lua_State *L, bool holds, const char *error) {
    if (!holds) raise_api_error(L, error);
}

static unsigned read_flags(lua_State *L, int table) {
    require(L, lua_istable(L, table),
            "ERR flags argument to redis.register_function must be a table representing function flags");
    unsigned flags = 0;
    for (int i = 1; lua_rawgeti(L, table, i), !lua_isnil(L, -1); i++, lua_pop(L, 1)) {
        int bit = 0;
        while (bit < SCRIPT_FLAG_COUNT && !str_equal_nocase(to_str(L, -1), str_of(script_flag_names[bit])))
            bit++;
        require(L, bit < SCRIPT_FLAG_COUNT, "ERR unknown flag given");
        flags |= 1U << bit;
    }
    lua_pop(L, 1);
    return flags;
}

/* Each value stays on the stack. */
static struct request read_named(lua_State *L) {
    require(L, lua_istable(L, 1),
            "ERR calling redis.register_function with a single argument is only applicable to Lua table "
            "(representing named arguments).");
    struct request request = {0};
    for (lua_pushnil(L); lua_next(L, 1); lua_pushvalue(L, -2)) {
        luaL_checkstack(L, 4, "too many arguments");
        require(L, lua_isstring(L, -2), "ERR named argument key " GIVEN_TO " is not a string");
        struct str key = to_str(L, -2);
        int value = lua_gettop(L);
        if (STR_IS(key, "function_name")) {
            require(L, lua_isstring(L, value), "ERR function_name argument " GIVEN_TO " must be a string");
            request.name = value;
        } else if (STR_IS(key, "description")) {
            require(L, lua_isstring(L, value), "ERR description argument " GIVEN_TO " must be a string");
            request.description = value;
        } else if (STR_IS(key, "callback")) {
            require(L, lua_isfunction(L, value), "ERR callback argument " GIVEN_TO " must be a function");
            request.callback = value;
        } else {
            require(L, STR_IS(key, "flags"), "ERR unknown argument " GIVEN_TO);
            request.flags = read_flags(L, value);
        }
    }
    require(L, request.name, "ERR redis.register_function must get a function name argument");
    require(L, request.callback, "ERR redis.register_function must get a callback argument");
    return request;
}

static struct request read_request(lua_State *L) {
    if (lua_gettop(L) == 1) return read_named(L);
    require(L, lua_gettop(L) == 2, "ERR wrong number of arguments to redis.register_function");
    require(L, lua_isstring(L, 1), "ERR first argument to redis.register_function must be a string");
    require(L, lua_isfunction(L, 2), "ERR second argument to redis.register_function must be a function");
    return (struct request){.name = 1, .callback = 2};
}

static int register_function(lua_State *L) {
    struct library *library = loading.library;
    require(L, library, "ERR redis.register_function can only be called on FUNCTION LOAD command");
    struct request request = read_request(L);
    struct str name = to_str(L, request.name);
    require(L, library_name_is_valid(name), ERR_LIBRARY_NAME);
    require(L, !directory_find(&loading.names, name), "ERR Function already exists in the library");
    directory_put(&loading.names, name, library);

    struct function function = {.library = library, .folded_name = text_folded_in(&library->texts, name)};
    if (request.description)
        function.description = text_kept_in(&library->texts, to_str(L, request.description));
    lua_pushvalue(L, request.callback);
    function.routine = (struct routine){loading.vm, luaL_ref(L, LUA_REGISTRYINDEX), request.flags,
                                        .is_function = true, .name = text_kept_in(&library->texts, name)};
    function.routine.is_valkeys = wording_is_valkeys(L);
    function.routine.usage = script_usage_new(function.routine.name, true);
    *VEC_PUSH(&library->functions) = function;
    return 0;
}

static void prepare_loading_globals(lua_State *L) {
    lua_newtable(L);
    api_open_basics(L);
    lua_pushcfunction(L, register_function);
    lua_setfield(L, -2, "register_function");
    refuse_missing_names(L);
    api_publish(L);
    refuse_missing_names(L);
    lua_setfield(L, LUA_REGISTRYINDEX, LOADING_GLOBALS);
}

void registration_open_vm(struct vm *vm) { vm_open(vm, prepare_loading_globals); }

/* The chunk is on top of the stack. */
static bool run_chunk(struct call *c, struct vm *vm) {
    lua_State *L = vm->L;
    lua_getfield(L, LUA_REGISTRYINDEX, LOADING_GLOBALS);
    frozen_redirect(L, LUA_GLOBALSINDEX);
    if (!c->caller->replays) busy_watch_load(L);
    bool succeeded = vm_call(vm, 0);
    busy_end_watch();
    lua_pushvalue(L, SLOT_GLOBALS);
    frozen_redirect(L, LUA_GLOBALSINDEX);
    if (succeeded) return true;

    struct buf text = {0};
    run_describe_error(L, &text);
    reply_errorf(c, "ERR Error registering functions: %s", text.ptr);
    buf_free(&text);
    return false;
}

bool registration_run(struct call *c, struct vm *vm, struct library *library, struct str code) {
    loading.library = library;
    loading.vm = vm;
    dict_init(&loading.names);
    bool compiled = dialect_load(vm->L, code, "@user_function");
    if (!compiled) reply_errorf(c, "ERR Error compiling function: %s", lua_tostring(vm->L, -1));
    bool succeeded = compiled && run_chunk(c, vm);
    directory_free(&loading.names);
    loading.library = NULL;
    vm_settle(vm);
    if (succeeded && !library->functions.count) reply_error(c, "ERR No functions registered");
    return succeeded && library->functions.count;
}
