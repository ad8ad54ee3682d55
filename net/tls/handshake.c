#include "net/tls/handshake.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/host/thread.h"
#include "core/host/topology.h"
#include "core/memory/memory.h"
#include "net/connection/address.h"
#include "net/tls/context.h"

enum {
    THREADS_MAX = 4,
    /* Each holds some 50 KB. Further clients queue, and hold next to nothing. */
    UNDER_WAY_MAX = 512,
    PATIENCE_US = 10000000,
    PATIENCE_WITH_QUEUE_US = 2000000,
    STARTS_PER_ROUND = 8, /* Finishing comes before starting. */
    EVENTS_MAX = 64,
    LOUD_FAILURE_EVERY_US = 1000000,
};

enum stage { STAGE_NEW, STAGE_SILENT, STAGE_QUEUED, STAGE_UNDER_WAY, STAGES };

struct handshake {
    int fd;
    union address peer;
    enum stage stage;
    struct link link;
    int64_t since_us;
    SSL *ssl; /* Only while it is under way. */
    struct tls_session *session;
    struct task finished;
    struct loop *loop;
    void (*done)(int fd, struct tls_session *session);
};

struct greeter {
    int poller;
    struct link at[STAGES]; /* Each with its oldest first. */
    int under_way;
    int64_t quiet_until_us;
};

static struct greeter greeters[THREADS_MAX];
static int greeter_count;
static atomic_int pending;

int handshakes_pending(void) { return atomic_load(&pending); }

static void move_to(struct greeter *greeter, struct handshake *handshake, enum stage stage) {
    greeter->under_way += (stage == STAGE_UNDER_WAY) - (handshake->stage == STAGE_UNDER_WAY);
    link_remove(&handshake->link);
    if (stage != STAGE_NEW) link_append(&greeter->at[stage], &handshake->link);
    handshake->stage = stage;
    handshake->since_us = clock_monotonic_us();
}

static struct handshake *oldest_at(struct greeter *greeter, enum stage stage) {
    struct link *head = &greeter->at[stage];
    return link_alone(head) ? NULL : CONTAINER_OF(head->next, struct handshake, link);
}

static void let_go(struct greeter *greeter, struct handshake *handshake) {
    move_to(greeter, handshake, STAGE_NEW);
    epoll_ctl(greeter->poller, EPOLL_CTL_DEL, handshake->fd, NULL);
}

static void discard(struct handshake *handshake) {
    SSL_free(handshake->ssl);
    close(handshake->fd);
    mem_free_buffer(handshake);
    atomic_fetch_sub(&pending, 1);
}

static void fail(struct greeter *greeter, struct handshake *handshake, const char *reason) {
    int64_t now_us = clock_monotonic_us();
    bool loud = now_us >= greeter->quiet_until_us;
    if (loud) greeter->quiet_until_us = now_us + LOUD_FAILURE_EVERY_US;
    struct buf peer = {0};
    address_print(&peer, &handshake->peer);
    log_at(loud ? LOG_LEVEL_NOTICE : LOG_LEVEL_VERBOSE, "The TLS handshake with %s failed: %s", peer.ptr,
           reason);
    buf_free(&peer);
    let_go(greeter, handshake);
    discard(handshake);
}

static void on_finished(struct task *task) {
    struct handshake *handshake = CONTAINER_OF(task, struct handshake, finished);
    atomic_fetch_sub(&pending, 1);
    handshake->done(handshake->fd, handshake->session);
    mem_free_buffer(handshake);
}

/* OpenSSL does not read ahead, so whatever follows the handshake is still in the socket. */
static void finish(struct greeter *greeter, struct handshake *handshake) {
    let_go(greeter, handshake);
    fcntl(handshake->fd, F_SETFL, 0);
    handshake->session = tls_session_new(handshake->ssl);
    loop_post(handshake->loop, &handshake->finished);
}

static void go_on(struct greeter *greeter, struct handshake *handshake) {
    int result = SSL_accept(handshake->ssl), error = SSL_get_error(handshake->ssl, result);
    if (result == 1) {
        finish(greeter, handshake);
    } else if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) {
        const char *reason = tls_take_error();
        long verdict = SSL_get_verify_result(handshake->ssl);
        fail(greeter, handshake, verdict == X509_V_OK ? reason : X509_verify_cert_error_string(verdict));
    }
}

