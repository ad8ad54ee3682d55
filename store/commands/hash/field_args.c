#include "store/commands/hash/field_args.h"
#include "store/commands/shared/replies.h"

#define ERR_FIELDS_TWICE "ERR FIELDS keyword specified multiple times"
#define ERR_FIELDS_SHORT "ERR wrong number of arguments"

enum { HEAD_MAX = 6 }; /* The most arguments that stand before the names in a restated command. */

static bool refuse_unknown(struct call *c, struct str word) {
    reply_errorf(c, "ERR unknown argument: %.*s", STR_FMT(word));
    return false;
}

bool parse_field_list(struct call *c, struct named_fields *fields) {
    int64_t count;
    if (!STR_IS(c->argv[2], "FIELDS"))
        return refuse(c, "ERR Mandatory argument FIELDS is missing or not at the right position");
    if (!arg_int64_in(c, 3, 1, INT64_MAX, "ERR Number of fields must be a positive integer", &count))
        return false;
    if (count != c->argc - 4)
        return refuse(c, "ERR The `numfields` parameter must match the number of arguments");
    *fields = (struct named_fields){c->argv + 4, (size_t)count, 1};
    return true;
}

/* *at is on the word FIELDS, which a count follows, and ends on the list's last argument. */
static bool take_list(struct call *c, int *at, size_t step, const char *if_bad_count,
                      struct named_fields *fields) {
    int64_t count;
    if (!arg_int64_in(c, *at + 1, 1, INT32_MAX, if_bad_count, &count)) return false;
    int64_t last = *at + 1 + count * (int64_t)step;
    if (last >= c->argc) return refuse(c, ERR_FIELDS_SHORT);
    *fields = (struct named_fields){c->argv + *at + 2, (size_t)count, step};
    *at = (int)last;
    return true;
}

static bool arg_field_deadline(struct call *c, int index, unsigned form, int64_t *at_ms) {
    int64_t amount;
    if (!arg_int64(c, index, &amount)) return false;
    if (amount < 0) return refuse(c, "ERR invalid expire time, must be >= 0");
    if (deadline_from(form, amount, c->now_ms, at_ms) && *at_ms <= HASH_DEADLINE_MAX_MS) {
        *at_ms = MAX(*at_ms, 1);
        return true;
    }
    reply_invalid_deadline(c);
    return false;
}

static unsigned condition_named(struct str word) {
    if (STR_IS(word, "NX")) return EXPIRE_NX;
    if (STR_IS(word, "XX")) return EXPIRE_XX;
    if (STR_IS(word, "GT")) return EXPIRE_GT;
    return STR_IS(word, "LT") ? EXPIRE_LT : 0;
}

bool parse_hexpire_args(struct call *c, unsigned form, struct field_args *args) {
    *args = (struct field_args){0};
    if (!arg_field_deadline(c, 2, form, &args->deadline_ms)) return false;
    for (int i = 3; i < c->argc; i++) {
        if (!STR_IS(c->argv[i], "FIELDS")) {
            unsigned condition = condition_named(c->argv[i]);
            if (!condition) return refuse_unknown(c, c->argv[i]);
            args->given |= condition;
            continue;
        }
        if (args->fields.names) return refuse(c, ERR_FIELDS_TWICE);
        if (i + 2 >= c->argc)
            return refuse(c, "ERR FIELDS requires at least numfields and one field argument");
        if (!take_list(c, &i, 1, "ERR Parameter `numFields` should be greater than 0", &args->fields))
            return false;
    }
    if (!args->fields.names) return refuse(c, "ERR missing FIELDS argument");
    return __builtin_popcount(args->given) <= 1 || refuse(c, "ERR Multiple condition flags specified");
}

/* HGETEX and HSETEX report the first fault in argument order, which opts_parse() does not. */
struct syntax {
    size_t step;
    struct opt opts[8]; /* Ends with an empty row. */
};

