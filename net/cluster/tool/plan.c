#include <stdlib.h>

#include "net/cluster/tool/tool.h"

struct holding {
    int group, count, surplus;
};

static int fullest_first(const void *first, const void *second) {
    const struct holding *a = first, *b = second;
    return a->count != b->count ? b->count - a->count : a->group - b->group;
}

/* The odd slots stay with those that have the most, so they need not move. */
static struct holding *list_holdings(const struct layout *layout, int leaving) {
    size_t count = layout->groups.count;
    struct holding *holdings = mem_zalloc(count * sizeof *holdings);
    for (size_t i = 0; i < count; i++) holdings[i].group = (int)i;
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        if (layout->owners[slot] != GROUP_NONE) holdings[layout->owners[slot]].count++;
    qsort(holdings, count, sizeof *holdings, fullest_first);
    int sharers = (int)count - (leaving != GROUP_NONE), odd = SLOT_COUNT % sharers;
    for (struct holding *holding = holdings; holding < holdings + count; holding++)
        holding->surplus =
            holding->count - (holding->group == leaving ? 0 : SLOT_COUNT / sharers + (odd-- > 0));
    return holdings;
}

/* The giver's highest slots, below *end. */
static void plan_move(struct layout *layout, struct holding *giver, struct holding *taker, int *end) {
    struct move *move = VEC_PUSH(&layout->moves);
    *move = (struct move){.id = id_random(), .from = giver->group, .to = taker->group};
    while (giver->surplus > 0 && taker->surplus < 0) {
        if (layout->owners[--*end] != giver->group) continue;
        slot_set_add(&move->slots, *end);
        giver->surplus--;
        taker->surplus++;
    }
}

bool plan_equal_shares(struct layout *layout, int leaving) {
    struct holding *holdings = list_holdings(layout, leaving);
    size_t count = layout->groups.count;
    for (size_t giver = 0; giver < count; giver++)
        for (int taker = (int)count - 1, end = SLOT_COUNT; taker >= 0; taker--)
            if (holdings[giver].surplus > 0 && holdings[taker].surplus < 0)
                plan_move(layout, &holdings[giver], &holdings[taker], &end);
    mem_free(holdings);
    return layout->moves.count;
}
