#include "store/engine/conveyor.h"

#include "core/base/log.h"
#include "store/engine/hold.h"
#include "store/keyspace/shard.h"

enum { SHIPMENTS_PER_SHARD = 2, KEPT_SOURCE_BYTES_MAX = 1 << 20, KEPT_ITEMS_MAX = 64 << 10 };

static struct shipment *shipment_of(const struct caller *caller) {
    return CONTAINER_OF(caller, struct shipment, parcel.caller);
}

static struct shipment *shipment_at(const struct link *link) {
    return CONTAINER_OF(link, struct shipment, in_line);
}

static void on_failed(const struct call *c, const char *error) {
    struct conveyor *conveyor = shipment_of(c->caller)->conveyor;
    /* Older versions of Redis go on using, and logging, a damaged HyperLogLog that newer ones refuse. */
    if (strncmp(error, "INVALIDOBJ", strlen("INVALIDOBJ")) == 0 ||
        (conveyor->excuses && conveyor->excuses(c->command))) {
        log_warning("Skipping a replayed %s: %s", c->command->name, error);
        return;
    }
    pthread_mutex_lock(&conveyor->lock);
    if (!conveyor->fault.len) {
        if (c->command->id < command_count()) buf_printf(&conveyor->fault, "%s: ", c->command->name);
        buf_printf(&conveyor->fault, "%s", error);
        conveyor->fault_at = c->argv[0].ptr;
        conveyor->stopped = true;
        if (conveyor->faulted) conveyor->faulted(conveyor);
    }
    pthread_mutex_unlock(&conveyor->lock);
}

/* Batches that share no shard may come back in any order. */
static void move_line_on(struct conveyor *conveyor) {
    LINK_EACH (link, &conveyor->out) {
        struct shipment *shipment = shipment_at(link);
        if (!shipment->has_run) return;
        bool counts = !shipment->parcel.was_left_out;
        if (counts && !shipment->is_reported && conveyor->applied) conveyor->applied(shipment);
        shipment->is_reported = true;
        if (!shipment->is_logged || link != conveyor->out.next) continue;
        if (counts) conveyor->progress.source_bytes += (int64_t)shipment->source_len;
        conveyor->progress.mark = MAX(conveyor->progress.mark, shipment->parcel.caller.wrote_mark);
        link_remove(link);
        link_append(&conveyor->spares, link);
        conveyor->out_count--;
        pthread_cond_signal(&conveyor->returned);
    }
}

/* It waits for the log as any caller does, with one byte for a reply. */
static void attend(struct caller *caller) {
    struct shipment *shipment = shipment_of(caller);
    struct conveyor *conveyor = shipment->conveyor;
    if (!caller->replies.len && caller->wrote_mark) {
        output_raw(&caller->replies, STR("+"));
        hold_replies(caller, 0, caller->wrote_mark);
    }
    if (!caller->hold_count) output_free(&caller->replies);
    pthread_mutex_lock(&conveyor->lock);
    shipment->has_run = true;
    shipment->is_logged = !caller->hold_count;
    move_line_on(conveyor);
    pthread_mutex_unlock(&conveyor->lock);
}

void conveyor_init(struct conveyor *conveyor) {
    pthread_mutex_init(&conveyor->lock, NULL);
    pthread_cond_init(&conveyor->returned, NULL);
    link_init(&conveyor->out);
    link_init(&conveyor->spares);
}

static struct shipment *take_spare(struct conveyor *conveyor) {
    pthread_mutex_lock(&conveyor->lock);
    while (conveyor->out_count > SHIPMENTS_PER_SHARD * shard_count)
        pthread_cond_wait(&conveyor->returned, &conveyor->lock);
    struct link *spare = link_alone(&conveyor->spares) ? NULL : conveyor->spares.prev;
    if (spare) link_remove(spare);
    pthread_mutex_unlock(&conveyor->lock);
    return spare ? shipment_at(spare) : mem_zalloc(sizeof(struct shipment));
}

