/* Carries commands from a thread that has no desk to the shards, as replays, and makes that thread wait when
 * they or the log fall behind. */
#pragma once

#include <pthread.h>

#include "store/engine/parcel.h"

struct shipment {
    struct parcel parcel;
    struct arena arena; /* For the items' arguments. */
    /* For the sender's own use. The buffer keeps its memory from one trip to the next. */
    struct buf source;
    size_t source_len; /* How much of its input this stands for. */
    int last_db_index;

    struct conveyor *conveyor;
    bool has_run, is_reported, is_logged;
    struct link in_line;
};

struct conveyor_progress {
    int64_t source_bytes; /* Of the shipments that have run and that the log has. */
    uint64_t mark;        /* The log's, for those. */
};

struct conveyor {
    bool in_order; /* Otherwise the desks take turns. */
    /* Optional, if in order: called for each shipment that has run, in order, before any alone step. */
    void (*applied)(const struct shipment *shipment);
    /* Optional: from any thread, at the first fault. */
    void (*faulted)(struct conveyor *conveyor);
    /* Optional: from any thread. Whether a failure of this command is only worth a warning. */
    bool (*excuses)(const struct command *command);
    /* Whatever has not begun to run is left out. Set it in an alone step, and nothing runs afterwards. */
    atomic_bool stopped;
    /* Once it is drained: why a command failed, if one did, and its argv[0].ptr. That also stops it. */
    struct buf fault;
    const char *fault_at;

    pthread_mutex_t lock;
    pthread_cond_t returned;
    struct shipment *open;
    struct link out, spares;
    int out_count, next_desk;
    struct conveyor_progress progress;
};

/* After the fields above have been set, and the others zeroed. */
void conveyor_init(struct conveyor *conveyor);
/* The shipment that is being filled. It waits if too many are on their way. */
struct shipment *conveyor_open(struct conveyor *conveyor);
void conveyor_ship(struct conveyor *conveyor);
/* Waits until all that was shipped has run and the log has it. False if there was a fault. */
bool conveyor_drain(struct conveyor *conveyor);
/* From any thread. */
struct conveyor_progress conveyor_progress(struct conveyor *conveyor);
/* Drains it first. */
void conveyor_free(struct conveyor *conveyor);

/* Runs a handler with every shard in hand, unless *unwanted is set by then, and waits for it. */
void conveyor_run_on_all_shards(void (*handler)(struct call *c), const atomic_bool *unwanted);

/* What a log or a primary may hold. NULL for anything else. */
const struct command *command_to_replay(const struct str *argv, int argc);
/* Whether it is a write to the function libraries or the search indexes, which belong to no slot. */
bool command_defines(const struct command *command);

static inline void shipment_add(struct shipment *shipment, struct parcel_item item) {
    *VEC_PUSH(&shipment->parcel.items) = item;
}
