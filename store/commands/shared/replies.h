/* Replies that several families of commands need. */
#pragma once

#include "store/exec/reply.h"

/* For a parser that returns false once it has sent its error. */
static inline bool refuse(struct call *c, const char *error) {
    reply_error(c, error);
    return false;
}

/* In RESP2 it is 1 or 0. */
static inline void reply_boolean(struct call *c, bool truth) {
    static const char replies[2][2][5] = {{":0\r\n", ":1\r\n"}, {"#f\r\n", "#t\r\n"}};
    output_raw(c->out, (struct str){replies[c->resp == 3][truth], 4});
}
