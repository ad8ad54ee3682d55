#include "store/search/query/rank.h"

static const double K1 = 1.2, B = 0.75;
/* Field weights are added up in fixed point, so that the order of the terms cannot matter. */
static const double WEIGHT_ONE = 0x1p24;

/* A list so much longer than the matches is not read whole. */
enum { LEAP_COST = 16 };

/* By document, and meaningful only for matches. Whoever ranks has every shard, so one serves all queries. */
static uint64_t frequencies[UINT16_MAX];

void ranking_init(struct ranking *ranking, const struct matches *by_shard, int count, struct arena *arena) {
    const struct query *query = by_shard->query;
    const struct schema *schema = by_shard->portion->schema;
    uint64_t doc_count = 0, length = 0;
    uint32_t most = 0;
    for (const struct matches *matches = by_shard; matches < by_shard + count; matches++) {
        doc_count += matches->doc_count;
        length += matches->length;
        for (const struct segment_matches *own = matches->segments; own; own = own->next)
            most = MAX(most, own->count);
    }
    ranking->query = query;
    ranking->schema = schema;
    ranking->per_word = length ? K1 * B * (double)doc_count / (double)length : 0;
    ranking->rarities = arena_alloc(arena, query->leaf_count * sizeof(double));
    ranking->scores = arena_alloc(arena, most * sizeof(double));
    ranking->allowance = by_shard->allowance;
    memset(ranking->weights, 0, sizeof ranking->weights);
    for (int i = 0; i < schema->text_count; i++)
        ranking->weights[i] = (uint64_t)(schema->weights[i] * WEIGHT_ONE + 0.5);
    for (const struct node *leaf = query->leaves; leaf; leaf = leaf->next_leaf) {
        uint64_t having = 0;
        for (int i = 0; i < count; i++) having += by_shard[i].doc_counts[leaf->leaf];
        double rarity = log1p(((double)(doc_count - having) + 0.5) / ((double)having + 0.5));
        ranking->rarities[leaf->leaf] = rarity * (K1 + 1) * leaf->weight * schema->score;
    }
}

static ALWAYS_INLINE void add_posting(const struct ranking *ranking, uint64_t texts, uint32_t posting) {
    uint64_t *frequency = &frequencies[posting_doc(posting)];
    uint64_t weight = ranking->weights[posting_field(posting)] * posting_is_in(posting, texts);
    *frequency = MIN(*frequency + weight, (uint64_t)INT64_MAX);
}

static void add_frequencies(const struct ranking *ranking, const struct leaf_term *term,
                            const struct segment_matches *matches) {
    const struct postings list = term->postings;
    uint64_t texts = term->texts;
    if (!allowance_covers(ranking->allowance, list.count)) return;
    if (list.count <= matches->count * LEAP_COST) {
        for (uint32_t at = 0; at < list.count; at++) add_posting(ranking, texts, list.items[at]);
        return;
    }
    for (uint32_t at = 0, i = 0; i < matches->count; i++) {
        doc_id doc = matches->docs[i];
        for (at = postings_seek(&list, at, doc); postings_are_at(&list, at, doc); at++)
            add_posting(ranking, texts, list.items[at]);
    }
}

const double *ranking_scores(struct ranking *ranking, const struct segment_matches *matches) {
    const struct segment_doc *docs = matches->segment->docs.items;
    memset(ranking->scores, 0, matches->count * sizeof(double));
    for (const struct node *leaf = ranking->query->leaves; leaf && matches->count; leaf = leaf->next_leaf) {
        if (!node_is_ranked(leaf) || !matches->terms[leaf->leaf]) continue;
        if (!allowance_covers(ranking->allowance, matches->count)) break;
        for (uint32_t i = 0; i < matches->count; i++) frequencies[matches->docs[i]] = 0;
        for (const struct leaf_term *term = matches->terms[leaf->leaf]; term; term = term->next)
            add_frequencies(ranking, term, matches);
        double rarity = ranking->rarities[leaf->leaf];
        for (uint32_t i = 0; i < matches->count; i++) {
            double frequency = (double)(int64_t)frequencies[matches->docs[i]] / WEIGHT_ONE;
            double saturation = K1 * (1 - B) + ranking->per_word * docs[matches->docs[i]].length;
            ranking->scores[i] += rarity * frequency / (frequency + saturation);
        }
    }
    return ranking->scores;
}
