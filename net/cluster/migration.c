/* Slots on the move, through the phases of layout.h. The source owns them until the one amendment that ends
 * the move, and lets go of a hold only when the layout says so. So whoever crashes, at any point, the source
 * has every key or the target has. Keys that a primary does not own are trimmed, which also undoes a failed
 * copy. */
#include <stdio.h>

#include "core/base/log.h"
#include "net/cluster/node.h"
#include "net/cluster/tasks.h"
#include "net/replication/import.h"
#include "net/replication/replication.h"
#include "net/tls/context.h"
#include "store/cluster/slot_keys.h"
#include "store/cluster/trim.h"
#include "store/keyspace/chores.h"
#include "store/memory/budget.h"
#include "store/persist/log_writer.h"

enum {
    RETRY_FIRST_US = 250000,
    RETRY_LAST_US = 30000000, /* Each try costs the source a snapshot. */
    PROGRESS_INTERVAL_US = 500000,
    MEMORY_WAIT_US = 2000000,
};

/* The target's try at one move, between two primaries. */
static struct attempt {
    enum { ATTEMPT_NONE, ATTEMPT_CLEARING, ATTEMPT_IMPORTING, ATTEMPT_COMPLETE } stage;
    struct id move;
    int64_t source_term, target_term;
    struct slot_set slots;
    struct import *import;
    uint64_t flush_count, log_mark;
    int64_t copied_keys, counted_at_us, short_of_memory_since_us;
} attempt;

static struct failure {
    struct id move;
    int64_t source_term, at_us, pause_us;
    char reason[sizeof((struct report){0}).trouble];
} failure;

static int64_t answered_round, answer, holding_since_us;

static struct move *own_move(const struct node *node) {
    return node->member ? layout_move_of(&node->view.layout, node->member->group) : NULL;
}

static int64_t term_of(const struct node *node, int group) {
    return node->view.layout.groups.items[group].term;
}

static bool is_target(const struct node *node, const struct move *move) {
    return move && move->to == node->member->group && node->stance.standing == STANDING_PRIMARY;
}

static bool is_attempt_at(const struct node *node, const struct move *move) {
    return is_target(node, move) && id_equal(attempt.move, move->id) &&
           attempt.source_term == term_of(node, move->from) && attempt.target_term == term_of(node, move->to);
}

static void end_attempt(void) {
    if (attempt.import) import_end(attempt.import);
    attempt = (struct attempt){0};
}

static void fail_attempt(const struct node *node, const char *reason) {
    if (strcmp(reason, failure.reason) != 0) log_warning("A move of slots has to start again: %s", reason);
    snprintf(failure.reason, sizeof failure.reason, "%s", reason);
    failure.move = attempt.move;
    failure.source_term = attempt.source_term;
    failure.at_us = node->now_us;
    failure.pause_us = MIN(MAX(2 * failure.pause_us, RETRY_FIRST_US), RETRY_LAST_US);
    tasks_note_failure(attempt.move, reason);
    end_attempt();
}

static bool was_flushed(void) { return attempt.flush_count != slot_keys_flush_count(); }

static bool is_short_of_memory(void) { return rules_now() & 1U << RULE_MEMORY; }

/* The import waits for eviction, which gets nowhere if all that it could take is arriving. */
static bool has_no_room(const struct node *node) {
    int64_t *since_us = &attempt.short_of_memory_since_us;
    *since_us = is_short_of_memory() ? *since_us ?: node->now_us : 0;
    if (*since_us) chores_poke(&shards[0]); /* A review of the budget follows. */
    return *since_us && (budget_was_refusing() || node->now_us - *since_us > MEMORY_WAIT_US);
}

