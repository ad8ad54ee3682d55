#include "net/cluster/petition.h"

#include <pthread.h>
#include <stdio.h>

#include "core/base/clock.h"
#include "net/cluster/coordinator.h"
#include "net/cluster/tasks.h"
#include "store/engine/desk.h"

#define ERR_NO_ANSWER "CLUSTERDOWN etcd has not answered, so this may or may not take effect"

enum {
    PATIENCE_US = 20000000,
    KEPT_US = 600000000, /* After that. A caller that has hung up never collects. */
};

struct filed {
    struct petition petition;
    uint64_t caller_id, command_number; /* A rule may refuse the command while it waits. */
    int64_t deadline_us;
    bool is_heard, is_decided;
    VEC(struct id) withdrawn; /* The moves that an amendment has tried to cancel. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(struct filed) docket;

void petition_file(const struct caller *caller, const struct petition *petition) {
    pthread_mutex_lock(&lock);
    *VEC_PUSH(&docket) =
        (struct filed){*petition, caller->id, caller->commands_sent, clock_monotonic_us() + PATIENCE_US};
    pthread_mutex_unlock(&lock);
    coordinator_wake();
}

static void discard(struct filed *filed) {
    VEC_FREE(&filed->withdrawn);
    *filed = docket.items[--docket.count];
}

static PRINTF_LIKE(2) bool refuse(struct petition *petition, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(petition->refusal, sizeof petition->refusal, format, args);
    va_end(args);
    return false;
}

static void tidy_docket(void) {
    int64_t now_us = clock_monotonic_us();
    for (size_t i = docket.count; i--;) {
        struct filed *filed = &docket.items[i];
        if (now_us < filed->deadline_us) continue;
        if (!filed->is_decided) refuse(&filed->petition, ERR_NO_ANSWER);
        filed->is_decided = true;
        if (now_us - filed->deadline_us > KEPT_US) discard(filed);
    }
}

static struct filed *filed_by(const struct caller *caller) {
    VEC_EACH (filed, &docket)
        if (filed->caller_id == caller->id && filed->command_number == caller->commands_sent) return filed;
    return NULL;
}

enum petition_state petition_state(const struct caller *caller) {
    pthread_mutex_lock(&lock);
    tidy_docket();
    const struct filed *filed = filed_by(caller);
    enum petition_state state = !filed              ? PETITION_NONE
                                : filed->is_decided ? PETITION_DECIDED
                                                    : PETITION_PENDING;
    pthread_mutex_unlock(&lock);
    return state;
}

struct petition petition_collect(const struct caller *caller) {
    pthread_mutex_lock(&lock);
    struct filed *filed = filed_by(caller);
    struct petition petition = filed ? filed->petition : (struct petition){.refusal = ERR_NO_ANSWER};
    if (filed) discard(filed);
    pthread_mutex_unlock(&lock);
    return petition;
}

static int first_owner(const struct layout *layout, const struct slot_set *slots) {
    int first = 0, last;
    slots_next_run(slots, &first, &last);
    return layout->owners[first];
}

static bool is_on_the_move(const struct layout *layout, int first, int last) {
    VEC_EACH (move, &layout->moves)
        for (int slot = first; slot <= last; slot++)
            if (slot_set_has(&move->slots, slot)) return true;
    return false;
}

bool petition_may_import(struct petition *petition, const struct layout *layout, int group) {
    int source = first_owner(layout, &petition->slots);
    for (int first = 0, last; slots_next_run(&petition->slots, &first, &last); first = last + 1) {
        if (is_on_the_move(layout, first, last))
            return refuse(petition, "ERR overlapping import exists for slot range: %d-%d", first, last);
        for (int slot = first; slot <= last; slot++) {
            if (layout->owners[slot] == GROUP_NONE)
                return refuse(petition, "ERR slot has no owner: %d", slot);
            if (layout->owners[slot] != source)
                return refuse(petition, "ERR slots belong to different source nodes");
        }
    }
    if (source == group) return refuse(petition, "ERR this node is already the owner of the slot range");
    if (group == GROUP_NONE) return refuse(petition, "ERR This node is no member yet: see gyre-cluster add");
    VEC_EACH (move, &layout->moves)
        if (move_involves(move, group))
            return refuse(petition, "ERR another ASM task is already in progress");
    return true;
}

static int group_of(const struct node *node) { return node->member ? node->member->group : GROUP_NONE; }

static bool is_to_be_cancelled(const struct petition *petition, const struct node *node,
                               const struct move *move) {
    return move_involves(move, group_of(node)) &&
           (!*petition->move.text || id_equal(petition->move, move->id));
}

/* One that it tried to cancel may have been completed first. */
static bool decide_cancel(struct filed *filed, const struct node *node) {
    VEC_EACH (move, &node->view.layout.moves)
        if (is_to_be_cancelled(&filed->petition, node, move)) return false;
    enum task_state state;
    VEC_EACH (id, &filed->withdrawn)
        filed->petition.cancelled_count += tasks_state_of(*id, &state) && state == TASK_CANCELLED;
    return true;
}

static bool decide_import(struct petition *petition, const struct node *node) {
    enum task_state state;
    return tasks_state_of(petition->move, &state) ||
           !petition_may_import(petition, &node->view.layout, group_of(node));
}

bool petitions_hear(void) {
    bool has_new = false;
    pthread_mutex_lock(&lock);
    VEC_EACH (filed, &docket) {
        has_new |= !filed->is_heard;
        filed->is_heard = true;
    }
    pthread_mutex_unlock(&lock);
    return has_new;
}

void petitions_review(const struct node *node) {
    bool has_news = false;
    pthread_mutex_lock(&lock);
    tidy_docket();
    VEC_EACH (filed, &docket) {
        if (!filed->is_heard || filed->is_decided) continue;
        filed->is_decided =
            filed->petition.cancels ? decide_cancel(filed, node) : decide_import(&filed->petition, node);
        has_news |= filed->is_decided;
    }
    pthread_mutex_unlock(&lock);
    if (has_news) desks_wake_sleepers();
}

static void note_withdrawn(struct filed *filed, struct id move) {
    VEC_EACH (id, &filed->withdrawn)
        if (id_equal(*id, move)) return;
    *VEC_PUSH(&filed->withdrawn) = move;
}

static void amend_for(struct filed *filed, struct node *node) {
    const struct petition *petition = &filed->petition;
    struct layout *layout = &node->view.layout;
    if (!petition->cancels) {
        *VEC_PUSH(&layout->moves) = (struct move){petition->move, first_owner(layout, &petition->slots),
                                                  group_of(node), petition->slots};
        return;
    }
    for (size_t i = layout->moves.count; i--;) {
        struct move *move = &layout->moves.items[i];
        if (!is_to_be_cancelled(petition, node, move)) continue;
        note_withdrawn(filed, move->id);
        layout_remove_move(layout, move);
    }
}

bool petitions_amend(struct node *node) {
    bool has_amended = false;
    pthread_mutex_lock(&lock);
    VEC_EACH (filed, &docket) {
        if (has_amended || !filed->is_heard || filed->is_decided) continue;
        amend_for(filed, node);
        has_amended = true;
    }
    pthread_mutex_unlock(&lock);
    return has_amended;
}
