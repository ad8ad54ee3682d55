#include "net/tls/context.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <pthread.h>
#include <stdatomic.h>

#include "core/base/log.h"
#include "core/config/setting.h"
#include "core/memory/memory.h"

#define RELOADS .flags = SETTING_LIVE, .apply = tls_reload
#define TEXT .type = SETTING_TEXT, .initial = ""
#define PATH TEXT, .flags = SETTING_LIVE | SETTING_ALWAYS_APPLIED, .apply = tls_reload
#define PASSWORD TEXT, .flags = SETTING_LIVE | SETTING_SECRET, .apply = tls_reload

SETTING(tls_cert_file, .name = "tls-cert-file", PATH,
        .doc = "This server's certificate, followed by any intermediate ones, in PEM.");
SETTING(tls_key_file, .name = "tls-key-file", PATH, .doc = "The private key of tls-cert-file, in PEM.");
SETTING(tls_key_file_pass, .name = "tls-key-file-pass", PASSWORD, .doc = "What decrypts tls-key-file.");
SETTING(tls_client_cert_file, .name = "tls-client-cert-file", PATH,
        .doc = "The certificate for links that this server opens. Empty means tls-cert-file.");
SETTING(tls_client_key_file, .name = "tls-client-key-file", PATH,
        .doc = "The private key of tls-client-cert-file.");
SETTING(tls_client_key_file_pass, .name = "tls-client-key-file-pass", PASSWORD,
        .doc = "What decrypts tls-client-key-file.");
SETTING(tls_ca_cert_file, .name = "tls-ca-cert-file", PATH,
        .doc = "The authorities whose certificates are accepted from clients and other servers, in PEM.");
SETTING(tls_ca_cert_dir, .name = "tls-ca-cert-dir", PATH,
        .doc = "A directory of such authorities, prepared with `openssl rehash`.");
SETTING(tls_dh_params_file, .name = "tls-dh-params-file", PATH,
        .doc = "Parameters for the DHE ciphers of TLS 1.2. Empty leaves them to OpenSSL.");
SETTING(tls_protocols, .name = "tls-protocols", TEXT, RELOADS,
        .doc = "The versions allowed, among TLSv1, TLSv1.1, TLSv1.2 and TLSv1.3. Empty means the last two.");
SETTING(tls_ciphers, .name = "tls-ciphers", TEXT, RELOADS,
        .doc = "The ciphers allowed up to TLS 1.2, as an OpenSSL cipher list.");
SETTING(tls_ciphersuites, .name = "tls-ciphersuites", TEXT, RELOADS,
        .doc = "The cipher suites allowed in TLS 1.3, with colons between them.");
SETTING(tls_prefer_server_ciphers, .name = "tls-prefer-server-ciphers", .type = SETTING_BOOL, .initial = "no",
        RELOADS, .doc = "Whether the server's order of ciphers counts, and not the client's.");
SETTING(tls_session_caching, .name = "tls-session-caching", .type = SETTING_BOOL, .initial = "yes", RELOADS,
        .doc = "Whether a client may resume an earlier session, which makes its handshake cheaper.");
SETTING(tls_session_cache_size, .name = "tls-session-cache-size", .type = SETTING_INT, .min = 0,
        .max = INT32_MAX, .initial = "20480", RELOADS,
        .doc = "How many sessions are kept for clients that take no tickets. 0 means no limit.");
SETTING(tls_session_cache_timeout, .name = "tls-session-cache-timeout", .type = SETTING_INT, .min = 0,
        .max = INT32_MAX, .initial = "300", RELOADS, .doc = "For how many seconds a session can be resumed.");
SETTING(tls_replication, .name = "tls-replication", .type = SETTING_BOOL, .initial = "no", RELOADS,
        .doc = "Whether a replica reaches its master over TLS.");
SETTING(tls_cluster, .name = "tls-cluster", .type = SETTING_BOOL, .initial = "no", RELOADS,
        .doc = "Whether MIGRATE, and the messages that cluster nodes pass on, go over TLS.");

enum { VERIFY_NEVER, VERIFY_ALWAYS, VERIFY_IF_PRESENTED };
static void note_verify_mode(void);
SETTING(
    tls_auth_clients, .name = "tls-auth-clients", .type = SETTING_ENUM,
    .choices = (const char *const[]){"no", "yes", "optional", NULL}, .initial = "yes", .flags = SETTING_LIVE,
    .stored = note_verify_mode,
    .doc = "Whether a client must present a certificate. With optional, one that it presents must be valid.");

extern struct setting setting_tls_port;

/* Before anything else uses the library. Its handler at exit would free what other threads are still using.
 */
__attribute__((constructor(101))) static void start_openssl(void) {
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
}

