#include "net/cluster/directory.h"

#include "net/cluster/announce.h"

struct directory directory;

static void list_addresses(void) {
    const struct layout *layout = &directory.view->layout;
    VEC_EACH (address, &routes.addresses) buf_free(address);
    routes.addresses.count = 0;
    for (int group = 0; group < (int)layout->groups.count; group++) {
        struct buf *text = VEC_PUSH(&routes.addresses);
        *text = (struct buf){0};
        const struct member *primary = layout_member(layout, layout->groups.items[group].primary);
        if (!view_has_primary(directory.view, group) || id_equal(primary->id, directory.self)) continue;
        const char *endpoint = announce_endpoint(&primary->address);
        buf_printf(text, "%s:%d", endpoint ? endpoint : "", announce_port(&primary->address));
    }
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
    list_addresses();
    routes_settle();
}

void directory_install_alone(void) {
    struct view view = {0}; /* In which the first group owns every slot. */
    add_self(&view);
    directory_install(&view, &(struct stance){.standing = STANDING_PRIMARY});
    view_clear(&view);
}

void directory_follow_settings(void) { directory.uses_etcd ? list_addresses() : directory_install_alone(); }
