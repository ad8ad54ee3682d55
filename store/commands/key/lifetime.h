/* Removing a key and changing its deadline, each with its effects in deterministic form. */
#pragma once

#include "store/commands/shared/deadline_args.h"
#include "store/exec/effect.h"

/* False if it was absent. The command is journalled as it came. */
static inline bool key_delete(const struct key *key) {
    if (!db_delete(key)) return false;
    effect_changed(key, EVENT_GENERIC, "del");
    return true;
}

static inline void key_delete_restated(const struct key *key) {
    if (key_delete(key)) EFFECT_RESTATE(key->call, STR("DEL"), key->name);
}

/* The key exists. A deadline that has come deletes it. */
static inline void key_expire_at(const struct key *key, int64_t at_ms) {
    if (deadline_has_come(key->call, at_ms)) return key_delete_restated(key);
    db_set_deadline(key, at_ms);
    effect_changed(key, EVENT_GENERIC, "expire");
    EFFECT_RESTATE(key->call, STR("PEXPIREAT"), key->name, INT_STR(at_ms));
}

/* False if it had no deadline. */
static inline bool key_persist(const struct key *key, const struct entry *entry) {
    if (entry_deadline_ms(entry) == DEADLINE_NONE) return false;
    db_set_deadline(key, DEADLINE_NONE);
    effect_changed(key, EVENT_GENERIC, "persist");
    EFFECT_RESTATE(key->call, STR("PERSIST"), key->name);
    return true;
}

/* The deadline that a write gives its key: DEADLINE_NONE, DEADLINE_KEEP, or one for which this holds. */
static inline bool deadline_is_timed(int64_t deadline_ms) {
    return deadline_ms != DEADLINE_NONE && deadline_ms != DEADLINE_KEEP;
}

/* Before a value arrives whole from elsewhere. Redis tells of such a key as new, and only after the command's
 * own events as overwritten. */
static inline enum overwrite key_vacate(const struct key *key, enum value_kind incoming) {
    enum overwrite overwrite = effect_foresee_overwrite(key, incoming);
    if (overwrite != OVERWRITE_NOTHING) db_delete(key);
    return overwrite;
}

/* A hook for any type: having one is what starts the value's first lines on their way. */
static inline bool prefetch_any_value(struct lookahead *ahead) {
    (void)ahead;
    return false;
}
