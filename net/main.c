#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/config/setting.h"
#include "core/config/startup.h"
#include "core/host/topology.h"
#include "core/memory/holes.h"
#include "core/order/gate.h"
#include "net/cluster/cluster.h"
#include "net/http/http.h"
#include "net/process/process.h"
#include "net/replication/replication.h"
#include "net/server/client_budget.h"
#include "net/server/doorman.h"
#include "net/server/listener.h"
#include "net/server/shutdown.h"
#include "net/server/worker.h"
#include "store/access/user_file.h"
#include "store/memory/budget.h"
#include "store/memory/report.h"
#include "store/persist/loading.h"
#include "store/persist/steward.h"

/* Each thread's heap starts with a huge page or two, which a small budget cannot spare. */
#define HUGE_PAGES_FROM_BYTES_PER_THREAD ((size_t)128 << 20)
#define FRUGAL_BELOW_BYTES_PER_THREAD ((size_t)32 << 20)

#ifdef GYRE_SYSTEM_MALLOC
/* Pools and tables keep addresses in forms that LeakSanitizer cannot follow. The tests watch used_memory. */
const char *__asan_default_options(void) { return "detect_leaks=0"; } // NOLINT
#endif

/* A load that ends within this is waited for, so that a small server's first clients see no -LOADING. */
enum { QUIET_LOADING_MS = 500 };

SETTING(disable_thp, .name = "disable-thp", .type = SETTING_BOOL, .initial = "yes",
        .doc = "Whether huge pages are left unused. They make look-ups and loading somewhat faster, but a "
               "write that is first to touch one can wait for many milliseconds.");

static void announce_ready(void) {
    log_notice("Ready to accept connections: %d shard%s on %s", worker_count, worker_count == 1 ? "" : "s",
               loop_backend_name());
    cluster_start();
    process_ready();
}

__attribute__((noreturn)) static void check_file(int argc, char **argv) {
    if (argc < 3) log_and_exit("--check takes a snapshot, a log file or a manifest");
    const char *path = argv[2];
    config_from_command_line(argc - 2, argv + 2);
    if (!loop_choose_backend()) exit(EXIT_FAILURE);
    workers_start();
    loading_check(path);
    for (;;) pause();
}

static void fit_to_memory(void) {
    size_t memory = topology_memory_bytes();
    size_t per_thread = (budget_limit() ? MIN(budget_limit(), memory) : memory) / (size_t)workers_wanted();
    if (per_thread >= HUGE_PAGES_FROM_BYTES_PER_THREAD) holes_use_huge_pages(memory);
    if (setting_disable_thp.number) holes_stop_huge_pages();
    loop_is_frugal = per_thread < FRUGAL_BELOW_BYTES_PER_THREAD;
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "--check") == 0) check_file(argc, argv);
    config_from_command_line(argc, argv);
    process_start();
    topology_check_settings();
    log_notice("Gyre %s is starting", GYRE_VERSION);

    /* The workers inherit this mask, so the signals come here. */
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    users_start();
    fit_to_memory();
    client_budget_init();
    doorman_init();
    if (!loop_choose_backend() || !listeners_open() || !http_open()) {
        process_end();
        return EXIT_FAILURE;
    }
    steward_prepare();
    cluster_prepare();
    workers_start();
    memory_note_startup();
    replication_start();
    loading_start(announce_ready);
    http_start();
    steward_await_loading(QUIET_LOADING_MS);
    listeners_start();

    for (int number; sigwait(&stop_signals, &number) == 0;) {
        log_notice("Received SIG%s, shutting down", sigabbrev_np(number));
        gate_run_and_wait(shutdown_on_signal, NULL);
    }
    return EXIT_FAILURE;
}
