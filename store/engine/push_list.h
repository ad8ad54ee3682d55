/* Joins pushes that each hold a list of one item into one push for each list, with no item twice. */
#pragma once

#include "core/base/vec.h"
#include "store/engine/push.h"

struct list_piece {
    const struct push *push;
    struct str text;
};

struct push_lists {
    VEC(struct list_piece) pieces;
    size_t next;
    bool items_differ;
    struct output joined;
};

/* The push and its text must last until it has been taken. */
void push_lists_add(struct push_lists *lists, const struct push *push, struct str text);
/* False once all are taken. The text lasts until the next call. */
bool push_lists_take(struct push_lists *lists, struct list_piece *whole);
void push_lists_free(struct push_lists *lists);
