#include "store/keyspace/shard.h"

#include <inttypes.h>

#include "core/config/info.h"
#include "core/config/setting.h"
#include "core/order/order.h"
#include "store/exec/stats.h"
#include "store/keyspace/custody.h"

SETTING(databases, .name = "databases", .type = SETTING_INT, .min = 1, .max = UINT16_MAX, .initial = "16",
        .doc = "How many numbered databases there are.");

struct shard *shards;
int shard_count;
struct value_type value_types[KIND_LIMIT];

VALUE_TYPE(KIND_STRING, .name = "string");

int db_count(void) { return (int)setting_databases.number; }

void shards_init(int count) {
    shard_count = count;
    shards = mem_alloc_lines((size_t)count * sizeof *shards);
    for (int i = 0; i < count; i++) {
        struct db *dbs = mem_alloc_lines((size_t)db_count() * sizeof *dbs);
        shards[i] =
            (struct shard){.dbs = dbs, .index = i, .stats = stats_new(), .chores_at_ms = {DEADLINE_NONE}};
        for (int index = 0; index < db_count(); index++) {
            dbs[index] = (struct db){.shard = &shards[i], .index = index};
            db_keys_init(&dbs[index].keys);
            dict_init(&dbs[index].watched);
            dict_init(&dbs[index].awaited);
        }
    }
}

INFO_FIELDS(followed_keys, INFO_CLIENTS) {
    int64_t watched = 0, awaited = 0, loss_awaited = 0;
    for (int i = 0; i < shard_count; i++) {
        watched += counter_get(&shards[i].watched_count);
        awaited += counter_get(&shards[i].awaited_count);
        loss_awaited += counter_get(&shards[i].loss_awaited_count);
    }
    info_int(out, "total_watched_keys", watched);
    info_int(out, "total_blocking_keys", awaited);
    info_int(out, "total_blocking_keys_on_nokey", loss_awaited);
}

INFO_FIELDS(databases, INFO_KEYSPACE) {
    int64_t now_ms = order_time_ms();
    for (int index = 0; index < db_count(); index++) {
        int64_t keys = 0, deadlines = 0;
        double ttl_sum_ms = 0;
        for (int i = 0; i < shard_count; i++) {
            const struct db *db = &shards[i].dbs[index];
            int64_t count = counter_get(&db->deadline_count);
            keys += counter_get(&db->key_count);
            deadlines += count;
            ttl_sum_ms += (double)count * ((double)counter_get(&db->mean_deadline_ms) - (double)now_ms);
        }
        if (keys)
            buf_printf(out, "db%d:keys=%" PRId64 ",expires=%" PRId64 ",avg_ttl=%.0f\r\n", index, keys,
                       deadlines, ttl_sum_ms > 0 ? ttl_sum_ms / (double)deadlines : 0);
    }
}
