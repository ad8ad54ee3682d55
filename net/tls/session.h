/* The records of one TLS connection whose handshake is over. It works on bytes, so both I/O back ends serve
 * it as they serve any socket. Owner: its connection. */
#pragma once

#include <openssl/types.h>
#include <sys/socket.h>

#include "core/base/buf.h"

enum { TLS_RECORD_MAX = 16 << 10 };

struct tls_session;

/* Takes over `ssl`, and parts it from its socket. */
struct tls_session *tls_session_new(SSL *ssl);
void tls_session_free(struct tls_session *session);
/* On a worker: appends the user that the peer's verified certificate names, if tls-auth-clients-user asks. */
bool tls_user_name(const struct tls_session *session, struct buf *name);

enum tls_reading {
    TLS_GOES_ON,
    TLS_ENDED, /* The peer will send no more, but may still read. */
    TLS_BROKEN,
};

/* Takes one record from the front of `received`, and decrypts it into `plain`, which has room for
 * TLS_RECORD_MAX bytes. An incomplete record is kept for the next call, and gives a `len` of 0. */
enum tls_reading tls_decrypt(struct tls_session *session, struct str *received, char *plain, size_t *len);

/* Encrypts the start of `plain`, once all earlier records have gone. False if the session is broken. */
bool tls_encrypt(struct tls_session *session, const struct msghdr *plain);
/* What is left of those records, valid until tls_advance(). */
const struct msghdr *tls_message(const struct tls_session *session);
/* Returns 0 until the last of them has gone, and then how many plain bytes they held. */
size_t tls_advance(struct tls_session *session, size_t sent);
/* Sends these words, if any, and the notice that nothing follows, provided that the socket has room now. */
void tls_say_goodbye(struct tls_session *session, int fd, struct str words);
