#include "core/memory/memory.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/counter.h"

#ifdef GYRE_SYSTEM_MALLOC /* Sanitizers see only the C library's allocator. */
#include <malloc.h>
#define mi_malloc malloc
#define mi_zalloc(size) calloc(1, size)
#define mi_realloc(block, size) realloc(block, MAX(size, (size_t)1))
#define mi_malloc_aligned(size, alignment) memalign(alignment, size)
#define mi_free free
#define mi_usable_size(block) malloc_usable_size((void *)(block))
#define mi_good_size(size) (size)
#define mi_collect(force) ((void)0)
#else
#include <mimalloc.h>
#endif

enum { THREADS_MAX = 2048 };

/* A thread's tally goes negative when it frees more than it allocates; only the sum means anything. */
static struct tally {
    _Alignas(CACHE_LINE) struct counter bytes[MEM_ACCOUNTS];
    atomic_bool is_claimed;
    _Atomic int64_t published_data;
} tallies[THREADS_MAX];
static atomic_int tally_count;
static _Thread_local struct tally *own_tally;

static struct { _Alignas(CACHE_LINE) _Atomic int64_t data; } published;
static struct { _Alignas(CACHE_LINE) struct counter mark, grain; } watch = {{INT64_MAX}, {MEM_GRAIN_MAX}};
_Alignas(CACHE_LINE) atomic_bool mem_tight;

static pthread_key_t at_thread_end;

/* A later thread counts on from its figures, so the sums stay right. */
static void pass_tally_on(void *claimed) {
    own_tally = NULL;
    atomic_store(&((struct tally *)claimed)->is_claimed, false);
}

static void watch_thread_ends(void) { pthread_key_create(&at_thread_end, pass_tally_on); }

static NOINLINE struct tally *claim_tally(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_thread_ends);
    int index = 0;
    while (atomic_exchange(&tallies[index].is_claimed, true)) {
        index++;
        ASSERT(index < THREADS_MAX);
    }
    for (int known = atomic_load(&tally_count); known <= index;)
        if (atomic_compare_exchange_weak(&tally_count, &known, index + 1)) break;
    pthread_setspecific(at_thread_end, &tallies[index]);
    return own_tally = &tallies[index];
}

static ALWAYS_INLINE struct tally *tally(void) { return LIKELY(own_tally) ? own_tally : claim_tally(); }

/* Any thread may do it: the exchange keeps the published sum equal to the sum of its parts. */
static void publish(struct tally *of) {
    int64_t data = counter_get(&of->bytes[MEM_DATA]);
    if (data != atomic_load(&of->published_data))
        atomic_fetch_add(&published.data, data - atomic_exchange(&of->published_data, data));
}

/* Threads may store their verdicts in the wrong order, so each that stores one looks again. */
static void judge_tightness(void) {
    for (bool tight;
         (tight = atomic_load(&published.data) > counter_get(&watch.mark)) != atomic_load(&mem_tight);)
        atomic_store(&mem_tight, tight);
}

NOINLINE void mem_publish(void) {
    publish(tally());
    judge_tightness();
}

void mem_publish_all(void) {
    for (int i = atomic_load(&tally_count); i-- > 0;) publish(&tallies[i]);
    judge_tightness();
}

static ALWAYS_INLINE void count(int64_t bytes) {
    struct tally *own = tally();
    int64_t data = counter_get(&own->bytes[MEM_DATA]) + bytes;
    counter_set(&own->bytes[MEM_DATA], data);
    /* Relaxed: an old value only moves the moment of publication. */
    int64_t unpublished = data - atomic_load_explicit(&own->published_data, memory_order_relaxed);
    if (UNLIKELY(llabs(unpublished) >= counter_get(&watch.grain))) mem_publish();
}

void mem_set_aside(enum mem_account account, int64_t bytes) {
    counter_add(&tally()->bytes[account], bytes);
    count(-bytes);
}

void mem_watch(size_t mark, size_t grain) {
    counter_set(&watch.mark, (int64_t)mark);
    counter_set(&watch.grain, (int64_t)grain);
    mem_publish_all(); /* An idle thread may be holding back nearly a whole grain of the old size. */
}

size_t mem_data_estimate(void) {
    int64_t sum = atomic_load(&published.data);
    return (size_t)MAX(sum, 0);
}

static void *checked(void *block, size_t size) {
    if (UNLIKELY(!block)) panic("out of memory while allocating %zu bytes", size);
    return block;
}

static void *counted(void *block, size_t size) {
    count((int64_t)mi_usable_size(checked(block, size)));
    return block;
}

void *mem_alloc(size_t size) { return counted(mi_malloc(size), size); }
void *mem_zalloc(size_t size) { return counted(mi_zalloc(size), size); }
void *mem_alloc_lines(size_t size) { return counted(mi_malloc_aligned(size, CACHE_LINE), size); }

void *mem_realloc(void *block, size_t size) {
    count(-(int64_t)mem_size(block));
    return counted(mi_realloc(block, size), size);
}

void *mem_dup(const void *bytes, size_t size) {
    void *copy = mem_alloc(size);
    return size ? memcpy(copy, bytes, size) : copy;
}

void mem_free(void *block) {
    if (!block) return;
    count(-(int64_t)mi_usable_size(block));
    mi_free(block);
}

void *mem_map(size_t size) {
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return NULL;
    count((int64_t)size);
    return start;
}

void mem_unmap(void *start, size_t size) {
    count(-(int64_t)size);
    /* It fails if a hole would make too many mappings. */
    if (munmap(start, size) != 0) madvise(start, size, MADV_DONTNEED);
}

void *mem_realloc_buffer(void *block, size_t size) {
    int64_t before = (int64_t)mem_size(block);
    block = checked(mi_realloc(block, size), size);
    counter_add(&tally()->bytes[MEM_BUFFERS], (int64_t)mi_usable_size(block) - before);
    return block;
}

void mem_free_buffer(void *block) {
    if (!block) return;
    counter_add(&tally()->bytes[MEM_BUFFERS], -(int64_t)mi_usable_size(block));
    mi_free(block);
}

size_t mem_size(const void *block) { return block ? mi_usable_size(block) : 0; }
size_t mem_good_size(size_t size) { return mi_good_size(size); }

size_t mem_in(enum mem_account account) {
    int64_t sum = 0;
    for (int i = atomic_load(&tally_count); i-- > 0;) sum += counter_get(&tallies[i].bytes[account]);
    return (size_t)MAX(sum, 0);
}

int64_t mem_used_by_thread(void) { return counter_get(&tally()->bytes[MEM_DATA]); }

size_t mem_used(void) { return mem_in(MEM_DATA) + mem_in(MEM_BUFFERS); }

size_t mem_note_peak(void) {
    static atomic_size_t peak;
    size_t used = mem_used(), highest = atomic_load(&peak);
    while (used > highest && !atomic_compare_exchange_weak(&peak, &highest, used)) {
    }
    return MAX(used, highest);
}

size_t mem_resident(void) {
    char line[128] = "";
    FILE *statm = fopen("/proc/self/statm", "re");
    if (!statm) return 0;
    const char *second_field = fgets(line, sizeof line, statm) ? strchr(line, ' ') : NULL;
    fclose(statm);
    return second_field ? strtoull(second_field, NULL, 10) * (size_t)getpagesize() : 0;
}

void mem_collect(void) { mi_collect(true); }
