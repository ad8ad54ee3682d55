/* The thread that keeps this node in step with etcd. See node.h. */
#pragma once

#include "net/cluster/dossier.h"
#include "net/cluster/registry.h"

void coordinator_prepare(struct registry registry, const struct dossier *dossier);
void coordinator_start(void);
/* From any thread. */
void coordinator_wake(void);
