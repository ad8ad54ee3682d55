/* FAILOVER: a primary and one of its replicas change places, and no write is lost. */
#pragma once

#include <stdbool.h>

/* On a worker. */
bool failover_is_under_way(void);
const char *failover_state_name(void);
