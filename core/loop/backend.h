/* What a loop needs from the kernel: io_uring, or epoll where that is refused. */
#pragma once

#include "core/loop/file_op.h"

struct backend {
    const char *name;
    /* NULL, with errno set, if the kernel refuses. A write to wake_fd must end a wait. */
    void *(*open)(int wake_fd);
    void (*close)(void *state);
    /* Brings the kernel into line with the socket's input_mode and closing. */
    void (*update)(void *state, struct socket *socket);
    /* Starts sending socket->sending. */
    void (*send)(void *state, struct socket *socket);
    void (*start_file_op)(void *state, struct file_op *op);
    /* Hands the kernel what was asked for, and waits for an event. A negative time-out is none. */
    void (*wait)(void *state, int64_t timeout_us);
    void (*dispatch)(void *state);
    void (*rest)(void *state); /* Optional. */
    /* For busy-poll mode, where wait() with no time to wait makes no system call. Nor does this. */
    bool (*has_events)(void *state);
};

extern const struct backend uring_backend, epoll_backend;

static inline void socket_report_sent(struct socket *socket, ssize_t result) {
    socket->sending = NULL;
    if (!socket->closing) socket->events->sent(socket, result);
}

static inline void socket_report_received(struct socket *socket, struct str bytes) {
    socket->ended |= bytes.len == 0;
    if (socket->input_mode == INPUT_ONCE) socket->input_mode = INPUT_OFF;
    if (!socket->closing) socket->events->received(socket, bytes);
}

static inline bool socket_reads(const struct socket *socket) {
    return socket->input_mode != INPUT_OFF && !socket->closing && !socket->ended;
}

/* What a single read takes if the socket has no room for it. Those bytes are copied, so they should be few.
 */
enum { SINGLE_READ_BYTES = 4096 };

static inline struct iovec socket_room(struct socket *socket) {
    return socket->input_mode == INPUT_ONCE ? socket->events->room(socket) : (struct iovec){0};
}
