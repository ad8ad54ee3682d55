#include "net/cluster/bus.h"

#include <openssl/ssl.h>
#include <pthread.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/host/thread.h"
#include "core/order/gate.h"
#include "net/cluster/announce.h"
#include "net/cluster/directory.h"
#include "net/replication/replication.h"
#include "net/tls/context.h"

enum {
    QUEUE_BYTES_MAX = 64 << 20, /* Beyond it, that node's messages are dropped. */
    LINK_TIMEOUT_MS = 5000,
    RETRY_PAUSE_US = 200000,
    TRUSTED_IDLE_US = 500000, /* After longer, the other side may have closed the link. */
};

struct messages {
    struct output commands;
    int64_t count;
};

struct destination {
    struct node_address address;
    int64_t lease; /* 0 while the courier has no node. A node that restarts has another. */
};

/* A courier outlives its node, and is given the next that joins. */
struct courier {
    struct id id; /* These two change only in an alone step. */
    bool in_own_group;

    pthread_mutex_t lock;
    pthread_cond_t stirred;
    struct destination destination;
    struct messages queued;

    /* Its thread's. */
    struct peer link;
    int64_t linked_lease, used_at_us;
    bool complained;
};

static VEC(struct courier *) couriers;
static _Atomic int64_t sent_count, received_count, dropped_count;

struct bus_counts bus_counts(void) {
    return (struct bus_counts){sent_count, received_count, dropped_count};
}
void bus_count_received(void) { received_count++; }

void bus_forward(bool within_group, struct str channel, struct str message) {
    VEC_EACH (each, &couriers) {
        struct courier *courier = *each;
        if (!*courier->id.text || (within_group && !courier->in_own_group)) continue;
        pthread_mutex_lock(&courier->lock);
        struct output *out = &courier->queued.commands;
        if (out->len < QUEUE_BYTES_MAX) {
            output_raw(out, within_group ? STR("*5\r\n$7\r\nCLUSTER\r\n$7\r\nDELIVER\r\n")
                                         : STR("*4\r\n$7\r\nCLUSTER\r\n$7\r\nDELIVER\r\n"));
            output_bulk(out, channel);
            output_bulk(out, message);
            if (within_group) output_bulk(out, STR("SHARD"));
            if (!courier->queued.count++) pthread_cond_signal(&courier->stirred);
        } else {
            dropped_count++;
        }
        pthread_mutex_unlock(&courier->lock);
    }
}

static void hang_up(struct courier *courier) {
    if (courier->linked_lease) peer_close(&courier->link);
    courier->linked_lease = 0;
}

static void read_link_settings(void *settings) { link_settings_read(settings); }

static void dial(struct courier *courier, const struct destination *to) {
    struct link_settings settings;
    gate_run_and_wait(read_link_settings, &settings);
    struct peer_options options = settings.options;
    options.tls = tls_for_cluster() ? tls_client_context() : NULL;
    options.timeout_ms = LINK_TIMEOUT_MS;
    peer_open(&courier->link, to->address.ip, announce_port(&to->address), options);
    courier->linked_lease = to->lease;
    SSL_CTX_free(options.tls);
    link_settings_free(&settings);
}

static bool await_replies(struct peer *link, int64_t count) {
    for (struct str line; count-- && peer_read_line(link, &line);)
        if (line.len && line.ptr[0] == '-') peer_fail(link, "%.*s", STR_FMT(line));
    return !link->error.len;
}

static bool link_is_usable(struct courier *courier, const struct destination *to) {
    return courier->linked_lease == to->lease &&
           (clock_monotonic_us() - courier->used_at_us < TRUSTED_IDLE_US ||
            (PEER_SEND(&courier->link, STR("PING")) && await_replies(&courier->link, 1)));
}

/* Nothing is sent twice: a subscriber may miss a message, but never gets one again. */
static void deliver(struct courier *courier, const struct destination *to, const struct messages *messages) {
    if (!link_is_usable(courier, to)) {
        hang_up(courier);
        dial(courier, to);
    }
    bool delivered =
        peer_write(&courier->link, (struct str){messages->commands.bytes, messages->commands.len}) &&
        await_replies(&courier->link, messages->count);
    atomic_fetch_add(delivered ? &sent_count : &dropped_count, messages->count);
    courier->used_at_us = clock_monotonic_us();
    if (!delivered && !courier->complained)
        log_warning("Published messages do not reach %s:%d: %s", to->address.ip, announce_port(&to->address),
                    courier->link.error.ptr);
    courier->complained = !delivered;
    if (delivered) return;
    hang_up(courier);
    usleep(RETRY_PAUSE_US);
}

static void *carry(void *context) {
    struct courier *courier = context;
    for (struct messages taken = {0};; taken.count = 0) {
        pthread_mutex_lock(&courier->lock);
        while (!courier->queued.count && (courier->destination.lease || !courier->linked_lease))
            pthread_cond_wait(&courier->stirred, &courier->lock);
        struct messages spare = taken;
        struct destination to = courier->destination;
        taken = courier->queued;
        courier->queued = spare;
        pthread_mutex_unlock(&courier->lock);
        to.lease ? deliver(courier, &to, &taken) : hang_up(courier);
        output_reset(&taken.commands);
    }
    return NULL;
}

static void direct(struct courier *courier, struct id id, struct destination destination) {
    pthread_mutex_lock(&courier->lock);
    if (!destination.lease) {
        dropped_count += courier->queued.count;
        courier->queued.count = 0;
        output_reset(&courier->queued.commands);
    }
    courier->id = id;
    courier->destination = destination;
    pthread_cond_signal(&courier->stirred);
    pthread_mutex_unlock(&courier->lock);
}

static struct courier *find_courier(struct id id) {
    VEC_EACH (courier, &couriers)
        if (id_equal((*courier)->id, id)) return *courier;
    return NULL;
}

static struct courier *new_courier(void) {
    struct courier *courier = *VEC_PUSH(&couriers) = mem_zalloc(sizeof *courier);
    pthread_mutex_init(&courier->lock, NULL);
    pthread_cond_init(&courier->stirred, NULL);
    thread_start("courier", carry, courier);
    return courier;
}

void bus_follow_directory(void) {
    const struct view *view = directory.view;
    bool is_member = routes.own_group != GROUP_NONE;
    VEC_EACH (courier, &couriers)
        if (!is_member || !view_report(view, (*courier)->id) || !layout_member(&view->layout, (*courier)->id))
            direct(*courier, (struct id){0}, (struct destination){0});
    VEC_EACH (member, &view->layout.members) {
        const struct report *report = view_report(view, member->id);
        if (!is_member || !report || id_equal(member->id, directory.self)) continue;
        struct courier *courier = find_courier(member->id) ?: find_courier((struct id){0}) ?: new_courier();
        courier->in_own_group = member->group == routes.own_group;
        direct(courier, member->id, (struct destination){report->address, report->lease});
    }
}
