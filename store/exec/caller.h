/* Whoever sends commands. A connection embeds one.
 * Owner: its desk's thread, except that the last step of its share may change it while it waits. */
#pragma once

#include "core/base/buf.h"
#include "core/loop/loop.h"
#include "core/resp/output.h"

struct batch;
struct call;
struct caller;
struct desk;

struct caller_hooks {
    /* On its own thread: it has new replies, has left its batch, or has an errand. */
    void (*attend)(struct caller *caller);
    /* From any thread, while it is blocked: whether nobody is left to take a reply. */
    bool (*hung_up)(const struct caller *caller);
    /* In an alone step: the caller of its own sort with this id, or NULL if there is none or it has gone. */
    struct caller *(*find_peer)(uint64_t id);
    /* From any thread, if it replays: a command has failed. */
    void (*failed)(const struct call *c, const char *error);
    /* The rest are a connection's. From any thread: its address, as CLIENT LIST shows it. */
    void (*print_address)(const struct caller *caller, struct buf *out);
    /* On admission or in an alone step: its line of CLIENT LIST. */
    void (*describe)(const struct caller *caller, struct buf *out);
    /* In an alone step: visits every connection. */
    void (*each_peer)(void (*visit)(struct caller *peer, void *context), void *context);
    /* In an alone step: closes it without sending what it is owed. */
    void (*drop)(struct caller *caller);
};

enum reply_mode { REPLY_ON, REPLY_OFF, REPLY_SKIP_NEXT };

/* Replies from this byte on wait for this mark. */
struct hold {
    uint64_t mark;
    size_t from;
};

struct transaction {
    bool open, refused;
    unsigned any_flags, all_flags; /* Of the queued commands. */
    BUFFER_VEC(struct step) queue;
    size_t copied_count; /* The later steps still point into the caller's input. */
    struct arena *copies;
    size_t bytes;
    struct watch *watches; /* The newest first. */
    size_t watch_count, watch_bytes;
};

struct caller {
    const struct caller_hooks *hooks;
    struct desk *desk;
    struct output replies;
    struct blob *input; /* Optional: the block that its arguments lie in, so that a large one can be kept. */
    int db_index, resp;
    enum reply_mode reply_mode;
    unsigned rules; /* Those in force for it alone, a bit each. */
    bool in_batch, asleep;
    bool paused; /* It sleeps through a pause of clients, so a hang-up withdraws its command. */
    uint8_t hold_count;
    bool replays; /* It repeats what happened once, so no rule stops it and nothing expires for it. */
    bool authenticated;
    bool unrestricted; /* Admission has found that its user may do anything, and need not ask again. */
    bool monitors;
    bool local;      /* Over loopback or a Unix socket. */
    bool quitting;   /* It takes no more commands, and closes once its replies have left. */
    bool gone;       /* Set by its owner, which must keep it until caller_is_idle(). */
    bool is_replica; /* It is sent the stream of writes, and no replies. */
    bool no_touch, no_evict;
    bool reads_replicas; /* It has sent READONLY. */
    bool tracks;         /* What its next command reads is remembered for CLIENT TRACKING. */
    bool tracks_flipped; /* By CLIENT CACHING, for one command. */
    bool listens;        /* Other steps may know its listener. */
    bool has_mail;
    struct user *user;         /* NULL for the server's own callers, which may do anything. */
    struct listener *listener; /* See store/pubsub/listener.h. */
    const struct command *last_command;
    struct waiter *waiter; /* Set while it is blocked. */
    struct transaction transaction;

    struct hold holds[2];
    uint64_t wrote_mark;  /* The journal holds all of its writes before this. */
    int64_t wrote_offset; /* And so does the stream that replicas get. */
    struct link held, sleeping;
    struct timer sleep_timer;
    int64_t wait_ends_us; /* Not 0 while it blocks on admission. */
    const char *wait_error;

    uint64_t id;
    uint64_t commands_sent;
    struct buf name, library_name, library_version;
};

/* From any thread. */
uint64_t caller_new_id(void);
void caller_init(struct caller *caller, struct desk *desk, const struct caller_hooks *hooks);
/* What RESET restores, apart from the transaction. */
void caller_reset(struct caller *caller);
void caller_free(struct caller *caller);

/* An errand is a step that no command asked for: ending a wait, or cleaning up after a caller that has gone.
 */
bool caller_has_errand(const struct caller *caller);
void caller_admit_errand(struct caller *caller, struct batch *batch);

static inline bool caller_is_idle(const struct caller *caller) {
    return !caller->in_batch && !caller->waiter && !caller->transaction.watches && !caller->listens;
}
