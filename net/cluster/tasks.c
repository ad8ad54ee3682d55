#include "net/cluster/tasks.h"

#include <pthread.h>
#include <stdio.h>

#include "core/base/clock.h"

enum { ENDED_TASKS_KEPT = 32 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(struct move_task) tasks; /* The oldest first. */

static struct move_task *find(struct id id) {
    VEC_EACH (task, &tasks)
        if (id_equal(task->id, id)) return task;
    return NULL;
}

static bool has_ended(const struct move_task *task) { return task->state >= TASK_COMPLETED; }

static void note_hold(struct move_task *task, bool holds, int64_t now_us) {
    if (task->held_since_us) task->held_us += now_us - task->held_since_us;
    task->held_since_us = holds ? now_us : 0;
}

static void follow_move(const struct node *node, const struct move *move, int64_t now_ms) {
    const struct layout *layout = &node->view.layout;
    struct move_task *task = find(move->id);
    if (!task) {
        task = VEC_PUSH(&tasks);
        *task = (struct move_task){.id = move->id,
                                   .slots = move->slots,
                                   .is_import = move->to == node->member->group,
                                   .created_at_ms = now_ms,
                                   .started_at_ms = -1,
                                   .ended_at_ms = -1};
    }
    task->source = layout->groups.items[move->from].primary;
    task->target = layout->groups.items[move->to].primary;
    if (layout_move_of(layout, move->to) != move) return;
    if (task->state == TASK_WAITING) task->started_at_ms = now_ms;
    task->state = TASK_RUNNING;
    task->phase = move->phase;
    note_hold(task, move->phase >= MOVE_CLOSING, node->now_us);
}

/* A move takes all its slots or none, so one of them tells how it ended. */
static void end_task(const struct node *node, struct move_task *task, int64_t now_ms) {
    int first = 0, last;
    bool owns = node->member && slots_next_run(&task->slots, &first, &last) &&
                node->view.layout.owners[first] == node->member->group;
    task->state = owns == task->is_import ? TASK_COMPLETED : TASK_CANCELLED;
    task->ended_at_ms = now_ms;
    note_hold(task, false, node->now_us);
}

static void forget_oldest(void) {
    size_t ended = 0, kept = 0;
    VEC_EACH (task, &tasks) ended += has_ended(task);
    if (ended <= ENDED_TASKS_KEPT) return;
    VEC_EACH (task, &tasks) {
        if (has_ended(task) && ended > ENDED_TASKS_KEPT)
            ended--;
        else
            tasks.items[kept++] = *task;
    }
    tasks.count = kept;
}

void tasks_follow(const struct node *node) {
    int64_t now_ms = clock_unix_us() / 1000;
    pthread_mutex_lock(&lock);
    forget_oldest();
    VEC_EACH (move, &node->view.layout.moves)
        if (node->member && move_involves(move, node->member->group)) follow_move(node, move, now_ms);
    VEC_EACH (task, &tasks)
        if (!has_ended(task) && !layout_move(&node->view.layout, task->id)) end_task(node, task, now_ms);
    pthread_mutex_unlock(&lock);
}

void tasks_note_failure(struct id id, const char *reason) {
    pthread_mutex_lock(&lock);
    struct move_task *task = find(id);
    if (task) {
        task->retries++;
        snprintf(task->last_error, sizeof task->last_error, "%s", reason);
    }
    pthread_mutex_unlock(&lock);
}

void tasks_each(void (*visit)(const struct move_task *task, void *context), void *context) {
    pthread_mutex_lock(&lock);
    for (size_t i = tasks.count; i--;) visit(&tasks.items[i], context);
    pthread_mutex_unlock(&lock);
}

bool tasks_state_of(struct id id, enum task_state *state) {
    pthread_mutex_lock(&lock);
    const struct move_task *task = find(id);
    if (task) *state = task->state;
    pthread_mutex_unlock(&lock);
    return task;
}
