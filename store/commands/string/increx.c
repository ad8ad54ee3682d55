/* INCREX: a counter with bounds and a deadline. */
#include <float.h>

#include "store/commands/key/lifetime.h"
#include "store/commands/shared/replies.h"
#include "store/commands/string/counter.h"

enum {
    BY_INT = DEADLINE_OPT_NEXT << 0,
    BY_FLOAT = DEADLINE_OPT_NEXT << 1,
    LOWER_BOUND = DEADLINE_OPT_NEXT << 2,
    UPPER_BOUND = DEADLINE_OPT_NEXT << 3,
    SATURATE = DEADLINE_OPT_NEXT << 4,
    ONLY_FIRST_DEADLINE = DEADLINE_OPT_NEXT << 5,
};

static const struct opt_table increx_opts = {
    .opts = {{STR_INIT("BYINT"), BY_INT, BY_INT | BY_FLOAT, 1},
             {STR_INIT("BYFLOAT"), BY_FLOAT, BY_FLOAT, 1},
             {STR_INIT("LBOUND"), LOWER_BOUND, LOWER_BOUND, 1},
             {STR_INIT("UBOUND"), UPPER_BOUND, UPPER_BOUND, 1},
             {STR_INIT("SATURATE"), SATURATE, SATURATE},
             {STR_INIT("ENX"), ONLY_FIRST_DEADLINE, ONLY_FIRST_DEADLINE | DEADLINE_PERSIST},
             DEADLINE_TIMED_OPTS(false),
             DEADLINE_OPT(PERSIST, false)}};

struct increx {
    struct key key;
    struct opts opts;
    int64_t int_amount;
    long double real_amount;
    int64_t deadline_ms;
    struct entry *entry;
};

/* These two leave *value as it is if the option was not given. */
static bool int_option(const struct increx *x, unsigned bit, const char *name, int64_t *value) {
    struct call *c = x->key.call;
    int index = opts_value(&x->opts, bit);
    if (!index || parse_int64(c->argv[index], value)) return true;
    reply_errorf(c, "ERR %s is not an integer or out of range", name);
    return false;
}

static bool real_option(const struct increx *x, unsigned bit, const char *name, long double *value) {
    struct call *c = x->key.call;
    int index = opts_value(&x->opts, bit);
    if (!index || parse_long_double(c->argv[index], value)) return true;
    reply_errorf(c, "ERR %s is not a valid float", name);
    return false;
}

static bool parse_increment(struct increx *x) {
    if (!int_option(x, BY_INT, "Increment", &x->int_amount) ||
        !real_option(x, BY_FLOAT, "Increment", &x->real_amount))
        return false;
    return !isinf(x->real_amount) || refuse(x->key.call, "ERR BYFLOAT increment cannot be Infinity");
}

/* Not opts_parse(), because a bad increment is reported ahead of a syntax error further on. */
static bool parse_options(struct call *c, struct increx *x) {
    unsigned excluded = 0;
    for (int i = 2; i < c->argc;) {
        const struct opt *opt = opts_find(&increx_opts, c->argv[i++]);
        if (!opt || opt->values > c->argc - i || (opt->bit & excluded) || (opt->excludes & x->opts.given))
            return refuse(c, ERR_SYNTAX);
        excluded |= opt->excludes;
        x->opts.given |= opt->bit;
        x->opts.value_at[__builtin_ctz(opt->bit)] = i;
        i += opt->values;
        if ((opt->bit & (BY_INT | BY_FLOAT)) && !parse_increment(x)) return false;
    }
    return true;
}

static bool check_remaining_options(struct increx *x, bool bounds_in_order) {
    struct call *c = x->key.call;
    if (!bounds_in_order) return refuse(c, "ERR LBOUND can't be greater than UBOUND");
    if ((x->opts.given & ONLY_FIRST_DEADLINE) && !(x->opts.given & DEADLINE_TIMED))
        return refuse(c, "ERR ENX flag requires an expiration");
    x->deadline_ms = x->opts.given & DEADLINE_PERSIST ? DEADLINE_NONE : DEADLINE_KEEP;
    return opts_deadline(c, &x->opts, &x->deadline_ms);
}

