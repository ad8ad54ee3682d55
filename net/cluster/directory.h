/* The cluster as this node's commands see it.
 * Owner: it changes only at start-up or in an alone step, so it is read without a lock. */
#pragma once

#include "net/cluster/layout.h"
#include "store/cluster/routes.h"

extern struct directory {
    bool uses_etcd;
    struct id self;
    /* This node is always a member: if the layout lacks it, of a group of its own. */
    struct view *view;
} directory;

/* What this node does with commands, beyond what the layout says. */
struct stance {
    enum standing standing;
    bool holds_all; /* It is handing over its office. */
    struct slot_set held;
};

/* Makes the view's copy the directory, and sets the routes. */
void directory_install(const struct view *view, const struct stance *stance);
/* For a node with no etcd: it owns every slot. */
void directory_install_alone(void);

static inline const struct member *directory_self(void) {
    return layout_member(&directory.view->layout, directory.self);
}
