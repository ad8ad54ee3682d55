/* One number for each document of a segment, changed in place. NaN means none. All zeros is an empty one. */
#pragma once

#include <math.h>

#include "core/base/vec.h"
#include "store/search/index/docset.h"

struct __attribute__((packed)) sorted_number {
    float rounded;
    doc_id doc;
};

struct numbers {
    VEC(double) values;
    /* Made by a search that needs it, and dropped once many documents have changed since. */
    VEC(struct sorted_number) order;
    VEC(doc_id) changed;
};

void numbers_set(struct numbers *numbers, doc_id doc, double value);
/* Adds to `found` those of `within` whose number is from min to max. */
void numbers_mark(struct numbers *numbers, double min, double max, const struct docset *within,
                  struct docset *found);
void numbers_free(struct numbers *numbers);
size_t numbers_bytes(const struct numbers *numbers);

static inline double numbers_get(const struct numbers *numbers, uint32_t doc) {
    return doc < numbers->values.count ? numbers->values.items[doc] : NAN;
}
