#include "net/cluster/directory.h"

#include "net/cluster/announce.h"

struct directory directory;

static bool redirect(int slot, struct caller *caller, struct buf *why) {
    const struct layout *layout = &directory.view->layout;
    int group = layout->owners[slot];
    const struct member *primary = layout_member(layout, layout->groups.items[group].primary);
    if (!view_has_primary(directory.view, group) || id_equal(primary->id, directory.self)) return false;
    buf_printf(why, "MOVED %d %s:%d", slot, announce_endpoint(&primary->address) ?: "",
               announce_port_for(&primary->address, caller));
    return true;
}

static void add_self(struct view *view) {
    const struct report *report = view_report(view, directory.self);
    if (!report) {
        *VEC_PUSH(&view->reports) = (struct report){.id = directory.self, .address = announce_address()};
        report = view_report(view, directory.self);
    }
    *VEC_PUSH(&view->layout.members) =
        (struct member){directory.self, report->address, (int)view->layout.groups.count};
    *VEC_PUSH(&view->layout.groups) =
        (struct group){.id = directory.self, .primary = directory.self, .lease = report->lease};
}

void directory_install(const struct view *view, const struct stance *stance) {
    if (directory.view) view_clear(directory.view);
    mem_free(directory.view);
    directory.view = view_copy(view);
    const struct member *self = directory_self();
    routes.own_group = self ? self->group : GROUP_NONE;
    routes.own_group_id = self ? str_of(directory.view->layout.groups.items[self->group].id.text) : STR("");
    if (!self) add_self(directory.view);

    routes.standing = stance->standing;
    routes.holds_keyless = stance->holds_all;
    routes.held = stance->holds_all ? layout_slots(&view->layout, routes.own_group) : stance->held;
    memcpy(routes.owners, view->layout.owners, sizeof routes.owners);
    routes.redirect = redirect;
    routes_settle();
}

void directory_install_alone(void) {
    struct view view = {0}; /* In which the first group owns every slot. */
    add_self(&view);
    directory_install(&view, &(struct stance){.standing = STANDING_PRIMARY});
    view_clear(&view);
}
