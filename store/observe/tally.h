/* Counts by name, where clients choose the names: only so many are told apart. For any thread. */
#pragma once

#include <pthread.h>

#include "core/base/buf.h"

enum { TALLY_NAMES_MAX = 128, TALLY_NAME_LEN_MAX = 48 };

struct tally {
    pthread_mutex_t lock;
    int64_t total;
    size_t name_count;
    struct tally_item {
        char name[TALLY_NAME_LEN_MAX];
        size_t len;
        int64_t count;
    } items[TALLY_NAMES_MAX];
};

#define TALLY_INIT                                                                                           \
    { .lock = PTHREAD_MUTEX_INITIALIZER }

/* A name that is empty, too long or one too many counts in the total alone. */
void tally_add(struct tally *tally, struct str name);
int64_t tally_total(struct tally *tally);
/* As INFO's lines: "PREFIXname:count=N". */
void tally_write(struct tally *tally, struct buf *out, const char *prefix);
void tally_reset(struct tally *tally);