#define ONLY_ONE_OF(words) "ERR Only one of " words " arguments can be specified"
#define TIME_OPT(name, last)                                                                                 \
    {                                                                                                        \
        STR_INIT(#name), DEADLINE_##name, DEADLINE_ANY_OPT, (DEADLINE_##name & DEADLINE_TIMED) != 0,         \
            ONLY_ONE_OF("EX, PX, EXAT, PXAT or " #last)                                                      \
    }
#define TIME_OPTS(last)                                                                                      \
    TIME_OPT(EX, last), TIME_OPT(PX, last), TIME_OPT(EXAT, last), TIME_OPT(PXAT, last), TIME_OPT(last, last)

static const struct syntax hgetex_syntax = {1, {TIME_OPTS(PERSIST)}};
static const struct syntax hsetex_syntax = {
    2,
    {TIME_OPTS(KEEPTTL),
     {STR_INIT("FNX"), FIELDS_NX, FIELDS_NX | FIELDS_XX, 0, ONLY_ONE_OF("FXX or FNX")},
     {STR_INIT("FXX"), FIELDS_XX, FIELDS_NX | FIELDS_XX, 0, ONLY_ONE_OF("FXX or FNX")}}};

static bool take_option(struct call *c, int *at, const struct opt *opt, struct field_args *args) {
    while (opt->bit && !str_equal_nocase(c->argv[*at], opt->word)) opt++;
    if (!opt->bit) return refuse_unknown(c, c->argv[*at]);
    if (args->given & opt->excludes) return refuse(c, opt->error);
    args->given |= opt->bit;
    if (!opt->values) return true;
    if (++*at == c->argc) return refuse(c, "ERR missing expire time");
    return arg_field_deadline(c, *at, opt->bit, &args->deadline_ms);
}

static bool parse_by(struct call *c, const struct syntax *syntax, struct field_args *args) {
    *args = (struct field_args){.deadline_ms = DEADLINE_NONE};
    for (int i = 2; i < c->argc; i++) {
        if (!STR_IS(c->argv[i], "FIELDS")) {
            if (!take_option(c, &i, syntax->opts, args)) return false;
        } else if (args->fields.names) {
            return refuse(c, ERR_FIELDS_TWICE);
        } else if (i + 1 < c->argc &&
                   !take_list(c, &i, syntax->step, "ERR invalid number of fields", &args->fields)) {
            return false;
        }
    }
    if (!args->fields.names) reply_arity_error(c);
    return args->fields.names;
}

bool parse_hgetex_args(struct call *c, struct field_args *args) { return parse_by(c, &hgetex_syntax, args); }
bool parse_hsetex_args(struct call *c, struct field_args *args) { return parse_by(c, &hsetex_syntax, args); }

struct changed_fields changed_fields_among(struct call *c, const struct named_fields *fields) {
    if (!effects_recorded() && !notify_wants_fields()) return (struct changed_fields){0};
    struct str *argv = call_scratch(c, (HEAD_MAX + fields->count * fields->step) * sizeof *argv);
    return (struct changed_fields){0, argv + HEAD_MAX};
}

static void restate(struct call *c, const struct changed_fields *changed, const struct str *head,
                    size_t head_count) {
    ASSERT(changed->names);
    struct str *argv = memcpy(changed->names - head_count, head, head_count * sizeof *head);
    effect_restate(c, argv, head_count + changed->count);
}

#define RESTATE(c, changed, ...)                                                                             \
    restate(c, changed, (const struct str[]){__VA_ARGS__}, ARRAY_LEN(((const struct str[]){__VA_ARGS__})))

void restate_as_hdel(struct call *c, const struct changed_fields *changed) {
    if (effects_recorded()) RESTATE(c, changed, STR("HDEL"), c->argv[1]);
}

void restate_as_deadline(struct call *c, const struct changed_fields *changed, int64_t deadline_ms) {
    if (!effects_recorded()) return;
    struct str count = INT_STR((int64_t)changed->count);
    if (deadline_ms == DEADLINE_NONE)
        RESTATE(c, changed, STR("HPERSIST"), c->argv[1], STR("FIELDS"), count);
    else
        RESTATE(c, changed, STR("HPEXPIREAT"), c->argv[1], INT_STR(deadline_ms), STR("FIELDS"), count);
}

void restate_hsetex(struct call *c, const struct field_args *args) {
    if (!effects_recorded()) return;
    struct changed_fields pairs = changed_fields_among(c, &args->fields);
    for (size_t i = 0; i < 2 * args->fields.count; i++) note_changed(&pairs, args->fields.names[i]);
    struct str count = INT_STR((int64_t)args->fields.count);
    /* Valkey takes options only before the fields. */
    if (args->deadline_ms != DEADLINE_NONE)
        RESTATE(c, &pairs, STR("HSETEX"), c->argv[1], STR("PXAT"), INT_STR(args->deadline_ms), STR("FIELDS"),
                count);
    else if (args->given & DEADLINE_KEEPTTL)
        RESTATE(c, &pairs, STR("HSETEX"), c->argv[1], STR("KEEPTTL"), STR("FIELDS"), count);
    else
        RESTATE(c, &pairs, STR("HSET"), c->argv[1]);
}
