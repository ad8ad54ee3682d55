/* Who decides when a key goes. A replica's keys, and those being imported, stay until their primary deletes
 * them: its later writes count on that. Readers never see one that has expired. */
#pragma once

#include "store/engine/rules.h"
#include "store/exec/call.h"
#include "store/exec/command.h"
#include "store/keyspace/db.h"
#include "store/keyspace/slot.h"

/* It changes only in an alone step. */
extern struct custody {
    bool is_replica;
    int import_count;
    struct slot_set importing;
} custody;

static inline bool data_stands_still(void) {
    return rules_now() & (1U << RULE_LOADING | 1U << RULE_PAUSE | 1U << RULE_HANDOVER);
}

static inline bool key_is_arriving(struct str name) {
    return custody.import_count && slot_set_has(&custody.importing, key_slot(name));
}

static inline bool key_is_in_our_custody(struct str name) {
    return !custody.is_replica && !key_is_arriving(name);
}

/* No primary knows of a deadline that a writable replica's client has set, so that one is ours to enforce.
 * The keyspace reports each change of a deadline on a replica, and wherever it has `own_deadlines`. */
void custody_note_deadline(const struct key *key, int64_t at_ms);
bool custody_has_deadline(const struct key *key);

/* Whether this command removes what it finds expired under the key. */
static inline bool call_may_expire(const struct call *c, struct str name) {
    return c->command->flags & CMD_WRITE || (!data_stands_still() && key_is_in_our_custody(name));
}
