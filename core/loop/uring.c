/* The io_uring back end: multishot accept and receive, provided buffers, one system call a turn. */
#include <errno.h>
#include <liburing.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/host/topology.h"
#include "core/loop/backend.h"
#include "core/loop/busy_poll.h"
#include "core/memory/memory.h"

enum {
    SUBMISSIONS_MAX = 512,
    SUBMISSIONS_MIN = 16,
    COMPLETIONS_PER_SUBMISSION = 4, /* Multishot requests complete many times. */
    BUFFER_COUNT = 128,
    FRUGAL_BUFFER_COUNT = 16,
    BUFFER_BYTES = (16 << 10) + 4 * CACHE_LINE, /* Not a power of two, or all would share cache sets. */
    BUFFER_RING_BYTES = 64 << 10,               /* Whole pages of any size. */
    MAPPED_BYTES = BUFFER_RING_BYTES + BUFFER_COUNT * BUFFER_BYTES,
    /* Linux 6.15, which is later than our liburing. Without it an idle ring counts as iowait. */
    FEATURE_NO_IOWAIT = 1 << 17,
    ENTER_NO_IOWAIT = 1 << 7,
};

/* What a completion is for, in the low bits of its socket's or file operation's address. */
enum request { REQUEST_INPUT, REQUEST_SEND, REQUEST_CANCEL, REQUEST_WAKE, REQUEST_FILE };
enum { REQUEST_MASK = 7 };

/* socket->backend_state: whether input is armed, plus one unit for each request not yet ended. */
enum {
    INPUT_ARMED = 1 << 0,
    INPUT_CANCELLED = 1 << 1,
    INPUT_SINGLE = 1 << 2,
    CLOSE_STARTED = 1 << 3,
    ONE_REQUEST = 1 << 4
};

struct uring {
    struct io_uring ring;
    struct io_uring_buf_ring *buffer_ring;
    char *buffers;
    unsigned enter_flags;
    int wake_fd;
};

static bool is_polled(const struct uring *u) { return u->ring.flags & IORING_SETUP_SQPOLL; }

/* The kernel's thread says that it sleeps and then looks at the tail once more; we do the reverse, in
 * sequentially consistent order. */
static unsigned flags_to_wake_poller(const struct uring *u) {
    atomic_store((_Atomic unsigned *)u->ring.sq.ktail, u->ring.sq.sqe_tail);
    unsigned state = atomic_load((_Atomic unsigned *)u->ring.sq.kflags);
    return state & IORING_SQ_NEED_WAKEUP && io_uring_sq_ready(&u->ring) ? IORING_ENTER_SQ_WAKEUP : 0;
}

/* io_uring_submit_and_wait_timeout(), but for the flags that it cannot pass. */
static void enter(struct uring *u, unsigned flags, int64_t timeout_us) {
    struct io_uring_sq *sq = &u->ring.sq;
    sq->sqe_head = sq->sqe_tail;
    io_uring_smp_store_release(sq->ktail, sq->sqe_tail);
    if (UNLIKELY(is_polled(u))) {
        unsigned wake = flags_to_wake_poller(u);
        bool must_wait = timeout_us || !io_uring_sq_space_left(&u->ring);
        if (!wake && !must_wait && !io_uring_cq_has_overflow(&u->ring)) return;
        flags |= wake | IORING_ENTER_SQ_WAIT;
    }

    struct __kernel_timespec timeout = {timeout_us / 1000000, timeout_us % 1000000 * 1000};
    struct io_uring_getevents_arg arg = {.ts = timeout_us > 0 ? (uintptr_t)&timeout : 0};
    int result =
        io_uring_enter2((unsigned)u->ring.enter_ring_fd, io_uring_sq_ready(&u->ring), timeout_us != 0,
                        flags | u->enter_flags, (sigset_t *)(void *)&arg, sizeof arg);
    if (result < 0 && result != -ETIME && result != -EINTR && result != -EBUSY && result != -EAGAIN)
        panic("io_uring_enter: %s", strerrordesc_np(-result));
}

static struct io_uring_sqe *next_sqe(struct uring *u) {
    struct io_uring_sqe *sqe;
    while (UNLIKELY(!(sqe = io_uring_get_sqe(&u->ring)))) enter(u, 0, 0);
    return sqe;
}

static void label(struct io_uring_sqe *sqe, struct socket *socket, enum request request) {
    io_uring_sqe_set_data64(sqe, (uintptr_t)socket | request);
    if (socket) socket->backend_state += ONE_REQUEST;
}

static void arm_wake(struct uring *u) {
    struct io_uring_sqe *sqe = next_sqe(u);
    io_uring_prep_poll_multishot(sqe, u->wake_fd, POLLIN); /* Edge-triggered, so it is never read. */
    label(sqe, NULL, REQUEST_WAKE);
}

