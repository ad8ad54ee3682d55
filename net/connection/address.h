/* The two ends of a connection. */
#pragma once

#include <netinet/in.h>

#include "core/base/buf.h"

/* Of a Unix socket only the family is kept. */
union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

union address address_of_peer(int fd);
union address address_of_self(int fd);
bool address_is_local(const union address *address);
/* The host alone, with a NUL. */
void address_format_host(char *host, size_t room, const union address *address);
/* Appends "host:port", "[host]:port" or "path:0". */
void address_print(struct buf *out, const union address *address);
