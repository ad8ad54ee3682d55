/* The load generator's command line. */
#pragma once

#include "core/base/base.h"

struct options {
    int64_t port;
    const char *unix_path;
    int64_t connections, pipeline;
    int64_t requests, milliseconds; /* Zero sets no bound. */
    int64_t pool;                   /* Zero encodes each batch just before it is sent. */
    int64_t seed;
    const char *greeting;
    bool allow_misses, tls, supervised;
    char **templates;
    size_t template_count;
};

/* Bad usage ends the process. */
struct options options_parse(int argc, char **argv);
