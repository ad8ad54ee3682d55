/* ACL LOG: recent refusals and failed log-ins. Any worker may add to it. */
#pragma once

#include "store/access/permit.h"

struct caller;

enum denial_context { CONTEXT_TOP, CONTEXT_MULTI, CONTEXT_SCRIPT };

struct denial_report {
    enum denial_reason reason;
    enum denial_context context;
    struct str object, user_name;
    const struct caller *caller;
    const struct call *running; /* NULL on the caller's own thread, outside any handler. */
};

void denial_log_add(const struct denial_report *report);
