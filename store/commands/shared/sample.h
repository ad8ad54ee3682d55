/* Fair random picks from a collection, and the arguments and reply of SRANDMEMBER and its kin. */
#pragma once

#include "store/exec/call.h"
#include "store/exec/command.h"
#include "store/types/dict.h"

/* A pick is a reference in `table` or, without one, a position below `size`. */
struct population {
    size_t size;
    const struct table *table;
    const struct pool *pool; /* Optional: what the references point into, to prefetch. */
    bool fills_pool;         /* Every record there is an element. */
};

/* `dict` is NULL for a collection that is picked from by position. */
static inline struct population population_of(size_t size, const struct dict *dict) {
    return (struct population){size, dict ? &dict->table : NULL, dict ? &dict->pool : NULL, dict};
}

/* Whether decoding a packed collection once beats seeking in it for each pick. */
static inline bool sample_suits_decoding(const struct population *from, uint64_t picks) {
    return !from->table && picks > 4 && picks > from->size / 32;
}

struct sample_args {
    bool counted; /* Otherwise the reply is one bare element. */
    bool repeats; /* The count was negative. */
    bool paired;  /* Each element comes with its value or score. */
    uint64_t count;
};

/* Reads "key [count [WORD]]". `pair_word` is NULL for a command that has none. */
bool arg_sample(struct call *c, const char *pair_word, struct sample_args *args);

/* Writes one element and, if `paired`, its value after it. Never an array header. */
typedef void sample_writer(struct call *c, void *context, uint32_t pick, bool paired);

/* The whole reply. A missing key is a population of size 0. */
void reply_sample(struct call *c, const struct sample_args *args, const struct population *from,
                  sample_writer *write, void *context);

/* The population is not empty. `luck` is a random number. */
uint32_t sample_one(const struct population *from, uint64_t luck);
/* For the prefetch hook of a command that picks one item of this dict by call_luck(), and perhaps removes it.
 */
bool sample_look_ahead(struct lookahead *ahead, const struct dict *dict, bool removes);
/* `count` different picks, in scratch memory, every selection and order equally likely. A count of the
 * whole population gives it in its own order. */
uint32_t *sample_distinct(struct call *c, const struct population *from, size_t count);
/* All the other picks of a population that fills its pool, in the order of their memory. */
uint32_t *sample_complement(struct call *c, const struct population *from, const uint32_t *picks,
                            size_t count);
