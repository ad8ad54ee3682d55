/* Waiting for keys. A CMD_BLOCKING handler that finds nothing to take calls call_block() in place of a
 * reply. When one of the keys is written, the same handler runs again, and answers or blocks again. */
#pragma once

#include "store/exec/call.h"
#include "store/keyspace/value_type.h"

struct block_spec {
    int first_key, key_count; /* Consecutive arguments. */
    enum value_kind kind;     /* It runs again when a key holds this kind... */
    bool wakes_on_loss;       /* ...and, if set, when one is deleted or holds another. */
    bool minds_hang_up;       /* The handler asks call_waiter_has_left() itself, if it is about to take. */
    int64_t timeout_us;       /* From now; 0 is for ever. Ignored when blocking again. */
    bool null_bulk_if_nested; /* Inside MULTI it answers at once, with a null array unless this is set. */
    const struct str *argv;   /* Optional: c->argc arguments to run with next time. They are copied. */
    int64_t retry_at_ms;      /* Optional: it also runs again at this Unix time. */
};

void call_block(struct call *c, const struct block_spec *spec);
/* When it runs again: whether its client has hung up, so that what it took would be lost. A system call. */
bool call_waiter_has_left(const struct call *c);

/* Time-outs in fractional seconds and in whole milliseconds, with Redis's errors. */
bool arg_timeout_seconds(struct call *c, int index, int64_t *timeout_us);
bool arg_timeout_ms(struct call *c, int index, int64_t *timeout_us);
