/* A few large blocks that wait to be used again, by any thread. The allocator hands a freed block only to the
 * thread that made it, so values that are overwritten through another thread would each take fresh pages
 * (bench/run: large values, 2 shards). All are in MEM_BUFFERS. */
#pragma once

#include "core/base/base.h"

enum { SPARE_BYTES_MIN = 32 << 10 };

/* Keeps the block or frees it. `used` is how much of it was in use. */
void spares_give(void *block, size_t used);
/* One that holds `size`, and of which about as much was in use. Or NULL. */
void *spares_take(size_t size);
void spares_free(void);
