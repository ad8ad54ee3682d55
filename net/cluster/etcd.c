#include "net/cluster/etcd.h"

#include <openssl/evp.h>
#include <stdlib.h>

#include "core/base/clock.h"
#include "core/base/number.h"
#include "core/base/vec.h"
#include "net/cluster/libcurl.h"

enum {
    REPLY_BYTES_MAX = 64 << 20,
    LOGIN_TIMEOUT_MS = 5000, /* etcd hashes the password slowly, on purpose. */
    WATCH_RETRY_US = 500000,
};

struct etcd {
    struct etcd_options options;
    VEC(struct buf) endpoints;
    size_t current;
    CURL *requests;
    struct curl_slist *login; /* The header with the token, or NULL. */
    struct buf reply, error, local_ip;
    char curl_error[CURL_ERROR_SIZE];

    CURLM *waiter;
    CURL *watch;
    struct curl_slist *watch_headers;
    size_t watch_endpoint;
    bool watching, heard;
    int64_t watched_at_us;
};

json_t *etcd_pack_bytes(const char *text) {
    size_t len = strlen(text);
    char *coded = mem_alloc(len / 3 * 4 + 5);
    EVP_EncodeBlock((unsigned char *)coded, (const unsigned char *)text, (int)len);
    json_t *packed = json_string(coded);
    mem_free(coded);
    return packed;
}

json_t *etcd_pack_int(int64_t number) { return json_sprintf("%ld", number); }

struct buf etcd_bytes(const json_t *object, const char *field) {
    const json_t *value = json_object_get(object, field);
    const char *coded = json_string_value(value);
    size_t len = json_string_length(value);
    struct buf bytes = {0};
    unsigned char *room = (unsigned char *)buf_reserve(&bytes, len + 1);
    int count = len ? EVP_DecodeBlock(room, (const unsigned char *)coded, (int)len) : 0;
    if (count > 0) bytes.len = (size_t)count - (coded[len - 1] == '=') - (coded[len - 2] == '=');
    bytes.ptr[bytes.len] = '\0';
    return bytes;
}

int64_t etcd_int(const json_t *object, const char *field) {
    const json_t *value = json_object_get(object, field);
    int64_t number;
    if (json_is_string(value) && parse_int64(str_of(json_string_value(value)), &number)) return number;
    return json_integer_value(value);
}

static size_t keep_reply(char *bytes, size_t size, size_t count, void *context) {
    struct buf *reply = context;
    if (reply->len > REPLY_BYTES_MAX) return 0;
    buf_append(reply, (struct str){bytes, size * count});
    return size * count;
}

static size_t note_heard(char *bytes, size_t size, size_t count, void *context) {
    (void)bytes;
    *(bool *)context = true;
    return size * count;
}

static CURL *new_handle(const struct etcd_options *options, curl_write_callback receive, void *context) {
    CURL *handle = libcurl.easy_init();
    ASSERT(handle);
    libcurl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    libcurl.easy_setopt(handle, CURLOPT_PROXY, "");
    libcurl.easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    libcurl.easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    libcurl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
    libcurl.easy_setopt(handle, CURLOPT_WRITEDATA, context);
    if (*options->ca_file) libcurl.easy_setopt(handle, CURLOPT_CAINFO, options->ca_file);
    if (*options->ca_file) libcurl.easy_setopt(handle, CURLOPT_CAPATH, NULL);
    if (*options->cert_file) libcurl.easy_setopt(handle, CURLOPT_SSLCERT, options->cert_file);
    if (*options->key_file) libcurl.easy_setopt(handle, CURLOPT_SSLKEY, options->key_file);
    return handle;
}

static bool add_endpoint(struct etcd *etcd, struct str word, struct buf *why) {
    if (memchr(word.ptr, '@', word.len)) { /* Endpoints are shown in logs, and by CONFIG GET. */
        buf_printf(why,
                   "an etcd endpoint may not hold a user or a password, which have options of their own");
        return false;
    }
    bool secure = *etcd->options.ca_file || *etcd->options.cert_file;
    struct buf *url = VEC_PUSH(&etcd->endpoints);
    *url = (struct buf){0};
    if (!memmem(word.ptr, word.len, "://", 3)) buf_printf(url, secure ? "https://" : "http://");
    word.len -= word.ptr[word.len - 1] == '/';
    buf_printf(url, "%.*s", STR_FMT(word));
    if (strncmp(url->ptr, "https://", 8) == 0 || (strncmp(url->ptr, "http://", 7) == 0 && !secure))
        return true;
    buf_printf(why, "the etcd endpoint '%s' is not %s", url->ptr,
               secure ? "https, yet certificates are given" : "http or https");
    return false;
}

