#include "store/search/query/match.h"

#include "store/cluster/routes.h"
#include "store/cluster/slot_keys.h"
#include <inttypes.h>

#include "core/config/setting.h"
#include "store/search/query/phrase.h"
#include "store/search/query/proximity.h"

SETTING(search_expansions, .name = "search-max-prefix-expansions", .type = SETTING_INT, .min = 1,
        .max = 10000000, .initial = "50000", .flags = SETTING_LIVE,
        .doc =
            "How many different words or tags one prefix, suffix or fuzzy term may stand for. A query that "
            "needs more gets an error.");

enum { LOOK_UP_WORK = 16 };

struct matcher {
    struct arena *arena;
    struct allowance *allowance;
    struct segment *segment;
    struct leaf_term **terms;
    uint32_t widest;  /* In words, of all the portion's segments. */
    uint64_t *spares; /* Bitmaps that were given back, linked through their first words. */
};

uint64_t terms_rewind(struct leaf_term **terms, const struct node *node) {
    uint64_t count = 0;
    for (struct leaf_term *term = node->kind == NODE_WORD ? terms[node->leaf] : NULL; term; term = term->next)
        term->cursor = 0, count++;
    for (const struct node *child = node->first; child; child = child->next)
        count += terms_rewind(terms, child);
    return count;
}

const struct node *rarest_word(const struct node *node, struct leaf_term **terms, const struct node *taken) {
    const struct node *rarest = NULL;
    uint64_t least = UINT64_MAX;
    for (const struct node *word = node->first; word; word = word->next) {
        if (word->kind != NODE_WORD || word == taken) continue;
        uint64_t count = 0;
        for (const struct leaf_term *term = terms[word->leaf]; term; term = term->next)
            count += term->postings.count;
        if (count < least) least = count, rarest = word;
    }
    return rarest;
}

static struct docset borrow(struct matcher *m) {
    struct docset set = {m->spares, m->segment->live.word_count};
    if (set.words)
        memcpy(&m->spares, set.words, sizeof m->spares);
    else
        set.words = arena_alloc(m->arena, m->widest * sizeof *set.words);
    docset_clear(&set);
    return set;
}

static void give_back(struct matcher *m, struct docset set) {
    memcpy(set.words, &m->spares, sizeof m->spares);
    m->spares = set.words;
}

struct expansion {
    struct matcher *matcher;
    const struct node *leaf;
    uint64_t texts_of_variants;
    int64_t count;
};

static bool has_live_doc(const struct postings *list, const struct segment *segment) {
    if (segment->live.count == segment->docs.count) return true;
    for (uint32_t i = list->count; i--;)
        if (docset_has(&segment->live, posting_doc(list->items[i]))) return true;
    return false;
}

static bool keep_term(void *context, const struct term_view *term) {
    struct expansion *expansion = context;
    struct matcher *m = expansion->matcher;
    const struct node *leaf = expansion->leaf;
    struct postings list = term_postings(term);
    if (!allowance_covers(m->allowance, list.count)) return false;
    if (!has_live_doc(&list, m->segment)) return true;
    if (list.items == term->few)
        list.items = memcpy(arena_alloc(m->arena, sizeof term->few), term->few, sizeof term->few);
    uint64_t texts = leaf->kind == NODE_TAG ? ANY_FIELD : leaf->texts;
    if (leaf->stem.ptr && !str_equal(term->text, leaf->pattern.text)) texts &= expansion->texts_of_variants;
    struct leaf_term *kept = arena_alloc(m->arena, sizeof *kept);
    *kept = (struct leaf_term){term->text, list, texts, .next = m->terms[leaf->leaf]};
    m->terms[leaf->leaf] = kept;
    return leaf->stem.ptr || ++expansion->count <= setting_search_expansions.number;
}

