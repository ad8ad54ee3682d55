/* The shards' side of blocking: who waits on which key, and serving them in place. */
#include "store/access/guard.h"
#include "store/blocking/filter.h"
#include "store/blocking/waiter.h"
#include "store/cluster/routes.h"
#include "store/engine/desk.h"
#include "store/exec/args.h"
#include "store/exec/reply.h"
#include "store/keyspace/custody.h"

enum { HELD_RETRY_MS = 10 };

struct wait_queue {
    struct link waiters;
    struct db *db;
    uint64_t hash;
    size_t loss_waiters; /* How many wake when the key is deleted. */
    bool written;        /* It is in a lane's list, and must stay until that is served. */
    size_t len;
    char name[];
};

static struct str name_of(const struct wait_queue *queue) { return (struct str){queue->name, queue->len}; }

static struct wait_queue *queue_in(struct dict_item item) {
    struct wait_queue *queue = NULL;
    if (item.ref != REF_NONE) memcpy(&queue, item.value, sizeof(void *));
    return queue;
}

static struct wait_queue *open_queue(const struct key *key) {
    bool added;
    struct dict_item item = dict_put(&key->db->awaited, key->name, key->hash, sizeof(void *), &added);
    if (!added) return queue_in(item);
    struct wait_queue *queue = mem_alloc(sizeof *queue + key->name.len);
    *queue = (struct wait_queue){.db = key->db, .hash = key->hash, .len = key->name.len};
    link_init(&queue->waiters);
    counter_add(&key->db->shard->awaited_count, 1);
    memcpy(queue->name, key->name.ptr, key->name.len);
    memcpy(item.value, &queue, sizeof(void *));
    return queue;
}

static void close_if_unused(struct wait_queue *queue) {
    if (queue->written || !link_alone(&queue->waiters)) return;
    dict_remove(&queue->db->awaited, name_of(queue), queue->hash);
    counter_add(&queue->db->shard->awaited_count, -1);
    mem_free(queue);
}

static void enqueue(struct call *c, struct waiter *waiter) {
    for (int i = 0; i < waiter->key_count; i++) {
        struct key key = call_key(c, waiter->first_key + i);
        struct wait_queue *queue = open_queue(&key);
        bool repeated = !link_alone(&queue->waiters) &&
                        CONTAINER_OF(queue->waiters.prev, struct wait_link, link)->waiter == waiter;
        waiter->links[i] = (struct wait_link){.queue = repeated ? NULL : queue, .waiter = waiter};
        if (repeated) continue;
        link_append(&queue->waiters, &waiter->links[i].link);
        if (waiter->wakes_on_loss && !queue->loss_waiters++)
            counter_add(&key.db->shard->loss_awaited_count, 1);
    }
}

static void finish(struct call *c, struct waiter *waiter, size_t earlier_pushes) {
    for (struct wait_link *link = waiter->links; link < waiter->links + waiter->key_count; link++) {
        if (!link->queue) continue;
        link_remove(&link->link);
        if (waiter->wakes_on_loss && !--link->queue->loss_waiters)
            counter_add(&link->queue->db->shard->loss_awaited_count, -1);
        close_if_unused(link->queue);
    }
    waiter->finished = true;
    if (waiter->step.caller->listener && !waiter->step.muted)
        push_late_reply(c, waiter->step.caller, &waiter->reply, earlier_pushes);
    waiter_notify(c, waiter);
}

void call_block(struct call *c, const struct block_spec *spec) {
    if (c->serving) {
        c->waits_on = true;
        int64_t before_ms = atomic_exchange(&c->serving->retry_at_ms, spec->retry_at_ms);
        bool sooner = spec->retry_at_ms && (!before_ms || spec->retry_at_ms < before_ms);
        if (sooner && c->serving->woken_by) waiter_notify(c, c->serving); /* Its timer has to move. */
        return;
    }
    if (c->nested || c->caller->replays) {
        spec->null_bulk_if_nested ? reply_null(c) : reply_null_array(c);
        return;
    }
    const struct str *argv = spec->argv ? spec->argv : c->argv;
    size_t head_size = sizeof(struct waiter) + (size_t)spec->key_count * sizeof(struct wait_link);
    struct waiter *waiter = mem_alloc(head_size + args_copy_size(argv, c->argc));
    *waiter = (struct waiter){.step = *c->step,
                              .loop = c->caller->desk->sender.loop,
                              .kind = spec->kind,
                              .wakes_on_loss = spec->wakes_on_loss,
                              .minds_hang_up = spec->minds_hang_up,
                              .first_key = spec->first_key,
                              .key_count = spec->key_count,
                              .timeout_us = spec->timeout_us,
                              .retry_at_ms = spec->retry_at_ms,
                              .holders = 1,
                              .reply.bounded = true};
    waiter->step.argv = args_copy((char *)waiter + head_size, argv, c->argc);
    waiter_filter_enter(c->step, &waiter->filtered);
    enqueue(c, waiter);
    c->caller->waiter = waiter;
}