struct etcd *etcd_new(struct etcd_options options, struct buf *why) {
    struct etcd *etcd = mem_dup(&(struct etcd){.options = options}, sizeof *etcd);
    bool valid = true;
    for (const char *at = options.endpoints; valid && *(at += strspn(at, " ,")); at += strcspn(at, " ,"))
        valid = add_endpoint(etcd, (struct str){at, strcspn(at, " ,")}, why);
    if (valid && !etcd->endpoints.count) buf_printf(why, "no etcd endpoint is given");
    if (!valid || !etcd->endpoints.count) {
        VEC_EACH (url, &etcd->endpoints) buf_free(url);
        VEC_FREE(&etcd->endpoints);
        mem_free(etcd);
        return NULL;
    }
    etcd->requests = new_handle(&options, keep_reply, &etcd->reply);
    libcurl.easy_setopt(etcd->requests, CURLOPT_ERRORBUFFER, etcd->curl_error);
    etcd->watch = new_handle(&options, note_heard, &etcd->heard);
    libcurl.easy_setopt(etcd->watch, CURLOPT_FAILONERROR, 1L);
    etcd->waiter = libcurl.multi_init();
    return etcd;
}

const char *etcd_error(const struct etcd *etcd) { return buf_str(&etcd->error).ptr; }
const char *etcd_local_ip(const struct etcd *etcd) { return buf_str(&etcd->local_ip).ptr; }

static void aim(const struct etcd *etcd, CURL *handle, const char *method, const json_t *request) {
    struct buf url = {0};
    buf_printf(&url, "%s/v3/%s", etcd->endpoints.items[etcd->current].ptr, method);
    libcurl.easy_setopt(handle, CURLOPT_URL, url.ptr);
    buf_free(&url);
    char *body = json_dumps(request, JSON_COMPACT);
    libcurl.easy_setopt(handle, CURLOPT_COPYPOSTFIELDS, body ? body : "");
    free(body);
}

static json_t *fail(struct etcd *etcd, const char *reason) {
    etcd->error.len = 0;
    buf_printf(&etcd->error, "%s: %.200s", etcd->endpoints.items[etcd->current].ptr, reason);
    return NULL;
}

/* A streaming method wraps its reply in "result", and its error in "error". */
static json_t *read_reply(struct etcd *etcd) {
    json_t *whole = json_loadb(buf_str(&etcd->reply).ptr, etcd->reply.len, JSON_DISABLE_EOF_CHECK, NULL);
    json_t *result = json_object_get(whole, "result"), *error = json_object_get(whole, "error");
    json_t *reply = result ? result : whole;
    if (json_object_get(reply, "header")) {
        json_incref(reply);
    } else {
        const char *message =
            json_string_value(json_object_get(json_is_object(error) ? error : whole, "message"));
        buf_printf(&etcd->reply, "%s", etcd->reply.len ? "" : "an empty reply");
        reply = fail(etcd, message ? message : etcd->reply.ptr);
    }
    json_decref(whole);
    return reply;
}