struct shipment *conveyor_open(struct conveyor *conveyor) {
    static const struct caller_hooks hooks = {.attend = attend, .failed = on_failed};
    if (LIKELY(conveyor->open)) return conveyor->open;
    struct shipment *shipment = take_spare(conveyor);
    shipment->parcel.caller =
        (struct caller){.hooks = &hooks, .resp = 2, .authenticated = true, .replays = true};
    shipment->parcel.items.count = shipment->source.len = shipment->source_len = 0;
    shipment->parcel.unwanted = &conveyor->stopped;
    shipment->conveyor = conveyor;
    shipment->has_run = shipment->is_reported = shipment->is_logged = false;
    if (shipment->source.capacity > KEPT_SOURCE_BYTES_MAX) buf_free(&shipment->source);
    if (shipment->parcel.items.capacity > KEPT_ITEMS_MAX) VEC_FREE(&shipment->parcel.items);
    arena_reset(&shipment->arena);
    return conveyor->open = shipment;
}

void conveyor_ship(struct conveyor *conveyor) {
    struct shipment *shipment = conveyor_open(conveyor);
    conveyor->open = NULL;
    pthread_mutex_lock(&conveyor->lock);
    link_append(&conveyor->out, &shipment->in_line);
    conveyor->out_count++;
    pthread_mutex_unlock(&conveyor->lock);
    if (!conveyor->in_order) conveyor->next_desk = (conveyor->next_desk + 1) % shard_count;
    parcel_post(&shipment->parcel, desks[conveyor->next_desk]);
}

bool conveyor_drain(struct conveyor *conveyor) {
    pthread_mutex_lock(&conveyor->lock);
    while (conveyor->out_count) pthread_cond_wait(&conveyor->returned, &conveyor->lock);
    pthread_mutex_unlock(&conveyor->lock);
    return !conveyor->fault.len;
}

struct conveyor_progress conveyor_progress(struct conveyor *conveyor) {
    pthread_mutex_lock(&conveyor->lock);
    struct conveyor_progress progress = conveyor->progress;
    pthread_mutex_unlock(&conveyor->lock);
    return progress;
}

void conveyor_free(struct conveyor *conveyor) {
    conveyor_drain(conveyor);
    if (conveyor->open) link_append(&conveyor->spares, &conveyor->open->in_line);
    LINK_EACH (link, &conveyor->spares) {
        struct shipment *shipment = shipment_at(link);
        VEC_FREE(&shipment->parcel.items);
        arena_free(&shipment->arena);
        buf_free(&shipment->source);
        mem_free(shipment);
    }
    buf_free(&conveyor->fault);
    pthread_mutex_destroy(&conveyor->lock);
    pthread_cond_destroy(&conveyor->returned);
}

/* A step's command is looked at until its batch has ended, which is before the conveyor is drained. */
void conveyor_run_on_all_shards(void (*handler)(struct call *c), const atomic_bool *unwanted) {
    struct command command = {.name = "internal", .handler = handler, .span = SPAN_EVERYTHING};
    command_adopt_internal(&command);
    struct conveyor conveyor = {.in_order = true};
    conveyor_init(&conveyor);
    struct shipment *shipment = conveyor_open(&conveyor);
    shipment->parcel.unwanted = unwanted;
    shipment_add(shipment, (struct parcel_item){&command, &STR(""), 1});
    conveyor_ship(&conveyor);
    conveyor_free(&conveyor);
}

const struct command *command_to_replay(const struct str *argv, int argc) {
    const struct command *command = command_named(argv, argc);
    /* A read too, since PFCOUNT is logged when it stores its count. */
    bool fits = command && command->flags & (CMD_WRITE | CMD_MAY_WRITE | CMD_READONLY) &&
                command->span != SPAN_ALONE && command_arity_fits(command, argc);
    return fits ? command : NULL;
}

bool command_defines(const struct command *command) {
    return command->flags & CMD_WRITE && command->acl & (ACL_SCRIPTING | ACL_SEARCH) &&
           !command->keys[0].flags;
}
