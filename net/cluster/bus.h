/* Carries published messages to the other nodes, over their ordinary ports. Each node has a queue and a
 * thread, so a slow one holds up neither the publisher nor the rest. */
#pragma once

#include "core/base/str.h"

/* In an alone step. */
void bus_follow_directory(void);
/* From a command. */
void bus_forward(bool within_group, struct str channel, struct str message);

struct bus_counts {
    int64_t sent, received, dropped;
};
struct bus_counts bus_counts(void);
void bus_count_received(void);
