#include "store/script/usage.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/base/counter.h"
#include "core/base/list.h"
#include "core/base/vec.h"
#include "core/config/info.h"

enum { SHOWN_MAX = 256 };

struct script_usage {
    struct link link; /* In `called`, once it has been. */
    struct str name;
    bool is_function;
    struct counter calls, ns, slowest_ns, failed;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct link called = {&called, &called};

struct script_usage *script_usage_new(struct str name, bool is_function) {
    struct script_usage *usage = mem_alloc(sizeof *usage);
    *usage = (struct script_usage){.name = name, .is_function = is_function};
    link_init(&usage->link);
    return usage;
}

void script_usage_free(struct script_usage *usage) {
    pthread_mutex_lock(&lock);
    link_remove(&usage->link);
    pthread_mutex_unlock(&lock);
    mem_free(usage);
}

void script_usage_add(struct script_usage *usage, int64_t ns, bool failed) {
    counter_add(&usage->calls, 1);
    counter_add(&usage->ns, ns);
    counter_add(&usage->failed, failed);
    if (ns > counter_get(&usage->slowest_ns)) counter_set(&usage->slowest_ns, ns);
    if (LIKELY(counter_get(&usage->calls) > 1)) return;
    pthread_mutex_lock(&lock);
    link_append(&called, &usage->link);
    pthread_mutex_unlock(&lock);
}

struct ranked {
    int64_t ns;
    const struct script_usage *usage;
};

static int costliest_first(const void *a, const void *b) {
    int64_t first = ((const struct ranked *)a)->ns, second = ((const struct ranked *)b)->ns;
    return (first < second) - (first > second);
}

INFO_FIELDS(by_script, INFO_SCRIPTSTATS) {
    VEC(struct ranked) ranking = {0};
    pthread_mutex_lock(&lock);
    LINK_EACH (link, &called) {
        const struct script_usage *usage = CONTAINER_OF(link, struct script_usage, link);
        *VEC_PUSH(&ranking) = (struct ranked){counter_get(&usage->ns), usage};
    }
    if (ranking.count) qsort(ranking.items, ranking.count, sizeof *ranking.items, costliest_first);
    for (size_t i = 0; i < MIN(ranking.count, (size_t)SHOWN_MAX); i++) {
        const struct script_usage *usage = ranking.items[i].usage;
        int64_t calls = counter_get(&usage->calls), ns = ranking.items[i].ns;
        buf_printf(out,
                   "%s_%.*s:calls=%" PRId64 ",usec=%" PRId64 ",usec_per_call=%.2f,usec_max=%" PRId64
                   ",failed_calls=%" PRId64 "\r\n",
                   usage->is_function ? "functionstat" : "scriptstat", STR_FMT(usage->name), calls, ns / 1000,
                   (double)ns / 1e3 / (double)calls, counter_get(&usage->slowest_ns) / 1000,
                   counter_get(&usage->failed));
    }
    pthread_mutex_unlock(&lock);
    VEC_FREE(&ranking);
}

INFO_RESET(by_script) {
    pthread_mutex_lock(&lock);
    LINK_EACH (link, &called) {
        struct script_usage *usage = CONTAINER_OF(link, struct script_usage, link);
        link_remove(link);
        *usage = (struct script_usage){usage->link, usage->name, usage->is_function};
    }
    pthread_mutex_unlock(&lock);
}
