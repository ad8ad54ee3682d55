#include "net/cluster/election.h"
#include "net/cluster/record.h"
#include "tests/unit/seeded.h"

enum { MEMBER_COUNT = 3, TERM = 7, NOBODY = -1 };

/* One group, whose first member's office has lapsed. */
static struct view vacant_group(void) {
    struct view view;
    view_init(&view);
    view.layout.id = id_random();
    for (int i = 0; i < MEMBER_COUNT; i++)
        *VEC_PUSH(&view.layout.members) = (struct member){id_random(), {"192.0.2.1", "", 7000 + i}};
    *VEC_PUSH(&view.layout.groups) =
        (struct group){id_random(), view.layout.members.items[0].id, TERM, .lease = 1};
    return view;
}

static void vote(struct view *view, int member, bool intact, bool has_keys, int64_t data_term,
                 int64_t offset) {
    *VEC_PUSH(&view->reports) = (struct report){.id = view->layout.members.items[member].id,
                                                .lease = 2 + member,
                                                .has_keys = has_keys,
                                                .ballot = {true, TERM, intact, data_term, offset}};
}

static int winner(const struct view *view, bool patience_spent) {
    const struct member *member = election_winner(view, 0, patience_spent);
    return member ? (int)(member - view->layout.members.items) : NOBODY;
}

static void the_furthest_intact_member_wins_once_the_living_have_voted(void **state) {
    (void)state;
    struct view view = vacant_group();
    vote(&view, 1, true, true, TERM, 100);
    vote(&view, 2, true, false, TERM, 200);
    assert_int_equal(winner(&view, false), 2);
    vote(&view, 0, false, true, TERM, 300);
    assert_int_equal(winner(&view, false), 2);
    view.reports.items[1].ballot.term = TERM - 1;
    assert_int_equal(winner(&view, false), NOBODY);
    assert_int_equal(winner(&view, true), 1);
    view_clear(&view);
}

static void restarted_members_wait_for_all_that_may_be_better(void **state) {
    (void)state;
    struct view view = vacant_group();
    vote(&view, 0, false, true, TERM, 100);
    vote(&view, 1, false, true, TERM, 100);
    assert_int_equal(winner(&view, true), NOBODY);
    view.layout.members.items[2].behind = true;
    assert_int_equal(winner(&view, true), 0);
    view.reports.items[0].has_keys = false;
    assert_int_equal(winner(&view, true), 1);
    view.reports.items[1].has_keys = false;
    assert_int_equal(winner(&view, true), NOBODY);
    vote(&view, 2, true, true, TERM - 1, 5);
    assert_int_equal(winner(&view, true), 2);
    view_clear(&view);
}

static void a_layout_survives_its_record_and_no_field_may_be_missing(void **state) {
    (void)state;
    struct view view = vacant_group(), read;
    struct layout *layout = &view.layout;
    layout->members.items[2].group = 1;
    *VEC_PUSH(&layout->groups) = (struct group){id_random(), layout->members.items[2].id, .lease = INT64_MAX};
    *VEC_PUSH(&layout->moves) = (struct move){.to = 1, .phase = MOVE_CLOSED, .offset = 5};
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        layout->owners[slot] = (int16_t)random_below(2);
        if (!layout->owners[slot] && random_below(2)) slot_set_add(&layout->moves.items->slots, slot);
    }
    json_t *record = record_of_layout(layout);
    view_init(&read);
    assert_true(record_read_layout(record, &read.layout));
    assert_memory_equal(read.layout.owners, layout->owners, sizeof layout->owners);
    json_t *again = record_of_layout(&read.layout);
    assert_true(json_equal(record, again));
    json_decref(again);

    const char *lists[] = {"groups", "members", "moves"}, *field;
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        json_t *value;
        json_object_foreach(json_array_get(json_object_get(record, lists[i]), 0), field, value) {
            json_t *damaged = json_deep_copy(record);
            json_object_del(json_array_get(json_object_get(damaged, lists[i]), 0), field);
            view_clear(&read);
            assert_false(record_read_layout(damaged, &read.layout));
            json_decref(damaged);
        }
    }
    json_decref(record);
    view_clear(&read);
    view_clear(&view);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_furthest_intact_member_wins_once_the_living_have_voted),
        cmocka_unit_test(restarted_members_wait_for_all_that_may_be_better),
        cmocka_unit_test(a_layout_survives_its_record_and_no_field_may_be_missing),
    };
    return cmocka_run_group_tests(tests, seed_tests, NULL);
}
