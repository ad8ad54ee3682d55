/* The epoll back end, which imitates completions with plain system calls. */
#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "core/loop/backend.h"
#include "core/memory/memory.h"

enum { EVENTS_MAX = 256, READ_BYTES = 60 << 10, ACCEPTS_PER_TURN = 64, TURNS_WITHOUT_POLLING_MAX = 3 };

/* socket->backend_state: the events that it is registered for, and these. */
enum { REGISTERED = EPOLLIN | EPOLLOUT, PENDING = 1 << 16, SEND_BLOCKED = 1 << 17 };

struct poller {
    int fd, ready_count;
    int turns_without_polling;
    struct socket *pending; /* With a send to try, or to close. */
    struct epoll_event ready[EVENTS_MAX];
    char input[READ_BYTES];
};

static void *poller_open(int wake_fd) {
    int fd = epoll_create1(EPOLL_CLOEXEC);
    if (fd < 0 || epoll_ctl(fd, EPOLL_CTL_ADD, wake_fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET}))
        return NULL;
    struct poller *poller = mem_alloc(sizeof *poller);
    poller->fd = fd;
    poller->pending = NULL;
    poller->turns_without_polling = 0;
    return poller;
}

static void poller_close(void *state) {
    close(((struct poller *)state)->fd);
    mem_free(state);
}

static void add_pending(void *state, struct socket *socket) {
    struct poller *poller = state;
    if (socket->backend_state & PENDING) return;
    socket->backend_state |= PENDING;
    socket->next_pending = poller->pending;
    poller->pending = socket;
}

static void poller_update(void *state, struct socket *socket) {
    struct poller *poller = state;
    bool writes = socket->backend_state & SEND_BLOCKED && !socket->closing;
    uint32_t old = socket->backend_state & REGISTERED;
    uint32_t wanted = (socket_reads(socket) ? EPOLLIN : 0) | (writes ? EPOLLOUT : 0);
    if (wanted != old) {
        int change = !old ? EPOLL_CTL_ADD : wanted ? EPOLL_CTL_MOD : EPOLL_CTL_DEL;
        if (epoll_ctl(poller->fd, change, socket->fd, &(struct epoll_event){wanted, {.ptr = socket}}))
            panic("epoll_ctl: %m");
        socket->backend_state ^= old ^ wanted;
    }
    if (socket->closing) add_pending(poller, socket);
}

static void try_send(struct poller *poller, struct socket *socket) {
    const struct msghdr *message = socket->sending;
    ssize_t sent = message->msg_iovlen == 1 ? send(socket->fd, message->msg_iov->iov_base,
                                                   message->msg_iov->iov_len, MSG_NOSIGNAL | MSG_DONTWAIT)
                                            : sendmsg(socket->fd, message, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0) sent = -errno;
    socket->backend_state &= ~(uint32_t)SEND_BLOCKED;
    if (sent == -EAGAIN) socket->backend_state |= SEND_BLOCKED;
    poller_update(poller, socket);
    if (sent != -EAGAIN) socket_report_sent(socket, sent);
}

/* What is pending is done in dispatch(), so that its callbacks come before the next turn. */
static void poller_wait(void *state, int64_t timeout_us) {
    struct poller *poller = state;
    poller->ready_count = 0;
    if (poller->pending) {
        /* A thread that always has something to send must still hear from the other sockets. */
        if (poller->turns_without_polling++ < TURNS_WITHOUT_POLLING_MAX) return;
        timeout_us = 0;
    }
    poller->turns_without_polling = 0;
    int timeout_ms = timeout_us < 0 ? -1 : (int)MIN((timeout_us + 999) / 1000, INT32_MAX);
    poller->ready_count = epoll_wait(poller->fd, poller->ready, EVENTS_MAX, timeout_ms);
}

static void take_input(struct poller *poller, struct socket *socket) {
    if (socket->events->accepted) {
        for (int i = 0, fd = 0; i < ACCEPTS_PER_TURN && fd >= 0; i++) {
            fd = accept4(socket->fd, NULL, NULL, SOCK_CLOEXEC);
            if (fd >= 0 || errno != EAGAIN) socket->events->accepted(socket, fd >= 0 ? fd : -errno);
        }
        return;
    }
    struct iovec room = socket_room(socket);
    if (!room.iov_len)
        room =
            (struct iovec){poller->input, socket->input_mode == INPUT_ONCE ? SINGLE_READ_BYTES : READ_BYTES};
    ssize_t len = recv(socket->fd, room.iov_base, room.iov_len, MSG_DONTWAIT);
    if (len < 0 && errno == EAGAIN) return;
    socket_report_received(socket, (struct str){room.iov_base, (size_t)MAX(len, 0)});
    if (len <= 0) poller_update(poller, socket);
}

static void run_pending(struct poller *poller) {
    struct socket *socket = poller->pending;
    poller->pending = NULL;
    for (struct socket *next; socket; socket = next) {
        next = socket->next_pending;
        socket->backend_state &= ~(uint32_t)PENDING;
        if (socket->closing) {
            close(socket->fd);
            socket->events->closed(socket);
        } else {
            try_send(poller, socket);
        }
    }
}

static void poller_dispatch(void *state) {
    struct poller *poller = state;
    for (int i = 0; i < poller->ready_count; i++) {
        struct socket *socket = poller->ready[i].data.ptr;
        uint32_t events = poller->ready[i].events;
        if (!socket) continue;
        if (events & ~(uint32_t)EPOLLIN && socket->backend_state & EPOLLOUT) try_send(poller, socket);
        if (!(events & ~(uint32_t)EPOLLOUT)) continue;
        /* A single read leaves the socket registered, since another usually follows. */
        socket_reads(socket) ? take_input(poller, socket) : poller_update(poller, socket);
    }
    poller->ready_count = 0; /* If this is loop_poll(), the turn that it interrupted has nothing left. */
    run_pending(poller);
}

const struct backend epoll_backend = {"epoll",       poller_open,    poller_close,
                                      poller_update, add_pending,    file_op_hand_to_helper,
                                      poller_wait,   poller_dispatch};