static void begin(struct greeter *greeter, struct handshake *handshake) {
    move_to(greeter, handshake, STAGE_UNDER_WAY);
    handshake->ssl = tls_new_server();
    if (handshake->ssl && SSL_set_fd(handshake->ssl, handshake->fd) &&
        !fcntl(handshake->fd, F_SETFL, O_NONBLOCK))
        go_on(greeter, handshake);
    else
        fail(greeter, handshake, tls_take_error());
}

static void on_event(struct greeter *greeter, struct handshake *handshake, uint32_t events) {
    char byte;
    if (handshake->stage == STAGE_UNDER_WAY) {
        go_on(greeter, handshake);
    } else if (events == EPOLLOUT) {
        if (handshake->stage == STAGE_NEW) move_to(greeter, handshake, STAGE_SILENT);
    } else if (events & EPOLLRDHUP && recv(handshake->fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) <= 0) {
        let_go(greeter, handshake); /* It only checked that the port is open, which is no failure. */
        discard(handshake);
    } else if (handshake->stage != STAGE_QUEUED) {
        move_to(greeter, handshake, STAGE_QUEUED);
    }
}

static bool has_room(const struct greeter *greeter) {
    return greeter->under_way < UNDER_WAY_MAX / greeter_count;
}

static bool is_crowded(struct greeter *greeter) {
    return oldest_at(greeter, STAGE_QUEUED) && !has_room(greeter);
}

/* Returns how long the oldest of those that are left may still take. */
static int64_t time_out(struct greeter *greeter, enum stage stage) {
    for (struct handshake *oldest; (oldest = oldest_at(greeter, stage));) {
        bool in_the_way = stage == STAGE_UNDER_WAY && is_crowded(greeter);
        int64_t left_us =
            oldest->since_us + (in_the_way ? PATIENCE_WITH_QUEUE_US : PATIENCE_US) - clock_monotonic_us();
        if (left_us > 0) return left_us;
        fail(greeter, oldest, "it took too long");
    }
    return INT64_MAX;
}

static int wait_ms(struct greeter *greeter) {
    int64_t silent_us = time_out(greeter, STAGE_SILENT), slow_us = time_out(greeter, STAGE_UNDER_WAY);
    int64_t left_us = MIN(silent_us, slow_us);
    if (oldest_at(greeter, STAGE_QUEUED) && has_room(greeter)) return 0;
    return left_us == INT64_MAX ? -1 : (int)(left_us / 1000 + 1);
}

static void *greet(void *context) {
    struct greeter *greeter = context;
    /* Such a thread gets its share of a CPU, but does not take it from a shard by waking. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    for (;;) {
        struct epoll_event events[EVENTS_MAX];
        int count = epoll_wait(greeter->poller, events, EVENTS_MAX, wait_ms(greeter));
        for (int i = 0; i < count; i++) on_event(greeter, events[i].data.ptr, events[i].events);
        for (int i = 0; i < STARTS_PER_ROUND && has_room(greeter) && oldest_at(greeter, STAGE_QUEUED); i++)
            begin(greeter, oldest_at(greeter, STAGE_QUEUED));
    }
    return NULL;
}

/* NULL if there is no descriptor for one. */
static struct greeter *next_greeter(void) {
    static int started, latest = -1;
    if (!greeter_count) {
        int cpus = topology_usable_cpus();
        greeter_count = MIN(cpus, THREADS_MAX);
    }
    int index = (latest + 1) % greeter_count;
    struct greeter *greeter = &greeters[index];
    if (index == started) {
        greeter->poller = epoll_create1(EPOLL_CLOEXEC);
        if (greeter->poller < 0) return NULL;
        for (int stage = 0; stage < STAGES; stage++) link_init(&greeter->at[stage]);
        thread_start("tls-handshakes", greet, greeter);
        started++;
    }
    latest = index;
    return greeter;
}

void handshake_start(int fd, struct loop *loop, void (*done)(int fd, struct tls_session *session)) {
    struct handshake *handshake = mem_realloc_buffer(NULL, sizeof *handshake);
    *handshake = (struct handshake){
        .fd = fd, .peer = address_of_peer(fd), .finished = {.run = on_finished}, .loop = loop, .done = done};
    link_init(&handshake->link);
    atomic_fetch_add(&pending, 1);
    /* A new socket is writable, so its thread hears of it at once. */
    struct epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, {.ptr = handshake}};
    const struct greeter *greeter = next_greeter();
    if (!greeter || epoll_ctl(greeter->poller, EPOLL_CTL_ADD, fd, &event)) discard(handshake);
}
