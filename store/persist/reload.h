/* Replaces all the data while the server runs. Clients are told -LOADING meanwhile. */
#pragma once

#include <semaphore.h>

#include "store/persist/feed.h"
#include "store/persist/steward.h"

struct reload {
    /* A snapshot, and the position that it is at; or NULL for the server's own files. If it cannot be loaded,
     * or cannot become the log's base, the own files are loaded again: they are untouched until then.
     * One that joins the data drops nothing, and what it added before a failure stays. */
    struct mapped_file *file;
    struct position position;
    const atomic_bool *unwanted; /* Optional: looked at in the alone step in which it would begin. */

    /* The outcome, once `done` is posted. */
    bool began;
    struct buf error;
    sem_t done;

    struct errand errand;
};

/* From any thread. The caller frees `error`. */
void reload_start(struct reload *reload);
