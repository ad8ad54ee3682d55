#include "bench/load/tls.h"

#include <err.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

static void check(bool done, const char *what) {
    if (!done) errx(1, "%s: %s", what, ERR_error_string(ERR_get_error(), NULL));
}

SSL *tls_connect(int fd) {
    static SSL_CTX *context;
    if (!context) context = SSL_CTX_new(TLS_client_method());
    SSL *ssl = SSL_new(context);
    /* OpenSSL's own first choice, named so that a host's configuration does not change what is measured. */
    check(ssl && SSL_set1_groups_list(ssl, "X25519:P-256"), "cannot start OpenSSL");
    check(SSL_set_fd(ssl, fd) && SSL_connect(ssl) == 1, "the TLS handshake failed");
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    return ssl;
}

struct str tls_encrypt(SSL *ssl, struct str plain) {
    char *records;
    BIO_reset(SSL_get_wbio(ssl));
    check(SSL_write_ex(ssl, plain.ptr, plain.len, &(size_t){0}), "cannot encrypt");
    size_t len = (size_t)BIO_get_mem_data(SSL_get_wbio(ssl), &records);
    return (struct str){records, len};
}

void tls_feed(SSL *ssl, struct str records) {
    check(BIO_write_ex(SSL_get_rbio(ssl), records.ptr, records.len, &(size_t){0}), "cannot keep records");
}

struct str tls_decrypt(SSL *ssl) {
    static char plain[SSL3_RT_MAX_PLAIN_LENGTH];
    size_t len = 0;
    if (BIO_pending(SSL_get_rbio(ssl)))
        check(SSL_read_ex(ssl, plain, sizeof plain, &len) || SSL_want_read(ssl), "cannot decrypt");
    return (struct str){plain, len};
}
