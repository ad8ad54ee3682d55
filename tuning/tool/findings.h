/* What is wrong with the host for this plan, why it matters and what would fix it. */
#pragma once

#include "tuning/tool/changes.h"
#include "tuning/tool/plan.h"

struct finding {
    const char *what, *why;
    /* For what gyre-tune leaves to the operator, as it is policy or cannot be undone. May be NULL. */
    const char *by_hand;
    size_t first_change, end_change;
};

struct findings {
    VEC(struct finding) list;
    struct changes changes;
};

void findings_gather(struct findings *findings, const struct host *host, const struct plan *plan);
void findings_print(const struct findings *findings);
/* As a shell script that does what changes_apply() would. */
void findings_print_commands(const struct findings *findings);
