#include "net/tls/session.h"

#include <openssl/err.h>
#include <pthread.h>

#include "core/base/log.h"
#include "core/config/setting.h"
#include "core/memory/memory.h"
#include "net/tls/context.h"

SETTING(tls_auth_clients_user, .name = "tls-auth-clients-user", .type = SETTING_ENUM,
        .choices = (const char *const[]){"off", "CN", NULL}, .initial = "off", .flags = SETTING_LIVE,
        .doc = "With CN, a client starts as the user whose name is the common name in its certificate.");

enum {
    /* Bounds how long one connection keeps its thread, and what a client that does not read can hold. */
    PLAIN_BYTES_PER_SEND = 8 * TLS_RECORD_MAX,
    RECORD_OVERHEAD = 32, /* With the usual ciphers. Others make the buffer grow. */
};

struct tls_session {
    SSL *ssl;
    struct str received; /* During tls_decrypt(). */
    char *records;       /* Only while some are unsent. */
    size_t records_len, records_capacity;
    size_t plain_len;
    struct iovec unsent;
    struct msghdr message;
    bool encrypting, broken;
};

static int give_received(BIO *bio, char *out, size_t room, size_t *len) {
    struct str *received = &((struct tls_session *)BIO_get_data(bio))->received;
    *len = MIN(room, received->len);
    if (!*len) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(out, received->ptr, *len);
    *received = (struct str){received->ptr + *len, received->len - *len};
    return 1;
}

static void reserve(struct tls_session *session, size_t capacity) {
    session->records = mem_realloc_buffer(session->records, capacity);
    session->records_capacity = capacity;
}

static int take_record(BIO *bio, const char *bytes, size_t len, size_t *taken) {
    struct tls_session *session = BIO_get_data(bio);
    *taken = len;
    /* While reading, OpenSSL writes only alerts, such as its refusal to renegotiate. The kernel may have the
     * buffer then, and the connection ends anyway. */
    if (!session->encrypting) return session->broken = true;
    if (session->records_capacity - session->records_len < len)
        reserve(session, session->records_capacity + 2 * len);
    memcpy(session->records + session->records_len, bytes, len);
    session->records_len += len;
    return 1;
}

static long control(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static BIO_METHOD *transport;

static void describe_transport(void) {
    transport = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "connection");
    ASSERT(transport);
    BIO_meth_set_read_ex(transport, give_received);
    BIO_meth_set_write_ex(transport, take_record);
    BIO_meth_set_ctrl(transport, control);
}

struct tls_session *tls_session_new(SSL *ssl) {
    static pthread_once_t described = PTHREAD_ONCE_INIT;
    pthread_once(&described, describe_transport);
    struct tls_session *session = mem_realloc_buffer(NULL, sizeof *session);
    *session = (struct tls_session){.ssl = ssl, .message = {.msg_iov = &session->unsent, .msg_iovlen = 1}};
    BIO *bio = BIO_new(transport);
    ASSERT(bio);
    BIO_set_data(bio, session);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    SSL_free_buffers(ssl);
    return session;
}

void tls_session_free(struct tls_session *session) {
    if (!session) return;
    SSL_free(session->ssl);
    mem_free_buffer(session->records);
    mem_free_buffer(session);
}

bool tls_user_name(const struct tls_session *session, struct buf *name) {
    if (!setting_tls_auth_clients_user.number) return false;
    X509 *certificate = SSL_get0_peer_certificate(session->ssl);
    if (!certificate || SSL_get_verify_result(session->ssl) != X509_V_OK) return false;
    X509_NAME *subject = X509_get_subject_name(certificate);
    int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    if (index < 0) return false;
    unsigned char *text;
    int len = ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
    if (len < 0) {
        ERR_clear_error();
        return false;
    }
    buf_append(name, (struct str){(char *)text, (size_t)len});
    OPENSSL_free(text);
    return true;
}

enum tls_reading tls_decrypt(struct tls_session *session, struct str *received, char *plain, size_t *len) {
    session->received = *received;
    int result = SSL_read_ex(session->ssl, plain, TLS_RECORD_MAX, len);
    *received = session->received;
    session->received.len = 0;
    if (LIKELY(result && !session->broken)) return TLS_GOES_ON;
    *len = 0;
    /* Not SSL_get_error(), which would blame this session for any failure that the thread has left behind. */
    if (!session->broken && SSL_want_read(session->ssl) && !received->len) return TLS_GOES_ON;
    if (!session->broken && SSL_get_shutdown(session->ssl) & SSL_RECEIVED_SHUTDOWN &&
        !SSL_in_init(session->ssl))
        return TLS_ENDED;
    session->broken = true;
    log_verbose("Closing a TLS connection: %s", tls_take_error());
    return TLS_BROKEN;
}

static bool write_records(struct tls_session *session, const char *plain, size_t len) {
    return !session->broken && (!len || SSL_write_ex(session->ssl, plain, len, &(size_t){0}));
}

/* A record has a fixed cost, so pieces are put together until they fill one. */
static bool write_pieces(struct tls_session *session, const struct iovec *piece, size_t left) {
    char record[TLS_RECORD_MAX];
    size_t gathered = 0;
    for (; left; piece++) {
        const char *at = piece->iov_base, *end = at + MIN(piece->iov_len, left);
        for (size_t len; (len = (size_t)(end - at)); at += len, left -= len) {
            if (!gathered && (len == left || len >= sizeof record)) {
                if (len != left) len -= len % sizeof record;
                if (!write_records(session, at, len)) return false;
                continue;
            }
            len = MIN(len, sizeof record - gathered);
            memcpy(record + gathered, at, len);
            if ((gathered += len) < sizeof record) continue;
            if (!write_records(session, record, gathered)) return false;
            gathered = 0;
        }
    }
    return write_records(session, record, gathered);
}

bool tls_encrypt(struct tls_session *session, const struct msghdr *plain) {
    size_t len = 0;
    for (size_t i = 0; i < plain->msg_iovlen; i++) len += plain->msg_iov[i].iov_len;
    session->plain_len = len = MIN(len, (size_t)PLAIN_BYTES_PER_SEND);
    reserve(session, len + (len / TLS_RECORD_MAX + 1) * RECORD_OVERHEAD);
    session->encrypting = true;
    bool written = write_pieces(session, plain->msg_iov, len);
    session->encrypting = false;
    session->unsent = (struct iovec){session->records, session->records_len};
    if (!written) ERR_clear_error();
    return written;
}

const struct msghdr *tls_message(const struct tls_session *session) { return &session->message; }

size_t tls_advance(struct tls_session *session, size_t sent) {
    session->unsent = (struct iovec){(char *)session->unsent.iov_base + sent, session->unsent.iov_len - sent};
    if (session->unsent.iov_len) return 0;
    mem_free_buffer(session->records);
    session->records = NULL;
    session->records_len = session->records_capacity = 0;
    return session->plain_len;
}

void tls_say_goodbye(struct tls_session *session, int fd, struct str words) {
    session->encrypting = true;
    if (write_records(session, words.ptr, words.len) && SSL_shutdown(session->ssl) >= 0)
        send(fd, session->records, session->records_len, MSG_NOSIGNAL | MSG_DONTWAIT);
    ERR_clear_error();
}
