/* An outgoing RESP connection that blocks, for threads that have no loop and for tools. It needs only core/.
 * After any failure `error` says why, and every further call fails at once. */
#pragma once

#include <openssl/types.h>
#include <sys/types.h>

#include "core/base/buf.h"
#include "core/memory/arena.h"

struct peer_options {
    SSL_CTX *tls;              /* Or NULL. The link takes a reference of its own. */
    int timeout_ms;            /* For each single wait. */
    const int *interrupt_fd;   /* Optional: every wait fails once this descriptor is readable. */
    struct str user, password; /* With a password, AUTH is sent first. The user may be empty. */
};

struct peer {
    int fd, interrupt_fd, timeout_ms;
    SSL *tls;
    struct buf ahead; /* Read, and not yet taken from `taken` on. */
    size_t taken;
    struct buf error;
};

struct peer_reply {
    char type;       /* RESP2's first byte, or '_' for a null. */
    struct str text; /* Of all but arrays and nulls. A NUL follows it. */
    int64_t number;  /* An integer, or the length of an array. */
    struct peer_reply *items;
};

/* Whatever it returns, peer_close() follows. */
bool peer_open(struct peer *peer, const char *host, int port, struct peer_options options);
void peer_close(struct peer *peer);
/* Makes the link fail, unless it has already. Returns false. */
PRINTF_LIKE(2) bool peer_fail(struct peer *peer, const char *format, ...);

bool peer_write(struct peer *peer, struct str bytes);
bool peer_send(struct peer *peer, const struct str *argv, size_t argc);
/* An error reply is no failure of the link. The reply lies in the arena. */
bool peer_read_reply(struct peer *peer, struct arena *arena, struct peer_reply *reply);
/* Without its line end, and valid until the next read. */
bool peer_read_line(struct peer *peer, struct str *line);
/* At least one byte; 0 if none came within wait_ms, which is no failure; -1 on failure. */
ssize_t peer_read(struct peer *peer, char *into, size_t room, int wait_ms);

#define PEER_SEND(peer, ...)                                                                                 \
    peer_send(peer, (const struct str[]){__VA_ARGS__}, ARRAY_LEN(((const struct str[]){__VA_ARGS__})))
#define PEER_ASK(peer, arena, reply, ...)                                                                    \
    (PEER_SEND(peer, __VA_ARGS__) && peer_read_reply(peer, arena, reply))