static void review_attempt(const struct node *node, const struct move *move) {
    if (!is_attempt_at(node, move)) return end_attempt();
    /* Its last amendment may yet go through, for as long as the move stays closed. */
    if (attempt.stage == ATTEMPT_COMPLETE && move->phase != MOVE_CLOSED) return end_attempt();
    if (attempt.stage != ATTEMPT_IMPORTING) return;
    struct import_status status = import_status(attempt.import);
    if (status.state == IMPORT_FAILED) return fail_attempt(node, status.error);
    if (was_flushed()) return fail_attempt(node, "the target was flushed");
    if (has_no_room(node)) return fail_attempt(node, "the keys do not fit within the target's maxmemory");
    if (node->now_us - attempt.counted_at_us < PROGRESS_INTERVAL_US) return;
    attempt.copied_keys = status.copied_keys;
    attempt.counted_at_us = node->now_us;
}

/* The round before has had the slots trimmed. This one spares them, and then imports. */
static void advance_attempt(struct node *node, const struct move *move) {
    if (attempt.stage == ATTEMPT_CLEARING && trim_is_done()) {
        attempt.stage = ATTEMPT_IMPORTING;
    } else if (!attempt.stage && move->phase == MOVE_COPYING && view_has_primary(&node->view, move->from) &&
               node->now_us - failure.at_us > failure.pause_us) {
        attempt = (struct attempt){ATTEMPT_CLEARING, move->id, term_of(node, move->from),
                                   term_of(node, move->to), move->slots};
    }
}

static int group_slot_count(const struct node *node) {
    struct slot_set slots = layout_slots(&node->view.layout, node->member->group);
    return slot_set_count(&slots);
}

/* A replica that has not heard that slots have gone would answer that their keys do not exist. */
static bool trim_awaits_replicas(const struct node *node) {
    if (node->stance.standing != STANDING_PRIMARY) return false;
    VEC_EACH (member, &node->view.layout.members) {
        const struct report *report = view_report(&node->view, member->id);
        if (member->group == node->member->group && member != node->member && report && report->linked &&
            report->group_slot_count > node->report.group_slot_count)
            return true;
    }
    return false;
}

void migration_decide(struct node *node) {
    const struct move *move = own_move(node);
    if (node->member) node->report.group_slot_count = group_slot_count(node);
    node->keeps_all = node->stance.holds_all || trim_awaits_replicas(node);
    review_attempt(node, move);
    if (!is_target(node, move) || !id_equal(failure.move, move->id) ||
        failure.source_term != term_of(node, move->from))
        failure = (struct failure){0};
    if (is_target(node, move) && !node->keeps_all)
        advance_attempt(node, move);
    else if (attempt.stage != ATTEMPT_COMPLETE)
        end_attempt();
    if (attempt.stage >= ATTEMPT_IMPORTING) node->arriving = attempt.slots;

    /* The target holds too, or it would send back the clients of a source that has heard the news first. */
    bool holds = move && move->phase >= MOVE_CLOSING && node->stance.standing == STANDING_PRIMARY;
    if (holds) node->stance.held = move->slots;
    holding_since_us = holds ? holding_since_us ?: node->now_us : 0;
    if (move) node_hurry(node, holds ? WAIT_WHILE_HOLDING_MS : WAIT_WHILE_BUSY_MS);
}

static void start_import(const struct node *node, const struct move *move) {
    const struct layout *layout = &node->view.layout;
    const struct node_address *source =
        &layout_member(layout, layout->groups.items[move->from].primary)->address;
    log_notice("Importing %d slots from %s:%d", slot_set_count(&move->slots), source->ip,
               node_address_port(source, false));
    attempt.flush_count = slot_keys_flush_count();
    /* Clients send functions and indexes only to the groups that have slots. */
    struct slot_set owned = layout_slots(layout, move->to);
    struct import_source from = {.host = source->ip,
                                 .port = node_address_port(source, tls_for_replication()),
                                 .group = layout->groups.items[move->from].id.text,
                                 .with_definitions = !slot_set_count(&owned)};
    attempt.import = import_start(from, &attempt.slots);
}

/* The source says how far it has come; a replica of the target, that it has the copy. */
static void answer_round(struct node *node, const struct move *move) {
    int64_t offset = replication_status().offset;
    bool answers = move->from == node->member->group ? node->stance.standing == STANDING_PRIMARY
                                                     : node->report.linked && offset >= move->offset;
    if (answers && answered_round != move->round) {
        answered_round = move->round;
        answer = offset;
    }
}

