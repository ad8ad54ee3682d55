#include "net/replication/handover.h"

#include "core/base/clock.h"
#include "core/order/gate.h"
#include "store/engine/rules.h"
#include "store/keyspace/chores.h"

static struct link handovers = {&handovers, &handovers};

ADMISSION_RULE(RULE_HANDOVER) {
    return flags & (CMD_WRITE | CMD_MAY_WRITE) ? ruling_pause(step) : RULING_ALLOW;
}

static void look(struct gate_job *job) {
    (void)job;
    LINK_EACH (link, &handovers) {
        struct handover *handover = CONTAINER_OF(link, struct handover, member);
        if (handover->is_decided) continue;
        /* Only now is the transaction that began it in the history. */
        bool is_first_look = handover->offset < 0;
        if (is_first_look) handover->offset = history_offset();
        bool is_ready = handover->is_ready(handover);
        if (is_first_look && !is_ready) replicas_ask_for_acks(handover->offset);
        if (!is_ready && clock_monotonic_us() < handover->deadline_us) continue;
        handover->is_decided = true;
        handovers_look_again(); /* The others later: this one may change the list. */
        return handover->go_on(is_ready);
    }
}

void handovers_look_again(void) {
    static struct gate_job job = {look};
    if (rules_now() & 1U << RULE_HANDOVER) gate_post(&job);
}

static void on_deadline(struct timer *timer) {
    (void)timer;
    handovers_look_again();
}

void handover_begin(struct handover *handover, int64_t timeout_ms) {
    handover->is_begun = true;
    handover->is_decided = false;
    handover->offset = -1;
    handover->deadline_us =
        timeout_ms ? clock_monotonic_us() + MIN(timeout_ms, INT64_MAX / 4000) * 1000 : INT64_MAX;
    handover->timer.fire = on_deadline;
    if (timeout_ms) loop_set_timer(workers[0].loop, &handover->timer, handover->deadline_us);
    link_append(&handovers, &handover->member);
    rule_enforce(RULE_HANDOVER, true);
    handovers_look_again();
}

void handover_end(struct handover *handover) {
    if (!handover->is_begun) return;
    handover->is_begun = false;
    loop_clear_timer(workers[0].loop, &handover->timer);
    link_remove(&handover->member);
    rule_enforce(RULE_HANDOVER, !link_alone(&handovers));
    chores_reschedule_all();
}

/* Our request for reports follows the offset, and a replica that lacked it would need a full sync. Gyre
 * counts it in its answer. Redis does not, but has read it by then. */
bool replica_has_caught_up(const struct replica *replica, int64_t offset) {
    return replica->acked_offset >= (replica->is_gyre ? history_offset() : offset);
}

bool replicas_lag_behind(int64_t offset) {
    bool lag = false;
    pthread_mutex_lock(&replicas_lock);
    REPLICAS_EACH(replica)
    lag |= replica_is_online(replica) && !replica->never_reports && !replica_has_caught_up(replica, offset);
    pthread_mutex_unlock(&replicas_lock);
    return lag;
}
