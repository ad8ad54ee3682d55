#include "net/link/link_cache.h"

#include <pthread.h>

#include "core/base/clock.h"
#include "net/server/worker.h"

enum { IDLE_LINKS_MAX = 64, IDLE_US_MAX = 10 * 1000 * 1000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cached_link *idle[IDLE_LINKS_MAX]; /* The longest idle first. */
static size_t idle_count;

static struct cached_link *remove_idle(size_t index) {
    struct cached_link *link = idle[index];
    memmove(&idle[index], &idle[index + 1], (--idle_count - index) * sizeof(void *));
    return link;
}

static void close_link(struct cached_link *link) {
    peer_close(&link->peer);
    buf_free(&link->host);
    mem_free(link);
}

/* On the first worker's thread, which has the timer. */
static void close_old_links(struct timer *timer) {
    pthread_mutex_lock(&lock);
    while (idle_count && clock_monotonic_us() - idle[0]->idle_since_us >= IDLE_US_MAX)
        close_link(remove_idle(0));
    if (idle_count) loop_set_timer(workers[0].loop, timer, idle[0]->idle_since_us + IDLE_US_MAX);
    pthread_mutex_unlock(&lock);
}

static void on_link_idle(struct signal *signal) {
    (void)signal;
    static struct timer timer = {.fire = close_old_links};
    close_old_links(&timer);
}

static struct cached_link *take_idle(struct str host, int port, bool uses_tls) {
    struct cached_link *link = NULL;
    pthread_mutex_lock(&lock);
    for (size_t i = idle_count; !link && i--;)
        if (idle[i]->port == port && idle[i]->uses_tls == uses_tls &&
            str_equal(buf_str(&idle[i]->host), host))
            link = remove_idle(i);
    pthread_mutex_unlock(&lock);
    return link;
}

/* Anything to read on an idle link is a hang-up, or the error before one. */
static bool is_still_open(struct peer *peer) { return peer_read(peer, &(char){0}, 1, 0) == 0; }

struct cached_link *link_cache_take(struct str host, int port, struct peer_options options) {
    struct cached_link *link;
    while ((link = take_idle(host, port, options.tls)) && !is_still_open(&link->peer)) close_link(link);
    if (link) {
        link->peer.timeout_ms = options.timeout_ms;
        return link;
    }
    link = mem_alloc(sizeof *link);
    *link = (struct cached_link){.selected_db = -1, .port = port, .uses_tls = options.tls};
    buf_printf(&link->host, "%.*s", STR_FMT(host));
    peer_open(&link->peer, link->host.ptr, port, options);
    return link;
}

void link_cache_return(struct cached_link *link) {
    static struct signal link_idle = {.run = on_link_idle};
    if (link->peer.error.len) return close_link(link);
    pthread_mutex_lock(&lock);
    if (idle_count == IDLE_LINKS_MAX) close_link(remove_idle(0));
    link->idle_since_us = clock_monotonic_us();
    idle[idle_count++] = link;
    pthread_mutex_unlock(&lock);
    loop_signal(workers[0].loop, &link_idle);
}

size_t link_cache_count(void) {
    pthread_mutex_lock(&lock);
    size_t count = idle_count;
    pthread_mutex_unlock(&lock);
    return count;
}
