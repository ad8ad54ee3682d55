/* Reasons to refuse or delay a command that come and go. Each is declared beside its cause, and costs nothing
 * until it is put in force, for the whole server or in one caller's `rules`:
 *
 *     ADMISSION_RULE(RULE_LOADING) { ... buf_printf(why, "LOADING ..."); return RULING_REFUSE; }
 *
 * A rule runs on any thread. `flags` are the command's; for EXEC, those of what it would run. */
#pragma once

#include <stdatomic.h>

#include "core/base/buf.h"

struct step;

/* In the order in which they are asked, which is Redis's. */
enum rule {
    RULE_MEMORY,
    RULE_SAVE_FAILED,
    RULE_LOG_FAILED,
    RULE_FEW_REPLICAS,
    RULE_READ_ONLY,
    RULE_SUBSCRIBED,
    RULE_STALE,
    RULE_LOADING,
    RULE_BUSY,
    RULE_MONITOR,
    RULE_PAUSE,
    RULE_HANDOVER,
    RULE_AWAITS_STOP,
    RULE_LOG_BACKLOG,
    RULE_SNAPSHOT_BACKLOG,
    RULE_COUNT,
};

enum ruling {
    RULING_ALLOW,
    RULING_REFUSE,
    RULING_WAIT, /* The caller sleeps until desks_wake_sleepers(), or until the rule is lifted. */
};

typedef enum ruling admission_rule(const struct step *step, unsigned flags, struct buf *why);

extern admission_rule *admission_rules[RULE_COUNT];
extern atomic_uint rules_in_force;

#define ADMISSION_RULE(rule)                                                                                 \
    static admission_rule judge_##rule;                                                                      \
    AT_START(register_##rule) { admission_rules[rule] = judge_##rule; }                                      \
    static enum ruling judge_##rule(__attribute__((unused)) const struct step *step,                         \
                                    __attribute__((unused)) unsigned flags,                                  \
                                    __attribute__((unused)) struct buf *why)

/* These never object to a command that cannot write, so they cost reads nothing. */
#define RULES_FOR_WRITES                                                                                     \
    (1U << RULE_MEMORY | 1U << RULE_SAVE_FAILED | 1U << RULE_LOG_FAILED | 1U << RULE_FEW_REPLICAS |          \
     1U << RULE_READ_ONLY | 1U << RULE_HANDOVER | 1U << RULE_LOG_BACKLOG | 1U << RULE_SNAPSHOT_BACKLOG)

/* From any thread. */
void rule_enforce(enum rule rule, bool in_force);
/* The first refusal. It outranks any wait, because a script goes on where a client would wait. */
enum ruling rules_judge(const struct step *step, unsigned flags, struct buf *why);
/* RULING_WAIT, for a rule that may outlast a client's patience. */
enum ruling ruling_pause(const struct step *step);

/* Relaxed: a rule that is set outside an alone step takes effect a moment later, which each can bear. */
static inline unsigned rules_now(void) { return atomic_load_explicit(&rules_in_force, memory_order_relaxed); }