#ifdef GYRE_SYSTEM_MALLOC
/* ThreadSanitizer cannot see the atomics by which OpenSSL orders its own accesses. */
const char *__tsan_default_suppressions(void) { // NOLINT
    return "called_from_lib:libssl.so\ncalled_from_lib:libcrypto.so\n";
}
#endif

struct contexts {
    SSL_CTX *server, *client;
};

static pthread_mutex_t current_lock = PTHREAD_MUTEX_INITIALIZER;
static struct contexts current;
static atomic_bool for_replication, for_cluster;
static atomic_int port, verify_mode;

static void note_verify_mode(void) {
    static const int modes[] = {[VERIFY_NEVER] = SSL_VERIFY_NONE,
                                [VERIFY_ALWAYS] = SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
                                [VERIFY_IF_PRESENTED] = SSL_VERIFY_PEER};
    verify_mode = modes[setting_tls_auth_clients.number];
}

const char *tls_take_error(void) {
    unsigned long error = ERR_get_error();
    ERR_clear_error();
    const char *text =
        ERR_SYSTEM_ERROR(error) ? strerrordesc_np(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    return error && text ? text : "no reason given";
}

static const char *text_or_null(const struct setting *setting) {
    return setting->text.len ? setting->text.ptr : NULL;
}

static bool accepted(long result, const struct setting *setting) {
    if (result > 0) return true;
    log_warning("Cannot use %s '%s': %s", setting->name, setting->text.ptr, tls_take_error());
    return false;
}

static bool is_given(const struct setting *setting) {
    if (!setting->text.len) log_warning("TLS needs a %s", setting->name);
    return setting->text.len;
}

static bool limit_protocols(SSL_CTX *context) {
    static const struct {
        struct str name;
        uint64_t forbidding;
    } versions[] = {{STR_INIT("TLSv1"), SSL_OP_NO_TLSv1},
                    {STR_INIT("TLSv1.1"), SSL_OP_NO_TLSv1_1},
                    {STR_INIT("TLSv1.2"), SSL_OP_NO_TLSv1_2},
                    {STR_INIT("TLSv1.3"), SSL_OP_NO_TLSv1_3}};
    const char *word = setting_tls_protocols.text.len ? setting_tls_protocols.text.ptr : "TLSv1.2 TLSv1.3";
    uint64_t forbidden = SSL_OP_NO_SSL_MASK;
    do {
        struct str name = {word, strcspn(word, " ")};
        size_t i = 0;
        while (i < ARRAY_LEN(versions) && !str_equal_nocase(name, versions[i].name)) i++;
        if (i == ARRAY_LEN(versions)) {
            log_warning("tls-protocols takes TLSv1, TLSv1.1, TLSv1.2 and TLSv1.3, not '%.*s'", STR_FMT(name));
            return false;
        }
        forbidden &= ~versions[i].forbidding;
        word += name.len;
    } while (*word++);
    SSL_CTX_set_options(context, forbidden);
    return true;
}

/* OpenSSL's own would ask the terminal. */
static int give_password(char *out, int room, int encrypting, void *setting) {
    (void)encrypting;
    struct str password = ((const struct setting *)setting)->text;
    if (password.len > (size_t)room) return -1;
    memcpy(out, password.ptr, password.len);
    return (int)password.len;
}

static bool load_identity(SSL_CTX *context, const struct setting *certificate, const struct setting *key,
                          struct setting *password) {
    SSL_CTX_set_default_passwd_cb(context, give_password);
    SSL_CTX_set_default_passwd_cb_userdata(context, password);
    return is_given(certificate) && is_given(key) &&
           accepted(SSL_CTX_use_certificate_chain_file(context, certificate->text.ptr), certificate) &&
           accepted(SSL_CTX_use_PrivateKey_file(context, key->text.ptr, SSL_FILETYPE_PEM), key) &&
           accepted(SSL_CTX_check_private_key(context), key);
}

static bool load_authorities(SSL_CTX *context) {
    const char *file = text_or_null(&setting_tls_ca_cert_file), *dir = text_or_null(&setting_tls_ca_cert_dir);
    if (!file && !dir &&
        (setting_tls_auth_clients.number || setting_tls_replication.number || setting_tls_cluster.number)) {
        log_warning("tls-auth-clients, tls-replication and tls-cluster need a tls-ca-cert-file or a "
                    "tls-ca-cert-dir");
        return false;
    }
    return (!file || accepted(SSL_CTX_load_verify_file(context, file), &setting_tls_ca_cert_file)) &&
           (!dir || accepted(SSL_CTX_load_verify_dir(context, dir), &setting_tls_ca_cert_dir));
}

static bool load_dh_params(SSL_CTX *context) {
    if (!setting_tls_dh_params_file.text.len) return SSL_CTX_set_dh_auto(context, 1);
    BIO *file = BIO_new_file(setting_tls_dh_params_file.text.ptr, "r");
    EVP_PKEY *params = file ? PEM_read_bio_Parameters(file, NULL) : NULL;
    BIO_free(file);
    bool taken = params && EVP_PKEY_is_a(params, "DH") && SSL_CTX_set0_tmp_dh_pkey(context, params);
    if (!taken) EVP_PKEY_free(params);
    return accepted(taken, &setting_tls_dh_params_file);
}

static bool set_up_either_side(SSL_CTX *context) {
    const char *ciphers = text_or_null(&setting_tls_ciphers),
               *suites = text_or_null(&setting_tls_ciphersuites);
    SSL_CTX_set_options(context, SSL_OP_NO_COMPRESSION | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    return limit_protocols(context) && load_authorities(context) &&
           (!ciphers || accepted(SSL_CTX_set_cipher_list(context, ciphers), &setting_tls_ciphers)) &&
           (!suites || accepted(SSL_CTX_set_ciphersuites(context, suites), &setting_tls_ciphersuites));
}

static void set_up_resumption(SSL_CTX *context) {
    SSL_CTX_sess_set_cache_size(context, setting_tls_session_cache_size.number);
    SSL_CTX_set_timeout(context, setting_tls_session_cache_timeout.number);
    if (setting_tls_session_caching.number) return;
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_num_tickets(context, 0);
}

static bool load_server_identity(SSL_CTX *context) {
    return load_identity(context, &setting_tls_cert_file, &setting_tls_key_file, &setting_tls_key_file_pass);
}

static bool set_up_server(SSL_CTX *context) {
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS); /* 33 KB that an idle connection need not hold. */
    if (setting_tls_prefer_server_ciphers.number)
        SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE);
    set_up_resumption(context);
    return load_server_identity(context) && set_up_either_side(context) && load_dh_params(context);
}

