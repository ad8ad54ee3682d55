/* The network card that clients arrive on. */
#pragma once

#include "core/base/vec.h"

struct nic {
    const char *name; /* NULL if there is no default route. */
    int node;         /* -1 if unknown. */
    int queues;
    VEC(const char *) irqs;
};

/* With no name, that of the default route. A bond or a VLAN stands for the cards beneath it. */
struct nic nic_survey(const char *name);