void migration_report(struct node *node) {
    const struct move *move = own_move(node);
    if (attempt.stage == ATTEMPT_IMPORTING && !attempt.import) start_import(node, move);
    if (move && move->phase == MOVE_COPIED) answer_round(node, move);
    node->report.round = answered_round;
    node->report.offset = answer;
    node->report.copied_keys = attempt.copied_keys;
    node->report.trimming = !trim_is_done() || trim_awaits_replicas(node);
    memcpy(node->report.trouble, failure.reason, sizeof failure.reason);
    if (node->report.trimming) node_hurry(node, WAIT_WHILE_BUSY_MS);
}

static bool has_applied(int64_t source_offset) {
    struct import_status status = import_status(attempt.import);
    return status.state == IMPORT_FOLLOWING && status.offset >= source_offset;
}

static bool declare_copied(const struct node *node, struct move *move) {
    move->phase = MOVE_COPIED;
    move->round = node->view.layout.version + 1;
    move->offset = replication_status().offset;
    attempt.log_mark = log_status().appended_mark;
    log_hurry(attempt.log_mark);
    chores_poke(&shards[0]); /* The log moves on a worker's turn. */
    return true;
}

/* Once the source trims, the copy is the only one, so it must outlive the target. A replica that is not there
 * to take it is no longer fit to be elected. */
static bool close_if_ready(struct node *node, struct move *move) {
    const struct report *source =
        view_report(&node->view, node->view.layout.groups.items[move->from].primary);
    struct log_status log = log_status();
    if (!source || source->round != move->round || !has_applied(source->offset) || is_short_of_memory() ||
        (log.open && (!log.whole || log.synced_mark < attempt.log_mark)))
        return false;
    VEC_EACH (member, &node->view.layout.members) {
        const struct report *report = view_report(&node->view, member->id);
        if (member->group == move->to && member != node->member && !member->behind && report &&
            report->round != move->round)
            return false;
    }
    VEC_EACH (member, &node->view.layout.members)
        member->behind |= member->group == move->to && !view_report(&node->view, member->id);
    move->phase = MOVE_CLOSING;
    return true;
}

/* The import ends first: what the source journals next is the trimming of these slots. A flush may have come
 * between this round's review and its hold, and a node that is stopping may not pass the last writes on. */
static bool complete_if_caught_up(struct node *node, struct move *move) {
    if (attempt.stage == ATTEMPT_IMPORTING) {
        if (!has_applied(move->offset) || was_flushed() || rules_now() & 1U << RULE_HANDOVER) return false;
        import_end(attempt.import);
        attempt.import = NULL;
        attempt.stage = ATTEMPT_COMPLETE;
        log_notice("Taking over %d slots", slot_set_count(&move->slots));
    }
    layout_complete_move(&node->view.layout, move);
    return true;
}

static bool reopen(struct move *move) {
    move->phase = MOVE_COPYING;
    return true;
}

static bool amend_as_target(struct node *node, struct move *move) {
    if (attempt.stage < ATTEMPT_IMPORTING) return move->phase != MOVE_COPYING && reopen(move);
    switch (move->phase) {
    case MOVE_COPYING: return has_applied(0) && declare_copied(node, move);
    case MOVE_COPIED: return close_if_ready(node, move);
    case MOVE_CLOSED: return complete_if_caught_up(node, move);
    default: return false;
    }
}

bool migration_amend(struct node *node) {
    struct move *move = own_move(node);
    if (!move || node->stance.standing != STANDING_PRIMARY || node->stance.holds_all) return false;
    if (holding_since_us && node->now_us - holding_since_us > node->lease.length_us) {
        log_warning("Releasing the held slots: their move has not ended in time");
        return reopen(move);
    }
    if (is_target(node, move)) return amend_as_target(node, move);
    if (move->phase != MOVE_CLOSING) return false;
    move->phase = MOVE_CLOSED;
    move->offset = node->held_offset;
    return true;
}
