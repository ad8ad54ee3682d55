#include "store/engine/parcel.h"

#include "store/access/monitor.h"

static void on_arrival(struct task *task) {
    struct parcel *parcel = CONTAINER_OF(task, struct parcel, arrival);
    link_append(&parcel->caller.desk->parcels, &parcel->queued);
}

void parcel_post(struct parcel *parcel, struct desk *desk) {
    parcel->caller.desk = desk;
    parcel->arrival.run = on_arrival;
    loop_post(desk->sender.loop, &parcel->arrival);
}

void parcel_admit_next(struct desk *desk, struct batch *batch) {
    struct parcel *parcel = CONTAINER_OF(desk->parcels.next, struct parcel, queued);
    link_remove(&parcel->queued);
    VEC_EACH (item, &parcel->items) {
        struct step *step = batch_admit_internal(batch, &parcel->caller, item->command);
        step->argv = item->argv;
        step->argc = item->argc;
        step->db_index = (uint16_t)item->db_index;
        if (UNLIKELY(monitor_is_on())) monitor_admit_line(batch, batch->steps.count - 1);
    }
    batch_end_share(batch, &parcel->caller);
    batch->for_owners = true;
}
