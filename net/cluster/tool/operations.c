/* rebalance, cancel, failover and restore. */
#include <stdio.h>

#include "core/base/file.h"
#include "net/cluster/record.h"
#include "net/cluster/tool/tool.h"

enum { FILE_BYTES_MAX = 64 << 20 };

static struct layout *const layout = &tool.view.layout;

static bool edit_rebalance(void) {
    tool_need_cluster();
    if (layout->moves.count) return false;
    return plan_equal_shares(layout, GROUP_NONE);
}

void run_rebalance(void) {
    tool_read();
    if (layout->moves.count) tool_await(status_of_slots);
    tool_amend(edit_rebalance);
    tool_await(status_of_slots);
    status_print();
}

static bool edit_cancel(void) {
    tool_need_cluster();
    size_t count = layout->moves.count;
    layout->moves.count = 0;
    return count;
}

void run_cancel(void) {
    tool_amend(edit_cancel);
    printf("No slots are on the move\n");
}

static struct id successor;

static bool edit_failover(void) {
    const struct member *member = tool_member(tool.operands[0]);
    const struct report *report = view_report(&tool.view, member->id);
    struct group *group = &layout->groups.items[member->group];
    bool vacant = !view_has_primary(&tool.view, member->group);
    if (!report) tool_fail("%s is down", tool.operands[0]);
    if (!vacant && id_equal(group->primary, member->id))
        tool_fail("%s is the primary; name one of its replicas", tool.operands[0]);
    if (vacant && !tool.force)
        tool_fail(
            "the group has no primary to hand over. With --force, %s takes over with the data that it has",
            tool.operands[0]);
    if (!vacant && !report->linked) tool_fail("%s is not in sync with its primary", tool.operands[0]);
    if (!vacant && *group->successor.text) tool_fail("the group is in the middle of a failover");
    group->successor = successor = member->id;
    group->forced = vacant;
    return true;
}

static void failover_progress(struct buf *line) {
    const struct member *member = layout_member(layout, successor);
    const struct report *report = view_report(&tool.view, successor);
    if (!member || !report) tool_fail("%s has gone", tool.operands[0]);
    const struct group *group = &layout->groups.items[member->group];
    struct slot_set slots = layout_slots(layout, member->group);
    if (id_equal(group->successor, successor))
        buf_printf(line, "waiting for %s to catch up", tool.operands[0]);
    else if (!id_equal(group->primary, successor))
        tool_fail("%s has not caught up in time, and stays a replica", tool.operands[0]);
    else if (report->slot_count != slot_set_count(&slots))
        buf_printf(line, "waiting for %s to take up its slots", tool.operands[0]);
}

void run_failover(void) {
    tool_amend(edit_failover);
    tool_await(failover_progress);
    printf("%s is the primary\n", tool.operands[0]);
}

static struct view read_saved_layout(const char *path) {
    struct buf text = {0};
    if (!file_read(path, FILE_BYTES_MAX, &text)) tool_fail("cannot read %s: %m", path);
    json_t *dossier = json_loadb(buf_str(&text).ptr, text.len, 0, NULL);
    struct view saved;
    view_init(&saved);
    if (!record_read_layout(json_object_get(dossier, "layout"), &saved.layout))
        tool_fail("%s is not the cluster-config-file of a member", path);
    json_decref(dossier);
    buf_free(&text);
    return saved;
}

static bool edit_restore(void) {
    int64_t stored_version = layout->version;
    for (int i = 0; i < tool.operand_count; i++) {
        struct view saved = read_saved_layout(tool.operands[i]);
        if (*layout->id.text && !id_equal(layout->id, saved.layout.id))
            tool_fail("%s is from another cluster", tool.operands[i]);
        if (saved.layout.version > layout->version) {
            struct layout older = *layout;
            *layout = saved.layout;
            saved.layout = older;
        }
        view_clear(&saved);
    }
    if (layout->version == stored_version) tool_fail("no file has a later layout than etcd");
    layout->version--; /* It keeps its own, so a node that has seen a later one still knows better. */
    return true;
}

void run_restore(void) {
    tool_amend(edit_restore);
    printf("Version %ld of the layout is in etcd. If a node has seen a later one, status names it\n",
           layout->version);
}
