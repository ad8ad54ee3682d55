#include "store/keyspace/custody.h"

#include "store/engine/batch.h"
#include "store/keyspace/shard.h"

struct custody custody;

void custody_note_deadline(const struct key *key, int64_t at_ms) {
    struct dict **own = &key->db->keys.own_deadlines;
    if (at_ms == DEADLINE_NONE || !custody.is_replica || key->call->step->replays) {
        if (*own) dict_remove(*own, key->name, key->hash);
        return;
    }
    if (!*own) dict_init(*own = mem_alloc(sizeof **own));
    dict_put(*own, key->name, key->hash, 0, &(bool){0});
}

bool custody_has_deadline(const struct key *key) {
    const struct dict *own = key->db->keys.own_deadlines;
    return own && dict_find(own, key->name, key->hash).ref != REF_NONE;
}
