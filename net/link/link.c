#include "net/link/link.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "core/resp/output.h"

enum { READ_BYTES = 16 << 10, LINE_BYTES_MAX = 64 << 10, NESTING_MAX = 16 };

bool peer_fail(struct peer *peer, const char *format, ...) {
    if (peer->error.len) return false;
    va_list args;
    va_start(args, format);
    buf_vprintf(&peer->error, format, args);
    va_end(args);
    return false;
}

/* False if the time has passed, or with the link failed if it was interrupted. */
static bool await(struct peer *peer, short events, int wait_ms) {
    struct pollfd fds[] = {{peer->fd, events}, {peer->interrupt_fd, POLLIN}};
    int ready;
    while ((ready = poll(fds, ARRAY_LEN(fds), wait_ms)) < 0 && errno == EINTR) continue;
    return fds[1].revents ? peer_fail(peer, "interrupted") : ready > 0;
}

static bool time_out(struct peer *peer) { return peer_fail(peer, "no answer in %d ms", peer->timeout_ms); }

/* What to wait for after a call that moved nothing. 0 if the link has failed. */
static short wanted_events(struct peer *peer, ssize_t result, short plain_events) {
    int cause = errno, tls_error = peer->tls ? SSL_get_error(peer->tls, (int)result) : SSL_ERROR_SYSCALL;
    if (tls_error == SSL_ERROR_WANT_READ) return POLLIN;
    if (tls_error == SSL_ERROR_WANT_WRITE) return POLLOUT;
    if (!peer->tls && result < 0 && (cause == EAGAIN || cause == EINTR)) return plain_events;
    const char *reason = tls_error == SSL_ERROR_SSL ? ERR_reason_error_string(ERR_peek_last_error()) : NULL;
    if (reason)
        peer_fail(peer, "TLS: %s", reason);
    else
        peer_fail(peer, "%s", result < 0 && cause ? strerrordesc_np(cause) : "the connection was closed");
    if (peer->tls) ERR_clear_error();
    return 0;
}

static bool connect_to(struct peer *peer, const struct addrinfo *address) {
    peer->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (peer->fd < 0) return peer_fail(peer, "%m");
    setsockopt(peer->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(peer->fd, address->ai_addr, address->ai_addrlen) && errno != EINPROGRESS)
        return peer_fail(peer, "%m");
    if (!await(peer, POLLOUT, peer->timeout_ms)) return time_out(peer);
    int cause = 0;
    getsockopt(peer->fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    return !cause || peer_fail(peer, "%s", strerrordesc_np(cause));
}

static bool connect_by_name(struct peer *peer, const char *host, int port) {
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo *found;
    int error = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error) return peer_fail(peer, "%s", gai_strerror(error));
    for (struct addrinfo *address = found; !connect_to(peer, address) && address->ai_next;
         address = address->ai_next) {
        if (peer->fd >= 0) close(peer->fd);
        buf_free(&peer->error);
    }
    freeaddrinfo(found);
    return !peer->error.len;
}

/* As in Redis, the certificate must come from a trusted authority, whatever names it bears. */
static bool shake_hands(struct peer *peer, SSL_CTX *context, const char *host) {
    peer->tls = SSL_new(context);
    if (!peer->tls || !SSL_set_fd(peer->tls, peer->fd)) return peer_fail(peer, "TLS could not start");
    SSL_set_verify(peer->tls, SSL_VERIFY_PEER, NULL);
    SSL_set_mode(peer->tls, SSL_MODE_ENABLE_PARTIAL_WRITE);
    bool is_address = strchr(host, ':') || !host[strspn(host, "0123456789.")];
    if (!is_address) SSL_set_tlsext_host_name(peer->tls, host);
    for (int result; (result = SSL_connect(peer->tls)) != 1;) {
        short events = wanted_events(peer, result, 0);
        if (!events || !await(peer, events, peer->timeout_ms)) return time_out(peer);
    }
    return true;
}

static bool authenticate(struct peer *peer, struct str user, struct str password) {
    struct arena arena = {0};
    struct peer_reply reply;
    bool answered = user.len ? PEER_ASK(peer, &arena, &reply, STR("AUTH"), user, password)
                             : PEER_ASK(peer, &arena, &reply, STR("AUTH"), password);
    if (answered && reply.type == '-') peer_fail(peer, "AUTH was refused: %s", reply.text.ptr);
    arena_free(&arena);
    return !peer->error.len;
}

bool peer_open(struct peer *peer, const char *host, int port, struct peer_options options) {
    *peer = (struct peer){-1, options.interrupt_fd ? *options.interrupt_fd : -1, options.timeout_ms};
    return connect_by_name(peer, host, port) && (!options.tls || shake_hands(peer, options.tls, host)) &&
           (!options.password.len || authenticate(peer, options.user, options.password));
}

void peer_close(struct peer *peer) {
    if (peer->tls && !peer->error.len && SSL_shutdown(peer->tls) < 0) ERR_clear_error();
    SSL_free(peer->tls);
    if (peer->fd >= 0) close(peer->fd);
    buf_free(&peer->ahead);
    buf_free(&peer->error);
    *peer = (struct peer){.fd = -1};
}

