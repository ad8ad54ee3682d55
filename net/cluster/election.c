#include "net/cluster/election.h"

enum { MERITS = 5 };

static bool is_intact(const struct member *member, const struct report *report) {
    return report->ballot.intact && !member->behind;
}

/* Most important first. Keys count only after a restart, which is what can lose them all. */
static void list_merits(const struct group *group, const struct member *member, const struct report *report,
                        int64_t merits[MERITS]) {
    merits[0] = is_intact(member, report);
    merits[1] = is_intact(member, report) || report->has_keys;
    merits[2] = report->ballot.data_term;
    merits[3] = report->ballot.offset;
    merits[4] = id_equal(member->id, group->primary);
}

static bool outranks(const int64_t *merits, const int64_t *others) {
    for (int i = 0; i < MERITS; i++)
        if (merits[i] != others[i]) return merits[i] > others[i];
    return false;
}

const struct member *election_winner(const struct view *view, int group_index, bool patience_spent) {
    const struct group *group = &view->layout.groups.items[group_index];
    if (group->forced && *group->successor.text) return layout_member(&view->layout, group->successor);

    const struct member *best = NULL;
    int64_t best_merits[MERITS] = {0}, merits[MERITS];
    bool any_absent = false, absent_may_be_better = false;
    VEC_EACH (member, &view->layout.members) {
        if (member->group != group_index) continue;
        const struct report *report = view_report(view, member->id);
        if (!report || !report->ballot.cast || report->ballot.term != group->term) {
            if (report && !patience_spent) return NULL;
            any_absent = true;
            absent_may_be_better |= !member->behind;
            continue;
        }
        list_merits(group, member, report, merits);
        if (best && !outranks(merits, best_merits)) continue;
        best = member;
        memcpy(best_merits, merits, sizeof merits);
    }
    if (!best || !any_absent) return best;
    const struct report *report = view_report(view, best->id);
    if (is_intact(best, report)) return best;
    return absent_may_be_better || !report->has_keys ? NULL : best;
}
