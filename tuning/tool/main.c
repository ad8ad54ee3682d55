#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/number.h"
#include "core/host/sysfs.h"
#include "tuning/tool/findings.h"
#include "tuning/tool/text.h"

static const char usage[] = "Usage: gyre-tune [COMMAND] [OPTION ...]\n\n"
                            "Commands:\n"
                            "  report      the host, what is wrong with it, and the next two (the default)\n"
                            "  config      a gyre.conf that fits the host\n"
                            "  commands    a shell script that would fix the host\n"
                            "  apply       make those changes, until undo or a reboot\n"
                            "  undo        put back what apply changed\n\n"
                            "Options:\n"
                            "  --dir PATH  the data directory (default: the current one)\n"
                            "  --nic NAME  the interface that clients use (default: the default route's)\n"
                            "  --node N    plan a server on one NUMA node (default: on all)\n"
                            "  --cache     plan for eviction and no log\n"
                            "  --root DIR  use DIR/sys, DIR/proc and DIR/run in place of this host's\n"
                            "  --help, --version\n";

struct request {
    const char *command, *dir, *nic;
    int node;
    bool cache;
};

static int node_number(const char *given) {
    int64_t node;
    if (!parse_int64(str_of(given), &node) || node < 0 || node >= CPU_SETSIZE)
        give_up("--node takes a node's number, not '%s'", given);
    return (int)node;
}

static void set_root(const char *given) {
    static char root[PATH_MAX];
    if (!realpath(given, root)) give_up("--root '%s': %m", given);
    sysfs_root = text_is(root, "/") ? "" : root;
}

static struct request read_arguments(int argc, char **argv) {
    static const struct option options[] = {
        {"dir", required_argument, NULL, 'd'},  {"nic", required_argument, NULL, 'i'},
        {"node", required_argument, NULL, 'n'}, {"root", required_argument, NULL, 'r'},
        {"cache", no_argument, NULL, 'c'},      {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},    {0},
    };
    struct request request = {.command = "report", .dir = ".", .node = -1};
    for (int option; (option = getopt_long(argc, argv, "hv", options, NULL)) != -1;) {
        switch (option) {
        case 'd': request.dir = optarg; break;
        case 'i': request.nic = optarg; break;
        case 'n': request.node = node_number(optarg); break;
        case 'r': set_root(optarg); break;
        case 'c': request.cache = true; break;
        case 'h': fputs(usage, stdout); exit(EXIT_SUCCESS);
        case 'v': puts("gyre-tune " GYRE_VERSION); exit(EXIT_SUCCESS);
        default: give_up("see --help");
        }
    }
    if (optind < argc) request.command = argv[optind++];
    if (optind < argc) give_up("unexpected argument '%s'; see --help", argv[optind]);
    if (!text_lists("report config commands apply undo", request.command))
        give_up("unknown command '%s'; see --help", request.command);
    return request;
}

static void print_report(const struct host *host, const struct plan *plan, const struct findings *findings) {
    puts("== The host");
    host_print(host);
    plan_print_placement(plan);
    puts("\n== What is wrong");
    findings_print(findings);
    puts("\n== gyre.conf (gyre-tune config)");
    plan_print_config(plan);
    puts("\n== Fixes (gyre-tune apply makes them, and gyre-tune undo takes them back)");
    findings_print_commands(findings);
}

static bool serve(const struct request *request) {
    static struct host host;
    static struct findings findings;
    if (text_is(request->command, "undo")) return changes_undo();

    bool report = text_is(request->command, "report");
    host_survey(&host, request->nic, request->dir);
    struct plan plan = plan_make(&host, request->node, request->cache);
    if (report) host.syncs = storage_time_syncs(&host.storage);
    findings_gather(&findings, &host, &plan);

    if (report) print_report(&host, &plan, &findings);
    if (text_is(request->command, "config")) plan_print_config(&plan);
    if (text_is(request->command, "commands")) findings_print_commands(&findings);
    return !text_is(request->command, "apply") || changes_apply(&findings.changes);
}

int main(int argc, char **argv) {
    struct request request = read_arguments(argc, argv);
    bool ok = serve(&request);
    if (fflush(stdout) || ferror(stdout)) give_up("cannot write the output: %m");
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
