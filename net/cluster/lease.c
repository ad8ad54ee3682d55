#include "net/cluster/lease.h"

#include <pthread.h>
#include <time.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/host/thread.h"
#include "store/cluster/routes.h"

enum {
    RENEWALS_PER_LEASE = 10,
    TRUSTED_PERCENT = 90, /* The rest allows for clocks that run at different speeds. */
    FAREWELL_US = 1000000,
    WARNING_INTERVAL_US = 10000000,
};

static struct {
    struct registry registry;
    int64_t wanted_s;
    void (*changed)(void);

    pthread_mutex_t lock;
    pthread_cond_t told;
    struct lease lease;
    int64_t trusted_until_us, bound_id;
    bool running, stopping;
} keeper = {.lock = PTHREAD_MUTEX_INITIALIZER, .told = PTHREAD_COND_INITIALIZER};

void lease_prepare(struct registry registry, int64_t seconds, void (*changed)(void)) {
    keeper.registry = registry;
    keeper.wanted_s = seconds;
    keeper.changed = changed;
    keeper.lease.length_us = seconds * 1000000;
}

static void move_fence(void) {
    bool bound = keeper.lease.id && keeper.lease.id == keeper.bound_id && !keeper.stopping;
    routes_allow_writes_until(bound ? keeper.trusted_until_us : 0);
}

struct lease lease_now(void) {
    pthread_mutex_lock(&keeper.lock);
    struct lease lease = keeper.lease;
    lease.is_current = lease.id && routes_clock_us() < keeper.trusted_until_us;
    pthread_mutex_unlock(&keeper.lock);
    return lease;
}

void lease_bind_writes(int64_t id) {
    pthread_mutex_lock(&keeper.lock);
    keeper.bound_id = id;
    move_fence();
    pthread_mutex_unlock(&keeper.lock);
}

/* etcd starts its count no earlier than we asked. */
static void adopt(struct lease lease, int64_t asked_at_us) {
    pthread_mutex_lock(&keeper.lock);
    bool changed = lease.id != keeper.lease.id || lease.revision != keeper.lease.revision;
    keeper.lease = lease;
    keeper.trusted_until_us = asked_at_us + lease.length_us / 100 * TRUSTED_PERCENT;
    move_fence();
    pthread_mutex_unlock(&keeper.lock);
    if (changed) keeper.changed();
}

static int64_t in_header(const json_t *reply, const char *field) {
    return etcd_int(json_object_get(reply, "header"), field);
}

static bool obtain(void) {
    int64_t asked_at_us = routes_clock_us();
    json_t *reply = etcd_call(keeper.registry.etcd, "lease/grant",
                              json_pack("{so}", "TTL", etcd_pack_int(keeper.wanted_s)));
    struct lease lease = {etcd_int(reply, "ID"), etcd_int(reply, "TTL") * 1000000,
                          in_header(reply, "revision")};
    json_decref(reply);
    if (lease.id) adopt(lease, asked_at_us);
    return lease.id;
}

/* etcd's leader renews a lease without asking the other members, even if they have replaced it. A read does
 * ask them, so a renewal counts only if a read in the same term follows. */
static bool renew(struct lease lease) {
    struct etcd *etcd = keeper.registry.etcd;
    int64_t asked_at_us = routes_clock_us();
    json_t *renewal = etcd_call(etcd, "lease/keepalive", json_pack("{so}", "ID", etcd_pack_int(lease.id)));
    if (!renewal) return false;
    int64_t left_s = etcd_int(renewal, "TTL"), term = in_header(renewal, "raft_term");
    json_decref(renewal);
    if (left_s <= 0) {
        log_warning("This node's lease has lapsed");
        adopt((struct lease){.length_us = lease.length_us}, asked_at_us);
        return obtain();
    }
    json_t *proof = etcd_call(
        etcd, "kv/range",
        json_pack("{so,sb}", "key", etcd_pack_bytes(keeper.registry.layout_key.ptr), "count_only", true));
    if (!proof) return false;
    lease.revision = in_header(proof, "revision");
    if (in_header(proof, "raft_term") == term) adopt(lease, asked_at_us);
    json_decref(proof);
    return true;
}

/* With the lock held. False once the time has come. */
static bool wait_until(int64_t at_us) {
    struct timespec at = {at_us / 1000000, at_us % 1000000 * 1000};
    return !pthread_cond_clockwait(&keeper.told, &keeper.lock, CLOCK_MONOTONIC, &at);
}

static bool pause_unless_stopping(int64_t until_us) {
    pthread_mutex_lock(&keeper.lock);
    while (!keeper.stopping && wait_until(until_us)) continue;
    bool stopping = keeper.stopping;
    pthread_mutex_unlock(&keeper.lock);
    return !stopping;
}

static void *keep(void *unused) {
    int64_t warned_at_us = 0;
    for (int64_t next_us = 0; pause_unless_stopping(next_us);) {
        struct lease lease = lease_now();
        next_us = clock_monotonic_us() + lease.length_us / RENEWALS_PER_LEASE;
        bool reaches = lease.id ? renew(lease) : obtain();
        if (reaches) {
            if (warned_at_us) log_notice("etcd answers again");
            warned_at_us = 0;
        } else if (!warned_at_us || next_us - warned_at_us > WARNING_INTERVAL_US) {
            log_warning("Cannot reach etcd: %s", etcd_error(keeper.registry.etcd));
            warned_at_us = next_us;
        }
    }
    json_decref(etcd_call(keeper.registry.etcd, "lease/revoke",
                          json_pack("{so}", "ID", etcd_pack_int(lease_now().id))));
    pthread_mutex_lock(&keeper.lock);
    keeper.running = false;
    pthread_cond_broadcast(&keeper.told);
    for (;;) pthread_cond_wait(&keeper.told, &keeper.lock);
    return unused;
}

void lease_start(void) {
    pthread_mutex_lock(&keeper.lock);
    keeper.running = true;
    pthread_mutex_unlock(&keeper.lock);
    thread_start("lease", keep, NULL);
}

void lease_give_up(void) {
    int64_t until_us = clock_monotonic_us() + FAREWELL_US;
    pthread_mutex_lock(&keeper.lock);
    keeper.stopping = true;
    move_fence();
    pthread_cond_broadcast(&keeper.told);
    while (keeper.running && wait_until(until_us)) continue;
    pthread_mutex_unlock(&keeper.lock);
}
