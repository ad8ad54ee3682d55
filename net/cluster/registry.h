/* One cluster's records in etcd: /gyre/NAME/layout, and /gyre/NAME/nodes/ID for each node that is alive.
 * One thread uses each registry. After a failure, `error` says why. */
#pragma once

#include "net/cluster/etcd.h"
#include "net/cluster/layout.h"

struct registry {
    struct etcd *etcd;
    struct buf prefix, end, layout_key, error;
};

enum outcome { OUTCOME_DONE, OUTCOME_OVERTAKEN, OUTCOME_UNKNOWN };

/* Contacts nobody. */
bool registry_open(struct registry *registry, const char *name, struct etcd_options options);
/* Linearisable. On failure the view stays as it was. */
bool registry_read(struct registry *registry, struct view *view);
/* As for etcd_await_change(). */
bool registry_await_change(struct registry *registry, int wait_ms);

/* Stores the view's layout as the next version, unless it has changed since it was read, or the author's
 * report is gone. The author may be NULL. Whatever the outcome, the view has to be read again. */
enum outcome registry_commit(struct registry *registry, struct view *view, const struct report *author);
/* Unless the node's report is under another lease. `first` says that there was none. */
enum outcome registry_report(struct registry *registry, const struct report *report, bool first);
