/* Picks out the postings of one word that have another's close by. Only the low bits of positions are
 * compared, so it errs towards yes, and the caller checks what it picks (bench/run search: long documents).
 */
#pragma once

#include "store/search/index/postings.h"

enum { NEARNESS_BATCH = 64 };

/* Set the first four. `other` is best the longer list. */
struct nearness {
    struct postings list, other;
    uint32_t nearest, width; /* The other lies `nearest` (modulo 2^32) to `nearest + width` places later. */
    uint32_t at, other_at;
};

/* Writes the next few indexes into `list`, rising, and returns how many. 0: there are no more. */
uint32_t nearness_pick(struct nearness *nearness, uint32_t picks[NEARNESS_BATCH]);