/* If the leaf stands for just the words of one stem, it returns their count. */
static struct stem_count *expand(struct matcher *m, const struct node *leaf, const struct schema *schema) {
    struct segment *segment = m->segment;
    struct lexicon *lexicon =
        leaf->kind == NODE_TAG ? &segment->columns.items[leaf->field->number].tags : &segment->words;
    struct expansion expansion = {m, leaf, schema->stemmed_texts};
    m->terms[leaf->leaf] = NULL;
    size_t words_to_try = leaf->pattern.kind > PATTERN_PREFIX ? dict_count(&lexicon->terms) : 1;
    if (!allowance_covers(m->allowance, words_to_try * LOOK_UP_WORK)) return NULL;
    struct stem_count *of_stem =
        leaf->stem.ptr ? lexicon_find_stemmed(lexicon, leaf->stem, keep_term, &expansion) : NULL;
    /* A word is among those of its stem, unless the query's language is not the index's. */
    const struct leaf_term *stemmed = m->terms[leaf->leaf];
    for (const struct leaf_term *term = stemmed; term; term = term->next)
        if (str_equal(term->text, leaf->pattern.text)) return of_stem;
    lexicon_find(lexicon, &leaf->pattern, keep_term, &expansion);
    return m->terms[leaf->leaf] == stemmed ? of_stem : NULL;
}

/* The longest list knows its count, so only what overlaps it, or was deleted from it, has to be found. */
static uint32_t count_docs_with(struct matcher *m, const struct leaf_term *terms) {
    const struct docset *live = &m->segment->live;
    const struct leaf_term *longest = terms;
    if (!terms) return 0;
    if (!terms->next && live->count == m->segment->docs.count) return terms->postings.doc_count;
    for (const struct leaf_term *term = terms; term; term = term->next)
        if (term->postings.count > longest->postings.count) longest = term;

    struct docset others = borrow(m), overlap = borrow(m);
    for (const struct leaf_term *term = terms; term; term = term->next)
        if (term != longest) postings_mark(&term->postings, ANY_FIELD, live, &others);
    uint32_t count = longest->postings.doc_count + docset_recount(&others);
    uint32_t deleted = (uint32_t)m->segment->docs.count - live->count;
    for (uint32_t i = 0; deleted && i < others.word_count; i++) others.words[i] |= ~live->words[i];
    others.count += deleted;
    postings_mark(&longest->postings, ANY_FIELD, &others, &overlap);
    count -= docset_recount(&overlap);
    give_back(m, others);
    give_back(m, overlap);
    return count;
}

/* Counting a common stem's documents is more work than matching it beside a rarer word, so the count is kept
 * until the segment changes (bench/run search: a common and an ordinary word). */
static uint32_t recall_or_count(struct matcher *m, const struct leaf_term *terms, struct stem_count *kept) {
    uint32_t changes = segment_changes(m->segment);
    if (kept && kept->as_of == changes) return kept->doc_count;
    uint32_t count = count_docs_with(m, terms);
    if (kept && !m->allowance->has_run_out) *kept = (struct stem_count){changes, (uint16_t)count};
    return count;
}

static void mark(struct matcher *m, const struct node *node, const struct docset *within,
                 struct docset *found);

static void unite(struct docset *into, const struct docset *from) {
    for (uint32_t i = 0; i < into->word_count; i++) into->words[i] |= from->words[i];
}

/* Roughly how many documents it leaves. What has to test each candidate comes after what has postings. */
static uint64_t breadth(const struct matcher *m, const struct node *node) {
    uint64_t all = m->segment->docs.count,
             result = node->kind == NODE_AND || node->kind == NODE_PHRASE ? all : 0;
    if (node->kind > NODE_TAG && node->kind != NODE_OR && !result) return all + (node->kind != NODE_RANGE);
    for (const struct leaf_term *term = node->kind <= NODE_TAG ? m->terms[node->leaf] : NULL; term;
         term = term->next)
        result += term->postings.doc_count;
    for (const struct node *child = node->first; child; child = child->next) {
        uint64_t of_child = breadth(m, child);
        result = node->kind == NODE_OR ? result + of_child : MIN(result, of_child);
    }
    return result;
}

