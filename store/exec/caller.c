#include "store/exec/caller.h"

#include "store/access/auth.h"
#include "store/blocking/waiter.h"
#include "store/engine/hold.h"
#include "store/engine/transaction.h"
#include "store/pubsub/listener.h"

static _Atomic uint64_t latest_id;

uint64_t caller_new_id(void) { return atomic_fetch_add(&latest_id, 1) + 1; }

void caller_init(struct caller *caller, struct desk *desk, const struct caller_hooks *hooks) {
    *caller = (struct caller){.hooks = hooks, .desk = desk, .id = caller_new_id()};
    caller_reset(caller);
}

void caller_reset(struct caller *caller) {
    caller->db_index = 0;
    caller->resp = 2;
    caller->reply_mode = REPLY_ON;
    auth_reset(caller);
    caller->no_touch = caller->no_evict = caller->reads_replicas = false;
    buf_free(&caller->name);
}

void caller_free(struct caller *caller) {
    hold_forget(caller);
    desk_end_sleep(caller);

    transaction_free(&caller->transaction);
    output_free(&caller->replies);
    mem_free(caller->listener);
    buf_free(&caller->name);
    buf_free(&caller->library_name);
    buf_free(&caller->library_version);
}

bool caller_has_errand(const struct caller *caller) {
    if (caller->waiter) return waiter_has_errand(caller->waiter);
    return caller->gone && (caller->transaction.watches || caller->listens);
}

void caller_admit_errand(struct caller *caller, struct batch *batch) {
    if (caller->waiter)
        waiter_admit_errand(caller->waiter, batch);
    else if (caller->listens)
        listener_admit_errand(caller, batch);
    else
        transaction_admit_cleanup(caller, batch);
}
