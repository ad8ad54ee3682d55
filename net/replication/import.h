/* Copies the keys of some slots from another primary, and then follows its writes to them. All is applied
 * as this server's own writes, so its log and its replicas get them. The slots must be empty here at first,
 * and their keys are left as they are at the end. The source alone decides when those keys go, so while
 * any import runs they neither expire nor are evicted here. It waits whenever clients' writes would, for
 * memory too. All of these are for a thread that has no loop. */
#pragma once

#include "store/keyspace/slot.h"

enum import_state { IMPORT_COPYING, IMPORT_FOLLOWING, IMPORT_FAILED };

struct import_status {
    enum import_state state;
    int64_t copied_keys;
    /* While it follows: the source's offset (replication_status() there) up to which all is applied here, and
     * written to the log. */
    int64_t offset;
    char error[200];
};

struct import_source {
    const char *host;
    int port;
    const char *group; /* Whoever answers at that address must be in it. */
    /* Also copy its function libraries and search indexes. A library replaces one of the same name; any other
     * clash leaves what is here, with a warning. */
    bool with_definitions;
};

/* It has a thread of its own. A lost link, or a FLUSHALL on the source, makes it fail for good. */
struct import *import_start(struct import_source source, const struct slot_set *slots);
struct import_status import_status(struct import *import);
/* Stops and frees it. Nothing more is applied after this returns. It does not wait for the log. */
void import_end(struct import *import);
