/* OpenSSL's contexts, built from the tls-* settings. A reload replaces them for new connections only. */
#pragma once

#include <openssl/ssl.h>

#include "core/base/buf.h"

/* At start-up or in an alone step: reads the files again if anything uses TLS. On failure it logs the
 * reason, and the contexts stay as they were. */
bool tls_reload(struct buf *why);
/* The same, but only if the new tls-port is what turns TLS on or off. */
bool tls_follow_port(struct buf *why);

/* The rest is for any thread. */

/* For one client, or NULL while nothing uses TLS. */
SSL *tls_new_server(void);
/* A new reference, for SSL_CTX_free(), or NULL while nothing uses TLS. It is for outgoing links: it presents
 * this server's certificate, and requires the peer's to come from the configured authority. As in Redis, the
 * peer's host name is not checked. */
SSL_CTX *tls_client_context(void);
bool tls_for_replication(void);
bool tls_for_cluster(void);
/* 0 if there is none. */
int tls_port(void);

/* The first cause of this thread's latest failure in OpenSSL, which is then forgotten. */
const char *tls_take_error(void);
