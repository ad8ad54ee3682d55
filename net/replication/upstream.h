/* A replica's link to its primary, kept up by a thread of its own. */
#pragma once

#include "net/connection/address.h"
#include "net/replication/replication.h"

struct upstream_status {
    enum link_state link;
    char host[HOST_LEN_MAX + 1];
    int port;
    bool has_diverged;     /* A write failed here, so the data is no state that the primary ever had. */
    int64_t down_since_us; /* 0 if it has never been up. */
    int64_t heard_at_us, received_offset, snapshot_len, snapshot_received;
    char error[256]; /* Why it is down. */
};

struct upstream_connection {
    uint64_t id; /* As a client's. */
    int fd;      /* Only to be shown. */
    union address peer, self;
    int64_t opened_at_us, heard_at_us, bytes_in;
};

/* These from any thread. */
struct upstream_status upstream_status(void);
/* False unless one carries the stream now. */
bool upstream_connection(struct upstream_connection *connection);
/* The link is then made again. */
void upstream_cut(void);
/* While the log fails, the link counts as down. */
void upstream_note_log_error(int error);

/* In an alone step, like replication_follow(), but the other server is our replica and is asked to take over.
 * `answered` runs in an alone step, unless this server has been told to do something else by then. */
void upstream_take_turns(const char *host, int port, void (*answered)(bool agreed));
