#include "store/script/from_reply.h"

#include <math.h>

#include "core/base/real.h"
#include "store/script/api.h"

struct reader {
    lua_State *L;
    const struct output *reply;
    const char *at;
    size_t next_splice;
};

void push_counted_error(lua_State *L, struct str text) {
    api_push_error_reply(L, text);
    lua_pushboolean(L, true);
    lua_setfield(L, -2, FIELD_COUNTED);
}

static struct str read_line(struct reader *r) {
    const char *start = r->at, *end = start;
    while (*end != '\r') end++;
    r->at = end + 2;
    return (struct str){start, (size_t)(end - start)};
}

static ALWAYS_INLINE int64_t read_integer(struct reader *r) {
    const char *at = r->at;
    bool negative = *at == '-';
    uint64_t magnitude = 0;
    for (at += negative; *at != '\r'; at++) magnitude = magnitude * 10 + (uint64_t)(*at - '0');
    r->at = at + 2;
    return (int64_t)(negative ? -magnitude : magnitude);
}

static ALWAYS_INLINE struct str read_bytes(struct reader *r, size_t len) {
    struct str bytes = {r->at, len};
    if (UNLIKELY(r->next_splice < r->reply->splices.count) &&
        r->reply->bytes + r->reply->splices.items[r->next_splice].at == r->at)
        bytes = r->reply->splices.items[r->next_splice++].bytes;
    else
        r->at += len;
    r->at += 2;
    return bytes;
}

static void push_value(struct reader *r);

static void push_aggregate(struct reader *r, char type, int count) {
    lua_State *L = r->L;
    luaL_checkstack(L, 8, "reply is nested too deeply");
    lua_createtable(L, type == '*' ? count : 0, type == '*' ? 0 : count);
    for (int i = 0; i < count; i++) {
        push_value(r);
        if (type == '*') {
            lua_rawseti(L, -2, i + 1);
            continue;
        }
        if (type == '%')
            push_value(r);
        else
            lua_pushboolean(L, true);
        lua_rawset(L, -3);
    }
    if (type != '*') wrap_in_field(L, type == '%' ? "map" : "set");
}

static void push_verbatim(lua_State *L, struct str text) {
    enum { FORMAT_LEN = 3 };
    lua_pushlstring(L, text.ptr + FORMAT_LEN + 1, text.len - FORMAT_LEN - 1);
    wrap_in_field(L, "string");
    lua_pushlstring(L, text.ptr, FORMAT_LEN);
    lua_setfield(L, -2, "format");
    wrap_in_field(L, "verbatim_string");
}

static void push_line(lua_State *L, char type, struct str line) {
    double number;
    switch (type) {
    case '+':
    case '(':
        lua_createtable(L, 0, 1);
        push_str(L, line);
        lua_setfield(L, -2, type == '+' ? "ok" : "big_number");
        return;
    case '-': push_counted_error(L, line); return;
    case '#': lua_pushboolean(L, line.ptr[0] == 't'); return;
    case ',':
        lua_pushnumber(L, parse_double_leniently(line, &number) ? number : NAN);
        wrap_in_field(L, "double");
        return;
    default: lua_pushnil(L);
    }
}

static void push_value(struct reader *r) {
    char type = *r->at++;
    if (UNLIKELY(type == '|')) { /* Scripts are not shown attributes. */
        push_aggregate(r, '%', (int)read_integer(r));
        lua_pop(r->L, 1);
        type = *r->at++;
    }
    if (type != '$' && type != ':' && type != '*' && type != '%' && type != '~' && type != '=') {
        push_line(r->L, type, read_line(r));
        return;
    }
    int64_t number = read_integer(r);
    if (type == ':')
        lua_pushnumber(r->L, (double)number);
    else if (number < 0)
        lua_pushboolean(r->L, false);
    else if (type == '$')
        push_str(r->L, read_bytes(r, (size_t)number));
    else if (type == '=')
        push_verbatim(r->L, read_bytes(r, (size_t)number));
    else
        push_aggregate(r, type, (int)number);
}

void push_reply(lua_State *L, const struct output *reply) {
    ASSERT(reply->len);
    push_value(&(struct reader){L, reply, reply->bytes, 0});
}
