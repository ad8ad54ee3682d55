/* MONITOR. While anyone monitors, RULE_MONITOR is in force, and admission puts a step beside each command
 * that pushes its line. So lines arrive in the one order, and nothing is spent while nobody monitors.
 * Owner: the list of monitors changes only in a step that holds every shard. */
#pragma once

#include "store/engine/batch.h"
#include "store/engine/rules.h"

static inline bool monitor_is_on(void) { return rules_now() & 1U << RULE_MONITOR; }

void monitor_init(void);
/* For the batch's step at this index, which is to run. That step may move. */
void monitor_admit_line(struct batch *batch, size_t index);
/* Before and after a command of a script or a transaction. Each command has its line at one of the two. */
void monitor_before_nested(struct call *c, const struct step *step);
void monitor_after_nested(struct call *c, const struct step *step);
void monitor_stop(struct caller *caller);
