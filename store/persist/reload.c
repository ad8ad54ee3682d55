#include "store/persist/reload.h"

#include "core/base/log.h"
#include "core/order/gate.h"
#include "store/persist/loading.h"

static void begin(void *context) {
    struct reload *reload = context;
    reload->began = !(reload->unwanted && *reload->unwanted) && loading_begin();
}

static void end(void *position) { loading_end(position); }

static bool keeps_data(const struct reload *reload) {
    return reload->file && reload->file->ground != FEED_INTO_EMPTY;
}

/* False if what is in memory cannot stay. */
static bool load_file(struct reload *reload) {
    struct position stated = {0};
    feed_expect(reload->file->bytes.len);
    if (!feed_rdb(reload->file, &stated, &reload->error) && !keeps_data(reload)) return false;
    reload->position.db_index = stated.db_index;
    int error = loading_keep_data();
    if (error) buf_printf(&reload->error, "Cannot start a new log: %s", strerrordesc_np(error));
    return !error;
}

static void replace_data(struct reload *reload) {
    if (!keeps_data(reload)) feed_clear();
    if (reload->file) {
        if (load_file(reload)) return;
        log_warning("%s. Going back to the data on disk.", reload->error.ptr);
        feed_clear();
    }
    loading_read_own_files(&reload->position);
}

static void run(struct errand *errand, const atomic_bool *cancel) {
    (void)cancel;
    struct reload *reload = CONTAINER_OF(errand, struct reload, errand);
    gate_run_and_wait(begin, reload);
    if (reload->began) {
        replace_data(reload);
        gate_run_and_wait(end, &reload->position);
    } else {
        buf_printf(&reload->error, "the load was called off");
    }
    sem_post(&reload->done);
}

void reload_start(struct reload *reload) {
    sem_init(&reload->done, 0, 0);
    reload->errand = (struct errand){run, .is_urgent = true};
    steward_send_on(&reload->errand);
}
