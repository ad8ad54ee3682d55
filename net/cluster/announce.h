/* The address at which clients and other nodes reach this one. */
#pragma once

#include "net/cluster/layout.h"

/* At start-up. */
void announce_read_settings(void);
/* From any thread. Its ip is empty if no setting names one. */
struct node_address announce_address(void);

/* These two read settings. The host that clients are sent to, or NULL if they must know it themselves. */
const char *announce_endpoint(const struct node_address *address);
int announce_port(const struct node_address *address);
