#include "core/memory/spares.h"

#include <pthread.h>
#include <string.h>

#include "core/memory/memory.h"

enum { COUNT_MAX = 32, TOTAL_BYTES_MAX = 16 << 20, BLOCK_BYTES_MAX = TOTAL_BYTES_MAX / 4 };

/* Nobody waits for the lock: the allocator will do as well. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct spare {
    void *block;
    size_t used, capacity;
} spares[COUNT_MAX]; /* The oldest first. */
static size_t count, total_bytes;

static void *take_at(size_t index) {
    struct spare taken = spares[index];
    memmove(spares + index, spares + index + 1, (--count - index) * sizeof *spares);
    total_bytes -= taken.used;
    return taken.block;
}

void spares_give(void *block, size_t used) {
    if (used < SPARE_BYTES_MIN || used > BLOCK_BYTES_MAX || mem_is_tight() || pthread_mutex_trylock(&lock)) {
        mem_free_buffer(block);
        return;
    }
    while (count == COUNT_MAX || total_bytes + used > TOTAL_BYTES_MAX) mem_free_buffer(take_at(0));
    spares[count++] = (struct spare){block, used, mem_size(block)};
    total_bytes += used;
    pthread_mutex_unlock(&lock);
}

void *spares_take(size_t size) {
    if (pthread_mutex_trylock(&lock)) return NULL;
    size_t most = size + size / 16, at = count;
    while (at && (spares[at - 1].capacity < size || spares[at - 1].used > most)) at--;
    void *block = at ? take_at(at - 1) : NULL;
    pthread_mutex_unlock(&lock);
    return block;
}

void spares_free(void) {
    pthread_mutex_lock(&lock);
    while (count) mem_free_buffer(take_at(count - 1));
    pthread_mutex_unlock(&lock);
}