static void offer_buffer(struct uring *u, unsigned id) {
    io_uring_buf_ring_add(u->buffer_ring, u->buffers + (size_t)id * BUFFER_BYTES, BUFFER_BYTES,
                          (unsigned short)id, BUFFER_COUNT - 1, 0);
    io_uring_buf_ring_advance(u->buffer_ring, 1);
}

static void uring_close(void *state) {
    struct uring *u = state;
    io_uring_queue_exit(&u->ring);
    munmap(u->buffer_ring, MAPPED_BYTES);
    mem_free(u);
}

static int open_ring(struct uring *u) {
    unsigned mode = busy_poll_idle_ms() ? IORING_SETUP_SQPOLL : IORING_SETUP_DEFER_TASKRUN;
    for (unsigned entries = SUBMISSIONS_MAX;; entries /= 2) { /* Rings count against RLIMIT_MEMLOCK. */
        struct io_uring_params params = {.flags = IORING_SETUP_SINGLE_ISSUER | mode |
                                                  IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE,
                                         .cq_entries = entries * COMPLETIONS_PER_SUBMISSION,
                                         .sq_thread_idle = (unsigned)busy_poll_idle_ms()};
        int result = io_uring_queue_init_params(entries, &u->ring, &params);
        if (result != -ENOMEM || entries == SUBMISSIONS_MIN) return result;
    }
}

static void *uring_open(int wake_fd) {
    struct uring *u = mem_zalloc(sizeof *u);
    int result = open_ring(u);
    if (result < 0) {
        mem_free(u);
        errno = -result;
        return NULL;
    }
    u->buffer_ring = mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (u->buffer_ring == MAP_FAILED) panic("cannot map receive buffers: %m");
    u->buffers = (char *)u->buffer_ring + BUFFER_RING_BYTES;
    struct io_uring_buf_reg buffers = {.ring_addr = (uintptr_t)u->buffer_ring, .ring_entries = BUFFER_COUNT};
    result = io_uring_register_buf_ring(&u->ring, &buffers, 0);
    if (result < 0) {
        uring_close(u);
        errno = -result;
        return NULL;
    }
    for (unsigned id = 0; id < (loop_is_frugal ? FRUGAL_BUFFER_COUNT : BUFFER_COUNT); id++)
        offer_buffer(u, id);

    u->enter_flags = IORING_ENTER_EXT_ARG;
    if (io_uring_register_ring_fd(&u->ring) == 1) u->enter_flags |= IORING_ENTER_REGISTERED_RING;
    if (u->ring.features & FEATURE_NO_IOWAIT) u->enter_flags |= ENTER_NO_IOWAIT;
    /* The kernel's workers, which do buffered writes and syncs, need not share this thread's one CPU. */
    cpu_set_t allowed = topology_kernel_worker_cpus();
    io_uring_register_iowq_aff(&u->ring, sizeof allowed, &allowed);
    if (is_polled(u)) busy_poll_add_napi(u->ring.ring_fd);
    u->wake_fd = wake_fd;
    arm_wake(u);
    return u;
}

static void cancel(struct uring *u, struct socket *socket, enum request request) {
    struct io_uring_sqe *sqe = next_sqe(u);
    io_uring_prep_cancel64(sqe, (uintptr_t)socket | request, 0);
    label(sqe, socket, REQUEST_CANCEL);
}

static void arm_input(struct uring *u, struct socket *socket) {
    struct iovec room = socket_room(socket);
    struct io_uring_sqe *sqe = next_sqe(u);
    if (socket->events->accepted)
        io_uring_prep_multishot_accept(sqe, socket->fd, NULL, NULL, SOCK_CLOEXEC);
    else if (socket->input_mode == INPUT_ONCE)
        io_uring_prep_recv(sqe, socket->fd, room.iov_base,
                           room.iov_len ? MIN(room.iov_len, (size_t)INT32_MAX) : SINGLE_READ_BYTES, 0);
    else
        io_uring_prep_recv_multishot(sqe, socket->fd, NULL, 0, 0);
    if (!socket->events->accepted && !room.iov_len) {
        sqe->flags |= IOSQE_BUFFER_SELECT;
        sqe->buf_group = 0;
    }
    label(sqe, socket, REQUEST_INPUT);
    socket->reading_into = room.iov_base;
    socket->backend_state |= INPUT_ARMED | (socket->input_mode == INPUT_ONCE ? INPUT_SINGLE : 0);
}

static void uring_update(void *state, struct socket *socket) {
    struct uring *u = state;
    uint32_t input = socket->backend_state & (INPUT_ARMED | INPUT_CANCELLED);
    bool may_stay =
        !socket->closing && (socket->input_mode == INPUT_STREAM || socket->backend_state & INPUT_SINGLE);
    if (!input && socket_reads(socket)) {
        arm_input(u, socket);
    } else if (input == INPUT_ARMED && !may_stay) {
        cancel(u, socket, REQUEST_INPUT);
        socket->backend_state |= INPUT_CANCELLED;
    }
    if (socket->closing && !(socket->backend_state & CLOSE_STARTED)) {
        /* Asked even with no send in flight, so that there is a completion on which to report `closed`. */
        cancel(u, socket, REQUEST_SEND);
        socket->backend_state |= CLOSE_STARTED;
    }
}