static json_t *post(struct etcd *etcd, const char *method, const json_t *request, int timeout_ms) {
    aim(etcd, etcd->requests, method, request);
    libcurl.easy_setopt(etcd->requests, CURLOPT_HTTPHEADER, etcd->login);
    libcurl.easy_setopt(etcd->requests, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
    libcurl.easy_setopt(etcd->requests, CURLOPT_CONNECTTIMEOUT_MS, (long)etcd->options.timeout_ms);
    etcd->reply.len = 0;
    etcd->curl_error[0] = '\0';
    CURLcode code = libcurl.easy_perform(etcd->requests);
    if (code) return fail(etcd, *etcd->curl_error ? etcd->curl_error : libcurl.easy_strerror(code));
    const char *ip = NULL;
    if (!libcurl.easy_getinfo(etcd->requests, CURLINFO_LOCAL_IP, &ip) && ip && *ip) {
        etcd->local_ip.len = 0;
        buf_printf(&etcd->local_ip, "%s", ip);
    }
    return read_reply(etcd);
}

static bool log_in(struct etcd *etcd) {
    libcurl.slist_free_all(etcd->login);
    etcd->login = NULL;
    json_t *request = json_pack("{ss,ss}", "name", etcd->options.user, "password", etcd->options.password);
    json_t *reply = post(etcd, "auth/authenticate", request, MAX(etcd->options.timeout_ms, LOGIN_TIMEOUT_MS));
    const char *token = json_string_value(json_object_get(reply, "token"));
    if (token) {
        struct buf header = {0};
        buf_printf(&header, "Authorization: %s", token);
        etcd->login = libcurl.slist_append(NULL, header.ptr);
        etcd->watch_endpoint = SIZE_MAX; /* The watch may have been turned down, with the old token. */
        buf_free(&header);
    }
    json_decref(request);
    json_decref(reply);
    return etcd->login;
}

/* A token lapses, and does not outlive a restart of etcd or a change to its users. */
static bool token_was_refused(const struct etcd *etcd) {
    return strstr(etcd_error(etcd), "auth token") || strstr(etcd_error(etcd), "auth store");
}

static json_t *call_current(struct etcd *etcd, const char *method, const json_t *request) {
    if (*etcd->options.user && !etcd->login && !log_in(etcd)) return NULL;
    json_t *reply = post(etcd, method, request, etcd->options.timeout_ms);
    if (reply || !etcd->login || !token_was_refused(etcd)) return reply;
    return log_in(etcd) ? post(etcd, method, request, etcd->options.timeout_ms) : NULL;
}

json_t *etcd_call(struct etcd *etcd, const char *method, json_t *request) {
    json_t *reply = NULL;
    for (size_t tries = 0; !reply && tries < etcd->endpoints.count; tries++) {
        reply = call_current(etcd, method, request);
        if (!reply) etcd->current = (etcd->current + 1) % etcd->endpoints.count;
    }
    json_decref(request);
    return reply;
}

static void start_watch(struct etcd *etcd, const char *first_key, const char *end_key) {
    json_t *request = json_pack("{s{so,so}}", "create_request", "key", etcd_pack_bytes(first_key),
                                "range_end", etcd_pack_bytes(end_key));
    aim(etcd, etcd->watch, "watch", request);
    json_decref(request);
    libcurl.slist_free_all(etcd->watch_headers);
    etcd->watch_headers = etcd->login ? libcurl.slist_append(NULL, etcd->login->data) : NULL;
    libcurl.easy_setopt(etcd->watch, CURLOPT_HTTPHEADER, etcd->watch_headers);
    etcd->watching = !libcurl.multi_add_handle(etcd->waiter, etcd->watch);
    etcd->watch_endpoint = etcd->current;
    etcd->watched_at_us = clock_monotonic_us();
}

/* It follows the requests to another endpoint, since its own may have fallen silent. */
static void advance_watch(struct etcd *etcd) {
    int running = 0;
    libcurl.multi_perform(etcd->waiter, &running);
    if (!etcd->watching || (running && etcd->watch_endpoint == etcd->current)) return;
    libcurl.multi_remove_handle(etcd->waiter, etcd->watch);
    etcd->watching = false;
}

bool etcd_await_change(struct etcd *etcd, const char *first_key, const char *end_key, int wait_ms) {
    if (!etcd->watching && clock_monotonic_us() - etcd->watched_at_us > WATCH_RETRY_US)
        start_watch(etcd, first_key, end_key);
    etcd->heard = false;
    advance_watch(etcd);
    if (etcd->heard) return true;
    libcurl.multi_poll(etcd->waiter, NULL, 0, wait_ms, NULL);
    advance_watch(etcd);
    return etcd->heard;
}

void etcd_interrupt(struct etcd *etcd) { libcurl.multi_wakeup(etcd->waiter); }
