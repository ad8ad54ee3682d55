#include "net/server/doorman.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/config/info.h"
#include "core/config/setting.h"
#include "net/connection/connection.h"
#include "net/replication/replicas.h"
#include "net/tls/handshake.h"
#include "store/access/auth.h"
#include "store/blocking/waiter.h"

#define ERR_TOO_MANY_CLIENTS "-ERR max number of clients reached\r\n"
#define ERR_PROTECTED                                                                                        \
    "-DENIED Gyre is running in protected mode: it has no password, so it serves only clients on its own "   \
    "host. "                                                                                                 \
    "From there, set one with CONFIG SET requirepass, or put requirepass in the configuration. If this "     \
    "network "                                                                                               \
    "is safe without one, set protected-mode to no.\r\n"

enum {
    FDS_RESERVED = 32,
    FDS_PER_WORKER = 2,
    TURNED_AWAY_AT_ONCE = 512,
    HANDSHAKES_BEYOND_LIMIT = 4, /* So that a client can be told why it is turned away. */
};

static bool apply_maxclients(struct buf *why);
SETTING(maxclients, .name = "maxclients", .type = SETTING_INT, .min = 1, .max = UINT32_MAX,
        .initial = "10000", .flags = SETTING_LIVE, .apply = apply_maxclients,
        .doc = "How many clients may be connected at once.");
SETTING(protected_mode, .name = "protected-mode", .type = SETTING_BOOL, .initial = "yes",
        .flags = SETTING_LIVE, .doc = "While there is no password, refuse clients from other hosts.");
SETTING(tcp_keepalive, .name = "tcp-keepalive", .type = SETTING_INT, .min = 0, .max = INT32_MAX,
        .initial = "300", .flags = SETTING_LIVE,
        .doc = "Probe a silent client after this many seconds. 0 means never.");

static int spare_fd = -1;
static bool leaves_no_cpu;
static struct counter received, rejected;

/* Raises the limit as far as is needed and allowed. Returns how many clients fit. */
static int64_t make_room(void) {
    int64_t reserved = FDS_RESERVED + (int64_t)FDS_PER_WORKER * workers_wanted();
    rlim_t wanted = (rlim_t)(setting_maxclients.number + reserved);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_cur < wanted &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, MAX(wanted, limit.rlim_max)}))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){MIN(wanted, limit.rlim_max), limit.rlim_max});
    getrlimit(RLIMIT_NOFILE, &limit);
    return (int64_t)MIN(limit.rlim_cur, wanted) - reserved;
}

static bool apply_maxclients(struct buf *why) {
    int64_t fitting = make_room();
    if (fitting >= setting_maxclients.number) return true;
    buf_printf(
        why, "The operating system is not able to handle the specified number of clients, try with %" PRId64,
        fitting);
    return false;
}

void doorman_init(void) {
    leaves_no_cpu = topology_fills_host(workers_wanted());
    spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    int64_t fitting = make_room();
    if (fitting >= setting_maxclients.number) return;
    fitting = MAX(fitting, 1);
    log_warning("maxclients is lowered to %" PRId64
                " to fit the limit on open files. Raise `ulimit -n` for more.",
                fitting);
    struct setting_value lowered;
    struct buf why = {0};
    ASSERT(setting_parse(&setting_maxclients, INT_STR(fitting), &lowered, &why));
    setting_swap(&setting_maxclients, &lowered);
    buf_free(&lowered.text);
}

static void turn_away(int fd, struct tls_session *tls, struct str error) {
    if (tls)
        tls_say_goodbye(tls, fd, error);
    else
        send(fd, error.ptr, error.len, MSG_NOSIGNAL | MSG_DONTWAIT);
    tls_session_free(tls);
    close(fd);
    counter_add(&rejected, 1);
}

void doorman_turn_away_waiting(int listener_fd, bool tls) {
    close(spare_fd);
    for (int i = 0, fd; i < TURNED_AWAY_AT_ONCE && (fd = accept4(listener_fd, NULL, NULL, SOCK_CLOEXEC)) >= 0;
         i++)
        turn_away(fd, NULL, tls ? STR("") : STR(ERR_TOO_MANY_CLIENTS));
    spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static void keep_alive(int fd) {
    enum { PROBES = 3, KERNEL_IDLE_MAX_S = 32767 };
    int on = 1, idle_s = (int)MIN(setting_tcp_keepalive.number, KERNEL_IDLE_MAX_S);
    int interval_s = MAX(idle_s / PROBES, 1), probes = PROBES;
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle_s, sizeof idle_s);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &interval_s, sizeof interval_s);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &probes, sizeof probes);
}

static int64_t client_count(void) {
    int64_t count = 0;
    for (int i = 0; i < worker_count; i++) count += atomic_load(&workers[i].connection_count);
    return count;
}

/* The CPU that a client on this host would have to share with a worker, or -1. The two would wait out each
 * other's time slices (bench/run: no pipeline, 2 shards). Over loopback, packets come in on the CPU that sent
 * them. */
static int contested_cpu(int fd, const union address *peer) {
    int cpu = -1;
    if (leaves_no_cpu && address_is_local(peer))
        getsockopt(fd, SOL_SOCKET, SO_INCOMING_CPU, &cpu, &(socklen_t){sizeof cpu});
    return cpu;
}

/* Ties go round, so that short-lived connections are spread too. */
static struct worker *least_loaded(int shunned_cpu) {
    static int latest = -1;
    int best = -1, least = INT_MAX;
    for (int i = 1; i <= worker_count; i++) {
        int other = (latest + i) % worker_count, load = atomic_load(&workers[other].connection_count);
        if (load >= least || (shunned_cpu >= 0 && workers[other].placement.cpu == shunned_cpu)) continue;
        best = other;
        least = load;
    }
    return &workers[latest = best];
}

static void admit(int fd, struct tls_session *tls) {
    union address peer = address_of_peer(fd);
    if (client_count() + (tls ? 0 : handshakes_pending()) >= setting_maxclients.number) {
        turn_away(fd, tls, STR(ERR_TOO_MANY_CLIENTS));
    } else if (setting_protected_mode.number && !auth_is_required() && !address_is_local(&peer)) {
        turn_away(fd, tls, STR(ERR_PROTECTED));
    } else {
        if (setting_tcp_keepalive.number && peer.any.sa_family != AF_UNIX) keep_alive(fd);
        counter_add(&received, 1);
        connection_open(least_loaded(contested_cpu(fd, &peer)), fd, &peer, tls);
    }
}

void doorman_admit(int fd) { admit(fd, NULL); }

void doorman_admit_tls(int fd) {
    if (client_count() + handshakes_pending() >= setting_maxclients.number + HANDSHAKES_BEYOND_LIMIT)
        turn_away(fd, NULL, STR(""));
    else
        handshake_start(fd, workers[0].loop, admit);
}

INFO_FIELDS(clients, INFO_CLIENTS) {
    info_int(out, "connected_clients", client_count() - replicas_count());
    info_int(out, "maxclients", setting_maxclients.number);
    info_int(out, "blocked_clients", waiters_count() + desks_sleeper_count());
    buf_printf(out, "clients_per_shard:");
    for (int i = 0; i < worker_count; i++)
        buf_printf(out, i ? ",%d" : "%d", atomic_load(&workers[i].connection_count));
    buf_printf(out, "\r\n");
}

INFO_FIELDS(connections, INFO_STATS) {
    info_int(out, "total_connections_received", counter_get(&received));
    info_int(out, "rejected_connections", counter_get(&rejected));
}

INFO_RESET(connections) {
    counter_set(&received, 0);
    counter_set(&rejected, 0);
}
