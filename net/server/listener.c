#include "net/server/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/config/info.h"
#include "core/config/setting.h"
#include "net/cluster/announce.h"
#include "net/server/doorman.h"
#include "net/server/worker.h"
#include "net/tls/context.h"

static bool apply_port(struct buf *why);
static bool apply_tls_port(struct buf *why);
static bool apply_bind(struct buf *why);
SETTING(port, .name = "port", .type = SETTING_INT, .min = 0, .max = UINT16_MAX, .initial = "6379",
        .flags = SETTING_LIVE, .apply = apply_port, .doc = "The TCP port to listen on. 0 means none.");
SETTING(tls_port, .name = "tls-port", .type = SETTING_INT, .min = 0, .max = UINT16_MAX, .initial = "0",
        .flags = SETTING_LIVE, .apply = apply_tls_port,
        .doc = "The port to listen on for TLS. 0 means none.");
SETTING(bind, .name = "bind", .type = SETTING_WORDS, .initial = "* -::*", .flags = SETTING_LIVE,
        .apply = apply_bind,
        .doc =
            "The addresses to listen on: * is every IPv4 one and ::* every IPv6 one. One that starts with - "
            "may be missing.");
SETTING(tcp_backlog, .name = "tcp-backlog", .type = SETTING_INT, .min = 0, .max = INT32_MAX, .initial = "511",
        .doc = "How many connections may wait to be accepted.");
SETTING(unixsocket, .name = "unixsocket", .type = SETTING_TEXT, .initial = "",
        .doc = "The path of a Unix socket to listen on. Empty for none.");
SETTING(unixsocketperm, .name = "unixsocketperm", .type = SETTING_OCTAL, .min = 0, .max = 0777,
        .initial = "0", .doc = "The Unix socket's permissions. 0 leaves them to the umask.");

enum { BIND_TRIES = 50, BIND_PAUSE_US = 10000, ACCEPT_PAUSE_US = 100000 };

struct listener {
    struct socket socket;
    struct timer resume;
    struct task start, stop;
    bool tls;
};

/* The listeners of one kind, and the settings that they were opened for. */
struct entrance {
    const char *name;
    const struct setting *port;
    bool tls;
    VEC(struct listener *) listeners;
    int64_t open_port;
    struct buf open_bind;
};

enum { ENTRANCE_TCP, ENTRANCE_UNIX, ENTRANCE_TLS, ENTRANCES };
static struct entrance entrances[ENTRANCES] = {
    {"tcp", &setting_port}, {"unix"}, {"tls", &setting_tls_port, .tls = true}};
static bool accepting;

static void on_resume(struct timer *timer) {
    loop_want_input(&CONTAINER_OF(timer, struct listener, resume)->socket, INPUT_STREAM);
}

static void on_accepted(struct socket *socket, int fd) {
    struct listener *listener = CONTAINER_OF(socket, struct listener, socket);
    if (fd >= 0) {
        listener->tls ? doorman_admit_tls(fd) : doorman_admit(fd);
    } else if (!socket->closing && (fd == -EMFILE || fd == -ENFILE || fd == -ENOMEM || fd == -ENOBUFS)) {
        /* Accepting fails at once, with or without a client, so asking again now would spin. */
        doorman_turn_away_waiting(socket->fd, listener->tls);
        loop_want_input(socket, INPUT_OFF);
        loop_set_timer(socket->loop, &listener->resume, loop_now_us(socket->loop) + ACCEPT_PAUSE_US);
    }
}

static void on_closed(struct socket *socket) { mem_free(CONTAINER_OF(socket, struct listener, socket)); }

static void on_start(struct task *task) {
    loop_add(workers[0].loop, &CONTAINER_OF(task, struct listener, start)->socket);
}

static void on_stop(struct task *task) {
    struct listener *listener = CONTAINER_OF(task, struct listener, stop);
    loop_clear_timer(workers[0].loop, &listener->resume);
    loop_close(&listener->socket);
}

/* Sets errno on failure. */
static bool listen_at(struct entrance *entrance, const struct sockaddr *address, socklen_t len) {
    static const struct socket_events events = {.accepted = on_accepted, .closed = on_closed};
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), on = 1;
    if (fd < 0) return false;
    if (address->sa_family != AF_UNIX) {
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on); /* Accepted sockets inherit it. */
    }
    if (address->sa_family == AF_INET6) setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);

    /* The ring of a server that was just killed holds its port for a moment. */
    int result;
    for (int left = accepting ? 0 : BIND_TRIES;
         (result = bind(fd, address, len)) && errno == EADDRINUSE && left; left--)
        usleep(BIND_PAUSE_US);
    if (!result && address->sa_family == AF_UNIX && setting_unixsocketperm.number)
        result = chmod(setting_unixsocket.text.ptr, (mode_t)setting_unixsocketperm.number);
    if (result || listen(fd, (int)setting_tcp_backlog.number)) {
        int error = errno;
        close(fd);
        errno = error;
        return false;
    }
    struct listener *listener = *VEC_PUSH(&entrance->listeners) = mem_alloc(sizeof *listener);
    *listener = (struct listener){{.fd = fd, .events = &events},
                                  {.fire = on_resume},
                                  {.run = on_start},
                                  {.run = on_stop},
                                  entrance->tls};
    if (accepting) loop_post(workers[0].loop, &listener->start);
    return true;
}

