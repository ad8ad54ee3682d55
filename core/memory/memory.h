/* Counted allocation. A failure ends the process, so check any size that a client chose first.
 * Any thread may free what another allocated. */
#pragma once

#include <stdatomic.h>

#include "core/base/base.h"

#define ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

ALLOCATES void *mem_alloc(size_t size);
ALLOCATES void *mem_zalloc(size_t size);
ALLOCATES void *mem_realloc(void *block, size_t size);
/* Starts on a cache line. Above 1 KB, a size one line short of a size class wastes the least. */
ALLOCATES void *mem_alloc_lines(size_t size);
ALLOCATES void *mem_dup(const void *bytes, size_t size);
void mem_free(void *block);
/* Zeros straight from the kernel, which clears each page as it is first used. NULL if it refuses. */
void *mem_map(size_t size);
/* Gives back a part of that, which starts on a page. */
void mem_unmap(void *start, size_t size);

/* Every byte is in one account. It is data, which maxmemory bounds, unless it is moved to another. */
enum mem_account {
    MEM_DATA,
    MEM_BUFFERS, /* What passes through: requests, replies, the log, snapshots. */
    MEM_SPARE,   /* Free slots in the keyspace's pool pages. */
    MEM_ACCOUNTS,
};

/* Moves bytes from MEM_DATA to this account, or back if negative. They must be back before mem_free(). */
void mem_set_aside(enum mem_account account, int64_t bytes);
/* For blocks that are in MEM_BUFFERS all their lives. Both take NULL. */
ALLOCATES void *mem_realloc_buffer(void *block, size_t size);
void mem_free_buffer(void *block);
size_t mem_in(enum mem_account account);

/* Summing every thread's tally is too slow for a write. So each publishes its changes to MEM_DATA whenever
 * they reach a grain, and memory is tight while the published sum is above a mark. */
enum { MEM_GRAIN_MAX = 16 << 10 };
void mem_watch(size_t mark, size_t grain);
/* Publishes this thread's changes now. */
void mem_publish(void);
void mem_publish_all(void);
size_t mem_data_estimate(void);
extern atomic_bool mem_tight;
/* Relaxed: it is an estimate, and the next publication corrects it. */
static inline bool mem_is_tight(void) { return atomic_load_explicit(&mem_tight, memory_order_relaxed); }

/* What a block really holds, and what a request of this size would get. */
size_t mem_size(const void *block);
size_t mem_good_size(size_t size);

/* Bytes allocated by all threads and not yet freed, without MEM_SPARE. */
size_t mem_used(void);
/* What this thread has allocated, less what it has freed. */
int64_t mem_used_by_thread(void);
/* Samples mem_used(), and returns the highest sample so far. */
size_t mem_note_peak(void);
size_t mem_resident(void);
/* Takes back what other threads freed for this one, and returns spare memory to the system. */
void mem_collect(void);
