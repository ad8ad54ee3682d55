/* The coordinator's state, and the two subjects that it attends to. All of it is its own thread's.
 *
 * Each round reads the cluster's view, decides what this node should be doing, puts that into effect,
 * reports, and makes at most one amendment to the layout. Nothing depends on having seen an earlier view, so
 * a node can crash or lose etcd between any two steps. */
#pragma once

#include "net/cluster/directory.h"
#include "net/cluster/dossier.h"
#include "net/cluster/lease.h"

/* How long to wait for a change in etcd before looking at this node's own progress again. */
enum { WAIT_WHILE_HOLDING_MS = 1, WAIT_WHILE_BUSY_MS = 10, WAIT_WHILE_IDLE_MS = 250 };

struct node {
    struct dossier dossier;
    struct view view;
    struct member *member; /* In the view. NULL for a spare. */
    struct group *group;
    struct lease lease;
    int64_t now_us;

    /* Decided anew in each round. */
    struct stance stance;
    const struct member *followed; /* By a replica whose group has a primary. */
    struct slot_set arriving;      /* Not owned, and yet not to be trimmed. */
    bool keeps_all;                /* Nothing is trimmed for now. */
    struct report report;
    int wait_ms;

    int64_t held_offset; /* This node's, when its stance last changed. */
};

static inline void node_hurry(struct node *node, int wait_ms) { node->wait_ms = MIN(node->wait_ms, wait_ms); }

/* Each subject decides before the stance takes effect, and reports after. It amends the layout in node->view,
 * and says whether it has. */

/* office.c: who is primary. */
void office_decide(struct node *node);
void office_report(struct node *node);
bool office_amend(struct node *node);
/* From a command: asks for this replica to take over. */
void office_seek(bool forced);

/* migration.c: slots on the move. */
void migration_decide(struct node *node);
void migration_report(struct node *node);
bool migration_amend(struct node *node);
