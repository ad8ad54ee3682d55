/* The load generator. Each connection sends a batch, waits for all its replies, and sends the next. */
#include <arpa/inet.h>
#include <err.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "bench/load/histogram.h"
#include "bench/load/replies.h"
#include "bench/load/ring.h"
#include "bench/load/tls.h"
#include "bench/load/workload.h"

enum { SILENCE_SECONDS_MAX = 60 };

struct connection {
    uint64_t sent_ns;
    SSL *ssl; /* Or NULL. */
    int fd;
    uint32_t requests; /* In flight. */
    struct replies replies;
};

static struct options options;
static struct workload workload;
static struct ring ring;
static struct connection *connections;
static struct histogram latencies;
static uint64_t requests_done, misses, bytes_received, deadline_ns;
static unsigned batches_in_flight;
static volatile sig_atomic_t interrupted, silent_seconds;

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static int connect_to_server(void) {
    int on = 1, fd = socket(options.unix_path ? AF_UNIX : AF_INET, SOCK_STREAM, 0);
    if (fd < 0) err(1, "socket");
    if (options.unix_path) {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        if (strlen(options.unix_path) >= sizeof address.sun_path) errx(2, "the socket's path is too long");
        memcpy(address.sun_path, options.unix_path, strlen(options.unix_path));
        if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0) err(1, "%s", options.unix_path);
        return fd;
    }
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)options.port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    if (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        err(1, "port %" PRId64, options.port);
    return fd;
}

static void send_batch(unsigned slot, struct batch batch, uint64_t time_ns) {
    if (!batch.requests) return;
    struct connection *connection = &connections[slot];
    connection->sent_ns = time_ns;
    connection->requests = batch.requests;
    connection->replies.values_owed += batch.commands;
    batches_in_flight++;
    ring_send(&ring, slot, connection->ssl ? tls_encrypt(connection->ssl, batch.bytes) : batch.bytes);
}

static void receive(unsigned slot, struct str bytes) {
    struct connection *connection = &connections[slot];
    bytes_received += bytes.len;
    if (!connection->requests && !options.template_count) return; /* Messages to a subscriber. */
    misses += replies_feed(&connection->replies, bytes);
    if (!connection->requests || !replies_complete(&connection->replies)) return;
    batches_in_flight--;
    uint32_t requests = connection->requests;
    connection->requests = 0;
    if (!deadline_ns) return; /* It was the greeting. */

    if (misses && !options.allow_misses) errx(1, "a reply was nil or empty; --allow-misses counts these");
    if (connection->replies.values_owed < 0) errx(1, "more replies than commands");
    uint64_t time_ns = now_ns();
    histogram_add(&latencies, time_ns - connection->sent_ns);
    requests_done += requests;
    if (time_ns >= deadline_ns) return;
    struct batch batch = workload_next(&workload, slot);
    send_batch(slot, batch, workload.pool ? time_ns : now_ns());
}

static void receive_records(unsigned slot, struct str records) {
    tls_feed(connections[slot].ssl, records);
    for (struct str plain; (plain = tls_decrypt(connections[slot].ssl)).len;) receive(slot, plain);
}

static void complete(const struct io_uring_cqe *cqe) {
    unsigned slot = ring_slot_of(cqe);
    if (ring_op_of(cqe) == RING_SEND || (cqe->res <= 0 && cqe->res != -ENOBUFS))
        errx(1, "lost a connection: %s", cqe->res < 0 ? strerror(-cqe->res) : "closed by the server");
    if (cqe->res > 0) (options.tls ? receive_records : receive)(slot, ring_take_received(&ring, cqe));
    if (!(cqe->flags & IORING_CQE_F_MORE)) ring_receive(&ring, slot);
}

static void turn(void) {
    ring_enter(&ring);
    unsigned head, seen = 0;
    struct io_uring_cqe *cqe;
    io_uring_for_each_cqe(&ring.uring, head, cqe) {
        complete(cqe);
        seen++;
    }
    io_uring_cq_advance(&ring.uring, seen);
    if (seen || !batches_in_flight) silent_seconds = 0;
    if (silent_seconds >= SILENCE_SECONDS_MAX) errx(1, "no reply for %d seconds", SILENCE_SECONDS_MAX);
}

/* One at a time, so that the server's backlog never overflows and the run starts with all accepted. */
static void open_connections(void) {
    struct template greeting = template_parse(options.greeting ? options.greeting : "PING");
    char *space = map_memory(greeting.len_max);
    connections = map_memory((size_t)options.connections * sizeof *connections);
    for (unsigned slot = 0; slot < options.connections; slot++) {
        int fd = connections[slot].fd = connect_to_server();
        if (options.tls) connections[slot].ssl = tls_connect(fd);
        int result = io_uring_register_files_update(&ring.uring, slot, &fd, 1);
        if (result < 0) errx(1, "cannot register a socket: %s", strerror(-result));
        ring_receive(&ring, slot);
        struct str bytes = {space, (size_t)(template_encode(&greeting, &workload.draws, space) - space)};
        send_batch(slot, (struct batch){bytes, 1, greeting.commands}, 0);
        while (batches_in_flight && !interrupted) turn();
        if (interrupted) errx(1, "interrupted while connecting");
    }
    misses = bytes_received = 0;
}

static void run(void) {
    uint64_t start_ns = now_ns();
    deadline_ns = options.milliseconds ? start_ns + (uint64_t)options.milliseconds * 1000000 : UINT64_MAX;
    for (unsigned slot = 0; slot < options.connections; slot++) {
        struct batch batch = workload_next(&workload, slot);
        send_batch(slot, batch, now_ns());
    }
    while (!interrupted && (options.template_count ? batches_in_flight : now_ns() < deadline_ns)) turn();

    printf("{\"requests\": %" PRIu64 ", \"misses\": %" PRIu64 ", \"bytes_received\": %" PRIu64
           ", \"seconds\": %.9f, \"p50_us\": %.1f, \"p99_us\": %.1f, \"p999_us\": %.1f, \"max_us\": %.1f}\n",
           requests_done, misses, bytes_received, (double)(now_ns() - start_ns) / 1e9,
           (double)histogram_quantile(&latencies, 0.5) / 1e3,
           (double)histogram_quantile(&latencies, 0.99) / 1e3,
           (double)histogram_quantile(&latencies, 0.999) / 1e3, (double)latencies.max / 1e3);
}

static void on_signal(int number) {
    if (number == SIGINT) interrupted = true;
    if (number == SIGALRM) silent_seconds++;
    alarm(1);
}

/* False once the supervisor has closed its end. */
static bool await_supervisor(void) {
    fflush(stdout);
    int byte = 0;
    while (byte != '\n' && byte != EOF) byte = getchar();
    return byte != EOF;
}

int main(int argc, char **argv) {
    options = options_parse(argc, argv);
    if (options.supervised) prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
    alarm(1);

    workload_init(&workload, &options);
    ring_init(&ring, (unsigned)options.connections);
    open_connections();
    if (options.supervised) puts("ready");
    if (!options.supervised || await_supervisor()) run();
    if (options.supervised) await_supervisor();
    /* The ring would let go of them only some time after exit, in the middle of the next run. */
    for (unsigned slot = 0; slot < options.connections; slot++) shutdown(connections[slot].fd, SHUT_RDWR);
    return 0;
}
