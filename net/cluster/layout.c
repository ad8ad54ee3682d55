#include "net/cluster/layout.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/hash.h"

struct id id_random(void) {
    struct id id;
    snprintf(id.text, sizeof id.text, "%016lx%016lx%08x", random_u64(), random_u64(), (uint32_t)random_u64());
    return id;
}

bool node_address_equal(const struct node_address *a, const struct node_address *b) {
    return strcmp(a->ip, b->ip) == 0 && strcmp(a->hostname, b->hostname) == 0 && a->port == b->port &&
           a->tls_port == b->tls_port;
}

int node_address_port(const struct node_address *address, bool tls) {
    return (tls && address->tls_port) || !address->port ? address->tls_port : address->port;
}

bool slots_next_run(const struct slot_set *slots, int *first, int *last) {
    while (*first < SLOT_COUNT && !slot_set_has(slots, *first)) ++*first;
    for (*last = *first; *last + 1 < SLOT_COUNT && slot_set_has(slots, *last + 1);) ++*last;
    return *first < SLOT_COUNT;
}

void slots_print(struct buf *out, const struct slot_set *slots) {
    const char *space = "";
    for (int first = 0, last; slots_next_run(slots, &first, &last); first = last + 1, space = " ") {
        buf_printf(out, "%s%d", space, first);
        if (last > first) buf_printf(out, "-%d", last);
    }
}

bool slots_parse(const char *text, struct slot_set *slots) {
    *slots = (struct slot_set){0};
    for (char *end; *text; text = end + (*end == ' ')) {
        if (!isdigit((unsigned char)*text)) return false;
        long first = strtol(text, &end, 10), last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        if (first > last || last >= SLOT_COUNT) return false;
        for (long slot = first; slot <= last; slot++) slot_set_add(slots, (int)slot);
    }
    return true;
}

void view_init(struct view *view) {
    *view = (struct view){0};
    for (int slot = 0; slot < SLOT_COUNT; slot++) view->layout.owners[slot] = GROUP_NONE;
}

#define OWN_ITEMS(v)                                                                                         \
    ((v)->capacity = (v)->count,                                                                             \
     (v)->items = (v)->count ? mem_dup((v)->items, (v)->count * sizeof *(v)->items) : NULL)

struct view *view_copy(const struct view *view) {
    struct view *copy = mem_dup(view, sizeof *view);
    OWN_ITEMS(&copy->layout.groups);
    OWN_ITEMS(&copy->layout.members);
    OWN_ITEMS(&copy->layout.moves);
    OWN_ITEMS(&copy->reports);
    return copy;
}

void view_clear(struct view *view) {
    VEC_FREE(&view->layout.groups);
    VEC_FREE(&view->layout.members);
    VEC_FREE(&view->layout.moves);
    VEC_FREE(&view->reports);
    view_init(view);
}

struct member *layout_member(const struct layout *layout, struct id id) {
    VEC_EACH (member, &layout->members)
        if (id_equal(member->id, id)) return member;
    return NULL;
}

const struct report *view_report(const struct view *view, struct id id) {
    VEC_EACH (report, &view->reports)
        if (id_equal(report->id, id)) return report;
    return NULL;
}

struct move *layout_move(const struct layout *layout, struct id id) {
    VEC_EACH (move, &layout->moves)
        if (id_equal(move->id, id)) return move;
    return NULL;
}

static struct move *first_move_of(const struct layout *layout, int group) {
    VEC_EACH (move, &layout->moves)
        if (move_involves(move, group)) return move;
    return NULL;
}

struct move *layout_move_of(const struct layout *layout, int group) {
    struct move *move = first_move_of(layout, group);
    return move && first_move_of(layout, move->from == group ? move->to : move->from) == move ? move : NULL;
}

struct slot_set layout_slots(const struct layout *layout, int group) {
    struct slot_set slots = {0};
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (layout->owners[slot] == group) slot_set_add(&slots, slot);
    return slots;
}

bool view_has_primary(const struct view *view, int group) {
    const struct report *report = view_report(view, view->layout.groups.items[group].primary);
    return report && report->lease == view->layout.groups.items[group].lease;
}

void layout_install_primary(struct layout *layout, int group, struct id primary, int64_t lease) {
    layout->groups.items[group] = (struct group){.id = layout->groups.items[group].id,
                                                 .primary = primary,
                                                 .term = layout->version + 1,
                                                 .lease = lease,
                                                 .last_offset = NO_OFFSET};
    layout_member(layout, primary)->behind = false;
    VEC_EACH (move, &layout->moves)
        if (move_involves(move, group)) move->phase = MOVE_COPYING;
}

#define REMOVE_ITEM(v, item)                                                                                 \
    memmove(item, (item) + 1, (size_t)((v)->items + --(v)->count - (item)) * sizeof *(item))

void layout_complete_move(struct layout *layout, struct move *move) {
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (slot_set_has(&move->slots, slot)) layout->owners[slot] = (int16_t)move->to;
    layout_remove_move(layout, move);
}

void layout_remove_move(struct layout *layout, struct move *move) { REMOVE_ITEM(&layout->moves, move); }

void layout_remove_member(struct layout *layout, struct member *member) {
    struct group *group = &layout->groups.items[member->group];
    if (id_equal(group->successor, member->id)) {
        group->successor = (struct id){0};
        group->last_offset = NO_OFFSET;
    }
    REMOVE_ITEM(&layout->members, member);
}

void layout_remove_group(struct layout *layout, int group) {
    for (size_t i = layout->members.count; i--;)
        if (layout->members.items[i].group == group) layout_remove_member(layout, &layout->members.items[i]);
    REMOVE_ITEM(&layout->groups, &layout->groups.items[group]);
    VEC_EACH (member, &layout->members) member->group -= member->group > group;
    VEC_EACH (move, &layout->moves) {
        move->from -= move->from > group;
        move->to -= move->to > group;
    }
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (layout->owners[slot] > group) layout->owners[slot]--;
}
