/* Holds writes back until replicas have caught up: before a failover, and before a stop.
 * Everything here runs in an alone step, unless it says otherwise. */
#pragma once

#include "net/replication/replicas.h"

struct handover {
    bool (*is_ready)(const struct handover *handover);
    /* Called once. Writes wait until handover_end(). */
    void (*go_on)(bool is_ready);

    int64_t offset; /* Where the writes stopped. */
    int64_t deadline_us;
    bool is_begun, is_decided;
    struct timer timer;
    struct link member;
};

/* A time-out of 0 is none. */
void handover_begin(struct handover *handover, int64_t timeout_ms);
void handover_end(struct handover *handover);
/* From any thread, when a replica has reported or gone. */
void handovers_look_again(void);
/* With replicas_lock. The writes stopped at this offset. */
bool replica_has_caught_up(const struct replica *replica, int64_t offset);
/* Whether any replica that is online lacks something before this offset. */
bool replicas_lag_behind(int64_t offset);
