/* Completion in two parts. A walk finds the edges under which every text matches. Then the most promising
 * edge is opened, again and again, so the cost follows the number of results, not of matches. */
#include <math.h>
#include <stdlib.h>

#include "store/types/suggest/suggestions.h"

/* What a text that equals the prefix ranks as, and the factor for an edit: e to the -2. */
#define EXACT_RANK 0x1p31F
#define EDIT_FACTOR 0.1353352832366127

enum { EDITS_MAX = 1, TOO_FAR = EDITS_MAX + 1, BAND = 2 * EDITS_MAX + 1, HEAP_START = 128 };

struct candidate {
    const struct trie_edge *edge;
    float bound; /* Nothing under the edge ranks higher. For a leaf it is the rank. */
    uint32_t turn : 31, edits : 1;
};

struct search {
    const struct suggestions *all;
    struct arena *scratch;
    uint32_t *wanted; /* The folded prefix: each character's bytes as one number. */
    size_t wanted_count;
    struct candidate *heap;
    size_t count, capacity;
    uint32_t turns;
    struct trie_path leaf_path;
};

static float bound_of(const struct search *search, const struct trie_edge *edge, unsigned edits) {
    int excess = edge->shortest - (int)search->wanted_count;
    float best = edge->best;
    if (!edits && !excess) return edge->is_leaf ? EXACT_RANK : MAX(best, EXACT_RANK);
    /* A longer text has a negative score divided by more. */
    if (best < 0 && !edge->is_leaf) return 0;
    if (edits) best = (float)(best * EDIT_FACTOR);
    return (float)(best / sqrt(1 + (edge->is_leaf ? abs(excess) : MAX(excess, 0))));
}

/* Among equals the latest goes first, which leads straight down to a leaf. */
static bool precedes(struct candidate a, struct candidate b) {
    return a.bound != b.bound ? a.bound > b.bound : a.turn > b.turn;
}

static void offer(struct search *search, const struct trie_edge *edge, unsigned edits) {
    if (search->count == search->capacity) {
        search->capacity = MAX(search->capacity * 4, (size_t)HEAP_START);
        struct candidate *heap = arena_alloc(search->scratch, search->capacity * sizeof *heap);
        copy_bytes(heap, search->heap, search->count * sizeof *heap);
        search->heap = heap;
    }
    struct candidate new = {edge, bound_of(search, edge, edits), search->turns++, edits};
    size_t at = search->count++;
    for (; at && precedes(new, search->heap[(at - 1) / 2]); at = (at - 1) / 2)
        search->heap[at] = search->heap[(at - 1) / 2];
    search->heap[at] = new;
}

static struct candidate take_best(struct search *search) {
    struct candidate *heap = search->heap, best = heap[0], last = heap[--search->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < search->count; at = child) {
        child += child + 1 < search->count && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], last)) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return best;
}

/* What the edge spells after its own byte, which is byte depth - 1 of its paths. */
static struct str spelling(struct search *search, const struct trie_edge *edge, size_t depth) {
    if (!edge->is_leaf) return trie_label(edge->node);
    trie_path_of(&search->leaf_path, dict_at(&search->all->records, edge->ref).key);
    return (struct str){search->leaf_path.bytes + depth, search->leaf_path.len - depth};
}

static void match_exactly(struct search *search, struct str prefix) {
    const struct trie_edge *edge = &search->all->trie.root;
    for (size_t depth = 0; depth < prefix.len;) {
        struct str label = str_head(spelling(search, edge, depth), prefix.len - depth);
        if (memcmp(label.ptr, prefix.ptr + depth, label.len) != 0) return;
        depth += label.len;
        if (depth < prefix.len && !(edge = trie_child(edge->node, prefix.ptr[depth++]))) return;
    }
    offer(search, edge, 0);
}

