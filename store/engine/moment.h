/* The time at which a step takes effect. That is its batch's stamp, but a script, or a transaction that may
 * ask for the time, reads the clock afresh: it has every shard in hand, so all later steps can follow it. */
#pragma once

#include "store/exec/call.h"

/* For ops that are about to run. */
void moment_from_stamp(struct call *c, int64_t stamp_ms);
/* With every shard in hand. */
void moment_begin(struct call *c);
/* In a script or transaction. No two of those are told the same, since rate limiters use it as a name. */
int64_t moment_tell_us(void);
