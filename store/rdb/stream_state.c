#include "store/rdb/stream_state.h"

#include "core/base/vec.h"
#include "store/types/stream/pending_view.h"

enum { ITEMS_PER_PIECE = 128, BYTES_PER_ITEM = 32 };

struct gap {
    size_t at;
    struct pending_view *view; /* In a group's gap. */
    struct id_tree ids;        /* In an owner's. Its items end with the id. */
};

struct owner_slot {
    struct stream_id key; /* The number of the group's gap, and the owner's address. */
    size_t gap;
};

struct stream_state {
    struct output frame;
    size_t frame_written;
    VEC(struct gap) gaps;
    size_t next_gap, latest_group_gap;
    struct id_tree owners;
};

struct stream_state *stream_state_capture(const struct stream *stream, enum rdb_type type) {
    struct stream_state *state = mem_alloc(sizeof *state);
    *state = (struct stream_state){.owners = ID_TREE_OF(struct owner_slot)};
    rdb_put_stream_state(&(struct rdb_writer){.out = &state->frame}, stream, type, state);
    return state;
}

void stream_state_defer_group(struct stream_state *state, struct group *group) {
    state->latest_group_gap = state->gaps.count;
    *VEC_PUSH(&state->gaps) = (struct gap){.at = state->frame.len, .view = pending_view_open(group)};
}

void stream_state_defer_owner(struct stream_state *state, const struct consumer *owner) {
    struct stream_id key = {state->latest_group_gap, (uintptr_t)owner};
    ((struct owner_slot *)id_tree_put(&state->owners, key, NULL))->gap = state->gaps.count;
    *VEC_PUSH(&state->gaps) = (struct gap){
        .at = state->frame.len, .ids = owner ? ID_TREE_OF(struct stream_id) : ID_TREE_OF(struct waiting)};
}

/* False if it has no gap: its owner had departed. */
static bool deal_to_owner(struct stream_state *state, const struct pending *pending) {
    const struct owner_slot *slot =
        id_tree_find(&state->owners, (struct stream_id){state->next_gap, (uintptr_t)pending->owner});
    if (!slot) return false;
    struct id_tree *ids = &state->gaps.items[slot->gap].ids;
    if (pending->owner)
        id_tree_put(ids, pending->id, NULL);
    else
        ((struct waiting *)id_tree_put(ids, (struct stream_id){0, pending->turn}, NULL))->id = pending->id;
    return true;
}

/* Both return true once the gap is filled. */
static bool fill_group_gap(struct stream_state *state, struct pending_view *view, struct rdb_writer *writer) {
    struct pending entries[ITEMS_PER_PIECE];
    size_t count = pending_view_read(view, entries, ITEMS_PER_PIECE);
    for (size_t i = 0; i < count; i++)
        if (deal_to_owner(state, &entries[i])) rdb_put_pending(writer, &entries[i]);
    return view->is_read && pending_view_close_some(view, &(int){ITEMS_PER_PIECE / 4});
}

static bool fill_owner_gap(struct id_tree *ids, struct rdb_writer *writer) {
    for (int i = 0; i < ITEMS_PER_PIECE && ids->count; i++) {
        const struct stream_id *item = id_tree_first(ids);
        rdb_put_raw_id(writer, item[ids->item_size / sizeof *item - 1]);
        id_tree_remove(ids, *item, NULL);
    }
    return !ids->count;
}

bool stream_state_write_some(struct stream_state *state, struct rdb_writer *writer) {
    struct gap *gap = state->next_gap < state->gaps.count ? &state->gaps.items[state->next_gap] : NULL;
    size_t before_gap = (gap ? gap->at : state->frame.len) - state->frame_written;
    if (before_gap) {
        size_t len = MIN(before_gap, (size_t)ITEMS_PER_PIECE * BYTES_PER_ITEM);
        output_raw(writer->out, (struct str){state->frame.bytes + state->frame_written, len});
        state->frame_written += len;
        return false;
    }
    if (gap) {
        state->next_gap +=
            gap->view ? fill_group_gap(state, gap->view, writer) : fill_owner_gap(&gap->ids, writer);
        return false;
    }
    if (!id_tree_free_some(&state->owners, &(int){ITEMS_PER_PIECE})) return false;
    output_free(&state->frame);
    VEC_FREE(&state->gaps);
    mem_free(state);
    return true;
}
