#include "store/engine/push_list.h"

#include <stdlib.h>

static struct str item_of(const struct list_piece *piece) {
    size_t skipped = piece->push->head_len + PUSH_LIST_OF_ONE.len;
    return (struct str){piece->text.ptr + skipped, piece->text.len - skipped};
}

void push_lists_add(struct push_lists *lists, const struct push *push, struct str text) {
    struct list_piece piece = {push, text};
    *VEC_PUSH(&lists->pieces) = piece;
    lists->items_differ |= !str_equal(item_of(&piece), item_of(lists->pieces.items));
}

static int by_list_and_item(const void *first, const void *second) {
    const struct list_piece *a = first, *b = second;
    if (a->push->list != b->push->list) return (uintptr_t)a->push->list < (uintptr_t)b->push->list ? -1 : 1;
    return memcmp(a->text.ptr, b->text.ptr, MIN(a->text.len, b->text.len)); /* No item begins another. */
}

static struct str join(struct output *out, const struct list_piece *pieces, size_t count) {
    out->len = 0;
    output_raw(out, str_head(pieces->text, pieces->push->head_len));
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        if (i && str_equal(pieces[i].text, pieces[i - 1].text)) continue;
        output_raw(out, item_of(&pieces[i]));
        distinct++;
    }
    output_insert_header(out, pieces->push->head_len, '*', distinct);
    return (struct str){out->bytes, out->len};
}

bool push_lists_take(struct push_lists *lists, struct list_piece *whole) {
    size_t left = lists->pieces.count - lists->next, count = 1;
    if (!left) {
        lists->pieces.count = lists->next = 0;
        lists->items_differ = false;
        return false;
    }
    struct list_piece *first = &lists->pieces.items[lists->next];
    if (!lists->next && lists->items_differ) qsort(first, left, sizeof *first, by_list_and_item);
    while (count < left && first[count].push->list == first->push->list) count++;
    lists->next += count;
    *whole = (struct list_piece){first->push, count > 1 ? join(&lists->joined, first, count) : first->text};
    return true;
}

void push_lists_free(struct push_lists *lists) {
    VEC_FREE(&lists->pieces);
    output_free(&lists->joined);
}
