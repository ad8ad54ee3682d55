/* Who is primary: taking and losing the office, following its holder, elections and handovers. */
#include "core/base/log.h"
#include "net/cluster/coordinator.h"
#include "net/cluster/election.h"
#include "net/cluster/node.h"
#include "net/replication/replication.h"
#include "store/keyspace/shard.h"
#include "store/persist/log_writer.h"

enum {
    DRAIN_US = 200000, /* How long a link that is still up may have the old primary's last writes in it. */
    LEASES_UNTIL_BEHIND = 10,
    MARK_INTERVAL_US = 1000000,
    REPLICA_MARK_LAG = 3,
};

enum wish { WISH_NONE, WISH_HANDOVER, WISH_FORCE };

struct absence {
    struct id id;
    int64_t since_us;
};

static struct {
    int64_t
        held_term; /* The latest that this process has been primary in, while it has not followed since. */
    int64_t synced_term; /* The latest in which its link has been up. */
    int64_t followed_term;
    int64_t vacant_since_us, handover_since_us;
    struct ballot ballot;
    bool ballot_has_keys;
    VEC(struct absence) absences;
    int64_t marks[REPLICA_MARK_LAG], marked_at_us;
} office;

static _Atomic enum wish wish;

void office_seek(bool forced) {
    atomic_store(&wish, forced ? WISH_FORCE : WISH_HANDOVER);
    coordinator_wake();
}

static bool has_keys(void) {
    int64_t count = 0;
    for (int i = 0; i < shard_count; i++) count += counter_get(&shards[i].dbs->key_count);
    return count > 0;
}

static bool is_vacant(const struct node *node) { return !view_has_primary(&node->view, node->member->group); }

/* A lease ends with its process, so an office under the present one was won by this process. */
static bool holds_office(const struct node *node) {
    const struct group *group = node->group;
    return group->term && id_equal(group->primary, node->member->id) &&
           (group->lease == node->lease.id || group->term == office.held_term);
}

static void decide_as_primary(struct node *node) {
    const struct group *group = node->group;
    if (office.held_term != group->term)
        log_notice("This node is its group's primary, in term %ld", group->term);
    office.held_term = node->dossier.data_term = group->term;
    office.synced_term = office.followed_term = 0;
    node->stance.standing = STANDING_PRIMARY;
    node->stance.holds_all = *group->successor.text && !is_vacant(node);
}

static void decide_as_replica(struct node *node) {
    office.held_term = 0;
    office.absences.count = 0;
    if (!is_vacant(node) && !id_equal(node->group->primary, node->member->id))
        node->followed = layout_member(&node->view.layout, node->group->primary);
    node->stance.standing =
        office.synced_term && replication_status().has_history ? STANDING_REPLICA : STANDING_UNSURE;
    /* Or it would send back the clients of a primary that has heard of the handover's end first. */
    if (node->followed && node->stance.standing == STANDING_REPLICA &&
        id_equal(node->group->successor, node->member->id))
        node->stance.held = layout_slots(&node->view.layout, node->member->group);
}

void office_decide(struct node *node) {
    if (!node->member) {
        office.held_term = office.synced_term = office.followed_term = 0;
        node->stance.standing = STANDING_SPARE;
        return;
    }
    holds_office(node) ? decide_as_primary(node) : decide_as_replica(node);
    office.vacant_since_us = is_vacant(node) ? office.vacant_since_us ?: node->now_us : 0;
    office.handover_since_us = *node->group->successor.text ? office.handover_since_us ?: node->now_us : 0;
    if (office.vacant_since_us && node->now_us - office.vacant_since_us < node->lease.length_us)
        node_hurry(node, WAIT_WHILE_BUSY_MS);
    if (office.handover_since_us && !office.vacant_since_us) node_hurry(node, WAIT_WHILE_HOLDING_MS);
}

/* After a crash only the dossier says how far the log had come. A replica's mark lags, so that it passes its
 * primary's only if that one's files are really older. */
static void mark_offset(struct node *node, int64_t offset) {
    if (node->now_us - office.marked_at_us < MARK_INTERVAL_US) return;
    office.marked_at_us = node->now_us;
    node->dossier.offset = node->stance.standing == STANDING_PRIMARY ? offset : office.marks[0];
    memmove(office.marks, office.marks + 1, sizeof office.marks - sizeof *office.marks);
    office.marks[REPLICA_MARK_LAG - 1] = offset;
}