bool call_waiter_has_left(const struct call *c) { return c->serving && c->caller->hooks->hung_up(c->caller); }

static void note_queue(struct call *c, struct wait_queue *queue) {
    if (!queue || queue->written) return;
    queue->written = c->followed_up = true;
    *VEC_PUSH(&c->lane->written_queues) = queue;
}

void waiters_note_written(const struct key *key) {
    note_queue(key->call, queue_in(dict_find(&key->db->awaited, key->name, key->hash)));
}

void waiters_note_all_written(struct call *c, struct db *db) {
    const struct pool *pool = &db->awaited.pool;
    for (uint32_t ref = pool_next(pool, 0); ref != REF_NONE; ref = pool_next(pool, ref + 1))
        note_queue(c, queue_in(dict_at(&db->awaited, ref)));
}

static struct call call_for(const struct call *c, struct waiter *waiter) {
    struct call inner = *c;
    call_begin_step(&inner, &waiter->step);
    inner.out = &waiter->reply;
    inner.serving = waiter;
    inner.tracks = waiter->step.tracks;
    inner.hashed_arg = -1;
    inner.nested = inner.waits_on = false;
    return inner;
}

static void run_again(struct call *c, struct waiter *waiter, int woken_by) {
    struct call inner = call_for(c, waiter);
    /* Its own thread is about to notice, and will end the wait. */
    if (!waiter->minds_hang_up && call_waiter_has_left(&inner)) return;
    if (routes.enabled && routes_dismiss_waiter(c, waiter)) return;
    /* Time alone can give this one something to write, with no admitted write behind it. */
    if (UNLIKELY(waiter->retry_at_ms) && (data_stands_still() || routes_hold_waiter(waiter))) {
        waiter->retry_at_ms = c->now_ms + HELD_RETRY_MS;
        if (woken_by) waiter_notify(c, waiter);
        return;
    }
    waiter->woken_by = woken_by;
    size_t earlier_pushes = c->lane->pushes.count;
    if (!caller_is_restricted(inner.caller) || guard_allows_waiter(&inner)) call_invoke(&inner);
    call_mend_overflow(&inner);
    c->followed_up = true;
    if (!inner.waits_on) finish(c, waiter, earlier_pushes);
}

void waiter_retry(struct call *c, struct waiter *waiter) {
    if (!waiter->finished) run_again(c, waiter, 0);
}

bool waiter_give_up(struct call *c, struct waiter *waiter, const char *error) {
    if (waiter->finished) return false;
    struct call inner = call_for(c, waiter);
    error ? reply_error(&inner, error) : reply_null_array(&inner);
    finish(c, waiter, c->lane->pushes.count);
    return true;
}

static bool all_in_hand(const struct call *c, const struct waiter *waiter) {
    if (!waiter->filtered.hashes.count) return true;
    return c->meeting && c->meeting->member_count == shard_count;
}

static void serve_queue(struct call *c, struct wait_queue *queue) {
    LINK_EACH (link, &queue->waiters) {
        const struct wait_link *place = CONTAINER_OF(link, struct wait_link, link);
        struct waiter *waiter = place->waiter;
        const struct entry *entry = db_find_raw(queue->db, name_of(queue), queue->hash);
        if (!entry && !queue->loss_waiters) return;
        if (!waiter->wakes_on_loss && !(entry && entry->kind == waiter->kind)) continue;
        if (all_in_hand(c, waiter))
            run_again(c, waiter, waiter->first_key + (int)(place - waiter->links));
        else /* Only an expiry gets here: planning gives any write to this key every shard. */
            waiter_notify(c, waiter);
    }
}

void waiters_serve(struct call *c) {
    struct lane *lane = c->lane;
    /* The step may have outlasted a deadline. If it ran alone, no later step has been given a time yet. */
    if (UNLIKELY(lane->batch->desk->sender.alone)) c->now_ms = order_time_ms();
    for (size_t i = 0; i < lane->written_queues.count; i++) { /* Serving may add more. */
        struct wait_queue *queue = lane->written_queues.items[i];
        serve_queue(c, queue);
        queue->written = false;
        close_if_unused(queue);
    }
    lane->written_queues.count = 0;
}

/* A queue that counts as written stays while its waiters leave. */
void waiters_each(struct call *c, void (*visit)(struct call *c, struct waiter *waiter, const char *text),
                  const char *text) {
    for (struct shard *shard = shards; shard < shards + shard_count; shard++)
        for (int index = 0; index < db_count(); index++) waiters_note_all_written(c, &shard->dbs[index]);
    VEC_EACH (queue, &c->lane->written_queues)
        LINK_EACH (link, &(*queue)->waiters)
            visit(c, CONTAINER_OF(link, struct wait_link, link)->waiter, text);
}

static void give_up(struct call *c, struct waiter *waiter, const char *error) {
    waiter_give_up(c, waiter, error);
}

void waiters_give_up_all(struct call *c, const char *error) { waiters_each(c, give_up, error); }
