#include "store/commands/bloom/open.h"

#include "core/base/real.h"
#include "core/config/setting.h"
#include "store/memory/budget.h"

static double default_error_rate;

static bool parse_error_rate(struct str given, struct setting_value *value, struct buf *why) {
    double rate;
    if (!parse_double(given, &rate) || rate <= 0 || rate >= 1) {
        buf_printf(why, "argument must be a number above 0 and below 1");
        return false;
    }
    buf_append(&value->text, DOUBLE_STR(MIN(rate, BLOOM_ERROR_RATE_MAX)));
    return true;
}

static void decode_error_rate(void);

SETTING(bf_error_rate, .name = "bf-error-rate", .type = SETTING_TEXT, .initial = "0.01",
        .flags = SETTING_LIVE, .parse = parse_error_rate, .stored = decode_error_rate,
        .doc = "The false-positive rate of a Bloom filter that is created without one.");
SETTING(bf_initial_size, .name = "bf-initial-size", .type = SETTING_INT, .min = 1, .max = FILTER_CAPACITY_MAX,
        .initial = "100", .flags = SETTING_LIVE,
        .doc = "The capacity of a Bloom filter that is created without one.");
SETTING(bf_expansion_factor, .name = "bf-expansion-factor", .type = SETTING_INT, .min = 0,
        .max = BLOOM_EXPANSION_MAX, .initial = "2", .flags = SETTING_LIVE,
        .doc = "The expansion of a Bloom filter that is created without one. With 0 it does not scale.");

static void decode_error_rate(void) { parse_double(setting_bf_error_rate.text, &default_error_rate); }

static const char *encoding_of(const void *value) {
    (void)value;
    return "raw";
}

static void *copy_of(const void *value) { return bloom_copy(value); }
static bool free_some_of(void *value) { return bloom_free_some(value); }

static size_t bytes_of(const void *value, size_t samples) {
    (void)samples;
    return bloom_totals(value).bytes;
}

/* Clients know a filter by this name. */
VALUE_TYPE(KIND_BLOOM, .name = "MBbloom--", .encoding = encoding_of, .copy = copy_of,
           .free_some = free_some_of, .bytes = bytes_of);

struct filter_request filter_defaults(void) {
    return (struct filter_request){default_error_rate, setting_bf_initial_size.number,
                                   setting_bf_expansion_factor.number};
}

struct bloom *filter_require(const struct key *key) {
    struct entry *entry;
    if (!db_find_kind(key, KIND_BLOOM, &entry)) return NULL;
    if (!entry) reply_error(key->call, ERR_NO_FILTER);
    return entry ? entry_value(entry) : NULL;
}

bool filter_grow(struct call *c, struct bloom *bloom, uint64_t capacity) {
    struct bloom_layer layer = bloom_plan_layer(bloom, capacity);
    return budget_could_hold(c, bloom_geometry_bytes(layer.geometry)) && bloom_grow(bloom, layer);
}

struct bloom *filter_create(const struct key *key, struct filter_request request) {
    struct call *c = key->call;
    struct bloom *bloom =
        bloom_new(MIN(request.error_rate, BLOOM_ERROR_RATE_MAX), (uint32_t)request.expansion);
    if (!filter_grow(c, bloom, (uint64_t)request.capacity)) {
        bloom_free(bloom);
        reply_error(c, ERR_FILTER_MEMORY);
        return NULL;
    }
    db_set_value(key, KIND_BLOOM, bloom, DEADLINE_NONE);
    effect_changed(key, EVENT_GENERIC, NULL);
    /* Where it is replayed the defaults may be others. */
    EFFECT_RESTATE(c, STR("BF.RESERVE"), key->name, DOUBLE_STR(request.error_rate), INT_STR(request.capacity),
                   STR("EXPANSION"), INT_STR(request.expansion));
    return bloom;
}
