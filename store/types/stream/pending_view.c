#include "store/types/stream/pending_view.h"

#include "core/memory/memory.h"

/* The turn of an original that stands for no entry. */
#define WAS_ABSENT UINT64_MAX

struct pending_view *pending_view_open(struct group *group) {
    ASSERT(!group->view);
    struct pending_view view = {.group = group,
                                .inherited = ID_TREE_OF(struct pending),
                                .originals = ID_TREE_OF(struct pending),
                                .last = ((const struct pending *)id_tree_last(&group->pending))->id};
    return group->view = mem_dup(&view, sizeof view);
}

static void leave_group(struct pending_view *view) {
    if (view->group) view->group->view = NULL;
    view->group = NULL;
}

void pending_view_keep(struct pending_view *view, struct stream_id id) {
    if (id_less(id, view->next) || id_less(view->last, id)) return;
    bool added;
    struct pending *original = id_tree_put(&view->originals, id, &added);
    if (!added) return;
    const struct pending *present = id_tree_find(&view->group->pending, id);
    *original = present ? *present : (struct pending){.id = id, .turn = WAS_ABSENT};
}

void pending_view_inherit(struct pending_view *view) {
    view->inherited = view->group->pending;
    view->group->pending = ID_TREE_OF(struct pending);
    leave_group(view);
}

size_t pending_view_read(struct pending_view *view, struct pending *into, size_t most) {
    struct id_cursor cursor;
    const struct pending *present =
        id_tree_seek(view->group ? &view->group->pending : &view->inherited, view->next, &cursor);
    size_t count = 0;
    /* The last entry is either still there or among the originals, so one of the two is never NULL. */
    for (; most && !view->is_read; most--) {
        const struct pending *original = id_tree_first(&view->originals);
        bool has_changed = original && (!present || !id_less(present->id, original->id));
        ASSERT(has_changed || present);
        struct pending then = has_changed ? *original : *present;
        if (has_changed) id_tree_remove(&view->originals, then.id, NULL);
        if (present && id_equal(present->id, then.id)) present = id_cursor_next(&cursor);
        if (then.turn != WAS_ABSENT) into[count++] = then;
        view->next = id_after(then.id);
        view->is_read = id_equal(then.id, view->last);
    }
    if (view->is_read) leave_group(view);
    return count;
}

bool pending_view_close_some(struct pending_view *view, int *budget) {
    if (!id_tree_free_some(&view->inherited, budget)) return false;
    mem_free(view);
    return true;
}
