/* A HyperLogLog's registers packed four to three bytes, the lowest bits first. */
#pragma once

#include "store/types/hll.h"

/* False if the register was already as high. */
bool hll_dense_add(uint8_t *packed, struct hll_sample sample);
void hll_dense_merge_into(struct hll_registers *registers, const uint8_t *packed);
void hll_dense_pack(uint8_t *packed, const struct hll_registers *registers);
/* Adds to the histogram how many registers have each rank, except that one may count as two of the next
 * rank, and so on. The estimate needs only the zeros and the sum of 2^-rank. */
void hll_tally_registers(uint32_t histogram[HLL_RANKS], const struct hll_registers *registers);

enum { HLL_STRETCH = 64 };
/* Bit i is set if ranks[i] is not others[i]. Both are aligned as registers are. */
uint64_t hll_differing_ranks(const uint8_t ranks[HLL_STRETCH], const uint8_t others[HLL_STRETCH]);
