/* The caller_hooks through which `store` looks at connections and closes them. */
#pragma once

#include "store/exec/caller.h"

void peer_print_address(const struct caller *caller, struct buf *out);
void peers_each(void (*visit)(struct caller *peer, void *context), void *context);
void peer_drop(struct caller *caller);
/* In net/commands/clients.c. */
void peer_describe(const struct caller *caller, struct buf *out);
