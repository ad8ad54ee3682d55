#include "store/observe/tally.h"

#include <inttypes.h>

void tally_add(struct tally *tally, struct str name) {
    struct tally_item wanted = {.len = name.len <= TALLY_NAME_LEN_MAX ? name.len : 0};
    for (size_t i = 0; i < wanted.len; i++) {
        char byte = name.ptr[i];
        wanted.name[i] = (char)(byte == ':' || byte == '#' || byte < '!' || byte > '~' ? '_' : byte);
    }
    pthread_mutex_lock(&tally->lock);
    tally->total++;
    size_t at = 0;
    while (at < tally->name_count && memcmp(tally->items[at].name, wanted.name, sizeof wanted.name) != 0)
        at++;
    if (wanted.len && at < TALLY_NAMES_MAX) {
        if (at == tally->name_count) tally->items[tally->name_count++] = wanted;
        tally->items[at].count++;
    }
    pthread_mutex_unlock(&tally->lock);
}

int64_t tally_total(struct tally *tally) {
    pthread_mutex_lock(&tally->lock);
    int64_t total = tally->total;
    pthread_mutex_unlock(&tally->lock);
    return total;
}

void tally_write(struct tally *tally, struct buf *out, const char *prefix) {
    pthread_mutex_lock(&tally->lock);
    for (const struct tally_item *item = tally->items; item < tally->items + tally->name_count; item++)
        buf_printf(out, "%s%.*s:count=%" PRId64 "\r\n", prefix, (int)item->len, item->name, item->count);
    pthread_mutex_unlock(&tally->lock);
}

void tally_reset(struct tally *tally) {
    pthread_mutex_lock(&tally->lock);
    tally->total = 0;
    tally->name_count = 0;
    pthread_mutex_unlock(&tally->lock);
}
