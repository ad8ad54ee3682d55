#include "store/engine/rules.h"

#include "store/engine/desk.h"

admission_rule *admission_rules[RULE_COUNT];
_Alignas(CACHE_LINE) atomic_uint rules_in_force;

void rule_enforce(enum rule rule, bool in_force) {
    unsigned bit = 1U << rule;
    if (in_force == !!(atomic_load(&rules_in_force) & bit)) return;
    if (in_force) {
        atomic_fetch_or(&rules_in_force, bit);
    } else {
        atomic_fetch_and(&rules_in_force, ~bit);
        desks_wake_sleepers();
    }
}

enum ruling rules_judge(const struct step *step, unsigned flags, struct buf *why) {
    if (step->caller->replays) return RULING_ALLOW;
    enum ruling outcome = RULING_ALLOW;
    for (unsigned rules = rules_now() | step->caller->rules; rules; rules &= rules - 1) {
        enum ruling ruling = admission_rules[__builtin_ctz(rules)](step, flags, why);
        if (ruling == RULING_REFUSE) return ruling;
        if (ruling == RULING_WAIT) outcome = ruling;
    }
    return outcome;
}

enum ruling ruling_pause(const struct step *step) {
    step->caller->paused = true;
    return RULING_WAIT;
}
