#include "store/exec/effect.h"

#include "store/blocking/waiter.h"
#include "store/engine/journal.h"
#include "store/exec/stats.h"
#include "store/keyspace/watch.h"
#include "store/pubsub/notify.h"
#include "store/pubsub/tracking.h"
#include "store/search/hooks.h"

void effect_wake(const struct key *key) {
    if (UNLIKELY(dict_count(&key->db->awaited))) waiters_note_written(key);
}

unsigned effect_hearers;

void effects_hear(enum hearer hearer, bool hears) {
    effect_hearers = hears ? effect_hearers | hearer : effect_hearers & ~(unsigned)hearer;
}

NOINLINE void effect_publish(const struct key *key, enum event_class class, const char *event) {
    if (effect_hearers & HEARER_NOTIFICATIONS && event) notify_event(key, class, event);
}

enum write { WRITE_ASKED, WRITE_UNASKED, WRITE_REMOVAL_AHEAD };

static NOINLINE void tell_hearers(const struct key *key, enum event_class class, const char *event,
                                  enum write write) {
    if (effect_hearers & HEARER_SEARCH) search_note_written(key, write == WRITE_REMOVAL_AHEAD);
    if (effect_hearers & HEARER_TRACKING) tracking_note_written(key, write == WRITE_ASKED);
    effect_publish(key, class, event);
}

static void note_written(const struct key *key, enum event_class class, const char *event, enum write write) {
    if (UNLIKELY(dict_count(&key->db->watched))) watch_note_written(key, write == WRITE_ASKED);
    effect_wake(key);
    if (UNLIKELY(effect_hearers)) tell_hearers(key, class, event, write);
}

/* A command is one change however many events it raises, and a split command one for each key. */
static void count_change(struct call *c) {
    stats_add(c->stats, STAT_CHANGES, !c->changed);
    c->changed = true;
}

void effect_changed(const struct key *key, enum event_class class, const char *event) {
    count_change(key->call);
    note_written(key, class, event, WRITE_ASKED);
}

void effect_changed_quietly(const struct key *key, enum event_class class, const char *event) {
    count_change(key->call);
    effect_event(key, class, event);
}

void effect_expired(const struct key *key, enum event_class class, const char *event) {
    stats_add(key->call->stats, STAT_CHANGES, 1);
    note_written(key, class, event, WRITE_UNASKED);
}

void effect_removing(const struct key *key, enum event_class class, const char *event) {
    stats_add(key->call->stats, STAT_CHANGES, 1);
    note_written(key, class, event, WRITE_REMOVAL_AHEAD);
}

void effect_changed_no_key(struct call *c) { count_change(c); }

enum overwrite effect_foresee_overwrite(const struct key *key, enum value_kind kind) {
    if (!(effect_hearers & HEARER_NOTIFICATIONS)) return OVERWRITE_NOTHING;
    const struct entry *old = db_find_raw(key->db, key->name, key->hash);
    if (!old || entry_expired(old, key->call->expiry_ms)) return OVERWRITE_NOTHING;
    return old->kind == kind ? OVERWRITE_SAME_KIND : OVERWRITE_OTHER_KIND;
}

void effect_overwritten(const struct key *key, enum overwrite overwrite) {
    if (overwrite != OVERWRITE_NOTHING) effect_publish(key, EVENT_OVERWRITTEN, "overwritten");
    if (overwrite == OVERWRITE_OTHER_KIND) effect_publish(key, EVENT_TYPE_CHANGED, "type_changed");
}

void effect_changed_all(struct call *c) { tracking_note_all_written(c); }

void effect_restate(struct call *c, const struct str *argv, size_t argc) {
    c->restated = true;
    if (!c->unjournalled) journal_record(c->lane, c->db_index, argv, argc);
}

void effect_aside(struct call *c, const struct str *argv, size_t argc) {
    journal_record(c->lane, c->db_index, argv, argc);
}

void effect_aside_in(const struct key *key, const struct str *argv, size_t argc) {
    journal_record(key->call->lane, key->db->index, argv, argc);
}

bool effects_are_passed_on = true;

void effect_pass_on(struct call *c) {
    if (effects_are_passed_on && !c->unjournalled)
        journal_record_passing(c->lane, c->db_index, c->argv, (size_t)c->argc);
}

bool effects_recorded(void) { return journal_is_on(); }
