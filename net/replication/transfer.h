/* Receives the snapshot of a full sync. It comes with its length, or else with a mark that is repeated at its
 * end; nothing follows that until it has been acknowledged. */
#pragma once

#include "net/replication/follower.h"
#include "store/persist/feed.h"

#define TRANSFER_MARK_PREFIX "$EOF:"
enum { TRANSFER_MARK_LEN = 40 };

struct transfer {
    struct mapped_file file;
    struct follower *follower;
    int64_t len; /* -1 if it has a mark. */
    char mark[TRANSFER_MARK_LEN], tail[TRANSFER_MARK_LEN];
    size_t reserved_len;
    atomic_bool is_over; /* Until then, whoever reads the file uses the link. */
};

/* The snapshot is stored whole and verified. Or, if it is to be loaded `as_it_comes`, the file grows as it is
 * read, and takes no disk. If this succeeds, transfer_close() follows. */
bool transfer_open(struct transfer *transfer, struct follower *f, bool as_it_comes);
void transfer_close(struct transfer *transfer);
