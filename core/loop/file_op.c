#include "core/loop/file_op.h"

#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <pthread.h>
#include <unistd.h>

#include "core/base/vec.h"
#include "core/host/thread.h"

enum { WRITE_LEN_MAX = 1 << 30, HELPER_COUNT = 2 /* So that a write need not wait for a sync. */ };

static unsigned write_len(const struct file_op *op) {
    return (unsigned)MIN(op->bytes.len, (size_t)WRITE_LEN_MAX);
}

void file_op_prepare(const struct file_op *op, struct io_uring_sqe *sqe) {
    switch (op->action) {
    case FILE_WRITE: io_uring_prep_write(sqe, op->fd, op->bytes.ptr, write_len(op), op->offset); break;
    case FILE_SYNC: io_uring_prep_fsync(sqe, op->fd, IORING_FSYNC_DATASYNC); break;
    case FILE_SYNC_ALL: io_uring_prep_fsync(sqe, op->fd, 0); break;
    case FILE_WRITE_BACK: io_uring_prep_sync_file_range(sqe, op->fd, 0, 0, SYNC_FILE_RANGE_WRITE); break;
    }
}

static void call_kernel(struct file_op *op) {
    switch (op->action) {
    case FILE_WRITE: op->result = pwrite(op->fd, op->bytes.ptr, write_len(op), (off_t)op->offset); break;
    case FILE_SYNC: op->result = fdatasync(op->fd); break;
    case FILE_SYNC_ALL: op->result = fsync(op->fd); break;
    case FILE_WRITE_BACK: op->result = sync_file_range(op->fd, 0, 0, SYNC_FILE_RANGE_WRITE); break;
    }
    if (op->result < 0) op->result = -errno;
}

void file_op_run_here(struct file_op *op) {
    call_kernel(op);
    loop_post(op->loop, &op->done);
}

static struct {
    pthread_mutex_t lock;
    pthread_cond_t work;
    VEC(struct file_op *) ops;
    int started;
} helpers = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static void *help(void *unused) {
    for (;;) {
        pthread_mutex_lock(&helpers.lock);
        while (!helpers.ops.count) pthread_cond_wait(&helpers.work, &helpers.lock);
        struct file_op *op = helpers.ops.items[--helpers.ops.count];
        pthread_mutex_unlock(&helpers.lock);
        file_op_run_here(op);
    }
    return unused;
}

void file_op_hand_to_helper(void *unused, struct file_op *op) {
    pthread_mutex_lock(&helpers.lock);
    for (; helpers.started < HELPER_COUNT; helpers.started++) thread_start("disk", help, unused);
    *VEC_PUSH(&helpers.ops) = op;
    pthread_mutex_unlock(&helpers.lock);
    pthread_cond_signal(&helpers.work);
}

static pthread_key_t at_thread_end;
static void close_ring(void *ring) { io_uring_queue_exit(ring); }
static void watch_thread_ends(void) { pthread_key_create(&at_thread_end, close_ring); }

static int open_ring(struct io_uring *ring) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_thread_ends);
    int result = loop_uses_uring() ? io_uring_queue_init(1, ring, 0) : -ENOSYS;
    if (result == 0) pthread_setspecific(at_thread_end, ring);
    return result;
}

static struct io_uring *own_ring(void) {
    static _Thread_local struct io_uring ring;
    static _Thread_local int result = 1;
    if (result == 1) result = open_ring(&ring);
    return result == 0 ? &ring : NULL;
}

static ssize_t run_and_wait(struct file_op op) {
    struct io_uring *ring = own_ring();
    if (!ring) {
        call_kernel(&op);
        return op.result;
    }
    file_op_prepare(&op, io_uring_get_sqe(ring));
    struct io_uring_cqe *cqe;
    while (io_uring_peek_cqe(ring, &cqe) != 0) io_uring_submit_and_wait(ring, 1);
    op.result = cqe->res;
    io_uring_cqe_seen(ring, cqe);
    return op.result;
}

int file_write_at(int fd, struct str bytes, uint64_t offset) {
    for (size_t done = 0; done < bytes.len;) {
        struct str rest = {bytes.ptr + done, bytes.len - done};
        ssize_t written = run_and_wait((struct file_op){FILE_WRITE, fd, rest, offset + done});
        if (written <= 0) return written ? (int)-written : ENOSPC;
        done += (size_t)written;
    }
    return 0;
}

int file_do(enum file_action action, int fd) { return (int)-run_and_wait((struct file_op){action, fd}); }
