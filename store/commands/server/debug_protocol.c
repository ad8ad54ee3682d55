/* DEBUG PROTOCOL: a sample of each type of reply. Client libraries' tests expect these very values. */
#include "store/commands/server/debug.h"
#include "store/commands/shared/replies.h"
#include "store/exec/real.h"

enum { SAMPLE_COUNT = 3 };

static void reply_big_number(struct call *c, struct str digits) {
    if (c->resp != 3) return reply_bulk(c, digits);
    output_raw(c->out, STR("("));
    output_raw(c->out, digits);
    output_raw(c->out, STR("\r\n"));
}

static void reply_numbers(struct call *c, void (*begin)(struct call *c, size_t count)) {
    begin(c, SAMPLE_COUNT);
    for (int i = 0; i < SAMPLE_COUNT; i++) {
        reply_int(c, i);
        if (begin == reply_map) reply_boolean(c, i == 1);
    }
}

static void reply_with_attribute(struct call *c) {
    if (c->resp == 3) {
        output_header(c->out, '|', 1);
        reply_bulk(c, STR("key-popularity"));
        reply_array(c, 2);
        reply_bulk(c, STR("key:123"));
        reply_int(c, 90);
    }
    reply_bulk(c, STR("Some real reply following the attribute"));
}

static void reply_with_push(struct call *c) {
    if (c->resp != 3) return reply_error(c, "ERR RESP2 is not supported by this command");
    if (c->nested) return reply_error(c, "ERR a push cannot be part of another reply");
    reply_bulk(c, STR("Some real reply following the push reply"));
    output_header(c->out, '>', 2);
    reply_bulk(c, STR("server-cpu-usage"));
    reply_int(c, 42);
}

static void cmd_debug_protocol(struct call *c) {
    struct str type = c->argv[2];
    if (STR_IS(type, "STRING")) return reply_bulk(c, STR("Hello World"));
    if (STR_IS(type, "INTEGER")) return reply_int(c, 12345);
    if (STR_IS(type, "DOUBLE")) return reply_double(c, 3.141);
    if (STR_IS(type, "BIGNUM")) return reply_big_number(c, STR("1234567999999999999999999999999999999"));
    if (STR_IS(type, "NULL")) return reply_null(c);
    if (STR_IS(type, "ARRAY")) return reply_numbers(c, reply_array);
    if (STR_IS(type, "SET")) return reply_numbers(c, reply_set);
    if (STR_IS(type, "MAP")) return reply_numbers(c, reply_map);
    if (STR_IS(type, "ATTRIB")) return reply_with_attribute(c);
    if (STR_IS(type, "PUSH")) return reply_with_push(c);
    if (STR_IS(type, "VERBATIM")) return reply_verbatim(c, STR("This is a verbatim\nstring"));
    if (STR_IS(type, "TRUE") || STR_IS(type, "FALSE")) return reply_boolean(c, STR_IS(type, "TRUE"));
    reply_error(c, "ERR Wrong protocol type name. Please use one of the following: "
                   "string|integer|double|bignum|null|array|set|map|attrib|push|verbatim|true|false");
}
DEBUG_COMMAND_WITH(protocol, "protocol", 3,
                   "<STRING|INTEGER|DOUBLE|BIGNUM|NULL|ARRAY|SET|MAP|ATTRIB|PUSH|VERBATIM|TRUE|FALSE>",
                   "Send a sample of this type of reply.", .span = SPAN_CALLER);
