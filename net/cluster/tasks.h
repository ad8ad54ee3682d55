/* The moves that this node's group takes part in, and the latest that have ended since the node started. */
#pragma once

#include "net/cluster/node.h"

enum task_state { TASK_WAITING, TASK_RUNNING, TASK_COMPLETED, TASK_CANCELLED };

struct move_task {
    struct id id;
    struct slot_set slots;
    struct id source, target; /* The primaries. */
    bool is_import;
    enum task_state state;
    enum move_phase phase; /* While it runs. */
    int64_t retries;
    char last_error[sizeof((struct report){0}).trouble];
    int64_t created_at_ms, started_at_ms, ended_at_ms; /* Unix time when this node saw it, or -1. */
    int64_t held_us, held_since_us;
};

/* The coordinator's: once a view has taken effect, and when an import fails. */
void tasks_follow(const struct node *node);
void tasks_note_failure(struct id id, const char *reason);

/* From any thread, the latest first. */
void tasks_each(void (*visit)(const struct move_task *task, void *context), void *context);
/* False if it is unknown. */
bool tasks_state_of(struct id id, enum task_state *state);
