/* The address at which clients and other nodes reach this one. */
#pragma once

#include "net/cluster/layout.h"

struct caller;

/* At start-up. */
void announce_read_settings(void);
/* In an alone step, after a change to what is announced or to where the server listens. */
void announce_follow_settings(void);
/* From any thread. Its ip is empty if no setting names one. */
struct node_address announce_address(void);

/* This reads a setting. The host that clients are sent to, or NULL if they must know it themselves. */
const char *announce_endpoint(const struct node_address *address);
/* The port at which other nodes publish. */
int announce_port(const struct node_address *address);
/* The port for TLS or for plain text, whichever this client speaks. */
int announce_port_for(const struct node_address *address, struct caller *caller);
