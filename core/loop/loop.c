#include "core/loop/loop.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/vec.h"
#include "core/config/setting.h"
#include "core/loop/backend.h"
#include "core/loop/busy_poll.h"

enum { BACKEND_AUTO, BACKEND_URING, BACKEND_EPOLL };
SETTING(io_backend, .name = "io-backend", .type = SETTING_ENUM,
        .choices = (const char *const[]){"auto", "io_uring", "epoll", NULL}, .initial = "auto",
        .doc = "How sockets are served. auto takes io_uring unless the kernel refuses it.");

enum {
    /* On ext4 io_uring hands every buffered write to a kernel worker. For a write this small the two thread
     * switches cost more than the copy (bench/run: SET, 1 connection, everysec). */
    DIRECT_WRITE_LEN_MAX = 4096,
    TASK_ROUNDS_MAX = 3, /* A task may post another. */
};

struct loop {
    const struct backend *backend;
    void *backend_state;
    int64_t now_us;
    int64_t spin_us, spin_until_us; /* Both 0, except in busy-poll mode. */
    VEC(struct timer *) timers;     /* A binary heap. */
    struct task *due; /* Taken from the inbox, the oldest first. Here, so that loop_poll() finds them. */

    /* Other threads' side. Sequentially consistent: a poster stores the task and then reads `asleep`, the
     * loop stores `asleep` and then reads the inbox, so at least one sees the other. */
    _Alignas(CACHE_LINE) _Atomic(struct task *) inbox;
    atomic_bool asleep;
    int wake_fd;
};

static const struct backend *chosen = &epoll_backend;
static _Thread_local struct loop *own_loop;

static int open_wake_fd(void) {
    int fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (fd < 0) panic("cannot make an eventfd: %m");
    return fd;
}

bool loop_is_frugal;

static bool may_fall_back(void) { return setting_io_backend.number == BACKEND_AUTO && !busy_poll_idle_ms(); }

bool loop_choose_backend(void) {
    if (setting_io_backend.number == BACKEND_EPOLL) {
        if (busy_poll_idle_ms()) log_warning("busy-poll needs io_uring, but io-backend is epoll");
        return !busy_poll_idle_ms();
    }
    int wake_fd = open_wake_fd();
    void *trial = uring_backend.open(wake_fd);
    if (trial) {
        uring_backend.close(trial);
        chosen = &uring_backend;
    } else {
        log_warning(
            "The kernel refuses io_uring (%m). It needs Linux 6.1, and Docker denies it by default. %s",
            may_fall_back()       ? "Using epoll."
            : busy_poll_idle_ms() ? "busy-poll needs it."
                                  : "Try --io-backend epoll.");
    }
    close(wake_fd);
    return trial || may_fall_back();
}

const char *loop_backend_name(void) { return chosen->name; }

bool loop_uses_uring(void) { return chosen == &uring_backend; }

struct loop *loop_new(void) {
    struct loop *loop = own_loop = mem_alloc_lines(sizeof *loop);
    *loop = (struct loop){.backend = chosen, .wake_fd = open_wake_fd(), .now_us = clock_monotonic_us()};
    loop->spin_us = busy_poll_idle_ms() * 1000;
    loop->backend_state = chosen->open(loop->wake_fd);
    if (!loop->backend_state && chosen == &uring_backend && may_fall_back()) {
        log_warning("No ring for one more thread (%m), so it uses epoll. Raise `ulimit -l`.");
        loop->backend = &epoll_backend;
        loop->backend_state = epoll_backend.open(loop->wake_fd);
    }
    if (!loop->backend_state) panic("cannot set up %s: %m", loop->backend->name);
    return loop;
}

int64_t loop_now_us(const struct loop *loop) { return loop->now_us; }

void loop_rest(struct loop *loop) {
    if (loop->backend->rest) loop->backend->rest(loop->backend_state);
}

void loop_post(struct loop *loop, struct task *task) {
    task->next = atomic_load_explicit(&loop->inbox, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&loop->inbox, &task->next, task)) continue;
    if (loop != own_loop && atomic_load(&loop->asleep) && atomic_exchange(&loop->asleep, false))
        eventfd_write(loop->wake_fd, 1);
}

static void run_signal(struct task *task) {
    struct signal *signal = CONTAINER_OF(task, struct signal, task);
    atomic_exchange(&signal->raised, false); /* An exchange, to see what every raiser wrote. */
    signal->run(signal);
}

void loop_signal(struct loop *loop, struct signal *signal) {
    if (atomic_exchange(&signal->raised, true)) return;
    signal->task.run = run_signal;
    loop_post(loop, &signal->task);
}

static void run_due(struct loop *loop) {
    for (struct task *task; (task = loop->due); task->run(task)) loop->due = task->next;
}

void loop_run_tasks(struct loop *loop) {
    run_due(loop);
    /* Relaxed: sleep looks again. */
    for (int i = 0; i < TASK_ROUNDS_MAX && atomic_load_explicit(&loop->inbox, memory_order_relaxed); i++) {
        for (struct task *task = atomic_exchange(&loop->inbox, NULL), *next; task; task = next) {
            next = task->next;
            task->next = loop->due;
            loop->due = task;
        }
        run_due(loop);
    }
}

