#include "store/script/wording.h"

static const char *const changes[][2] = {
    {"redis.", "server."},        {"This Redis command", "This Valkey command"},
    {"Redis command", "command"}, {"Lua redis lib command", "Command"},
    {"redis lib call", "call"},
};

void wording_push_valkey_api(lua_State *L) {
    int api = lua_gettop(L);
    lua_createtable(L, 0, 64);
    if (lua_getmetatable(L, api)) lua_setmetatable(L, -2);
    for (lua_pushnil(L); lua_next(L, api); lua_pop(L, 1)) {
        lua_pushvalue(L, -2);
        if (lua_iscfunction(L, -2)) {
            lua_pushboolean(L, true);
            lua_pushcclosure(L, lua_tocfunction(L, -3), 1);
        } else {
            lua_pushvalue(L, -2);
        }
        lua_rawset(L, api + 1);
    }
}

bool wording_is_valkeys(lua_State *L) { return lua_toboolean(L, lua_upvalueindex(1)); }

const char *wording_for_caller(lua_State *L, const char *text) {
    for (size_t i = 0; wording_is_valkeys(L) && i < ARRAY_LEN(changes); i++)
        if (strstr(text, changes[i][0])) return luaL_gsub(L, text, changes[i][0], changes[i][1]);
    return text;
}
