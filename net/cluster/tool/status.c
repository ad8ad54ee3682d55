#include <stdio.h>

#include "net/cluster/record.h"
#include "net/cluster/tool/tool.h"

static const struct layout *const layout = &tool.view.layout;

static void describe_move(const struct move *move, struct buf *line) {
    const struct report *target = view_report(&tool.view, layout->groups.items[move->to].primary);
    buf_printf(line, "%d slots from %s to %s: ", slot_set_count(&move->slots), tool_group_name(move->from),
               tool_group_name(move->to));
    if (layout_move_of(layout, move->to) != move)
        buf_printf(line, "waiting for an earlier move");
    else if (!view_has_primary(&tool.view, move->from) || !view_has_primary(&tool.view, move->to))
        buf_printf(line, "waiting for a primary");
    else if (*target->trouble && !target->copied_keys)
        buf_printf(line, "starting again (%s)", target->trouble);
    else if (move->phase == MOVE_COPYING && target->copied_keys)
        buf_printf(line, "%ld keys copied", target->copied_keys);
    else
        buf_printf(line, "%s", move_phase_names[move->phase]);
}

void status_of_slots(struct buf *line) {
    if (layout->moves.count) {
        buf_printf(line, "%zu move%s left; ", layout->moves.count, layout->moves.count == 1 ? "" : "s");
        describe_move(layout->moves.items, line);
    }
    for (int group = 0; !line->len && group < (int)layout->groups.count; group++) {
        const struct report *primary = view_report(&tool.view, layout->groups.items[group].primary);
        struct slot_set slots = layout_slots(layout, group);
        if (!view_has_primary(&tool.view, group) || primary->slot_count != slot_set_count(&slots))
            buf_printf(line, "waiting for the group of %s to take up its slots", tool_group_name(group));
        else if (primary->trimming)
            buf_printf(line, "%s is deleting the keys that it no longer owns", tool_group_name(group));
    }
}

/* NULL if it is doing its part. */
static const char *complaint_about(const struct member *member) {
    const struct report *report = view_report(&tool.view, member->id);
    if (!report) return "down";
    if (*report->trouble) return report->trouble;
    if (!view_has_primary(&tool.view, member->group)) return "awaiting an election";
    if (id_equal(member->id, layout->groups.items[member->group].primary)) return NULL;
    return report->linked && !member->behind ? NULL : "syncing";
}

static bool print_member(const char *role, const struct member *member) {
    const char *complaint = complaint_about(member);
    printf("  %-8s %-22s %.8s  %s\n", role, tool_name(&member->address), member->id.text,
           complaint ? complaint : "ok");
    return !complaint;
}

static bool print_group(int index) {
    const struct group *group = &layout->groups.items[index];
    struct slot_set slots = layout_slots(layout, index);
    struct buf runs = {0};
    slots_print(&runs, &slots);
    printf("%d slots%s%s\n", slot_set_count(&slots), runs.len ? ": " : "", buf_str(&runs).ptr);
    buf_free(&runs);
    bool sound = print_member("primary", layout_member(layout, group->primary));
    VEC_EACH (member, &layout->members)
        if (member->group == index && !id_equal(member->id, group->primary))
            sound &= print_member("replica", member);
    return sound;
}

bool status_print(void) {
    bool sound = *layout->id.text;
    if (!sound) printf("No cluster has been created under %s\n", tool.registry.prefix.ptr);
    for (int group = 0; group < (int)layout->groups.count; group++) sound &= print_group(group);
    const char *heading = "Not members\n";
    VEC_EACH (report, &tool.view.reports) {
        if (layout_member(layout, report->id)) continue;
        printf("%s  %-8s %-22s %.8s  %s\n", heading, "spare", tool_name(&report->address), report->id.text,
               *report->trouble   ? report->trouble
               : report->has_keys ? "has keys"
                                  : "empty");
        heading = "";
    }
    VEC_EACH (move, &layout->moves) {
        struct buf line = {0};
        describe_move(move, &line);
        printf("Moving %s\n", line.ptr);
        buf_free(&line);
    }
    return sound;
}
