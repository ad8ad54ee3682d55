/* Finding a key's Bloom filter, and giving it memory. */
#pragma once

#include "store/exec/args.h"
#include "store/exec/command.h"
#include "store/exec/effect.h"
#include "store/exec/reply.h"
#include "store/types/bloom/bloom.h"

#define ERR_NO_FILTER "ERR not found"
#define ERR_FILTER_MEMORY "ERR Insufficient memory to create filter"

struct filter_request {
    double error_rate;
    int64_t capacity;
    int64_t expansion; /* 0 for a filter that does not scale. */
};

#define FILTER_CAPACITY_MAX (INT64_C(1) << 30)

/* What the settings say. */
struct filter_request filter_defaults(void);
/* NULL, with the error sent, if the key holds no filter. */
struct bloom *filter_require(const struct key *key);
/* Stores a new filter and journals that, so the caller must restate whatever else it does. NULL, with the
 * error sent, if it would not fit. */
struct bloom *filter_create(const struct key *key, struct filter_request request);
/* False if the layer would not fit. */
bool filter_grow(struct call *c, struct bloom *bloom, uint64_t capacity);