/* The edit distances between the characters read and the beginnings of the prefix that are about as long. */
struct progress {
    uint32_t character; /* So far. */
    uint16_t read;
    uint8_t bytes_due;
    uint8_t distances[BAND]; /* To the first read - EDITS_MAX characters, and so on. */
    uint8_t least;           /* To the whole prefix, from any beginning of the text. */
};

static void note_distance(const struct search *search, struct progress *p, int cell, int distance) {
    int len = p->read + cell - EDITS_MAX;
    p->distances[cell] = (uint8_t)((size_t)len > search->wanted_count ? TOO_FAR : MIN(distance, TOO_FAR));
    if ((size_t)len == search->wanted_count) p->least = MIN(p->least, p->distances[cell]);
}

/* False once no further byte could lower p->least. */
static bool read_byte(const struct search *search, struct progress *p, uint8_t byte) {
    if (!byte) return false;
    p->character = p->bytes_due ? p->character << 8 | byte : byte;
    p->bytes_due =
        (uint8_t)(p->bytes_due ? p->bytes_due - 1 : (byte >= 0xc0) + (byte >= 0xe0) + (byte >= 0xf0));
    if (p->bytes_due) return true;
    p->read++;
    int lowest = TOO_FAR;
    for (int cell = 0; cell < BAND; cell++) {
        size_t last = (size_t)(p->read + cell - EDITS_MAX - 1);
        int distance =
            p->distances[cell] + (last >= search->wanted_count || search->wanted[last] != p->character);
        if (cell + 1 < BAND) distance = MIN(distance, p->distances[cell + 1] + 1);
        if (cell) distance = MIN(distance, p->distances[cell - 1] + 1);
        note_distance(search, p, cell, distance);
        lowest = MIN(lowest, p->distances[cell]);
    }
    return lowest < p->least;
}

static void match_nearly(struct search *search, const struct trie_edge *edge, size_t depth,
                         struct progress p) {
    bool open = p.least && (!depth || read_byte(search, &p, edge->byte));
    struct str label = open ? spelling(search, edge, depth) : STR("");
    for (size_t i = 0; open && i < label.len; i++) open = read_byte(search, &p, (uint8_t)label.ptr[i]);
    if (open) {
        for (size_t i = edge->node->count; i--;)
            match_nearly(search, &edge->node->edges[i], depth + label.len + 1, p);
    } else if (p.least <= EDITS_MAX) {
        offer(search, edge, p.least);
    }
}

static void match(struct search *search, struct str prefix, bool fuzzy) {
    struct str folded = fold_case(arena_alloc(search->scratch, prefix.len * FOLD_GROWTH_MAX), prefix);
    search->wanted = arena_alloc(search->scratch, folded.len * sizeof *search->wanted);
    for (size_t i = 0; i < folded.len; i++) {
        uint32_t before = utf8_continues(folded.ptr[i]) ? search->wanted[--search->wanted_count] : 0;
        search->wanted[search->wanted_count++] = before << 8 | (uint8_t)folded.ptr[i];
    }
    if (!fuzzy) return match_exactly(search, folded);
    struct progress start = {.least = TOO_FAR};
    for (int cell = 0; cell < BAND; cell++) note_distance(search, &start, cell, abs(cell - EDITS_MAX));
    match_nearly(search, &search->all->trie.root, 0, start);
}

size_t suggestions_complete(const struct suggestions *all, struct str prefix, bool fuzzy,
                            struct suggestion *found, size_t most, struct arena *scratch) {
    if (!suggestions_count(all)) return 0;
    struct search search;
    memset(&search, 0, offsetof(struct search, leaf_path));
    search.all = all;
    search.scratch = scratch;
    match(&search, prefix, fuzzy);

    size_t count = 0;
    while (count < most && search.count) {
        struct candidate best = take_best(&search);
        if (best.edge->is_leaf) {
            found[count] = suggestion_of_record(dict_at(&all->records, best.edge->ref));
            found[count++].score = best.bound;
        } else {
            for (size_t i = best.edge->node->count; i--;)
                offer(&search, &best.edge->node->edges[i], best.edits);
        }
    }
    return count;
}
