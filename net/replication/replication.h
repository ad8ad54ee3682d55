/* This server's place in replication. store/history/history.h explains ids and offsets. */
#pragma once

#include "net/link/link.h"
#include "store/history/position.h"

#define ERR_ROLE_CHANGED                                                                                     \
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"

enum { HOST_LEN_MAX = 255 };

enum link_state {
    LINK_NONE, /* It is a primary. */
    LINK_CONNECTING,
    LINK_SYNCING,
    LINK_UP,
    LINK_HALTED, /* It met something that it cannot apply, and waits to be told to follow again. */
};

struct replication_status {
    enum link_state link;
    char host[HOST_LEN_MAX + 1];
    int port;
    /* False until it first has a replica or has synced, or loads a position that a clean stop saved. While it
     * is false the offset does not move. */
    bool has_history;
    char id[HISTORY_ID_LEN + 1];
    int64_t offset; /* Of what has been applied here. */
    /* The history that this one continues, up to previous_end; which is -1 if there is none. */
    char previous_id[HISTORY_ID_LEN + 1];
    int64_t previous_end;
};

/* From any thread. On a primary, the offset covers every write that has been answered. */
struct replication_status replication_status(void);

bool replication_follows(const char *host, int port);

/* These run in an alone step: from another thread, through gate_run_and_wait(). */
/* Does nothing if it follows that server already, unless it has halted. Nothing from an earlier primary is
 * applied after either returns. */
void replication_follow(const char *host, int port);
void replication_lead(void);

/* The credentials, TLS and time-out for links to other servers, copied from the settings. */
struct link_settings {
    struct buf user, password;
    struct buf own_address; /* What it announces; empty if that is left to the other side. */
    struct buf group;       /* A cluster node's. Its primary's address may have passed to a stranger. */
    int own_port;
    struct peer_options options;
};
/* In an alone step. */
void link_settings_read(struct link_settings *settings);
void link_settings_free(struct link_settings *settings);

/* Set at start-up by whatever chooses the role itself. REPLICAOF and FAILOVER are then refused, and CONFIG
 * REWRITE records no primary. */
extern bool replication_is_managed;

bool replication_is_host(struct str text);

/* Once, after the workers have started and before the data is loaded. */
void replication_start(void);