static struct timer *timer_at(const struct loop *loop, size_t place) { return loop->timers.items[place - 1]; }

static void put_timer(struct loop *loop, struct timer *timer, size_t place) {
    loop->timers.items[place - 1] = timer;
    timer->place = place;
}

/* Fills the hole at `place`, moving it up or down until the timer fits. */
static void settle_timer(struct loop *loop, struct timer *timer, size_t place) {
    for (; place > 1 && timer_at(loop, place / 2)->at_us > timer->at_us; place /= 2)
        put_timer(loop, timer_at(loop, place / 2), place);
    for (size_t child; (child = place * 2) <= loop->timers.count; place = child) {
        if (child < loop->timers.count && timer_at(loop, child + 1)->at_us < timer_at(loop, child)->at_us)
            child++;
        if (timer_at(loop, child)->at_us >= timer->at_us) break;
        put_timer(loop, timer_at(loop, child), place);
    }
    put_timer(loop, timer, place);
}

void loop_set_timer(struct loop *loop, struct timer *timer, int64_t monotonic_us) {
    timer->at_us = monotonic_us;
    if (!timer->place) (void)VEC_PUSH(&loop->timers);
    settle_timer(loop, timer, timer->place ? timer->place : loop->timers.count);
}

void loop_clear_timer(struct loop *loop, struct timer *timer) {
    if (!timer->place) return;
    struct timer *last = timer_at(loop, loop->timers.count--);
    if (last != timer) settle_timer(loop, last, timer->place);
    timer->place = 0;
}

static void fire_timers(struct loop *loop) {
    while (loop->timers.count && timer_at(loop, 1)->at_us <= loop->now_us) {
        struct timer *timer = timer_at(loop, 1);
        loop_clear_timer(loop, timer);
        timer->fire(timer);
    }
}

/* Relaxed: it is asked again and again, and sleep looks once more. */
static bool has_events(struct loop *loop) {
    return atomic_load_explicit(&loop->inbox, memory_order_relaxed) ||
           loop->backend->has_events(loop->backend_state);
}

/* False if nothing has happened for so long that the loop should sleep. */
static bool spin(struct loop *loop) {
    loop->backend->wait(loop->backend_state, 0);
    while (!has_events(loop)) {
        int64_t now_us = clock_monotonic_us();
        if (loop->timers.count && timer_at(loop, 1)->at_us <= now_us) break;
        if (now_us >= loop->spin_until_us) return false;
#if defined(__x86_64__)
        __builtin_ia32_pause(); /* Leaves the core to its other hardware thread. */
#endif
    }
    return true;
}

static void take_events(struct loop *loop, int64_t timeout_us) {
    loop->backend->wait(loop->backend_state, timeout_us);
    atomic_store_explicit(&loop->asleep, false, memory_order_relaxed); /* Late costs a spare wake-up. */
    loop->now_us = clock_monotonic_us();
    if (UNLIKELY(loop->spin_us) && has_events(loop)) loop->spin_until_us = loop->now_us + loop->spin_us;
    loop_run_tasks(loop);
    loop->backend->dispatch(loop->backend_state);
    fire_timers(loop);
}

void loop_poll(struct loop *loop) { take_events(loop, 0); }

void loop_run(struct loop *loop, bool (*turn)(void *context), void *context) {
    for (;;) {
        int64_t timeout_us = 0;
        if (!turn(context) && !(UNLIKELY(loop->spin_us) && spin(loop))) {
            atomic_store(&loop->asleep, true);
            if (!atomic_load(&loop->inbox))
                timeout_us =
                    loop->timers.count ? MAX(timer_at(loop, 1)->at_us - clock_monotonic_us(), 0) : -1;
        }
        take_events(loop, timeout_us);
    }
}

static void update(struct socket *socket) {
    socket->loop->backend->update(socket->loop->backend_state, socket);
}

void loop_add(struct loop *loop, struct socket *socket) {
    socket->loop = loop;
    loop_want_input(socket, INPUT_STREAM);
}

void loop_want_input(struct socket *socket, enum input_mode mode) {
    if (socket->input_mode == mode || socket->closing) return;
    socket->input_mode = mode;
    update(socket);
}

void loop_send(struct socket *socket, const struct msghdr *message) {
    ASSERT(!socket->sending && !socket->closing);
    socket->sending = message;
    socket->loop->backend->send(socket->loop->backend_state, socket);
}

void loop_close(struct socket *socket) {
    if (socket->closing) return;
    socket->closing = true;
    update(socket);
}

void file_op_start(struct loop *loop, struct file_op *op) {
    op->loop = loop;
    if (op->action == FILE_WRITE && op->bytes.len <= DIRECT_WRITE_LEN_MAX && !loop->spin_us)
        file_op_run_here(op);
    else
        loop->backend->start_file_op(loop->backend_state, op);
}
