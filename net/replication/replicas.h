/* The servers that follow this one. Each is an ordinary connection, whose replies are filled from a snapshot
 * and then from the history, a little at a time. So one that is slow holds only a place in the history. */
#pragma once

#include <pthread.h>

#include "net/connection/connection.h"
#include "net/replication/replication.h"
#include "net/replication/transfer.h"
#include "store/history/history.h"
#include "store/persist/capture.h"

enum replica_state {
    REPLICA_INTRODUCING, /* It is a client still. */
    REPLICA_AWAITS_MARKER,
    REPLICA_AWAITS_SNAPSHOT,
    REPLICA_GETS_SNAPSHOT,
    REPLICA_ONLINE,
    REPLICA_DOOMED,
};

struct replica {
    struct connection *connection;
    /* What it has said of itself. Fixed once it is enrolled. */
    char address[HOST_LEN_MAX + 1];
    int port;
    bool knows_psync2, is_gyre, wants_only_snapshot;
    bool never_reports; /* It sent SYNC. */
    struct capture_terms terms;

    /* Under replicas_lock. */
    _Atomic enum replica_state state;
    int64_t acked_offset, synced_offset, acked_at_us;
    int snapshot_fd;
    _Atomic uint64_t snapshot_len;
    atomic_bool snapshot_grows; /* Cleared after the last length is stored. */
    struct link enrolled;

    /* Its worker's. */
    struct history_reader reader;
    uint64_t snapshot_sent, bytes_at_tick;
    bool has_header;
    char end_mark[TRANSFER_MARK_LEN]; /* For Gyre, in place of a length. */
    int silent_ticks;
    struct timer tick;
    struct link on_worker;
};

extern pthread_mutex_t replicas_lock;
extern struct link replicas; /* Those that are enrolled. */

#define REPLICAS_EACH(replica)                                                                               \
    for (struct replica * (replica) = CONTAINER_OF(replicas.next, struct replica, enrolled);                 \
         &(replica)->enrolled != &replicas;                                                                  \
         (replica) = CONTAINER_OF((replica)->enrolled.next, struct replica, enrolled))

/* Whether it holds all the data, unlike an import or a backup tool. */
static inline bool replica_is_whole(const struct replica *replica) {
    return !replica->terms.has_slots && !replica->wants_only_snapshot;
}

static inline bool replica_is_online(const struct replica *replica) {
    return replica->state == REPLICA_ONLINE && replica_is_whole(replica);
}

void replicas_init(void);
/* On its worker. It is made on first use. */
struct replica *replica_of(struct connection *connection);
/* In an alone step, on its worker. */
void replica_enroll(struct replica *replica, enum replica_state state);
/* From any thread. */
int replicas_count(void);
/* From any thread: has each look for something to send. */
void replicas_wake(void);
/* In an alone step, after the role has changed. */
void replicas_note_role(void);

/* The connection's side. False means that it must be dropped. */
bool replica_top_up(struct replica *replica);
void replica_free(struct replica *replica);
/* What it has yet to be given, beyond its replies. */
size_t replica_lag_bytes(const struct replica *replica);

/* acks.c */
/* On its worker. `synced_offset` is -1 if it has no log. */
void replica_note_ack(struct replica *replica, int64_t offset, int64_t synced_offset);
/* From any thread, without the lock: a replica has come or gone, or a setting has changed. */
void replicas_recount(void);
/* A primary's: has every replica report, unless that has been asked since this offset. */
void replicas_ask_for_acks(int64_t offset);
/* How many are fit to count for min-replicas-to-write, or -1 if that is off. */
int replicas_good_count(void);

extern _Atomic int64_t replicas_bytes_out;
