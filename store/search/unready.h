/* The names of the indexes that are still taking in the keys from before them. Admission holds no shard, so
 * it cannot ask the catalogue. Any thread may use these. */
#pragma once

#include "core/base/str.h"

void unready_add(struct str name);
/* Wakes the callers that wait for it, if it was there. */
void unready_remove(struct str name);
bool unready_has(struct str name);
