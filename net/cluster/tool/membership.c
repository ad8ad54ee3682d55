/* create, add and remove. */
#include <stdio.h>

#include "net/cluster/tool/tool.h"

static struct layout *const layout = &tool.view.layout;
static struct id subject;

static void join(const struct report *report, int group) {
    if (*report->cluster.text && !id_equal(report->cluster, layout->id))
        tool_fail("%s was a member of a cluster that etcd does not know. See restore, or delete its "
                  "cluster-config-file",
                  tool_name(&report->address));
    if (layout_member(layout, report->id)) tool_fail("%s is named twice", tool_name(&report->address));
    *VEC_PUSH(&layout->members) = (struct member){report->id, report->address, group, .behind = true};
}

static void found_group(const struct report *report) {
    join(report, (int)layout->groups.count);
    *VEC_PUSH(&layout->groups) = (struct group){.id = id_random(),
                                                .primary = report->id,
                                                .successor = report->id,
                                                .forced = true,
                                                .last_offset = NO_OFFSET};
}

static void need_empty(const struct report *report) {
    if (report->has_keys && !tool.force)
        tool_fail("%s has keys, which it would lose. Empty it, or say --force", tool_name(&report->address));
}

/* Of the group, or with GROUP_NONE of the whole cluster. */
static int members_on_host(const char *ip, int group) {
    int count = 0;
    VEC_EACH (member, &layout->members)
        count += (group == GROUP_NONE || member->group == group) && strcmp(member->address.ip, ip) == 0;
    return count;
}

typedef VEC(const struct report *) candidates;

/* The first of those whose host has the fewest members so far. */
static const struct report *take_best(candidates *left, int group) {
    size_t best = 0;
    for (size_t i = 1; i < left->count; i++)
        if (members_on_host(left->items[i]->address.ip, group) <
            members_on_host(left->items[best]->address.ip, group))
            best = i;
    const struct report *report = left->items[best];
    memmove(left->items + best, left->items + best + 1, (--left->count - best) * sizeof(void *));
    return report;
}

static candidates list_candidates(void) {
    candidates nodes = {0};
    for (int i = 0; i < tool.operand_count; i++) *VEC_PUSH(&nodes) = tool_spare(tool.operands[i]);
    if (!tool.operand_count)
        VEC_EACH (report, &tool.view.reports) *VEC_PUSH(&nodes) = report;
    if (!nodes.count) tool_fail("no node has reported to this etcd yet");
    if (nodes.count % (size_t)(tool.replica_count + 1))
        tool_fail("%zu nodes do not make groups of a primary and %d replicas", nodes.count,
                  tool.replica_count);
    return nodes;
}

/* If the first node that is named has keys, it starts with every slot, and they are shared out from there. */
static bool edit_create(void) {
    if (*layout->id.text) tool_fail("a cluster exists under %s already", tool.registry.prefix.ptr);
    layout->id = id_random();
    candidates left = list_candidates();
    bool seeded = (tool.operand_count || left.count == 1) && left.items[0]->has_keys;
    for (size_t i = seeded; i < left.count; i++) need_empty(left.items[i]);

    int group_count = (int)left.count / (tool.replica_count + 1);
    for (int group = 0; group < group_count; group++) found_group(take_best(&left, GROUP_NONE));
    for (int n = 0; left.count; n++) join(take_best(&left, n % group_count), n % group_count);
    VEC_FREE(&left);
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        layout->owners[slot] = (int16_t)(seeded ? 0 : slot * group_count / SLOT_COUNT);
    if (seeded) plan_equal_shares(layout, GROUP_NONE);
    return true;
}

static void await_sync(const struct member *member, struct buf *line) {
    if (!line->len && member && member->behind)
        buf_printf(line, "waiting for %s to join its group", tool_name(&member->address));
}

static void creation_progress(struct buf *line) {
    status_of_slots(line);
    VEC_EACH (member, &layout->members) await_sync(member, line);
}

void run_create(void) {
    tool_amend(edit_create);
    tool_await(creation_progress);
    status_print();
}

static bool edit_add(void) {
    tool_need_cluster();
    const struct report *report = tool_spare(tool.operands[0]);
    need_empty(report);
    subject = report->id;
    tool.replica_of ? join(report, tool_member(tool.replica_of)->group) : found_group(report);
    return true;
}

/* A replica cannot sync while its group has no primary, and may have been added to become that. */
static void addition_progress(struct buf *line) {
    const struct member *member = layout_member(layout, subject);
    if (member && (!tool.replica_of || view_has_primary(&tool.view, member->group))) await_sync(member, line);
    /* A primary withdraws its ballot once it takes writes. */
    const struct report *report = view_report(&tool.view, subject);
    if (member && !line->len && !tool.replica_of && report && report->ballot.cast)
        buf_printf(line, "waiting for %s to take office", tool_name(&member->address));
}

void run_add(void) {
    tool_amend(edit_add);
    tool_await(addition_progress);
    printf("%s is %s\n", tool.operands[0],
           tool.replica_of ? "a replica" : "a primary with no slots; rebalance gives it some");
}

/* A replica goes at once. A primary's group goes with it, after its slots have moved out. */
static struct id leaving_group;

static int find_leaving_group(void) {
    VEC_EACH (group, &layout->groups)
        if (id_equal(group->id, leaving_group)) return (int)(group - layout->groups.items);
    return GROUP_NONE;
}

static bool edit_remove_replica(void) {
    struct member *member = tool_member(tool.operands[0]);
    const struct group *group = &layout->groups.items[member->group];
    struct slot_set slots = layout_slots(layout, member->group);
    if (!id_equal(member->id, group->primary)) {
        layout_remove_member(layout, member);
        return true;
    }
    if (slot_set_count(&slots) && !view_has_primary(&tool.view, member->group))
        tool_fail("the group of %s has slots but no primary to move them; see failover --force",
                  tool.operands[0]);
    leaving_group = group->id;
    return false;
}

static bool edit_remove_group(void) {
    int group = find_leaving_group();
    if (group == GROUP_NONE || layout->moves.count) return false;
    if (layout->groups.count == 1) tool_fail("the last group cannot be removed");
    struct slot_set slots = layout_slots(layout, group);
    slot_set_count(&slots) ? (void)plan_equal_shares(layout, group) : layout_remove_group(layout, group);
    return true;
}

static void removal_progress(struct buf *line) {
    int group = find_leaving_group();
    if (layout->moves.count || (group != GROUP_NONE && view_has_primary(&tool.view, group)))
        status_of_slots(line);
}

void run_remove(void) {
    tool_amend(edit_remove_replica);
    while (find_leaving_group() != GROUP_NONE) {
        tool_await(removal_progress);
        tool_amend(edit_remove_group);
    }
    printf("%s %s no longer in the cluster\n", tool.operands[0],
           *leaving_group.text ? "and its replicas are" : "is");
}
