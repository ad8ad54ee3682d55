/* A cluster to try out: an etcd and six servers on this host, for as long as the tool runs. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "net/cluster/tool/tool.h"

enum {
    NODE_COUNT = 6,
    ETCD_CLIENT_PORT = NODE_COUNT,
    ETCD_PEER_PORT,
    PORT_COUNT,
    ETCD_TIMEOUT_MS = 10000, /* There is no other member to try. */
    START_PAUSE_US = 50000
};

static struct child {
    pid_t pid;
    struct buf log;
} children[1 + NODE_COUNT]; /* etcd is the first. */

static char temporary_directory[PATH_MAX];
static bool started;

static PRINTF_LIKE(1) char *text(const char *format, ...) {
    struct buf buf = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&buf, format, args);
    va_end(args);
    return buf.ptr;
}

/* Or the tool could take somebody else's etcd for its own. */
static void need_free_port(int port) {
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(fd, (struct sockaddr *)&address, sizeof address))
        tool_fail("cannot use port %d: %m. Try another --port", port);
    close(fd);
}

/* In a process group of its own, so that Ctrl-C reaches the tool alone and etcd can be stopped last. */
static void spawn(struct child *child, const char *name, char *const *argv) {
    buf_printf(&child->log, "%s/%s.log", tool.directory, name);
    int log = open(child->log.ptr, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (log < 0 || (child->pid = fork()) < 0) tool_fail("cannot start %s: %m", name);
    if (!child->pid) {
        setpgid(0, 0);
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        int complaints = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
        execvp(argv[0], argv);
        dprintf(complaints, "gyre-cluster: cannot run %s: %m\n", argv[0]);
        _exit(EXIT_FAILURE);
    }
    close(log);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

/* The logs of a cluster that failed to start are kept. */
static void stop_children(void) {
    for (size_t i = ARRAY_LEN(children); i--;) {
        if (children[i].pid <= 0) continue;
        kill(children[i].pid, SIGTERM);
        waitpid(children[i].pid, NULL, 0);
    }
    if (*temporary_directory && started) nftw(temporary_directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void pause_while_starting(void) {
    usleep(START_PAUSE_US);
    for (struct child *child = children; child < children + ARRAY_LEN(children); child++) {
        if (child->pid <= 0 || waitpid(child->pid, NULL, WNOHANG) <= 0) continue;
        child->pid = 0;
        tool_fail("%s did not start; see %s", child == children ? "etcd" : "a server", child->log.ptr);
    }
}

static char *start_etcd(void) {
    char *url = text("http://127.0.0.1:%d", tool.first_port + ETCD_CLIENT_PORT);
    char *peer_url = text("http://127.0.0.1:%d", tool.first_port + ETCD_PEER_PORT);
    spawn(&children[0], "etcd",
          (char *[]){"etcd", "--data-dir", text("%s/etcd", tool.directory), "--listen-client-urls", url,
                     "--advertise-client-urls", url, "--listen-peer-urls", peer_url,
                     "--initial-advertise-peer-urls", peer_url, "--initial-cluster",
                     text("default=%s", peer_url), "--auto-compaction-retention", "1", NULL});
    tool_open("default", (struct etcd_options){url, "", "", "", "", "", ETCD_TIMEOUT_MS});
    while (!registry_read(&tool.registry, &tool.view)) pause_while_starting();
    return url;
}

/* The one beside the tool, if there is one. */
static char *find_server(void) {
    char *path = realpath("/proc/self/exe", NULL);
    char *beside = path ? text("%.*s/gyre-server", (int)(strrchr(path, '/') - path), path) : NULL;
    free(path);
    return beside && !access(beside, X_OK) ? beside : "gyre-server";
}

static void start_server(int index, char *etcd_url) {
    char *port = text("%d", tool.first_port + index), *directory = text("%s/%s", tool.directory, port);
    if (mkdir(directory, 0700) && errno != EEXIST) tool_fail("cannot create %s: %m", directory);
    spawn(&children[1 + index], port,
          (char *[]){find_server(), "--bind", "127.0.0.1", "--port", port, "--dir", directory, "--shards",
                     "1", "--cluster-enabled", "yes", "--cluster-etcd-endpoints", etcd_url, NULL});
}

static void choose_directory(void) {
    if (tool.directory) {
        if (mkdir(tool.directory, 0700) && errno != EEXIST) tool_fail("cannot create %s: %m", tool.directory);
        return;
    }
    snprintf(temporary_directory, sizeof temporary_directory, "%s/gyre-cluster-XXXXXX",
             getenv("TMPDIR") ?: "/tmp");
    tool.directory = mkdtemp(temporary_directory);
    if (!tool.directory) tool_fail("cannot create %s: %m", temporary_directory);
}

static void form_cluster(void) {
    static char *names[NODE_COUNT];
    for (tool_read(); tool.view.reports.count < NODE_COUNT; tool_read()) pause_while_starting();
    if (*tool.view.layout.id.text) {
        tool_await(status_of_slots);
        status_print();
        return;
    }
    for (int i = 0; i < NODE_COUNT; i++) names[i] = text("127.0.0.1:%d", tool.first_port + i);
    tool.operands = names;
    tool.operand_count = NODE_COUNT;
    tool.replica_count = 1;
    run_create();
}

void run_local(void) {
    if (tool.first_port + PORT_COUNT > UINT16_MAX + 1)
        tool_fail("--port leaves no room for %d ports", PORT_COUNT);
    for (int i = 0; i < PORT_COUNT; i++) need_free_port(tool.first_port + i);
    choose_directory();
    atexit(stop_children);
    char *etcd_url = start_etcd();
    for (int i = 0; i < NODE_COUNT; i++) start_server(i, etcd_url);
    form_cluster();
    started = true;

    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &stop_signals, NULL);
    printf("\nData and logs are in %s. The servers' process ids, by port:", tool.directory);
    for (int i = 0; i < NODE_COUNT; i++) printf(" %d", children[1 + i].pid);
    printf("\n  redis-cli -c -p %d\n  gyre-cluster --etcd %s status\nReady. Ctrl-C stops it.\n",
           tool.first_port, etcd_url);
    fflush(stdout);
    sigwait(&stop_signals, &(int){0});
}
