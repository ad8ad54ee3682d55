#include "net/connection/peers.h"

#include "net/connection/connection.h"

void peer_print_address(const struct caller *caller, struct buf *out) {
    address_print(out, &connection_of(caller)->peer);
}

void peers_each(void (*visit)(struct caller *peer, void *context), void *context) {
    for (int i = 0; i < worker_count; i++)
        LINK_EACH (link, &workers[i].connections)
            visit(&CONTAINER_OF(link, struct connection, member)->caller, context);
}

void peer_drop(struct caller *caller) { connection_drop(connection_of(caller)); }