static void note_link(struct node *node, const struct replication_status *status) {
    int64_t term = node->group->term;
    if (office.followed_term != term)
        log_notice("This node follows %s, in term %ld", node->followed->id.text, term);
    office.followed_term = term;
    node->report.linked = status->link == LINK_UP;
    if (office.synced_term != term) node_hurry(node, WAIT_WHILE_BUSY_MS);
    if (!node->report.linked) return;
    office.synced_term = node->dossier.data_term = term;
    mark_offset(node, status->offset);
}

static void cast_ballot(struct node *node, const struct replication_status *status) {
    int64_t term = node->group->term;
    if (office.ballot.cast && office.ballot.term == term) return;
    if (status->link == LINK_UP && node->now_us - office.vacant_since_us < DRAIN_US) return;
    bool intact = term && (office.held_term == term || (office.synced_term == term && status->has_history));
    int64_t offset = status->has_history ? status->offset : log_status().open ? node->dossier.offset : 0;
    office.ballot = (struct ballot){true, term, intact, node->dossier.data_term, offset};
    office.ballot_has_keys = has_keys();
}

void office_report(struct node *node) {
    if (!node->member) {
        node->report.has_keys = has_keys();
        office.ballot.cast = false;
        return;
    }
    struct replication_status status = replication_status();
    if (node->followed) note_link(node, &status);
    if (node->stance.standing == STANDING_PRIMARY) {
        node->report.slot_count = node->report.group_slot_count;
        mark_offset(node, status.offset);
    }
    if (!is_vacant(node)) return;
    cast_ballot(node, &status);
    if (office.ballot.term != node->group->term) return;
    node->report.ballot = office.ballot;
    node->report.has_keys = office.ballot_has_keys;
}

static bool take_office(struct node *node) {
    layout_install_primary(&node->view.layout, node->member->group, node->member->id, node->lease.id);
    return true;
}

static bool amend_for_wish(struct node *node) {
    enum wish wished = atomic_load(&wish);
    if (!wished) return false;
    bool is_named = id_equal(node->group->successor, node->member->id);
    bool pointless =
        is_vacant(node) ? wished != WISH_FORCE : !node->report.linked || *node->group->successor.text;
    if (pointless || (is_named && node->group->forced)) {
        atomic_store(&wish, WISH_NONE);
        return false;
    }
    node->group->successor = node->member->id;
    node->group->forced = is_vacant(node);
    return true;
}

static bool amend_as_replica(struct node *node) {
    if (!node->report.linked) return false;
    if (node->member->behind) {
        node->member->behind = false;
        return true;
    }
    const struct group *group = node->group;
    return id_equal(group->successor, node->member->id) && group->last_offset != NO_OFFSET &&
           replication_status().offset >= group->last_offset && take_office(node);
}

static bool amend_handover(struct node *node) {
    struct group *group = node->group;
    if (node->now_us - office.handover_since_us > node->lease.length_us) {
        log_warning("Staying primary: %s has not taken over in time", group->successor.text);
        group->successor = (struct id){0};
        group->forced = false;
        group->last_offset = NO_OFFSET;
        return true;
    }
    if (group->last_offset != NO_OFFSET) return false;
    group->last_offset = node->held_offset;
    return true;
}

static struct absence *absence_of(struct id id) {
    VEC_EACH (absence, &office.absences)
        if (id_equal(absence->id, id)) return absence;
    *VEC_PUSH(&office.absences) = (struct absence){id};
    return &office.absences.items[office.absences.count - 1];
}

/* So that no election waits for it, or takes it for up to date. */
static bool amend_for_absence(struct node *node) {
    VEC_EACH (member, &node->view.layout.members) {
        if (member->group != node->member->group || member == node->member) continue;
        const struct report *report = view_report(&node->view, member->id);
        struct absence *absence = absence_of(member->id);
        absence->since_us = member->behind || (report && report->linked) ? 0 : absence->since_us ?: node->now_us;
        if (!absence->since_us ||
            node->now_us - absence->since_us < LEASES_UNTIL_BEHIND * node->lease.length_us)
            continue;
        log_warning("The replica %s has been out of touch for long", member->id.text);
        return member->behind = true;
    }
    return false;
}

bool office_amend(struct node *node) {
    if (amend_for_wish(node)) return true;
    if (is_vacant(node)) {
        bool patience_spent = node->now_us - office.vacant_since_us > node->lease.length_us;
        return election_winner(&node->view, node->member->group, patience_spent) == node->member &&
               take_office(node);
    }
    if (node->stance.standing != STANDING_PRIMARY) return amend_as_replica(node);
    return node->stance.holds_all ? amend_handover(node) : amend_for_absence(node);
}
