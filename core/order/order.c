#include "core/order/order.h"

#include "core/base/clock.h"
#include "core/config/setting.h"
#include "core/order/run_right.h"

SETTING(guest_part_limit, .name = "guest-part-limit", .type = SETTING_INT, .min = 0, .max = 1 << 20,
        .initial = "1024", .flags = SETTING_LIVE,
        .doc = "The most key look-ups that a thread does on another's idle shard rather than wake that "
               "thread. A slow command counts as many.");

enum { RECORD_BITS = 12 }; /* Two records a sender, and one to start from. */

struct mailbox {
    _Alignas(CACHE_LINE) struct run_right right;
    uint32_t next_slot; /* The holder's. */
    _Alignas(CACHE_LINE) _Atomic(struct part *) *slots;
    struct sender *owner;
};

/* A stamp's contents. Readers may race with its sender's next use of it, but then their compare-and-swap
 * fails. The accesses are relaxed: that same operation orders them. */
struct record {
    _Atomic int64_t time_ms;
    _Atomic uint32_t next_slots[];
};

static struct {
    _Alignas(CACHE_LINE) _Atomic uint64_t latest; /* ticket << RECORD_BITS | record number */
    _Alignas(CACHE_LINE) int shard_count;
    uint32_t slot_mask;
    size_t record_size;
    char *records;
    struct mailbox *mailboxes;
    struct order_hooks hooks;
} order;

#define LOAD(place) atomic_load_explicit(place, memory_order_relaxed)
#define STORE(place, value) atomic_store_explicit(place, value, memory_order_relaxed)

static void *zeroed_lines(size_t size) { return memset(mem_alloc_lines(size), 0, size); }

static struct record *record_of(uint64_t word) {
    return (struct record *)(void *)(order.records + (word & ((1 << RECORD_BITS) - 1)) * order.record_size);
}

void order_init(int shard_count, struct order_hooks hooks) {
    size_t count = (size_t)shard_count, slots = 1;
    while (slots < count * BATCHES_PER_SENDER) slots *= 2;
    order.shard_count = shard_count;
    order.slot_mask = (uint32_t)slots - 1;
    order.hooks = hooks;
    order.record_size =
        (sizeof(struct record) + count * sizeof(uint32_t) + CACHE_LINE - 1) & -(size_t)CACHE_LINE;
    order.records = zeroed_lines((2 * count + 1) * order.record_size);
    order.latest = 2 * count;
    order.mailboxes = zeroed_lines(count * sizeof *order.mailboxes);
    for (size_t i = 0; i < count; i++) order.mailboxes[i].slots = zeroed_lines(slots * sizeof(void *));
}

static void wake_owner(const struct mailbox *mailbox) {
    loop_signal(mailbox->owner->loop, &mailbox->owner->shard_wanted);
}

static bool may_run(const struct sender *runner, const struct mailbox *mailbox, const struct part *part) {
    if (runner == mailbox->owner || runner->alone) return true;
    return runner->node == mailbox->owner->node && part->ticket <= runner->guest_until &&
           part->weight <= (size_t)setting_guest_part_limit.number;
}

static void run_shard(struct sender *runner, int shard) {
    struct mailbox *mailbox = &order.mailboxes[shard];
    if (!run_right_take(&mailbox->right)) return;
    for (uint32_t parts_run = 0;;) {
        _Atomic(struct part *) *slot = &mailbox->slots[mailbox->next_slot & order.slot_mask];
        struct part *part = atomic_load_explicit(slot, memory_order_acquire);
        if (!part) {
            if (run_right_release(&mailbox->right)) return;
            continue;
        }
        /* Even the owner stops now and then, or other senders could keep it from its own sockets. */
        if (!may_run(runner, mailbox, part) || parts_run++ > order.slot_mask) break;
        if (!order.hooks.run(runner, part)) return;
        STORE(slot, NULL); /* Refilled only by a sender that has seen a later part of this shard done. */
        mailbox->next_slot++;
        order.hooks.done(runner, part);
    }
    run_right_drop(&mailbox->right);
    wake_owner(mailbox);
}

static void run_kicked(struct sender *runner) {
    while (runner->kicks.count) run_shard(runner, runner->kicks.items[--runner->kicks.count]);
}

static void run_own_shard(struct signal *signal) {
    struct sender *owner = CONTAINER_OF(signal, struct sender, shard_wanted);
    run_shard(owner, owner->index);
    run_kicked(owner);
}

void order_join(struct sender *sender, int index, int node, struct loop *loop) {
    *sender =
        (struct sender){.index = index, .node = node, .loop = loop, .shard_wanted = {.run = run_own_shard}};
    order.mailboxes[index].owner = sender;
}

uint64_t order_latest_ticket(void) { return atomic_load(&order.latest) >> RECORD_BITS; }

static int64_t time_after(struct record *record) {
    return clock_unix_us_from(LOAD(&record->time_ms) * 1000) / 1000;
}

int64_t order_time_ms(void) {
    int64_t frozen_ms = clock_frozen_ms();
    return frozen_ms ? frozen_ms : time_after(record_of(atomic_load(&order.latest)));
}

bool order_send(struct sender *sender, struct part *const *parts, size_t count, struct stamp *stamp,
                const _Atomic uint64_t *guard, uint64_t guard_seen) {
    /* The other of this sender's records may be the latest stamp. */
    uint64_t number = 2 * (uint64_t)sender->index + sender->stamps_made % 2, ticket;
    struct record *mine = record_of(number);
    uint64_t seen = atomic_load(&order.latest);
    do {
        if (guard && atomic_load((_Atomic uint64_t *)guard) != guard_seen) return false;
        struct record *latest = record_of(seen);
        STORE(&mine->time_ms, time_after(latest));
        for (int i = 0; i < order.shard_count; i++) STORE(&mine->next_slots[i], LOAD(&latest->next_slots[i]));
        for (size_t i = 0; i < count; i++)
            STORE(&mine->next_slots[parts[i]->shard], LOAD(&mine->next_slots[parts[i]->shard]) + 1);
        ticket = (seen >> RECORD_BITS) + 1;
    } while (!atomic_compare_exchange_weak(&order.latest, &seen, ticket << RECORD_BITS | number));
    sender->stamps_made++;
    sender->guest_until = ticket;
    int64_t frozen_ms = clock_frozen_ms();
    *stamp = (struct stamp){ticket, frozen_ms ? frozen_ms : LOAD(&mine->time_ms)};

    for (size_t i = 0; i < count; i++) {
        struct part *part = parts[i];
        struct mailbox *mailbox = &order.mailboxes[part->shard];
        part->ticket = ticket;
        bool mine_to_run = may_run(sender, mailbox, part);
        if (mine_to_run) *VEC_PUSH(&sender->kicks) = part->shard;
        uint32_t slot = (LOAD(&mine->next_slots[part->shard]) - 1) & order.slot_mask;
        atomic_store_explicit(&mailbox->slots[slot], part, memory_order_release);
        if (!mine_to_run) wake_owner(mailbox);
    }
    run_kicked(sender);
    return true;
}

bool meeting_arrive(struct meeting *meeting) { return atomic_fetch_sub(&meeting->awaited, 1) == 1; }

void meeting_adjourn(struct sender *runner, const struct meeting *meeting, const struct part *running) {
    runner->guest_until = MAX(runner->guest_until, running->ticket);
    for (int i = 0; i < meeting->member_count; i++) {
        int shard = meeting->members[i];
        if (shard == running->shard) continue;
        run_right_drop(&order.mailboxes[shard].right);
        *VEC_PUSH(&runner->kicks) = shard;
    }
}