static void uring_send(void *state, struct socket *socket) {
    struct io_uring_sqe *sqe = next_sqe(state);
    const struct msghdr *message = socket->sending;
    if (message->msg_iovlen == 1)
        io_uring_prep_send(sqe, socket->fd, message->msg_iov->iov_base, message->msg_iov->iov_len,
                           MSG_NOSIGNAL);
    else
        io_uring_prep_sendmsg(sqe, socket->fd, message, MSG_NOSIGNAL);
    label(sqe, socket, REQUEST_SEND);
}

static void uring_start_file_op(void *state, struct file_op *op) {
    struct io_uring_sqe *sqe = next_sqe(state);
    file_op_prepare(op, sqe);
    io_uring_sqe_set_data64(sqe, (uintptr_t)op | REQUEST_FILE);
}

static void complete_file_op(struct file_op *op, int result) {
    op->result = result;
    op->done.run(&op->done);
}

static void uring_wait(void *state, int64_t timeout_us) { enter(state, IORING_ENTER_GETEVENTS, timeout_us); }

static void complete_input(struct uring *u, struct socket *socket, int result, unsigned flags) {
    if (!(flags & IORING_CQE_F_MORE))
        socket->backend_state &= ~(uint32_t)(INPUT_ARMED | INPUT_CANCELLED | INPUT_SINGLE);
    if (flags & IORING_CQE_F_BUFFER) {
        unsigned id = flags >> IORING_CQE_BUFFER_SHIFT;
        socket_report_received(socket, (struct str){u->buffers + (size_t)id * BUFFER_BYTES, MAX(result, 0)});
        offer_buffer(u, id);
    } else if (result == -ECANCELED) {
        /* Paused or closing. */
    } else if (socket->events->accepted) {
        socket->events->accepted(socket, result);
    } else if (result > 0) {
        socket_report_received(socket, (struct str){socket->reading_into, (size_t)result});
    } else if (result != -ENOBUFS) { /* Buffers are all back before the next request reaches the kernel. */
        socket_report_received(socket, STR(""));
    }
    if (!(flags & IORING_CQE_F_MORE)) uring_update(u, socket);
}

static void complete(struct uring *u, uint64_t data, int result, unsigned flags) {
    void *subject = (void *)(uintptr_t)(data & ~(uint64_t)REQUEST_MASK);
    struct socket *socket = subject;
    switch ((enum request)(data & REQUEST_MASK)) {
    case REQUEST_FILE: complete_file_op(subject, result); return;
    case REQUEST_WAKE:
        if (!(flags & IORING_CQE_F_MORE)) arm_wake(u);
        return;
    case REQUEST_INPUT: complete_input(u, socket, result, flags); break;
    case REQUEST_SEND: socket_report_sent(socket, result); break;
    case REQUEST_CANCEL:
        /* A multishot request cannot be cancelled while the kernel is running it. */
        if (result < 0 && socket->backend_state & INPUT_CANCELLED) cancel(u, socket, REQUEST_INPUT);
        break;
    }
    if (!(flags & IORING_CQE_F_MORE)) socket->backend_state -= ONE_REQUEST;
    if (UNLIKELY(socket->backend_state == CLOSE_STARTED)) {
        close(socket->fd);
        socket->events->closed(socket);
    }
}

static void uring_dispatch(void *state) {
    struct uring *u = state;
    for (unsigned left = io_uring_cq_ready(&u->ring); left > 0; left--) {
        const struct io_uring_cqe *cqe = &u->ring.cq.cqes[*u->ring.cq.khead & u->ring.cq.ring_mask];
        complete(u, cqe->user_data, cqe->res, cqe->flags);
        io_uring_cq_advance(&u->ring, 1);
    }
}

static bool uring_has_events(void *state) {
    const struct uring *u = state;
    return io_uring_cq_ready(&u->ring) || io_uring_cq_has_overflow(&u->ring);
}

/* Unless it polls, the kernel fills buffers only inside io_uring_enter(). */
static void uring_rest(void *state) {
    const struct uring *u = state;
    if (!is_polled(u) && !uring_has_events(state))
        madvise(u->buffers, (size_t)BUFFER_COUNT * BUFFER_BYTES, MADV_DONTNEED);
}

const struct backend uring_backend = {"io_uring", uring_open,          uring_close, uring_update,
                                      uring_send, uring_start_file_op, uring_wait,  uring_dispatch,
                                      uring_rest, uring_has_events};