static bool listen_tcp(struct entrance *entrance, const char *word) {
    bool optional = *word == '-';
    const char *host = word + optional, *port = entrance->port->text.ptr;
    struct addrinfo hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM}, *found;
    hints.ai_family = strchr(host, ':') ? AF_INET6 : AF_INET;
    bool any = strcmp(host, "*") == 0 || strcmp(host, "::*") == 0;
    int error = getaddrinfo(any ? NULL : host, port, &hints, &found);
    if (error) {
        log_warning("Cannot resolve the bind address '%s': %s", host, gai_strerror(error));
        return optional;
    }
    error = listen_at(entrance, found->ai_addr, found->ai_addrlen) ? 0 : errno;
    freeaddrinfo(found);
    if (error) log_warning("Cannot listen on %s:%s: %s", host, port, strerrordesc_np(error));
    return !error || error == EAFNOSUPPORT || error == EPROTONOSUPPORT ||
           (optional && error == EADDRNOTAVAIL);
}

static bool listen_unix(struct str path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (path.len >= sizeof address.sun_path) {
        log_warning("The unixsocket path is longer than %zu bytes", sizeof address.sun_path - 1);
        return false;
    }
    memcpy(address.sun_path, path.ptr, path.len);
    struct stat old;
    if (lstat(path.ptr, &old) == 0 && S_ISSOCK(old.st_mode)) unlink(path.ptr);
    if (listen_at(&entrances[ENTRANCE_UNIX], (struct sockaddr *)&address, sizeof address)) return true;
    log_warning("Cannot listen on the Unix socket %s: %m", path.ptr);
    return false;
}

/* The shutdown frees the address now, though only the first worker can close the socket. */
static void close_entrance(struct entrance *entrance) {
    for (size_t i = 0; accepting && i < entrance->listeners.count; i++) {
        shutdown(entrance->listeners.items[i]->socket.fd, SHUT_RDWR);
        loop_post(workers[0].loop, &entrance->listeners.items[i]->stop);
    }
    entrance->listeners.count = 0;
    entrance->open_port = 0;
}

static bool open_entrance(struct entrance *entrance) {
    if (entrance->open_port == entrance->port->number) return true;
    char *words = mem_dup(setting_bind.text.ptr, setting_bind.text.len + 1), *rest = words;
    bool opened = true;
    for (char *word; opened && (word = strsep(&rest, " "));) opened = !*word || listen_tcp(entrance, word);
    mem_free(words);
    entrance->open_port = entrance->port->number;
    entrance->open_bind.len = 0;
    buf_append(&entrance->open_bind, setting_bind.text);
    if (!opened) close_entrance(entrance);
    return opened;
}

static void close_if_outdated(struct entrance *entrance) {
    if (entrance->open_port != entrance->port->number ||
        !str_equal(buf_str(&entrance->open_bind), setting_bind.text))
        close_entrance(entrance);
}

/* Both close before either opens, since one may take the other's port. */
static bool follow_settings(void) {
    close_if_outdated(&entrances[ENTRANCE_TCP]);
    close_if_outdated(&entrances[ENTRANCE_TLS]);
    bool plain = open_entrance(&entrances[ENTRANCE_TCP]);
    return open_entrance(&entrances[ENTRANCE_TLS]) && plain;
}

static bool follow_or_say(struct buf *why, const char *failure) {
    if (!follow_settings()) {
        buf_printf(why, "%s", failure);
        return false;
    }
    announce_follow_settings();
    return true;
}

static bool apply_port(struct buf *why) {
    return follow_or_say(why, "Unable to listen on this port. Check server logs.");
}

static bool apply_tls_port(struct buf *why) { return tls_follow_port(why) && apply_port(why); }

static bool apply_bind(struct buf *why) {
    return follow_or_say(why, "Failed to bind to specified addresses.");
}

bool listeners_open(void) {
    if (!tls_reload(&(struct buf){0}) || !follow_settings()) return false;
    if (setting_unixsocket.text.len && !listen_unix(setting_unixsocket.text)) return false;
    for (int i = 0; i < ENTRANCES; i++)
        if (entrances[i].listeners.count) return true;
    log_warning("There is nowhere to listen: set a port, a tls-port or a unixsocket");
    return false;
}

static void start_accepting(struct task *task) {
    (void)task;
    accepting = true;
    for (int i = 0; i < ENTRANCES; i++)
        VEC_EACH (listener, &entrances[i].listeners) on_start(&(*listener)->start);
}

void listeners_start(void) {
    static struct task task = {.run = start_accepting};
    loop_post(workers[0].loop, &task);
}

void listeners_end(void) {
    if (setting_unixsocket.text.len) unlink(setting_unixsocket.text.ptr);
}

static void describe(struct buf *out, const struct entrance *entrance) {
    buf_printf(out, "listener%td:name=%s,bind=", entrance - entrances, entrance->name);
    if (!entrance->port) {
        buf_printf(out, "%s\r\n", setting_unixsocket.text.ptr);
        return;
    }
    for (const char *at = setting_bind.text.ptr; *at; at++)
        buf_append(out, *at == ' ' ? STR(",bind=") : (struct str){at, 1});
    buf_printf(out, ",port=%s\r\n", entrance->port->text.ptr);
}

INFO_FIELDS(listeners, INFO_SERVER) {
    info_int(out, "tcp_port", setting_port.number ? setting_port.number : setting_tls_port.number);
    for (int i = 0; i < ENTRANCES; i++)
        if (entrances[i].listeners.count) describe(out, &entrances[i]);
}
