/* Who decides when a key goes. A replica's keys, and those being imported, stay until their primary deletes
 * them: its later writes count on that. Readers never see one that has expired. */
#pragma once

#include "store/engine/rules.h"
#include "store/exec/call.h"
#include "store/exec/command.h"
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

static inline bool key_is_in_our_custody(struct str name) {
    return !custody.is_replica && !(custody.import_count && slot_set_has(&custody.importing, key_slot(name)));
}

/* Whether this command removes what it finds expired under the key. */
static inline bool call_may_expire(const struct call *c, struct str name) {
    return c->command->flags & CMD_WRITE || (!data_stands_still() && key_is_in_our_custody(name));
}
