/* The load generator's side of TLS. It checks no certificate and presents none. Any failure ends the process.
 */
#pragma once

#include <openssl/types.h>

#include "core/base/str.h"

SSL *tls_connect(int fd);
/* The records stay valid until the next call for this connection. */
struct str tls_encrypt(SSL *ssl, struct str plain);
void tls_feed(SSL *ssl, struct str records);
/* The next bytes of what was fed, valid until the next call. Empty once more must be fed. */
struct str tls_decrypt(SSL *ssl);
