/* What a cluster node remembers across restarts, in its cluster-config-file. */
#pragma once

#include <jansson.h>

#include "net/cluster/layout.h"

struct dossier {
    struct id id;
    int64_t data_term; /* The latest in which it held office, or synced with who did. */
    int64_t offset;    /* Its data has come at least this far. */
    /* While it is a member: the latest layout that it has seen, with that layout's id and version. */
    json_t *layout;
    struct id cluster;
    int64_t version;
};

/* Locks the file against other servers. A node that has none gets a new id. Ends the process on failure. */
struct dossier dossier_load(const char *path);
/* From any thread: says what the file is to hold. */
void dossier_offer(const struct dossier *dossier);
/* From any thread: writes the latest offer. Returns 0, or an errno, which it logs. */
int dossier_save(void);
