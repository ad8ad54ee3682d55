#include "net/http/http.h"

#include <arpa/inet.h>
#include <microhttpd.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/config/setting.h"
#include "core/host/thread.h"
#include "net/connection/address.h"
#include "net/http/metrics.h"
#include "net/http/survey.h"

SETTING(http_port, .name = "http-port", .type = SETTING_INT, .min = 0, .max = UINT16_MAX, .initial = "0",
        .doc = "The port for /metrics, /healthz and the status page. 0 means none.");
SETTING(http_bind, .name = "http-bind", .type = SETTING_TEXT, .initial = "127.0.0.1",
        .doc = "The IP address that http-port is opened on. It asks for no password.");

enum { CONNECTIONS_MAX = 64, IDLE_SECONDS_MAX = 10 };

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define PAGE_POLICY                                                                                          \
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; "        \
    "img-src data:; frame-ancestors 'none'"

static const unsigned char page[] = {
#include "net/http/page.inc"
};

static int listener = -1;
static bool is_on_loopback;

/* Returns the address's length, or 0. */
static socklen_t parse_address(const char *text, uint16_t port, union address *address) {
    *address = (union address){.v4 = {.sin_family = AF_INET, .sin_port = htons(port)}};
    if (inet_pton(AF_INET, text, &address->v4.sin_addr) == 1) return sizeof address->v4;
    *address = (union address){.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    return inet_pton(AF_INET6, text, &address->v6.sin6_addr) == 1 ? sizeof address->v6 : 0;
}

/* A web page can have its own domain resolve to loopback, but its requests then bear that domain. */
static bool names_loopback(const char *host) {
    bool bracketed = *host == '[';
    struct str name = {host + bracketed, strcspn(host + bracketed, bracketed ? "]" : ":")};
    char text[INET6_ADDRSTRLEN] = "";
    if (name.len < sizeof text) memcpy(text, name.ptr, name.len);
    union address address;
    return STR_IS(name, "localhost") || (parse_address(text, 0, &address) && address_is_local(&address));
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
                               struct str body) {
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.len, (void *)body.ptr, MHD_RESPMEM_MUST_COPY);
    if (!response) return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Content-Security-Policy", PAGE_POLICY);
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result say(struct MHD_Connection *connection, unsigned status, const char *text) {
    return respond(connection, status, PLAIN_TEXT, str_of(text));
}

static enum MHD_Result serve_metrics(struct MHD_Connection *connection) {
    struct buf info = {0}, text = {0};
    if (!survey_info(&info)) return say(connection, MHD_HTTP_SERVICE_UNAVAILABLE, SURVEY_UNANSWERED);
    metrics_write(&text, buf_str(&info));
    enum MHD_Result result =
        respond(connection, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", buf_str(&text));
    buf_free(&info);
    buf_free(&text);
    return result;
}

static enum MHD_Result serve_health(struct MHD_Connection *connection) {
    const char *trouble = survey_trouble();
    return say(connection, trouble ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK, trouble ? trouble : "ok\n");
}

static enum MHD_Result on_request(void *unused, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *body, size_t *body_len,
                                  void **seen) { // NOLINT(readability-non-const-parameter)
    (void)unused, (void)version, (void)body;
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    if (is_on_loopback && host && !names_loopback(host))
        return say(connection, MHD_HTTP_FORBIDDEN,
                   "Ask for localhost or a loopback address, or set http-bind.\n");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return say(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Nothing here can be changed.\n");
    if (*body_len) return MHD_NO;
    if (!*seen) { /* An answer to this first call, which has only the headers, would close the connection. */
        *seen = connection;
        return MHD_YES;
    }
    if (strcmp(path, "/metrics") == 0) return serve_metrics(connection);
    if (strcmp(path, "/healthz") == 0) return serve_health(connection);
    if (strcmp(path, "/") != 0) return say(connection, MHD_HTTP_NOT_FOUND, "Try /, /metrics or /healthz.\n");
    return respond(connection, MHD_HTTP_OK, "text/html; charset=utf-8",
                   (struct str){(const char *)page, sizeof page});
}

bool http_open(void) {
    if (!setting_http_port.number) return true;
    const char *host = setting_http_bind.text.ptr;
    union address address;
    socklen_t len = parse_address(host, (uint16_t)setting_http_port.number, &address);
    if (!len) {
        log_warning("http-bind must be an IP address, such as 127.0.0.1, 0.0.0.0 or ::1, not '%s'", host);
        return false;
    }
    is_on_loopback = address_is_local(&address);
    listener = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener >= 0 && !setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) &&
        !bind(listener, &address.any, len) && !listen(listener, CONNECTIONS_MAX))
        return true;
    log_warning("Cannot open http-port %s on %s: %m", setting_http_port.text.ptr, host);
    return false;
}

static void *serve(void *daemon) {
    for (;;) MHD_run_wait(daemon, -1);
    return NULL;
}

void http_start(void) {
    if (listener < 0) return;
    survey_init();
    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, on_request, NULL, MHD_OPTION_LISTEN_SOCKET, listener,
                         MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTIONS_MAX,
                         MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS_MAX, MHD_OPTION_END);
    if (!daemon) log_and_exit("Cannot start the HTTP server");
    thread_start("http", serve, daemon);
    struct buf where = {0};
    union address address = address_of_self(listener);
    address_print(&where, &address);
    log_notice("The status page is at http://%s/", where.ptr);
    buf_free(&where);
}
