/* Commands that a thread with no desk has prepared. A desk takes one parcel into each batch, in the order in
 * which they were posted to it, so a parcel takes effect at once and as a whole. */
#pragma once

#include "store/engine/desk.h"

struct parcel_item {
    const struct command *command; /* NULL for a transaction: the `argc` items that follow. */
    const struct str *argv;
    int argc, db_index;
};

struct parcel {
    struct caller caller; /* Its `attend` hook is told when the commands have run, or were left out. */
    VEC(struct parcel_item) items;
    const atomic_bool *unwanted; /* Optional. If it is set when the parcel's turn comes, nothing runs. */
    bool was_left_out;
    struct task arrival;
    struct link queued;
};

void parcels_init(void);
/* From any thread. The commands are known, fit their arity, never block and need no admission. */
void parcel_post(struct parcel *parcel, struct desk *desk);
void parcel_admit_next(struct desk *desk, struct batch *batch);
