#include "store/pubsub/listener.h"

#include "store/access/monitor.h"
#include "store/engine/desk.h"
#include "store/engine/outlet.h"
#include "store/pubsub/pointer_map.h"
#include "store/pubsub/topic.h"
#include "store/pubsub/tracking.h"

static struct dict by_id;

static void create(struct caller *caller) {
    if (caller->listener) return;
    struct listener *listener = caller->listener = mem_zalloc(sizeof *listener);
    listener->caller = caller;
    caller->listens = true;
    for (int kind = 0; kind < TOPIC_KINDS; kind++) link_init(&listener->subscriptions[kind]);
}

enum verdict listener_admit(struct batch *batch, struct step *step) {
    if (!outlet_is_used_by(OUTLET_PUSHES) && !batch->desk->sender.alone) return ONLY_ALONE;
    create(step->caller); /* Here, so that its own thread never sees the pointer change. */
    return ADMITTED_LAST;
}

struct listener *listener_open(struct caller *caller) {
    if (!outlet_is_used_by(OUTLET_PUSHES)) outlet_use(OUTLET_PUSHES, true);
    create(caller);
    if (!listener_find(caller->id)) pointer_map_add(&by_id, BYTES_OF(caller->id), caller->listener);
    return caller->listener;
}

struct listener *listener_find(uint64_t id) {
    return pointer_map_find(&by_id, BYTES_OF(id));
}

void listeners_each(struct call *c, void (*visit)(struct call *c, struct listener *listener)) {
    for (uint32_t ref = pool_next(&by_id.pool, 0); ref != REF_NONE; ref = pool_next(&by_id.pool, ref + 1))
        visit(c, pointer_in(dict_at(&by_id, ref)));
}

void listener_settle(struct listener *listener) {
    struct caller *caller = listener->caller;
    caller->rules &= ~(1U << RULE_SUBSCRIBED);
    if (caller->resp == 2 && caller_is_subscribed(caller)) caller->rules |= 1U << RULE_SUBSCRIBED;
}

void listener_reset(struct listener *listener) {
    monitor_stop(listener->caller);
    tracking_stop(listener);
    for (int kind = 0; kind < TOPIC_KINDS; kind++) topics_leave_all(listener, kind);
    listener_settle(listener);
}

static void stop_listening(struct call *c) {
    listener_reset(c->caller->listener);
    pointer_map_remove(&by_id, BYTES_OF(c->caller->id));
}

static struct command errand_command = {.name = "leave", .handler = stop_listening, .span = SPAN_EVERYTHING};

void listener_admit_errand(struct caller *caller, struct batch *batch) {
    caller->listens = false;
    batch_admit_internal(batch, caller, &errand_command);
}

void listeners_init(void) {
    command_adopt_internal(&errand_command);
    dict_init(&by_id);
    topics_init();
    tracking_init();
}

ADMISSION_RULE(RULE_SUBSCRIBED) {
    if (flags & CMD_WHILE_SUBSCRIBED || !caller_only_listens(step->caller)) return RULING_ALLOW;
    buf_printf(why,
               "ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are "
               "allowed in this context",
               step->command->name);
    return RULING_REFUSE;
}
