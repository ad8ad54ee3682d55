/* How a handler says what it did. WATCH, blocked clients, the journal, notifications and tracking all listen
 * here. */
#pragma once

#include "store/keyspace/db.h"

/* Redis's keyspace notification classes. */
enum event_class {
    EVENT_GENERIC,
    EVENT_STRING,
    EVENT_LIST,
    EVENT_SET,
    EVENT_HASH,
    EVENT_ZSET,
    EVENT_STREAM,
    EVENT_EXPIRED,
    EVENT_EVICTED,
    EVENT_NEW,
    EVENT_KEY_MISS,
    EVENT_OVERWRITTEN,
    EVENT_TYPE_CHANGED,
};

/* The key was written. Call it after the write, once for each event that Redis would publish, in
 * Redis's order and under Redis's name. `event` is NULL for a write that Redis does not publish. */
void effect_changed(const struct key *key, enum event_class class, const char *event);
/* The same for a write that Redis hides from WATCH, such as a consumer group's. `event` may be NULL. Nor
 * does it wake the key's waiters, unless effect_wake() follows. */
void effect_changed_quietly(const struct key *key, enum event_class class, const char *event);
void effect_wake(const struct key *key);
/* Data that is no key was written. */
void effect_changed_no_key(struct call *c);

/* A command that changed something goes into the journal as it came, unless it restates itself. It
 * must if a replay could differ: because it depends on the time, on chance, on hash order or on
 * floating-point arithmetic, or because it may block. Each use adds one command:
 *
 *     EFFECT_RESTATE(c, STR("PEXPIREAT"), key.name, INT_STR(at_ms));
 *
 * The arguments are evaluated only if effects_recorded(). */
#define EFFECT_RESTATE(c, ...) EFFECT_RECORD(effect_restate, c, __VA_ARGS__)
void effect_restate(struct call *c, const struct str *argv, size_t argc);

/* A write that the command did not ask for, such as removing what it found expired. It is journalled
 * before the command, and does not by itself count as the command having changed anything. Report
 * the key with effect_expired(). */
#define EFFECT_ASIDE(c, ...) EFFECT_RECORD(effect_aside, c, __VA_ARGS__)
void effect_aside(struct call *c, const struct str *argv, size_t argc);
/* The same, for a key that may be in another database than the call's. */
#define EFFECT_ASIDE_IN(key, ...) EFFECT_RECORD(effect_aside_in, key, __VA_ARGS__)
void effect_aside_in(const struct key *key, const struct str *argv, size_t argc);
void effect_expired(const struct key *key, enum event_class class, const char *event);
/* Every other effect follows its write. This one comes before the key is removed, so its name may lie in
 * the entry. */
void effect_removing(const struct key *key, enum event_class class, const char *event);

/* The command changed nothing, but replicas repeat it for their own clients. */
void effect_pass_on(struct call *c);
/* Cleared by whatever takes messages to the other servers in its own way. */
extern bool effects_are_passed_on;

bool effects_recorded(void);

/* Any key may have changed. Every shard is in hand. */
void effect_changed_all(struct call *c);

/* Who hears of effects by key name. It changes only with every shard in hand. */
enum hearer { HEARER_NOTIFICATIONS = 1 << 0, HEARER_TRACKING = 1 << 1, HEARER_SEARCH = 1 << 2 };
extern unsigned effect_hearers;
void effects_hear(enum hearer hearer, bool hears);

/* An event that is only published, and is no write of its own. */
void effect_publish(const struct key *key, enum event_class class, const char *event);
static inline void effect_event(const struct key *key, enum event_class class, const char *event) {
    if (UNLIKELY(effect_hearers)) effect_publish(key, class, event);
}

/* What giving a key a whole new value does to the old, as far as anyone is to hear of it. */
enum overwrite { OVERWRITE_NOTHING, OVERWRITE_SAME_KIND, OVERWRITE_OTHER_KIND };
enum overwrite effect_foresee_overwrite(const struct key *key, enum value_kind kind);
void effect_overwritten(const struct key *key, enum overwrite overwrite);

/* Both, before the write. db_set_value() calls it itself. */
static inline void effect_will_overwrite(const struct key *key, enum value_kind kind) {
    if (UNLIKELY(effect_hearers)) effect_overwritten(key, effect_foresee_overwrite(key, kind));
}

#define EFFECT_RECORD(record, c, ...)                                                                        \
    (effects_recorded() ? record(c, (const struct str[]){__VA_ARGS__},                                       \
                                 sizeof((const struct str[]){__VA_ARGS__}) / sizeof(struct str))             \
                        : (void)0)
