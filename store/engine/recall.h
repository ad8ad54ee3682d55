/* Frees the callers whose steps are stuck behind one that holds every shard and may never end. */
#pragma once

#include "store/engine/desk.h"

void recall_init(void);
/* On the desk's thread, while `blocker` is known to stay in its handler. A caller whose steps have all been
 * answered on admission or not begun gets those answers, and `error` for the rest, and leaves its batch. Its
 * steps keep their places and do nothing. Listeners stay, and so do steps with more state than their
 * arguments, such as watches. */
void recall_callers(struct desk *desk, const struct call *blocker, const char *error);