static bool set_up_client(SSL_CTX *context) {
    if (!set_up_either_side(context)) return false;
    if (!setting_tls_client_cert_file.text.len || !setting_tls_client_key_file.text.len)
        return load_server_identity(context);
    return load_identity(context, &setting_tls_client_cert_file, &setting_tls_client_key_file,
                         &setting_tls_client_key_file_pass);
}

static void free_contexts(struct contexts contexts) {
    SSL_CTX_free(contexts.server);
    SSL_CTX_free(contexts.client);
}

static bool is_in_use(void) {
    return setting_tls_port.number || setting_tls_replication.number || setting_tls_cluster.number;
}

bool tls_reload(struct buf *why) {
    struct contexts fresh = {0};
    if (is_in_use()) {
        fresh = (struct contexts){SSL_CTX_new(TLS_server_method()), SSL_CTX_new(TLS_client_method())};
        if (!fresh.server || !fresh.client) log_warning("Cannot start OpenSSL: %s", tls_take_error());
        if (!fresh.server || !fresh.client || !set_up_server(fresh.server) || !set_up_client(fresh.client)) {
            free_contexts(fresh);
            buf_printf(why, "Unable to update TLS configuration. Check server logs.");
            return false;
        }
    }
    pthread_mutex_lock(&current_lock);
    struct contexts old = current;
    current = fresh;
    pthread_mutex_unlock(&current_lock);
    free_contexts(old);
    port = (int)setting_tls_port.number;
    for_replication = setting_tls_replication.number;
    for_cluster = setting_tls_cluster.number;
    return true;
}

bool tls_follow_port(struct buf *why) {
    if (is_in_use() != (current.server != NULL)) return tls_reload(why);
    port = (int)setting_tls_port.number;
    return true;
}

static SSL_CTX *new_reference(SSL_CTX *const *slot) {
    pthread_mutex_lock(&current_lock);
    SSL_CTX *context = *slot;
    if (context) SSL_CTX_up_ref(context);
    pthread_mutex_unlock(&current_lock);
    return context;
}

SSL *tls_new_server(void) {
    SSL_CTX *context = new_reference(&current.server);
    SSL *ssl = context ? SSL_new(context) : NULL;
    SSL_CTX_free(context);
    if (!ssl) return NULL;
    int mode = verify_mode;
    SSL_set_verify(ssl, mode, NULL);
    /* A session that began without a certificate must not be resumed once one is required. */
    SSL_set_session_id_context(ssl, (const unsigned char *)&mode, sizeof mode);
    return ssl;
}

SSL_CTX *tls_client_context(void) { return new_reference(&current.client); }
bool tls_for_replication(void) { return for_replication; }
bool tls_for_cluster(void) { return for_cluster; }
int tls_port(void) { return port; }
