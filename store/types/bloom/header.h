/* All of a Bloom filter but its bits, as the bytes that snapshots and BF.SCANDUMP begin with. */
#pragma once

#include "core/base/buf.h"
#include "store/types/bloom/bloom.h"

void bloom_write_header(const struct bloom *bloom, struct buf *out);
/* How many bytes of bits the filter has, or 0 if this is no sound header. */
uint64_t bloom_check_header(struct str header);
/* From a sound header, with every bit clear. NULL if there is no memory for it. */
struct bloom *bloom_of_header(struct str header);
