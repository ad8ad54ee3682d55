/* The receiving end of replication, as a replica and an import both use it: the handshake and the stream.
 * Owner: its own thread, which has no loop. */
#pragma once

#include "net/replication/replication.h"
#include "store/engine/conveyor.h"
#include "store/history/position.h"
#include "store/keyspace/slot.h"

struct follower {
    char host[HOST_LEN_MAX + 1];
    int port;
    const struct slot_set *slots; /* An import's. */
    bool takes_definitions;       /* That import's; see command_defines(). */
    struct link_settings settings;
    struct peer peer;         /* Its `error` says why the latest call failed. */
    struct conveyor conveyor; /* Stopped for good by a fault, or by follower_stop(). */
    int interrupt_fd;
    int db_index;
    bool cannot_go_on; /* The stream holds what cannot be applied, so another try would be no use. */

    /* For any thread to read. */
    _Atomic int64_t heard_at_us, received_offset, snapshot_len, snapshot_received;
    _Atomic int64_t offset_base; /* What the conveyor's progress is counted from. */
};

/* What the primary answered. */
struct sync_offer {
    bool is_full;
    struct position position; /* For a partial one: only the id, which is empty if it has not changed. */
};

/* follower.c. False, with errno set, if there is no descriptor for it. */
bool follower_init(struct follower *f, const char *host, int port);
void follower_free(struct follower *f);
/* From any thread: ends the link that it has now, or that and all applying for good. */
void follower_interrupt(struct follower *f);
void follower_stop(struct follower *f);
/* For this long at most, or with -1 for ever. It forgets the interruption. */
void follower_await_interrupt(struct follower *f, int ms);
/* The same, but false if it has been stopped. */
bool follower_rest(struct follower *f, int ms);
/* Asks to go on from a position, which may be unknown. peer_close() follows, whatever it returns. */
bool follower_connect(struct follower *f, const struct position *from, bool takes_turns,
                      struct sync_offer *offer);

/* Keeps the primary from giving up during a long load. */
void follower_show_life(struct follower *f);

/* stream.c */
/* The stream begins at this offset, with nothing on the conveyor. */
void follower_start_at(struct follower *f, int64_t offset, int db_index);
/* Applies the stream until the link fails. All that was whole has been applied when it returns. */
void follower_apply_stream(struct follower *f);
/* Waits while clients' writes would have to. False if they still do when the primary should hear from us. */
bool follower_await_turn(const struct follower *f);
/* From any thread: the offset up to which all is applied, and written to the log. */
int64_t follower_offset(struct follower *f);

/* The bytes that all links have received, for INFO. */
extern _Atomic int64_t followers_bytes_in;
