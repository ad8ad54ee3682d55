/* A client's connection: bytes in, commands to its worker's batches, replies out.
 * Owner: its worker, or anyone in an alone step. */
#pragma once

#include "core/resp/request.h"
#include "net/connection/address.h"
#include "net/connection/input.h"
#include "net/connection/outgoing.h"
#include "net/server/worker.h"
#include "net/tls/session.h"

struct connection {
    struct socket socket;
    struct worker *worker;
    struct link queued;      /* In the worker's ready or want_alone. */
    struct link send_queued; /* In its want_send. */
    struct input input;
    struct request_parser parser;
    uint32_t share_limit,
        share_taken; /* Commands: how many one batch may have, and how many the latest has. */
    size_t replies_before_share;
    uint8_t single_reads_left;
    size_t counted_bytes; /* Against maxmemory-clients. */
    bool share_was_cut;   /* By a command that may block, with more to follow. */
    bool dropped;         /* What it has not been sent is thrown away. */
    int64_t active_at_us;
    int64_t over_soft_limit_at_us; /* Or 0. */
    uint64_t bytes_in, bytes_out, reads, requests, pipelines;
    struct caller caller;
    struct outgoing outgoing;
    struct tls_session *tls; /* Or NULL. */

    struct replica *replica; /* Once it has said anything of replication. */
    struct link member;      /* Of the worker's connections. */
    struct task arrival;
    union address peer;
    int64_t opened_at_us;
};

/* From any thread. It takes over `tls`, which may be NULL. */
void connection_open(struct worker *worker, int fd, const union address *peer, struct tls_session *tls);
/* Adds its share to the batch. */
void connection_admit(struct connection *connection, struct batch *batch);
void connection_send(struct connection *connection);
/* Closes it without sending what it is owed. It runs no further command. */
void connection_drop(struct connection *connection);

static inline struct connection *connection_of(const struct caller *caller) {
    return CONTAINER_OF(caller, struct connection, caller);
}

static inline size_t connection_unsent(const struct connection *connection) {
    return output_size(&connection->caller.replies) + connection->outgoing.left;
}

static inline size_t connection_held_bytes(const struct connection *connection) {
    const struct transaction *transaction = &connection->caller.transaction;
    return connection->input.capacity + transaction->bytes + transaction->watch_bytes +
           connection_unsent(connection);
}
