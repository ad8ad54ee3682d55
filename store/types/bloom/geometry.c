/* Blocks fill unevenly, so the textbook formula promises too much. This works out the real rate.
 *
 * Replicas must reach the same size, so it uses only the operations that IEEE 754 rounds exactly. */
#include "store/types/bloom/geometry.h"

#include <math.h>
#include <pthread.h>

/* A load is the mean number of probes that have set bits in a block, counted in steps. */
enum { STEPS_PER_PROBE = 2, LOADS = 96 * STEPS_PER_PROBE, VISITS_MAX = 200, WORD_BITS = 64 };

/* The share of the rate asked for that is aimed at, so that a measurement comes out below it too. */
#define AIM 0.92
/* Another probe is another cache miss, and has to save this share of the memory. */
#define PROBE_PRICE 0.1
/* About where the hashes of two items start to be equal. */
#define ERROR_RATE_MIN 1e-30

/* The chance that one probe finds all its bits set, for narrow and wide blocks. */
static double pass_rates[2][LOADS];

/* The number of visits to a block has a Poisson distribution. */
static void tabulate(void) {
    for (int load = 1; load < LOADS; load++) {
        double weight = 1, total = 0, clear = 1;
        for (int visits = 0; visits < VISITS_MAX; visits++) {
            double two_set = (1 - clear) * (1 - clear), four_set = two_set * two_set;
            pass_rates[0][load] += weight * four_set;
            pass_rates[1][load] += weight * four_set * four_set;
            total += weight;
            weight *= (double)load / STEPS_PER_PROBE / (visits + 1);
            clear *= 1 - 1.0 / WORD_BITS;
        }
        pass_rates[0][load] /= total;
        pass_rates[1][load] /= total;
    }
}

static double power(double base, int exponent) {
    double result = 1;
    while (exponent--) result *= base;
    return result;
}

/* 0 if even the lowest is too high. */
static int highest_load(const double *pass_rate, int probes, double error_rate) {
    int fitting = 0;
    for (int step = 128; step; step /= 2)
        if (fitting + step < LOADS && power(pass_rate[fitting + step], probes) <= error_rate) fitting += step;
    return fitting;
}

struct bloom_geometry bloom_geometry_for(uint64_t capacity, double error_rate) {
    static pthread_once_t tabulated = PTHREAD_ONCE_INIT;
    pthread_once(&tabulated, tabulate);
    double aim = MAX(error_rate, ERROR_RATE_MIN) * AIM;
    /* Items taken for old ones are not counted, yet weigh as much. And a small layer can be unlucky. */
    double items = (double)capacity * (1 + error_rate / 3) + 2 * sqrt((double)capacity);

    struct bloom_geometry best = {0};
    double best_words = INFINITY;
    for (int probes = 1; probes <= BLOOM_PROBES_MAX; probes++) {
        double to_beat = best_words * (1 - PROBE_PRICE);
        for (int wide = 0; wide <= 1; wide++) {
            int load = highest_load(pass_rates[wide], probes, aim), block_words = BLOOM_NARROW << wide;
            double blocks = load ? items * probes * STEPS_PER_PROBE / load : INFINITY;
            if (blocks * block_words >= to_beat) continue;
            to_beat = best_words = blocks * block_words;
            best = (struct bloom_geometry){(uint64_t)MIN(blocks, (double)BLOOM_BYTES_MAX) + 1,
                                           (uint8_t)block_words, (uint8_t)probes};
        }
        /* That is as few bits as more probes could manage. */
        if (best.probes && power(pass_rates[0][LOADS / 2], probes) <= aim) break;
    }
    return best;
}
