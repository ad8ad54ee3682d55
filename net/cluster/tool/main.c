#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/clock.h"
#include "core/base/number.h"
#include "net/cluster/tool/tool.h"

#ifdef GYRE_SYSTEM_MALLOC
/* What it allocates once, it leaves to the end of the process. */
const char *__asan_default_options(void) { return "detect_leaks=0"; } // NOLINT
#endif

enum { ETCD_TIMEOUT_MS = 3000, FIRST_PORT_DEFAULT = 7000, EXIT_USAGE = 2 };

static void run_status(void) {
    tool_read();
    if (!status_print()) exit(EXIT_FAILURE);
}

static const struct subcommand {
    const char *name;
    void (*run)(void);
    int operand_count;   /* -1 for any. */
    const char *options; /* Its own, by the letters below. */
    const char *syntax, *summary;
} subcommands[] = {
    {"create", run_create, -1, "rf", "[--replicas N] [--force] [NODE...]",
     "form a cluster of these nodes, or of all that have reported"},
    {"status", run_status, 0, "", "", "show slots, nodes and moves; exit with 1 unless all is well"},
    {"add", run_add, 1, "of", "[--replica-of NODE] [--force] NODE",
     "add a primary with no slots, or a replica"},
    {"remove", run_remove, 1, "", "NODE",
     "remove a replica, or a primary's whole group after moving its slots out"},
    {"rebalance", run_rebalance, 0, "", "", "move slots until every group has an equal share"},
    {"cancel", run_cancel, 0, "", "", "give up the moves that have not ended"},
    {"failover", run_failover, 1, "f", "[--force] NODE", "make this replica its group's primary"},
    {"restore", run_restore, -1, "", "FILE...",
     "give etcd back the latest layout in these members' cluster-config-files"},
    {"local", run_local, 0, "pd", "[--port 7000] [--dir DIRECTORY]",
     "run etcd, three primaries and three replicas here, on 8 ports"},
};

static const struct option options[] = {
    {"etcd", required_argument, NULL, 'E'},
    {"name", required_argument, NULL, 'N'},
    {"etcd-user", required_argument, NULL, 'U'},
    {"etcd-ca-cert-file", required_argument, NULL, 'A'},
    {"etcd-cert-file", required_argument, NULL, 'C'},
    {"etcd-key-file", required_argument, NULL, 'K'},
    {"timeout", required_argument, NULL, 'T'},
    {"replicas", required_argument, NULL, 'r'},
    {"replica-of", required_argument, NULL, 'o'},
    {"force", no_argument, NULL, 'f'},
    {"port", required_argument, NULL, 'p'},
    {"dir", required_argument, NULL, 'd'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

static void print_help(void) {
    printf("Usage: gyre-cluster [OPTION...] COMMAND\n\n");
    for (const struct subcommand *each = subcommands; each < subcommands + ARRAY_LEN(subcommands); each++)
        printf("  %s%s%s\n      %s\n", each->name, *each->syntax ? " " : "", each->syntax, each->summary);
    printf("\nA NODE is host:port as status shows it, or the start of an id.\n\n"
           "  --etcd URL[,URL...]   etcd's client URLs (or GYRE_ETCD in the environment)\n"
           "  --name NAME           the nodes' cluster-name, if it is not \"default\"\n"
           "  --etcd-user USER      with the password in GYRE_ETCD_PASSWORD\n"
           "  --etcd-ca-cert-file FILE, --etcd-cert-file FILE, --etcd-key-file FILE\n"
           "  --timeout SECONDS     stop waiting, and exit with 1; the nodes go on\n");
}

__attribute__((noreturn)) static void fail_usage(const char *problem, const char *subject) {
    fprintf(stderr, "gyre-cluster: %s%s. See gyre-cluster --help\n", problem, subject);
    exit(EXIT_USAGE);
}

static int number_in(int min, int max) {
    int64_t number;
    if (!parse_int64(str_of(optarg), &number) || number < min || number > max)
        fail_usage("not a number in range: ", optarg);
    return (int)number;
}

static const char *cluster_name = "default";
static struct etcd_options etcd = {
    .user = "", .ca_file = "", .cert_file = "", .key_file = "", .timeout_ms = ETCD_TIMEOUT_MS};

static void take_option(int letter) {
    switch (letter) {
    case 'E': etcd.endpoints = optarg; break;
    case 'N': cluster_name = optarg; break;
    case 'U': etcd.user = optarg; break;
    case 'A': etcd.ca_file = optarg; break;
    case 'C': etcd.cert_file = optarg; break;
    case 'K': etcd.key_file = optarg; break;
    case 'T': tool.deadline_us = clock_monotonic_us() + (int64_t)number_in(1, INT32_MAX) * 1000000; break;
    case 'r': tool.replica_count = number_in(0, SLOT_COUNT); break;
    case 'o': tool.replica_of = optarg; break;
    case 'f': tool.force = true; break;
    case 'p': tool.first_port = number_in(1, UINT16_MAX); break;
    case 'd': tool.directory = optarg; break;
    case 'h': print_help(); exit(EXIT_SUCCESS);
    case 'V': printf("gyre-cluster %s\n", GYRE_VERSION); exit(EXIT_SUCCESS);
    default: exit(EXIT_USAGE);
    }
}

static const struct subcommand *find_subcommand(const char *name) {
    for (size_t i = 0; i < ARRAY_LEN(subcommands); i++)
        if (strcmp(subcommands[i].name, name) == 0) return &subcommands[i];
    fail_usage("there is no command ", name);
}

int main(int argc, char **argv) {
    etcd.endpoints = getenv("GYRE_ETCD");
    etcd.password = getenv("GYRE_ETCD_PASSWORD") ?: "";
    tool.first_port = FIRST_PORT_DEFAULT;
    bool given[UINT8_MAX + 1] = {0};
    for (int letter; (letter = getopt_long(argc, argv, "h", options, NULL)) != -1; given[letter] = true)
        take_option(letter);
    if (optind == argc) fail_usage("a command is missing", "");

    const struct subcommand *subcommand = find_subcommand(argv[optind]);
    tool.operands = argv + optind + 1;
    tool.operand_count = argc - optind - 1;
    if (subcommand->operand_count >= 0 && tool.operand_count != subcommand->operand_count)
        fail_usage("wrong number of arguments for ", subcommand->name);
    for (const struct option *option = options; option->name; option++)
        if (given[option->val] && option->val >= 'a' && !strchr(subcommand->options, option->val))
            fail_usage("this command does not take --", option->name);

    signal(SIGPIPE, SIG_IGN);
    if (subcommand->run != run_local) {
        if (!etcd.endpoints) fail_usage("say where etcd is, with --etcd or GYRE_ETCD", "");
        tool_open(cluster_name, etcd);
    }
    subcommand->run();
    return EXIT_SUCCESS;
}