static void mark_all_of(struct matcher *m, const struct node *node, const struct docset *within,
                        struct docset *found) {
    ASSERT(node->first && node->first->next);
    const struct node *narrowest = node->first;
    uint64_t least = UINT64_MAX;
    for (const struct node *child = node->first; child; child = child->next) {
        uint64_t of_child = breadth(m, child);
        if (of_child < least) least = of_child, narrowest = child;
    }
    if (!least) return;
    struct docset left = borrow(m);
    bool is_sifted = node_is_placed(node) && narrowest->kind == NODE_WORD &&
                     proximity_sift(node, m->terms, within, &left, m->allowance);
    bool is_settled = is_sifted && !node->first->next->next;
    if (!is_sifted) mark(m, narrowest, within, &left);
    for (const struct node *child = node->first; child && !is_settled; child = child->next) {
        if ((child == narrowest && !is_sifted) || child->kind == NODE_OPTIONAL) continue;
        if (!docset_recount(&left)) break;
        struct docset fewer = borrow(m);
        mark(m, child, &left, &fewer);
        give_back(m, left);
        left = fewer;
    }
    if (node_is_placed(node) && !is_settled) proximity_filter(node, m->terms, &left, m->allowance);
    unite(found, &left);
    give_back(m, left);
}

static void mark_circle(struct matcher *m, const struct node *node, const struct docset *within,
                        struct docset *found) {
    const double MARGIN = 1e-9, HALF_TURN = 180;
    struct column *column = &m->segment->columns.items[node->field->number];
    double reach = node->radius_m / GEO_EARTH_RADIUS_M / GEO_RADIANS_PER_DEGREE + MARGIN;
    struct geo_origin origin = geo_origin_of(node->centre);
    /* A circle that takes in a pole reaches every longitude. */
    double sideways =
        reach + fabs(node->centre.latitude) >= HALF_TURN / 2
            ? HALF_TURN
            : asin(sin(reach * GEO_RADIANS_PER_DEGREE) / origin.cos_latitude) / GEO_RADIANS_PER_DEGREE;
    struct docset band = borrow(m);
    numbers_mark(&column->numbers, node->centre.latitude - reach, node->centre.latitude + reach, within,
                 &band);
    DOCSET_EACH (walk, &band) {
        struct geo_point point = {numbers_get(&column->longitudes, walk.doc),
                                  numbers_get(&column->numbers, walk.doc)};
        double apart = fabs(point.longitude - node->centre.longitude);
        if (MIN(apart, 2 * HALF_TURN - apart) > sideways + MARGIN) continue;
        docset_add_if(found, walk.doc, geo_distance_m(&origin, point) <= node->radius_m);
    }
    give_back(m, band);
}

/* Adds to `found` those of `within` that match. */
static void mark(struct matcher *m, const struct node *node, const struct docset *within,
                 struct docset *found) {
    if (!allowance_covers(m->allowance, node->kind > NODE_TAG ? within->count + within->word_count : 1))
        return;
    switch (node->kind) {
    case NODE_WORD:
    case NODE_TAG:
        for (const struct leaf_term *term = m->terms[node->leaf]; term; term = term->next)
            if (allowance_covers(m->allowance, term->postings.count))
                postings_mark(&term->postings, term->texts, within, found);
        return;
    case NODE_RANGE:
        return numbers_mark(&m->segment->columns.items[node->field->number].numbers, node->min, node->max,
                            within, found);
    case NODE_CIRCLE: return mark_circle(m, node, within, found);
    case NODE_ALL:
    case NODE_OPTIONAL: return unite(found, within);
    case NODE_AND: return mark_all_of(m, node, within, found);
    case NODE_PHRASE:
        if (breadth(m, node)) phrase_mark(node, m->terms, within, found, m->allowance);
        return;
    case NODE_OR:
        for (const struct node *child = node->first; child; child = child->next)
            mark(m, child, within, found);
        return;
    case NODE_NOT: {
        struct docset unwanted = borrow(m);
        mark(m, node->first, within, &unwanted);
        for (uint32_t i = 0; i < found->word_count; i++)
            found->words[i] |= within->words[i] & ~unwanted.words[i];
        give_back(m, unwanted);
    }
    }
}

static struct docset named_docs(struct matcher *m, const struct portion *portion, struct str_list keys) {
    struct docset named = borrow(m);
    doc_id doc;
    for (size_t i = 0; i < keys.count && allowance_covers(m->allowance, LOOK_UP_WORK); i++)
        if (portion_find(portion, keys.items[i], &doc) == m->segment) docset_add_if(&named, doc, true);
    docset_recount(&named);
    return named;
}

