#include "store/search/query/hits.h"

#include "core/base/radix_sort.h"
#include "store/search/text/words.h"

/* In either direction, documents that lack the field come last. */
#define RANK_LACKING UINT64_MAX

/* Reading a key is mostly a cache miss, and most hits are thrown out without it. */
static void find_key(struct hit *hit) {
    if (hit->key.ptr) return;
    struct str_list prefixes = hit->portion->schema->prefixes;
    size_t shared = prefixes.count == 1 ? prefixes.items[0].len : 0;
    hit->key = portion_key(hit->portion, hit->matches->segment, hit->doc);
    hit->key_head = key_of_head((struct str){hit->key.ptr + shared, hit->key.len - shared});
}

static bool precedes(const void *first, const void *second, const void *context) {
    struct hit *a = (struct hit *)first, *b = (struct hit *)second;
    const struct hit_order *order = context;
    if (a->rank != b->rank) return a->rank < b->rank;
    if (a == b) return false;
    int by_text = a->text.ptr && b->text.ptr ? str_compare(a->text, b->text) : 0;
    if (by_text) return (by_text < 0) != order->is_descending;
    find_key(a);
    find_key(b);
    return a->key_head != b->key_head ? a->key_head < b->key_head : str_compare(a->key, b->key) < 0;
}

static struct str text_to_sort(struct hit *hit, const struct segment *segment, doc_id doc,
                               const struct field *field, int64_t now_ms) {
    bool folded = !field->is[FIELD_UNF] && !field->is[FIELD_CASESENSITIVE];
    if (field->is[FIELD_SORTABLE] && field->kind < FIELD_NUMERIC)
        return segment_text(segment, field, doc, folded);
    char digits[INT64_TEXT_MAX];
    struct str text;
    if (!hash_get(portion_hash(hit->portion, portion_key(hit->portion, segment, doc)), field->source, now_ms,
                  digits, &text))
        return (struct str){0};
    if (text.ptr != digits) return folded ? text_fold(text, &hit->room) : text;
    hit->room.len = 0;
    buf_append(&hit->room, text);
    return buf_str(&hit->room);
}

static uint64_t rank_by_field(struct hit *hit, const struct segment *segment, doc_id doc,
                              const struct hit_order *order, int64_t now_ms) {
    const struct field *field = order->field;
    uint64_t rank;
    if (field->kind == FIELD_NUMERIC) {
        hit->number = numbers_get(&segment->columns.items[field->number].numbers, doc);
        if (isnan(hit->number)) return RANK_LACKING;
        rank = key_of_double(hit->number);
    } else {
        hit->text = text_to_sort(hit, segment, doc, field, now_ms);
        if (!hit->text.ptr) return RANK_LACKING;
        rank = key_of_head(hit->text);
    }
    return MIN(order->is_descending ? ~rank : rank, RANK_LACKING - 1);
}

static void offer_segment(struct best *hits, const struct portion *portion,
                          const struct segment_matches *matches, const double *scores, int64_t now_ms) {
    const struct hit_order *order = hits->context;
    const struct hit *bar = hits->bar;
    struct hit *hit = best_spare(hits);
    for (uint32_t i = 0; i < matches->count; i++) {
        doc_id doc = matches->docs[i];
        hit->portion = portion;
        hit->score = scores ? scores[i] : 0;
        hit->rank = order->field ? rank_by_field(hit, matches->segment, doc, order, now_ms)
                                 : ~key_of_double(hit->score);
        if (order->field && !allowance_covers(hits->allowance, 1 + hit->text.len)) return;
        if (bar && hit->rank > bar->rank) continue;
        hit->key.ptr = NULL;
        hit->matches = matches;
        hit->doc = doc;
        if (bar && !precedes(hit, bar, order)) continue;
        best_offer(hits);
        bar = hits->bar;
        hit = best_spare(hits);
    }
}

struct best hits_choose(const struct matches *by_shard, int count, struct ranking *ranking,
                        const struct hit_order *order, size_t first, size_t wanted, int64_t now_ms,
                        struct arena *arena) {
    struct best hits = {wanted, sizeof(struct hit), precedes, order, arena, by_shard->allowance};
    for (const struct matches *matches = by_shard; wanted && matches < by_shard + count; matches++)
        for (const struct segment_matches *own = matches->segments;
             own && allowance_covers(hits.allowance, own->count); own = own->next)
            offer_segment(&hits, matches->portion, own, ranking ? ranking_scores(ranking, own) : NULL,
                          now_ms);
    best_sort(&hits, first);
    for (size_t i = first; i < hits.count; i++) find_key(hits.items.items[i]);
    return hits;
}

void hits_free(struct best *hits) {
    VEC_EACH (hit, &hits->items) buf_free(&((struct hit *)*hit)->room);
    VEC_FREE(&hits->items);
}
