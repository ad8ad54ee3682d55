#include "store/engine/parcel.h"

#include "store/access/monitor.h"
#include "store/engine/admit.h"

/* From here on it is worth waking the shards' own threads. */
enum { ITEMS_FOR_OWNERS = 512 };

/* One step, so that no waiter is served between its commands, and the journal keeps them together. */
static void run_transaction(struct call *c) {
    const struct bundle *bundle = c->step->bundle;
    for (size_t i = 0; i < bundle->child_count; i++) {
        call_nested(c, &bundle->children[i]);
        if (UNLIKELY(monitor_is_on())) monitor_after_nested(c, &bundle->children[i]);
    }
}

static struct command transaction_command = {.name = "transaction", .handler = run_transaction};

void parcels_init(void) { command_adopt_internal(&transaction_command); }

static void on_arrival(struct task *task) {
    struct parcel *parcel = CONTAINER_OF(task, struct parcel, arrival);
    link_append(&parcel->caller.desk->parcels, &parcel->queued);
}

void parcel_post(struct parcel *parcel, struct desk *desk) {
    parcel->caller.desk = desk;
    parcel->arrival.run = on_arrival;
    loop_post(desk->sender.loop, &parcel->arrival);
}

static void fill_step(struct step *step, const struct parcel_item *item) {
    step->command = item->command;
    step->argv = item->argv;
    step->argc = item->argc;
    step->db_index = (uint16_t)item->db_index;
}

static void bundle_transaction(struct batch *batch, struct step *step, const struct parcel_item *item) {
    struct step *children = arena_alloc(&batch->arena, (size_t)item->argc * sizeof *children);
    step->db_index = (uint16_t)item->db_index;
    for (int i = 0; i < item->argc; i++) {
        children[i] = *step;
        fill_step(&children[i], &item[1 + i]);
    }
    struct bundle *bundle = step_bundle(batch, step);
    bundle->children = children;
    bundle->child_count = (size_t)item->argc;
}

void parcel_admit_next(struct desk *desk, struct batch *batch) {
    struct parcel *parcel = CONTAINER_OF(desk->parcels.next, struct parcel, queued);
    link_remove(&parcel->queued);
    parcel->was_left_out = parcel->unwanted && *parcel->unwanted;
    if (parcel->was_left_out || !parcel->items.count) return parcel->caller.hooks->attend(&parcel->caller);

    struct admission admission;
    admission_begin(&admission, &parcel->caller);
    admission.model.command = &transaction_command;
    admission.model.muted = true;
    VEC_EACH (item, &parcel->items) {
        struct step *step = VEC_PUSH(&batch->steps);
        *step = admission.model;
        if (LIKELY(item->command)) {
            fill_step(step, item);
        } else {
            bundle_transaction(batch, step, item);
            item += item->argc;
        }
        if (UNLIKELY(monitor_is_on())) monitor_admit_line(batch, batch->steps.count - 1);
    }
    batch_end_share(batch, &parcel->caller);
    batch->for_owners = parcel->items.count >= ITEMS_FOR_OWNERS;
}
