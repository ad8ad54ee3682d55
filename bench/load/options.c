#include "bench/load/options.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/number.h"

static const char usage[] =
    "Usage: gyre-load (--port N | --unix PATH) [OPTION...] [REQUEST...]\n"
    "Sends a mix of requests to a RESP server on this machine, and prints the result as JSON.\n"
    "bench/README.md describes requests. With none, the connections only listen.\n"
    "\n"
    "  --connections N    default 1\n"
    "  --pipeline N       requests in a batch; a connection has one batch in flight; default 1\n"
    "  --requests N       stop after so many\n"
    "  --milliseconds N   stop after so long; SIGINT stops it too\n"
    "  --pool N           encode N requests ahead (256 MB at most) and cycle through them; default\n"
    "                     4000000; with 0, none repeats and none is left out, as preloading needs\n"
    "  --seed N           default 1\n"
    "  --greeting REQUEST sent once on each connection before the run, such as 'HELLO 3'\n"
    "  --allow-misses     count nils and empty arrays; otherwise they fail the run, as errors do\n"
    "  --tls              speak TLS, without a client certificate\n"
    "  --supervised       print 'ready' and read a line before the run, and read another before\n"
    "                     hanging up; end with the parent process\n";

static int64_t number(const char *name, int64_t min, int64_t max) {
    int64_t value;
    if (!parse_int64(str_of(optarg), &value) || value < min || value > max)
        errx(2, "--%s takes a number from %lld to %lld", name, (long long)min, (long long)max);
    return value;
}

struct options options_parse(int argc, char **argv) {
    static const struct option known[] = {
        {"port", required_argument, NULL, 'p'},
        {"unix", required_argument, NULL, 'u'},
        {"connections", required_argument, NULL, 'c'},
        {"pipeline", required_argument, NULL, 'P'},
        {"requests", required_argument, NULL, 'n'},
        {"milliseconds", required_argument, NULL, 't'},
        {"pool", required_argument, NULL, 'o'},
        {"seed", required_argument, NULL, 's'},
        {"greeting", required_argument, NULL, 'g'},
        {"allow-misses", no_argument, NULL, 'm'},
        {"tls", no_argument, NULL, 'T'},
        {"supervised", no_argument, NULL, 'v'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct options options = {.connections = 1, .pipeline = 1, .pool = 4000000, .seed = 1};
    for (int letter, index = 0; (letter = getopt_long(argc, argv, "", known, &index)) != -1;) {
        const char *name = known[index].name;
        switch (letter) {
        case 'p': options.port = number(name, 1, UINT16_MAX); break;
        case 'u': options.unix_path = optarg; break;
        case 'c': options.connections = number(name, 1, 50000); break;
        case 'P': options.pipeline = number(name, 1, 1000000); break;
        case 'n': options.requests = number(name, 1, INT64_MAX); break;
        case 't': options.milliseconds = number(name, 1, INT32_MAX); break;
        case 'o': options.pool = number(name, 0, INT32_MAX); break;
        case 's': options.seed = number(name, 0, INT64_MAX); break;
        case 'g': options.greeting = optarg; break;
        case 'm': options.allow_misses = true; break;
        case 'T': options.tls = true; break;
        case 'v': options.supervised = true; break;
        case 'h': fputs(usage, stdout); exit(0);
        default: errx(2, "see --help");
        }
    }
    if (!options.port == !options.unix_path) errx(2, "give either --port or --unix; see --help");
    if (!options.requests && !options.milliseconds && !options.supervised)
        errx(2, "give --requests or --milliseconds; see --help");
    options.templates = argv + optind;
    options.template_count = (size_t)(argc - optind);
    return options;
}