static void store_result(const struct increx *x, struct str text, const char *event) {
    bool had_deadline = x->entry && entry_deadline_ms(x->entry) != DEADLINE_NONE;
    int64_t deadline_ms =
        had_deadline && (x->opts.given & ONLY_FIRST_DEADLINE) ? DEADLINE_KEEP : x->deadline_ms;
    bool timed = deadline_is_timed(deadline_ms);
    if (timed && deadline_has_come(x->key.call, deadline_ms)) return key_delete_restated(&x->key);

    db_set_string(&x->key, text, deadline_ms);
    effect_changed(&x->key, EVENT_STRING, event);
    if (timed) effect_changed(&x->key, EVENT_GENERIC, "expire");
    if (had_deadline && deadline_ms == DEADLINE_NONE) effect_changed(&x->key, EVENT_GENERIC, "persist");
    restate_as_set(&x->key, text, deadline_ms);
}

static void increx_int(struct call *c, struct increx *x) {
    int64_t lower = INT64_MIN, upper = INT64_MAX, old;
    if (!int_option(x, LOWER_BOUND, "LBOUND", &lower) || !int_option(x, UPPER_BOUND, "UBOUND", &upper) ||
        !check_remaining_options(x, lower <= upper) || !counter_find_int(&x->key, &x->entry, &old))
        return;

    __int128 sum = (__int128)old + x->int_amount;
    int64_t bounded = (int64_t)MIN(MAX(sum, lower), upper), applied;
    bool allowed = bounded == sum || (x->opts.given & SATURATE);
    int64_t value = allowed ? bounded : old;
    if (__builtin_sub_overflow(value, old, &applied))
        return reply_error(c, "ERR applied increment would overflow");

    if (allowed) store_result(x, INT_STR(value), "incrby");
    reply_array(c, 2);
    reply_int(c, value);
    reply_int(c, applied);
}

static void reply_real_text(struct call *c, struct str text) {
    if (c->resp == 2) return reply_bulk(c, text);
    output_raw(c->out, STR(","));
    output_raw(c->out, text);
    output_raw(c->out, STR("\r\n"));
}

static void increx_real(struct call *c, struct increx *x) {
    long double lower = -LDBL_MAX, upper = LDBL_MAX, old;
    if (!real_option(x, LOWER_BOUND, "LBOUND", &lower) || !real_option(x, UPPER_BOUND, "UBOUND", &upper) ||
        !check_remaining_options(x, lower <= upper) || !counter_find_real(&x->key, &x->entry, &old))
        return;
    if (isinf(old)) return reply_error(c, "ERR value cannot be Infinity");

    long double sum = old + x->real_amount, bounded = MIN(MAX(sum, lower), upper);
    bool allowed = (isfinite(sum) && bounded == sum) || (x->opts.given & SATURATE);
    long double value = allowed ? bounded : old;
    if (isinf(value - old)) return reply_error(c, "ERR applied increment would be Infinity");

    char space[LONG_DOUBLE_TEXT_MAX];
    struct str text = format_long_double(space, value);
    if (allowed) store_result(x, text, "incrbyfloat");
    reply_array(c, 2);
    reply_real_text(c, text);
    reply_real_text(c, format_long_double(space, value - old));
}

static void cmd_increx(struct call *c) {
    struct increx x = {.key = call_key(c, 1), .int_amount = 1};
    if (!parse_options(c, &x)) return;
    if (x.opts.given & BY_FLOAT) return increx_real(c, &x);
    increx_int(c, &x);
}
COMMAND(increx, .name = "increx", .handler = cmd_increx, .arity = -2,
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_STRING,
        .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE)},
        .docs = {
            "string", "8.8.0", "O(1)",
            "key [BYFLOAT float:double|BYINT integer:int] [SATURATE] [LBOUND lowerbound] [UBOUND upperbound] "
            "[" DEADLINE_TIMED_DOCS "|PERSIST] [ENX]",
            "Add to a number within bounds, set its deadline, and return the number and how far it moved."});
