#include "store/script/api.h"

#include <stdlib.h>

#include "core/base/log.h"
#include "core/base/version.h"
#include "store/script/frozen.h"
#include "store/script/nested.h"
#include "store/script/run.h"
#include "store/script/sha1.h"
#include "store/script/wording.h"

#define ERR_REPLY_ARGUMENTS "ERR wrong number or type of arguments"

static bool is_line_break(char c) { return c == '\r' || c == '\n'; }

void api_push_error_reply(lua_State *L, struct str text) {
    const char *space = memchr(text.ptr, ' ', text.len), *end = text.ptr + text.len;
    const char *message = space ? space + 1 : text.ptr;
    push_str(L, space ? (struct str){text.ptr, (size_t)(message - text.ptr)} : STR("ERR "));
    while (message < end && is_line_break(*message)) message++;
    while (message < end && is_line_break(end[-1])) end--;
    lua_pushlstring(L, message, (size_t)(end - message));
    lua_concat(L, 2);
    wrap_in_field(L, "err");
}

static bool has_one_string(lua_State *L) {
    if (lua_gettop(L) == 1 && lua_type(L, 1) == LUA_TSTRING) return true;
    push_error(L, ERR_REPLY_ARGUMENTS);
    return false;
}

static int api_error_reply(lua_State *L) {
    if (!has_one_string(L)) return 1;
    const char *text = lua_tostring(L, 1);
    api_push_error_reply(L, str_of(text + (*text == '-')));
    return 1;
}

static int api_status_reply(lua_State *L) {
    if (has_one_string(L)) wrap_in_field(L, "ok");
    return 1;
}

static int api_sha1hex(lua_State *L) {
    if (lua_gettop(L) != 1) return raise_error(L, "ERR wrong number of arguments");
    char hex[SHA1_HEX_LEN];
    sha1_hex(lua_isstring(L, 1) ? to_str(L, 1) : STR(""), hex);
    lua_pushlstring(L, hex, sizeof hex);
    return 1;
}

static int api_log(lua_State *L) {
    int argc = lua_gettop(L);
    if (argc < 2) return raise_api_error(L, "ERR redis.log() requires two arguments or more.");
    if (!lua_isnumber(L, 1)) return raise_error(L, "ERR First argument must be a number (log level).");
    int64_t level = truncate_number(lua_tonumber(L, 1));
    if (level < LOG_LEVEL_DEBUG || level > LOG_LEVEL_WARNING) return raise_error(L, "ERR Invalid log level.");
    luaL_Buffer line;
    luaL_buffinit(L, &line);
    for (int i = 2; i <= argc; i++) {
        struct str word = to_str(L, i);
        if (word.ptr && i > 2) luaL_addchar(&line, ' ');
        if (word.ptr) luaL_addlstring(&line, word.ptr, word.len);
    }
    luaL_pushresult(&line);
    log_at((enum log_level)level, "%s", lua_tostring(L, -1));
    return 0;
}

static int api_setresp(lua_State *L) {
    if (lua_gettop(L) != 1) return raise_api_error(L, "ERR redis.setresp() requires one argument.");
    int64_t resp = truncate_number(lua_tonumber(L, 1));
    if (resp != 2 && resp != 3) return raise_error(L, "ERR RESP version must be 2 or 3.");
    run_in_progress(L)->step.resp = (uint8_t)resp;
    return 0;
}

enum { REPL_NONE, REPL_AOF, REPL_REPLICA, REPL_ALL };

static int api_set_repl(lua_State *L) {
    if (lua_gettop(L) != 1) return raise_api_error(L, "ERR redis.set_repl() requires one argument.");
    int64_t targets = truncate_number(lua_tonumber(L, 1));
    if (targets & ~(int64_t)REPL_ALL)
        return raise_error(
            L, "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.");
    run_in_progress(L)->call.unjournalled = targets == REPL_NONE;
    return 0;
}

static void set_number(lua_State *L, const char *name, int value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, name);
}

void api_open_basics(lua_State *L) {
    lua_createtable(L, 0, 64);
    luaL_register(L, NULL, (const luaL_Reg[]){{"log", api_log}, {0}});
    set_number(L, "LOG_DEBUG", LOG_LEVEL_DEBUG);
    set_number(L, "LOG_VERBOSE", LOG_LEVEL_VERBOSE);
    set_number(L, "LOG_NOTICE", LOG_LEVEL_NOTICE);
    set_number(L, "LOG_WARNING", LOG_LEVEL_WARNING);

    int packed_version = 0;
    for (char *part = REDIS_VERSION; *part; part += *part == '.')
        packed_version = packed_version << 8 | (int)strtol(part, &part, 10);
    set_number(L, "REDIS_VERSION_NUM", packed_version);
    lua_pushliteral(L, REDIS_VERSION);
    lua_setfield(L, -2, "REDIS_VERSION");
}

void api_open(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"call", nested_call},
        {"pcall", nested_pcall},
        {"acl_check_cmd", nested_is_permitted},
        {"error_reply", api_error_reply},
        {"status_reply", api_status_reply},
        {"sha1hex", api_sha1hex},
        {"setresp", api_setresp},
        {"set_repl", api_set_repl},
        {0},
    };
    api_open_basics(L);
    luaL_register(L, NULL, functions);
    set_number(L, "REPL_NONE", REPL_NONE);
    set_number(L, "REPL_AOF", REPL_AOF);
    set_number(L, "REPL_SLAVE", REPL_REPLICA);
    set_number(L, "REPL_REPLICA", REPL_REPLICA);
    set_number(L, "REPL_ALL", REPL_ALL);
}

static int answer_true(lua_State *L) {
    lua_pushboolean(L, true);
    return 1;
}

static int answer_false(lua_State *L) {
    lua_pushboolean(L, false);
    return 1;
}

static int answer_nothing(lua_State *L) {
    (void)L;
    return 0;
}

/* Effects are always what is journalled, and no debugger is ever attached. */
void api_add_for_eval(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"replicate_commands", answer_true}, {"breakpoint", answer_false}, {"debug", answer_nothing}, {0}};
    luaL_register(L, NULL, functions);
}

void api_publish(lua_State *L) {
    wording_push_valkey_api(L);
    freeze(L);
    lua_setfield(L, -3, "server");
    freeze(L);
    lua_setfield(L, -2, "redis");
}
