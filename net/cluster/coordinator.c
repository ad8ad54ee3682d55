#include "net/cluster/coordinator.h"

#include <semaphore.h>
#include <stdio.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/host/thread.h"
#include "core/order/gate.h"
#include "net/cluster/announce.h"
#include "net/cluster/bus.h"
#include "net/cluster/node.h"
#include "net/cluster/petition.h"
#include "net/cluster/record.h"
#include "net/cluster/tasks.h"
#include "net/replication/replication.h"
#include "net/tls/context.h"
#include "store/cluster/trim.h"
#include "store/engine/parcel.h"
#include "store/keyspace/chores.h"

enum { SAVE_INTERVAL_US = 1000000 };

static struct registry registry;
static struct node node;

/* All that an alone step depends on. While it stays the same, none is needed. */
struct posture {
    int64_t layout_revision;
    uint64_t leases;
    struct stance stance;
    struct slot_set unwanted;
};
static struct posture installed;

static bool same_slots(const struct slot_set *a, const struct slot_set *b) {
    return !memcmp(a, b, sizeof *a);
}

static bool same_posture(const struct posture *a, const struct posture *b) {
    return a->layout_revision == b->layout_revision && a->leases == b->leases &&
           a->stance.standing == b->stance.standing && a->stance.holds_all == b->stance.holds_all &&
           same_slots(&a->stance.held, &b->stance.held) && same_slots(&a->unwanted, &b->unwanted);
}

static struct posture posture_wanted(void) {
    struct posture posture = {.layout_revision = node.view.layout_revision, .stance = node.stance};
    VEC_EACH (report, &node.view.reports)
        posture.leases = random_derive(posture.leases, (uint64_t)report->lease);
    if (node.stance.standing != STANDING_PRIMARY || node.keeps_all) return posture;
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (node.view.layout.owners[slot] != node.member->group && !slot_set_has(&node.arriving, slot))
            slot_set_add(&posture.unwanted, slot);
    return posture;
}

static void install(void *context) {
    const struct posture *posture = context;
    enum standing standing = posture->stance.standing;
    if (standing == STANDING_PRIMARY || standing == STANDING_SPARE) replication_lead();
    directory_install(&node.view, &posture->stance);
    bus_follow_directory();
    trim_set_slots(&posture->unwanted);
    /* Whatever it journalled past the offset that it hands over at would cost it a full sync. */
    if (posture->stance.holds_all != installed.stance.holds_all)
        chores_enable_expiry(!posture->stance.holds_all);
    node.held_offset = replication_status().offset;
}

static void follow(void *unused) {
    (void)unused;
    replication_follow(node.followed->address.ip,
                       node_address_port(&node.followed->address, tls_for_replication()));
}

static sem_t dismissed;
static void on_dismissed(struct caller *caller) {
    (void)caller;
    sem_post(&dismissed);
}

static struct command dismiss_command = {
    .name = "dismiss", .handler = routes_dismiss_clients, .span = SPAN_EVERYTHING};

static void dismiss_clients(void) {
    static const struct caller_hooks hooks = {.attend = on_dismissed};
    static struct parcel parcel = {.caller = {.hooks = &hooks, .resp = 2}};
    if (!parcel.items.count) *VEC_PUSH(&parcel.items) = (struct parcel_item){.command = &dismiss_command};
    parcel_post(&parcel, desks[0]);
    while (sem_wait(&dismissed)) continue;
}

/* A replica takes no write, whatever the fence says, but it holds commands only inside it. */
static int64_t lease_of_fence(void) {
    if (node.stance.standing == STANDING_PRIMARY)
        return view_has_primary(&node.view, node.member->group) ? node.group->lease : 0;
    bool is_taking_over = slot_set_count(&node.stance.held) && installed.stance.standing != STANDING_PRIMARY;
    return is_taking_over ? node.lease.id : 0;
}

static void take_effect(void) {
    lease_bind_writes(lease_of_fence());
    struct posture posture = posture_wanted();
    if (!same_posture(&posture, &installed)) {
        gate_run_and_wait(install, &posture);
        installed = posture;
        dismiss_clients();
        if (node.followed) gate_run_and_wait(follow, NULL);
    }
}

static void complain(const char *trouble) {
    static const char *latest;
    if (trouble && trouble != latest) log_warning("This node takes no part in the cluster: %s", trouble);
    latest = trouble;
}

/* To obey an older layout would be to delete the keys that have arrived since. */
static const char *fault_of_layout(void) {
    if (!*node.dossier.cluster.text) return NULL;
    if (!*node.view.layout.id.text) return "etcd has lost the layout; see gyre-cluster restore";
    if (!id_equal(node.view.layout.id, node.dossier.cluster)) return "it is a member of another cluster";
    if (node.view.layout.version < node.dossier.version)
        return "etcd has an older layout than this node has seen; see gyre-cluster restore";
    return NULL;
}

static void note_layout(void) {
    struct dossier *dossier = &node.dossier;
    if (dossier->version == (node.member ? node.view.layout.version : 0)) return;
    json_decref(dossier->layout);
    if (node.member) {
        dossier->layout = record_of_layout(&node.view.layout);
        dossier->cluster = node.view.layout.id;
        dossier->version = node.view.layout.version;
    } else {
        *dossier = (struct dossier){.id = dossier->id};
    }
    dossier_offer(dossier);
}