bool peer_write(struct peer *peer, struct str bytes) {
    while (bytes.len && !peer->error.len) {
        ssize_t sent = peer->tls ? SSL_write(peer->tls, bytes.ptr, (int)MIN(bytes.len, (size_t)INT32_MAX))
                                 : send(peer->fd, bytes.ptr, bytes.len, MSG_NOSIGNAL);
        if (sent > 0) {
            bytes = (struct str){bytes.ptr + sent, bytes.len - (size_t)sent};
            continue;
        }
        short events = wanted_events(peer, sent, POLLOUT);
        if (events && !await(peer, events, peer->timeout_ms)) time_out(peer);
    }
    return !peer->error.len;
}

bool peer_send(struct peer *peer, const struct str *argv, size_t argc) {
    struct output command = {0};
    output_command(&command, argv, argc);
    bool sent = peer_write(peer, (struct str){command.bytes, command.len});
    output_free(&command);
    return sent;
}

static ssize_t receive(struct peer *peer, char *into, size_t room, int wait_ms) {
    while (!peer->error.len) {
        errno = 0;
        ssize_t len = peer->tls ? SSL_read(peer->tls, into, (int)MIN(room, (size_t)INT32_MAX))
                                : recv(peer->fd, into, room, 0);
        if (len > 0) return len;
        short events = wanted_events(peer, len, POLLIN);
        if (events && !await(peer, events, wait_ms) && !peer->error.len) return 0;
    }
    return -1;
}

ssize_t peer_read(struct peer *peer, char *into, size_t room, int wait_ms) {
    size_t len = MIN(room, peer->ahead.len - peer->taken);
    if (!len || peer->error.len) return receive(peer, into, room, wait_ms);
    memcpy(into, peer->ahead.ptr + peer->taken, len);
    peer->taken += len;
    return (ssize_t)len;
}

/* Memory follows what has arrived, never what a header announces. */
static bool read_ahead(struct peer *peer) {
    struct buf *ahead = &peer->ahead;
    if (peer->taken) memmove(ahead->ptr, ahead->ptr + peer->taken, ahead->len -= peer->taken);
    peer->taken = 0;
    ssize_t len = receive(peer, buf_reserve(ahead, READ_BYTES), READ_BYTES, peer->timeout_ms);
    if (len <= 0) return time_out(peer);
    ahead->len += (size_t)len;
    return true;
}

static struct str untaken(const struct peer *peer) {
    return (struct str){buf_str(&peer->ahead).ptr + peer->taken, peer->ahead.len - peer->taken};
}

bool peer_read_line(struct peer *peer, struct str *line) {
    const char *end;
    while (*line = untaken(peer), !(end = memchr(line->ptr, '\n', line->len))) {
        if (line->len > LINE_BYTES_MAX) return peer_fail(peer, "it does not speak RESP");
        if (!read_ahead(peer)) return false;
    }
    line->len = (size_t)(end - line->ptr);
    peer->taken += line->len + 1;
    line->len -= line->len && end[-1] == '\r';
    return !peer->error.len;
}

static bool read_bulk(struct peer *peer, struct arena *arena, struct peer_reply *reply) {
    size_t len = (size_t)reply->number;
    while (untaken(peer).len < len + 2)
        if (!read_ahead(peer)) return false;
    reply->text = arena_keep(arena, str_head(untaken(peer), len));
    peer->taken += len + 2;
    return true;
}

static bool read_nested(struct peer *peer, struct arena *arena, struct peer_reply *reply, int depth);

static bool read_items(struct peer *peer, struct arena *arena, struct peer_reply *reply, int depth) {
    VEC(struct peer_reply) items = {0};
    while (items.count < (size_t)reply->number && read_nested(peer, arena, VEC_PUSH(&items), depth + 1))
        continue;
    reply->items = arena_alloc(arena, items.count * sizeof *items.items);
    for (size_t i = 0; i < items.count; i++) reply->items[i] = items.items[i];
    VEC_FREE(&items);
    return !peer->error.len;
}

static bool read_nested(struct peer *peer, struct arena *arena, struct peer_reply *reply, int depth) {
    struct str line;
    *reply = (struct peer_reply){0};
    do /* A primary sends empty lines while it prepares an answer. */
        if (!peer_read_line(peer, &line)) return false;
    while (!line.len);
    *reply = (struct peer_reply){line.ptr[0], arena_keep(arena, (struct str){line.ptr + 1, line.len - 1})};
    if (reply->type == '+' || reply->type == '-') return true;
    bool counts = reply->type == ':' || reply->type == '$' || reply->type == '*';
    if (!counts || depth > NESTING_MAX || !parse_int64(reply->text, &reply->number))
        return peer_fail(peer, "it does not speak RESP");
    if (reply->type == ':') return true;
    if (reply->number >= 0)
        return reply->type == '$' ? read_bulk(peer, arena, reply) : read_items(peer, arena, reply, depth);
    reply->type = '_';
    return true;
}

bool peer_read_reply(struct peer *peer, struct arena *arena, struct peer_reply *reply) {
    return read_nested(peer, arena, reply, 0);
}
