/* SRANDMEMBER and SPOP. Every member is exactly as likely as any other. */
#include "store/commands/set/open.h"
#include "store/commands/shared/sample.h"
#include "store/exec/args.h"

enum { RESTATED_MAX = 1024, FEW_KEPT_SHARE = 4 };

struct picker {
    const struct set *set;
    struct population population;
    struct packed_item *decoded; /* Optional: every member, by position. */
};

static struct picker picker_for(struct call *c, const struct set *set, uint64_t picks) {
    struct picker picker = {set, population_of(set_count(set), set_dict(set))};
    if (sample_suits_decoding(&picker.population, picks) && set_encoding(set) != SET_INTSET) {
        picker.decoded = call_scratch(c, picker.population.size * sizeof *picker.decoded);
        struct set_iter iter;
        set_iter_start(&iter, set);
        set_iter_read(&iter, picker.decoded, picker.population.size);
    }
    return picker;
}

static struct packed_item member_at(const struct picker *picker, uint32_t pick) {
    return picker->decoded ? picker->decoded[pick] : set_at(picker->set, pick);
}

static void reply_pick(struct call *c, void *picker, uint32_t pick, bool paired) {
    (void)paired;
    reply_item(c, member_at(picker, pick));
}

static bool prefetch_pick(struct lookahead *ahead, bool removes) {
    const struct dict *dict = set_dict(ahead->value);
    return dict ? sample_look_ahead(ahead, dict, removes) : prefetch_set(ahead);
}

static bool prefetch_draw(struct lookahead *ahead) { return prefetch_pick(ahead, false); }
static bool prefetch_pop(struct lookahead *ahead) { return prefetch_pick(ahead, true); }

static void cmd_srandmember(struct call *c) {
    struct sample_args args;
    struct open_set s;
    if (!arg_sample(c, NULL, &args) || !open_set(c, 1, &s)) return;
    struct picker picker = picker_for(c, s.set, args.count);
    reply_sample(c, &args, &picker.population, reply_pick, &picker);
}
SET_COMMAND(srandmember, .handler = cmd_srandmember, .arity = -2, .flags = CMD_READONLY,
            .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)}, .prefetch = prefetch_draw,
            .tips = "nondeterministic_output",
            .docs = {"set", "1.0.0", "O(1) per member returned", "key [count:int]",
                     "Draw members of a set at random. A negative count allows repeats."});

static void restate_as_srem(struct call *c, const struct picker *picker, const uint32_t *picks,
                            size_t count) {
    size_t most = MIN(count, (size_t)RESTATED_MAX);
    struct str *argv = call_scratch(c, (2 + most) * sizeof *argv);
    char *digits = call_scratch(c, most * INT64_TEXT_MAX);
    argv[0] = STR("SREM");
    argv[1] = c->argv[1];
    for (size_t done = 0; done < count; done += most) {
        size_t batch = MIN(count - done, most);
        for (size_t i = 0; i < batch; i++)
            argv[2 + i] = packed_str_in(digits + i * INT64_TEXT_MAX, member_at(picker, picks[done + i]));
        effect_restate(c, argv, 2 + batch);
    }
}

/* False if the reply is too large. */
static bool announce_picks(struct call *c, const struct picker *picker, const uint32_t *picks, size_t count) {
    for (size_t i = 0; i < count && !reply_overflowed(c); i++) {
        if (count > 1 && picker->population.pool)
            pool_prefetch_ahead(picker->population.pool, picks, count, i);
        reply_item(c, member_at(picker, picks[i]));
    }
    if (reply_overflowed(c)) return false;
    if (effects_recorded()) restate_as_srem(c, picker, picks, count);
    return true;
}

static void pop_picks(struct call *c, struct open_set *s, const struct picker *picker, uint32_t *picks,
                      size_t count) {
    if (!announce_picks(c, picker, picks, count)) return;
    set_remove_picks(&s->set, picks, count);
    commit_set(s, "spop");
}

/* Not while a snapshot is reading the set, which must then stay. */
static bool suits_rebuilding(const struct set *set, size_t count) {
    return set_dict(set) && !set_dict(set)->observer && (set_count(set) - count) * FEW_KEPT_SHARE < count;
}

/* Draws the members that stay, and makes a new set of them (bench/run: SPOP of nearly all). */
static void pop_most(struct call *c, struct open_set *s, const struct picker *picker, size_t count) {
    size_t kept_count = picker->population.size - count;
    reply_expect_dict(c, set_dict(s->set), count);
    const uint32_t *kept = sample_distinct(c, &picker->population, kept_count);
    if (!announce_picks(c, picker, sample_complement(c, &picker->population, kept, kept_count), count))
        return;
    struct set *old = s->set;
    s->set = set_new_large(kept_count);
    for (size_t i = 0; i < kept_count; i++) {
        struct packed_item member = set_at(old, kept[i]);
        set_add_batch(&s->set, &member, 1, true);
    }
    commit_set(s, "spop");
    db_discard(&s->key, KIND_SET, old);
}

static void pop_all(struct call *c, struct open_set *s) {
    reply_members(c, s->set);
    if (reply_overflowed(c)) return;
    effect_changed(&s->key, EVENT_SET, "spop");
    db_delete(&s->key);
    effect_changed(&s->key, EVENT_GENERIC, "del");
    EFFECT_RESTATE(c, STR("DEL"), s->key.name);
}

static void cmd_spop(struct call *c) {
    bool counted = c->argc > 2;
    int64_t count = 1;
    struct open_set s;
    if (c->argc > 3) {
        reply_error(c, ERR_SYNTAX);
        return;
    }
    if (counted && !arg_int64_in(c, 2, 0, INT64_MAX, ERR_NOT_POSITIVE, &count)) return;
    if (!open_set(c, 1, &s)) return;

    if (!s.set && !counted) {
        reply_null(c);
    } else if (!s.set || !count) {
        reply_set(c, 0);
    } else if (counted && (size_t)count >= set_count(s.set)) {
        pop_all(c, &s);
    } else if (counted) {
        struct picker picker = picker_for(c, s.set, (size_t)count);
        reply_set(c, (size_t)count);
        if (suits_rebuilding(s.set, (size_t)count)) return pop_most(c, &s, &picker, (size_t)count);
        pop_picks(c, &s, &picker, sample_distinct(c, &picker.population, (size_t)count), (size_t)count);
    } else {
        struct picker picker = picker_for(c, s.set, 1);
        uint32_t pick = sample_one(&picker.population, call_luck(c));
        pop_picks(c, &s, &picker, &pick, 1);
    }
}
SET_COMMAND(spop, .handler = cmd_spop, .arity = -2, .flags = CMD_WRITE | CMD_FAST,
            .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE)}, .prefetch = prefetch_pop,
            .tips = "nondeterministic_output",
            .docs = {"set", "1.0.0", "O(1) per member returned", "key [count:int]",
                     "Draw members of a set at random, and take them out."});
