/* The compiled scripts that EVAL and EVALSHA run. Those that came by EVAL alone are bounded in number. */
#pragma once

#include "store/script/run.h"

/* NULL if there is none. */
const struct routine *cache_find(struct str sha1_hex);
/* Of a routine that is in the cache. */
struct str cache_source(const struct routine *routine);
/* Compiles it unless it is known. On failure it sends the error and returns NULL. */
const struct routine *cache_load(struct call *c, struct str source, bool keep);
void cache_flush(void);

/* For INFO, from any thread. */
struct cache_sizes {
    int64_t scripts, source_bytes, vm_bytes;
};
struct cache_sizes cache_sizes(void);
