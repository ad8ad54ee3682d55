/* A replica's link to its primary, kept up by a thread of its own. */
#pragma once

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

/* From any thread. */
struct upstream_status upstream_status(void);
/* From any thread: cuts the link, which is then made again. False if it was not up. */
bool upstream_cut(void);

/* In an alone step, like replication_follow(), but the other server is our replica and is asked to take over.
 * `answered` runs in an alone step, unless this server has been told to do something else by then. */
void upstream_take_turns(const char *host, int port, void (*answered)(bool agreed));
