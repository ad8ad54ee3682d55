/* The flags that scripts and functions declare. Admission holds no shard, so it cannot ask the cache or the
 * libraries. Any thread may use these. */
#pragma once

#include "store/script/run.h"

/* As it becomes callable, and as it ceases to be. */
void declared_add(const struct routine *routine);
void declared_remove(const struct routine *routine);

/* By SHA-1 or by name, in any letter case. SCRIPT_UNDECLARED if there is no such routine. */
unsigned declared_for(struct str name, bool is_function);
/* For a script that need not be cached. */
unsigned declared_in_source(struct str source);