/* Their slots are another node's, so a client that asks every node would find them twice. */
static void drop_foreign_docs(const struct matcher *m, const struct portion *portion, struct docset *docs) {
    DOCSET_EACH (walk, docs)
        if (routes_hide(portion_key(portion, m->segment, (doc_id)walk.doc))) docset_remove(docs, walk.doc);
}

static void match_segment(struct matcher *m, struct matches *matches, const struct match_options *options) {
    const struct query *query = matches->query;
    m->terms = arena_alloc(m->arena, query->leaf_count * sizeof(void *));
    for (const struct node *leaf = query->leaves; leaf; leaf = leaf->next_leaf) {
        struct stem_count *of_stem = expand(m, leaf, matches->portion->schema);
        if (options->is_ranked && node_is_ranked(leaf))
            matches->doc_counts[leaf->leaf] += recall_or_count(m, m->terms[leaf->leaf], of_stem);
    }
    struct segment_matches *own = arena_alloc(m->arena, sizeof *own);
    *own = (struct segment_matches){m->segment, .terms = m->terms, .next = matches->segments};
    matches->segments = own;
    if (!breadth(m, query->root)) return;

    struct docset within =
        options->keys.items ? named_docs(m, matches->portion, options->keys) : m->segment->live;
    struct docset found = borrow(m);
    mark(m, query->root, &within, &found);
    if (UNLIKELY(slot_keys_foreign(&matches->portion->db->keys)))
        drop_foreign_docs(m, matches->portion, &found);
    doc_id *docs = arena_alloc(m->arena, docset_recount(&found) * sizeof *docs);
    DOCSET_EACH (walk, &found) docs[own->count++] = (doc_id)walk.doc;
    own->docs = docs;
    matches->count += own->count;
    give_back(m, found);
    if (options->keys.items) give_back(m, within);
}

struct matches query_match(const struct query *query, struct portion *portion,
                           const struct match_options *options, struct allowance *allowance,
                           struct arena *arena) {
    size_t size = query->leaf_count * sizeof(uint64_t);
    struct matches matches = {portion, query, allowance,
                              .doc_counts = memset(arena_alloc(arena, size), 0, size)};
    struct matcher matcher = {arena, allowance};
    VEC_EACH (segment, &portion->segments) matcher.widest = MAX(matcher.widest, (*segment)->live.word_count);
    VEC_EACH (segment, &portion->segments) {
        matches.doc_count += (*segment)->live.count;
        matches.length += (*segment)->live_length;
        matcher.segment = *segment;
        if (query->root) match_segment(&matcher, &matches, options);
    }
    return matches;
}

/* With `distinct`, a term that several segments have counts once. */
static int64_t count_terms(const struct matches *by_shard, int count, uint32_t leaf, struct dict *distinct) {
    int64_t terms = 0;
    for (const struct matches *matches = by_shard; matches < by_shard + count; matches++) {
        for (const struct segment_matches *own = matches->segments; own; own = own->next) {
            for (const struct leaf_term *term = own->terms[leaf]; term; term = term->next) {
                bool added = true;
                if (distinct) dict_put(distinct, term->text, hash_bytes(term->text), 0, &added);
                terms += added;
            }
        }
    }
    return terms;
}

bool matches_are_complete(const struct matches *by_shard, int count, struct buf *why) {
    int64_t most = setting_search_expansions.number;
    for (const struct node *leaf = by_shard->query->leaves; leaf; leaf = leaf->next_leaf) {
        if (leaf->pattern.kind == PATTERN_EXACT || count_terms(by_shard, count, leaf->leaf, NULL) <= most)
            continue;
        struct dict distinct;
        dict_init(&distinct);
        int64_t terms = count_terms(by_shard, count, leaf->leaf, &distinct);
        while (!dict_free_some(&distinct)) continue;
        if (terms <= most) continue;
        buf_printf(why, "Too many expansions: `%.*s` stands for more than %" PRId64 " terms (%s)",
                   QUOTED(leaf->pattern.text), most, setting_search_expansions.name);
        return false;
    }
    return true;
}
