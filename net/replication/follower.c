#include "net/replication/follower.h"

#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/base/clock.h"

/* Valkey sends a replica only what the version that it claims can load. */
#define VALKEY_VERSION_READ "9.0.0"

_Atomic int64_t followers_bytes_in;

bool follower_init(struct follower *f, const char *host, int port) {
    snprintf(f->host, sizeof f->host, "%s", host);
    f->port = port;
    f->peer.fd = -1;
    f->conveyor.in_order = true;
    conveyor_init(&f->conveyor);
    f->interrupt_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return f->interrupt_fd >= 0;
}

void follower_free(struct follower *f) {
    conveyor_free(&f->conveyor);
    link_settings_free(&f->settings);
    if (f->interrupt_fd >= 0) close(f->interrupt_fd);
}

void follower_interrupt(struct follower *f) { eventfd_write(f->interrupt_fd, 1); }

void follower_stop(struct follower *f) {
    f->conveyor.stopped = true;
    follower_interrupt(f);
}

void follower_await_interrupt(struct follower *f, int ms) {
    poll(&(struct pollfd){f->interrupt_fd, POLLIN}, 1, ms);
    eventfd_read(f->interrupt_fd, &(eventfd_t){0});
}

bool follower_rest(struct follower *f, int ms) {
    if (!f->conveyor.stopped) follower_await_interrupt(f, ms);
    return !f->conveyor.stopped;
}

/* An older primary may not know an option, which does no harm unless it is `vital`. */
static bool tell(struct follower *f, struct str option, struct str value, bool vital) {
    struct arena arena = {0};
    struct peer_reply reply;
    if (PEER_ASK(&f->peer, &arena, &reply, STR("REPLCONF"), option, value) && reply.type == '-' &&
        (vital || str_starts_with(reply.text, STR("NOAUTH"))))
        peer_fail(&f->peer, "%s", reply.text.ptr);
    arena_free(&arena);
    return !f->peer.error.len;
}

static bool introduce(struct follower *f) {
    const struct link_settings *settings = &f->settings;
    if (settings->group.len && !tell(f, STR("group"), buf_str(&settings->group), true)) return false;
    if (f->slots) return tell(f, STR("slots"), (struct str){(const char *)f->slots, sizeof *f->slots}, true);
    return tell(f, STR("listening-port"), INT_STR(settings->own_port), false) &&
           (!settings->own_address.len ||
            tell(f, STR("ip-address"), buf_str(&settings->own_address), false)) &&
           tell(f, STR("capa"), STR("eof"), false) && tell(f, STR("capa"), STR("psync2"), false) &&
           tell(f, STR("capa"), STR("gyre"), false) &&
           tell(f, STR("version"), STR(VALKEY_VERSION_READ), false);
}

static bool read_offer(struct str text, struct sync_offer *offer) {
    struct str full = STR("FULLRESYNC "), partial = STR("CONTINUE ");
    *offer = (struct sync_offer){.is_full = str_starts_with(text, full)};
    if (!offer->is_full)
        return STR_IS(text, "CONTINUE") || (str_starts_with(text, partial) &&
                                            position_set_id(&offer->position, str_after(text, partial.len)));
    struct buf position = {0};
    buf_printf(&position, "%.*s 0", STR_FMT(str_after(text, full.len)));
    bool formed = position_parse(&offer->position, buf_str(&position));
    buf_free(&position);
    return formed;
}

bool follower_connect(struct follower *f, const struct position *from, bool takes_turns,
                      struct sync_offer *offer) {
    struct peer_options options = f->settings.options;
    options.interrupt_fd = &f->interrupt_fd;
    if (!peer_open(&f->peer, f->host, f->port, options) || !introduce(f)) return false;

    /* PSYNC names the first byte that is wanted, counting from 1. */
    const struct str psync[] = {STR("PSYNC"), from->id[0] ? str_of(from->id) : STR("?"),
                                INT_STR(from->id[0] ? from->offset + 1 : -1), STR("FAILOVER")};
    struct arena arena = {0};
    struct peer_reply reply;
    if (peer_send(&f->peer, psync, takes_turns ? 4 : 3) && peer_read_reply(&f->peer, &arena, &reply) &&
        (reply.type != '+' || !read_offer(reply.text, offer) || (!offer->is_full && !from->id[0])))
        peer_fail(&f->peer, "PSYNC was answered with '%.*s'", STR_FMT(str_head(reply.text, 200)));
    arena_free(&arena);
    f->heard_at_us = clock_monotonic_us();
    return !f->peer.error.len;
}

void follower_show_life(struct follower *f) { peer_write(&f->peer, STR("\n")); }
