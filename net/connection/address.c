#include "net/connection/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <sys/un.h>

#include "core/config/setting.h"

extern struct setting setting_unixsocket;

union address address_of_peer(int fd) {
    union address address = {0};
    getpeername(fd, &address.any, &(socklen_t){sizeof address});
    return address;
}

union address address_of_self(int fd) {
    union address address = {0};
    getsockname(fd, &address.any, &(socklen_t){sizeof address});
    return address;
}

bool address_is_local(const union address *address) {
    if (address->any.sa_family == AF_INET) return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    if (address->any.sa_family == AF_INET6) return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return address->any.sa_family == AF_UNIX;
}

void address_format_host(char *host, size_t room, const union address *address) {
    int family = address->any.sa_family;
    if (family == AF_INET || family == AF_INET6)
        inet_ntop(family, family == AF_INET ? (const void *)&address->v4.sin_addr : &address->v6.sin6_addr,
                  host, (socklen_t)room);
    else
        snprintf(host, room, "%s", family == AF_UNIX ? setting_unixsocket.text.ptr : "?");
}

void address_print(struct buf *out, const union address *address) {
    char host[sizeof(struct sockaddr_un)];
    address_format_host(host, sizeof host, address);
    if (address->any.sa_family == AF_INET6)
        buf_printf(out, "[%s]:%u", host, ntohs(address->v6.sin6_port));
    else
        buf_printf(out, "%s:%u", host, address->any.sa_family == AF_INET ? ntohs(address->v4.sin_port) : 0);
}
