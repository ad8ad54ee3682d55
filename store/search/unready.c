#include "store/search/unready.h"

#include <pthread.h>

#include "core/base/hash.h"
#include "core/base/vec.h"
#include "store/engine/desk.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(uint64_t) hashes;
static atomic_size_t count;

/* Returns whether it was there. */
static bool look_up(struct str name, int change) {
    uint64_t hash = hash_bytes(name);
    pthread_mutex_lock(&lock);
    size_t at = 0;
    while (at < hashes.count && hashes.items[at] != hash) at++;
    bool found = at < hashes.count;
    if (!found && change > 0) *VEC_PUSH(&hashes) = hash;
    if (found && change < 0) hashes.items[at] = hashes.items[--hashes.count];
    count = hashes.count;
    pthread_mutex_unlock(&lock);
    return found;
}

void unready_add(struct str name) { look_up(name, 1); }

void unready_remove(struct str name) {
    if (look_up(name, -1)) desks_wake_sleepers();
}

bool unready_has(struct str name) { return count && look_up(name, 0); }
