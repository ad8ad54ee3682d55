/* Which scripts and functions have the flag no-writes. Admission holds no shard, so it cannot ask the cache
 * or the libraries. Any thread may use these. */
#pragma once

#include "store/script/run.h"

/* As it becomes callable, and as it ceases to be. */
void readers_add(const struct routine *routine);
void readers_remove(const struct routine *routine);

/* By SHA-1 or by name, in any letter case. False if there is no such routine. */
bool readers_have(struct str name, bool is_function);
/* For a script that need not be cached. */
bool source_declares_no_writes(struct str source);