/* Commands that are held do not wait for the disk as well. */
static void save_dossier(void) {
    static struct dossier saved;
    static int64_t saved_at_us;
    bool urgent = node.dossier.version != saved.version || node.dossier.data_term != saved.data_term;
    bool due = node.dossier.offset != saved.offset && node.now_us - saved_at_us >= SAVE_INTERVAL_US;
    if (!(urgent || due) || node.stance.holds_all || slot_set_count(&node.stance.held)) return;
    saved_at_us = node.now_us;
    dossier_offer(&node.dossier);
    if (!dossier_save()) saved = node.dossier;
}

static bool same_report(const struct report *a, const struct report *b) {
    json_t *first = record_of_report(a), *second = record_of_report(b);
    bool same = json_equal(first, second);
    json_decref(first);
    json_decref(second);
    return same;
}

static bool amend_address(void) {
    if (node_address_equal(&node.member->address, &node.report.address)) return false;
    node.member->address = node.report.address;
    return true;
}

static void decide(void) {
    node.member = layout_member(&node.view.layout, node.dossier.id);
    node.group = node.member ? &node.view.layout.groups.items[node.member->group] : NULL;
    node.stance = (struct stance){0};
    node.followed = NULL;
    node.arriving = (struct slot_set){0};
    note_layout();
    office_decide(&node);
    migration_decide(&node);
    take_effect();
    office_report(&node);
    migration_report(&node);
    tasks_follow(&node);
    petitions_review(&node);
}

enum round { ROUND_QUIET, ROUND_WROTE, ROUND_FAILED };

static enum round after(enum outcome outcome) {
    return outcome == OUTCOME_UNKNOWN ? ROUND_FAILED : ROUND_WROTE;
}

/* A report under another lease is that of an earlier run, which soon lapses, or of a twin. */
static bool is_claimed_by_another(const struct report *stored) {
    enum { LEASES_OF_PATIENCE = 3 };
    static int64_t warn_at_us;
    bool claimed = stored && stored->lease != node.lease.id;
    warn_at_us = claimed ? warn_at_us ?: node.now_us + LEASES_OF_PATIENCE * node.lease.length_us : 0;
    if (claimed && node.now_us > warn_at_us) {
        log_warning(
            "The node at %s:%d has this node's id. One has a copy of the other's cluster-config-file.",
            stored->address.ip, node_address_port(&stored->address, false));
        warn_at_us = INT64_MAX;
    }
    return claimed;
}

static enum round take_round(void) {
    node.report =
        (struct report){.id = node.dossier.id, .lease = node.lease.id, .address = announce_address()};
    if (!*node.report.address.ip)
        snprintf(node.report.address.ip, sizeof node.report.address.ip, "%s", etcd_local_ip(registry.etcd));
    const char *fault = fault_of_layout();
    complain(fault);
    if (fault) {
        lease_bind_writes(0);
        snprintf(node.report.trouble, sizeof node.report.trouble, "%s", fault);
    } else {
        decide();
        save_dossier();
    }
    node.report.cluster = node.dossier.cluster;

    const struct report *stored = view_report(&node.view, node.dossier.id);
    if (!node.lease.is_current || is_claimed_by_another(stored)) return ROUND_QUIET;
    if (!stored || !same_report(stored, &node.report))
        return after(registry_report(&registry, &node.report, !stored));
    if (fault || !node.member ||
        !(amend_address() || office_amend(&node) || petitions_amend(&node) || migration_amend(&node)))
        return ROUND_QUIET;
    return after(registry_commit(&registry, &node.view, &node.report));
}

static void note_reached(bool reaches) {
    static bool reached = true;
    if (reached && !reaches) log_warning("Cannot keep up with the cluster: %s", registry.error.ptr);
    reached = reaches;
}

static void *coordinate(void *unused) {
    for (bool stale = true;;) {
        int64_t revision_before = node.lease.revision;
        node.lease = lease_now();
        node.wait_ms = WAIT_WHILE_IDLE_MS;
        stale |= node.lease.revision != revision_before && node.lease.revision != node.view.revision;
        stale |= petitions_hear();
        stale = stale && !registry_read(&registry, &node.view);
        node.now_us = clock_monotonic_us();
        enum round round = stale ? ROUND_FAILED : take_round();
        note_reached(round != ROUND_FAILED);
        stale = round != ROUND_QUIET;
        if (!routes_allow_writes() && (installed.stance.holds_all || slot_set_count(&installed.stance.held)))
            desks_wake_sleepers();
        if (round != ROUND_WROTE)
            stale |= registry_await_change(&registry, stale ? WAIT_WHILE_IDLE_MS : node.wait_ms);
    }
    return unused;
}

void coordinator_prepare(struct registry opened, const struct dossier *dossier) {
    registry = opened;
    node.dossier = *dossier;
    view_init(&node.view);
    sem_init(&dismissed, 0, 0);
}

void coordinator_start(void) {
    command_adopt_internal(&dismiss_command);
    thread_start("coordinator", coordinate, NULL);
}

void coordinator_wake(void) { etcd_interrupt(registry.etcd); }
