/* Valkey words its errors differently, and names the API `server`. Redis has no such name, so code that uses
 * it can be answered in Valkey's words without any difference from Redis. */
#pragma once

#include "store/script/values.h"

/* Pushes a copy of the table on top of the stack, whose functions know that they are Valkey's. */
void wording_push_valkey_api(lua_State *L);
/* These two are only for a function of the API, while Lua calls it. */
bool wording_is_valkeys(lua_State *L);
/* Redis's text, or Valkey's, which it leaves on the stack. The text holds nothing from a client. */
const char *wording_for_caller(lua_State *L, const char *text);

static inline int raise_api_error(lua_State *L, const char *text) {
    return raise_error(L, wording_for_caller(L, text));
}
