#include "store/engine/push.h"

#include "store/engine/hold.h"
#include "store/engine/push_list.h"
#include "store/keyspace/shard.h"

enum {
    /* From this length on, recipients share one copy of a run (bench/run: PUBLISH to 1,000 subscribers). */
    SHARED_LEN_MIN = 2048,
    /* With this much of a desk's mail undelivered, each further piece counts as a batch still in flight. */
    BACKLOG_MAX = 32,
};

/* Consecutive pushes to the same recipients, with no listener's reply between them. */
struct run {
    const struct audience *audience;
    struct caller *caller;
    const struct desk *desk; /* The caller's. No other may look at the caller, which may be freed by then. */
    size_t step;
    size_t start[2], end[2];
    bool is_reply;
};

struct delivery {
    struct task task;
    struct mail *mail;
    struct desk *desk; /* NULL if it has no recipient. */
};

struct mail {
    atomic_int holders;
    uint64_t mark;
    struct output text[2]; /* The second is for audiences' RESP3 speakers. */
    VEC(struct run) runs;
    VEC(struct audience *) audiences;

    struct desk *origin;
    size_t next_run; /* The origin's. */
    bool counts_as_batch;
    struct task delivered;
    struct delivery deliveries[]; /* By desk. */
};

static int desk_of(const struct caller *caller) { return caller->desk->sender.index; }

struct audience *audience_new(struct caller *const *callers, size_t count) {
    size_t head_size = sizeof(struct audience) + count * sizeof(struct recipient);
    struct audience *audience = mem_zalloc(head_size + ((size_t)shard_count + 1) * sizeof(uint32_t));
    uint32_t *by_desk = audience->by_desk = (uint32_t *)(void *)((char *)audience + head_size);
    atomic_init(&audience->holders, 1);
    for (size_t i = 0; i < count; i++) by_desk[desk_of(callers[i])]++;
    for (int desk = 0; desk < shard_count; desk++) by_desk[desk + 1] += by_desk[desk];
    while (count--) {
        struct caller *caller = callers[count];
        audience->recipients[--by_desk[desk_of(caller)]] = (struct recipient){caller, caller->resp};
        audience->speaks[caller->resp == 3] = true;
    }
    return audience;
}

void audience_release(struct audience *audience) {
    if (audience && atomic_fetch_sub(&audience->holders, 1) == 1) mem_free(audience);
}

static struct output *begin_push(struct lane *lane, struct push push) {
    push.start = lane->push_text.len;
    push.result = (uint32_t)lane->results.count;
    *VEC_PUSH(&lane->pushes) = push;
    return &lane->push_text;
}

struct output *push_to_caller(struct call *c, struct caller *caller) {
    return begin_push(c->lane, (struct push){.caller = caller});
}

struct output *push_to_audience(struct call *c, struct audience *audience) {
    struct lane *lane = c->lane;
    bool held = lane->pushes.count && lane->pushes.items[lane->pushes.count - 1].audience == audience;
    if (!held) atomic_fetch_add(&audience->holders, 1);
    return begin_push(lane, (struct push){.audience = audience, .holds_audience = !held});
}

struct output *push_to_list(struct call *c, struct caller *caller, const void *list, struct str head) {
    struct output *out =
        begin_push(c->lane, (struct push){.caller = caller, .list = list, .head_len = (uint16_t)head.len});
    output_raw(out, head);
    output_raw(out, PUSH_LIST_OF_ONE);
    return out;
}

void push_late_reply(struct call *c, struct caller *caller, struct output *reply, size_t place) {
    struct lane *lane = c->lane;
    begin_push(lane, (struct push){.caller = caller, .is_reply = true});
    struct push *pushes = lane->pushes.items, late = pushes[lane->pushes.count - 1];
    late.start = pushes[place].start;
    size_t len = output_size(reply), later_len = lane->push_text.len - late.start;
    for (size_t i = lane->pushes.count - 1; i > place; i--) {
        pushes[i] = pushes[i - 1];
        pushes[i].start += len;
    }
    pushes[place] = late;

    output_commit(&lane->push_text, output_reserve(&lane->push_text, len) + len);
    char *to = lane->push_text.bytes + late.start;
    memmove(to + len, to, later_len);
    size_t at = 0;
    VEC_EACH (splice, &reply->splices) {
        to = mempcpy(to, reply->bytes + at, splice->at - at);
        to = mempcpy(to, splice->bytes.ptr, splice->bytes.len);
        at = splice->at;
    }
    memcpy(to, reply->bytes + at, reply->len - at);
    output_reset(reply);
}

static struct run *begin_run(struct mail *mail, const struct push *push, size_t step) {
    struct desk *desk = push->caller ? push->caller->desk : NULL;
    if (desk) mail->deliveries[desk->sender.index].desk = desk;
    for (int i = 0; push->audience && i < shard_count; i++)
        if (push->audience->by_desk[i] < push->audience->by_desk[i + 1]) mail->deliveries[i].desk = desks[i];
    struct run *run = VEC_PUSH(&mail->runs);
    *run = (struct run){push->audience, push->caller, desk, step,
                        .start = {mail->text[0].len, mail->text[1].len}};
    return run;
}

/* Runs before `first_open` may not grow. */
static void add_push(struct mail *mail, const struct push *push, struct str text, size_t step,
                     size_t first_open) {
    if (push->holds_audience) *VEC_PUSH(&mail->audiences) = push->audience;

    struct run *run = mail->runs.count > first_open ? &mail->runs.items[mail->runs.count - 1] : NULL;
    if (!run || run->audience != push->audience || run->caller != push->caller)
        run = begin_run(mail, push, step);
    if (!push->audience || push->audience->speaks[0]) output_raw(&mail->text[0], text);
    if (push->audience && push->audience->speaks[1]) {
        output_raw(&mail->text[1], text);
        mail->text[1].bytes[mail->text[1].len - text.len] = '>';
    }
    run->end[0] = mail->text[0].len;
    run->end[1] = mail->text[1].len;
    run->is_reply |= push->is_reply;
}

static void add_lists(struct mail *mail, struct push_lists *lists, size_t step, size_t first_open) {
    for (struct list_piece whole; lists->pieces.count && push_lists_take(lists, &whole);)
        add_push(mail, whole.push, whole.text, step, first_open);
}

static void take_push(struct mail *mail, struct push_lists *lists, struct lane *lane, size_t step,
                      size_t first_open) {
    const struct push *push = &lane->pushes.items[lane->next_push++];
    size_t end = lane->next_push < lane->pushes.count ? push[1].start : lane->push_text.len;
    struct str text = {lane->push_text.bytes + push->start, end - push->start};
    if (push->list) return push_lists_add(lists, push, text);
    if (push->is_reply) add_lists(mail, lists, step, first_open);
    add_push(mail, push, text, step, first_open);
}

static void take_pushes(struct mail *mail, struct batch *batch) {
    struct push_lists lists = {0};
    struct lane *const *route = batch->routes.items;
    size_t index = 0, first_open = 0;
    VEC_EACH (share, &batch->shares) {
        for (; index < share->end_step; index++) {
            const struct step *step = &batch->steps.items[index];
            if (share->caller->listener) first_open = mail->runs.count;
            for (int left = step_result_count(step); left; left--) {
                struct lane *lane = *route++;
                size_t result = lane->next_result++;
                while (lane->next_push < lane->pushes.count &&
                       lane->pushes.items[lane->next_push].result == result)
                    take_push(mail, &lists, lane, index, first_open);
            }
            add_lists(mail, &lists, index, first_open);
        }
    }
    push_lists_free(&lists);
}

void mail_collect(struct batch *batch) {
    size_t len = 0;
    VEC_EACH (part, &batch->parts) len += CONTAINER_OF(*part, struct lane, part)->push_text.len;
    if (!len) return;

    struct mail *mail = batch->mail =
        mem_zalloc(sizeof *mail + (size_t)shard_count * sizeof(struct delivery));
    mail->origin = batch->desk;
    output_reserve(&mail->text[0], len);
    take_pushes(mail, batch);
    batch->front.next_result = 0;
    VEC_EACH (part, &batch->parts) {
        struct lane *lane = CONTAINER_OF(*part, struct lane, part);
        lane->next_result = lane->next_push = lane->pushes.count = 0;
        output_reset(&lane->push_text);
    }
}

static struct str text_of(const struct mail *mail, const struct run *run, int form) {
    return (struct str){mail->text[form].bytes + run->start[form], run->end[form] - run->start[form]};
}

/* `shared`, if given, holds the text but for its closing line break. */
static void append(struct caller *caller, struct str text, struct blob *shared, uint64_t mark) {
    if (caller->gone) return;
    size_t first_byte = caller->replies.len;
    if (shared)
        output_line_blob(&caller->replies, shared, blob_str(shared));
    else
        output_raw(&caller->replies, text);
    if (mark) hold_replies(caller, first_byte, mark);
    if (!caller->has_mail) *VEC_PUSH(&caller->desk->mailed) = caller;
    caller->has_mail = true;
}

static void deliver_to_audience(const struct mail *mail, const struct run *run, int desk) {
    const struct recipient *recipient = run->audience->recipients + run->audience->by_desk[desk],
                           *end = run->audience->recipients + run->audience->by_desk[desk + 1];
    struct blob *shared[2] = {0};
    for (bool several = end - recipient > 1; recipient < end; recipient++) {
        int form = recipient->resp == 3;
        struct str text = text_of(mail, run, form);
        if (several && !shared[form] && text.len >= SHARED_LEN_MIN && text.len <= BLOB_LEN_MAX) {
            shared[form] = blob_new(text.len - 2);
            memcpy(shared[form]->bytes, text.ptr, text.len - 2);
        }
        append(recipient->caller, text, shared[form], mail->mark);
    }
    for (int form = 0; form < 2; form++)
        if (shared[form]) blob_release(shared[form]);
}

static void deliver_run(const struct mail *mail, const struct run *run, const struct desk *desk) {
    if (run->audience) {
        deliver_to_audience(mail, run, desk->sender.index);
    } else if (run->desk == desk) {
        if (run->is_reply) run->caller->wrote_mark = MAX(run->caller->wrote_mark, mail->mark);
        append(run->caller, text_of(mail, run, 0), NULL, mail->mark);
    }
}

static void free_mail(struct mail *mail) {
    atomic_fetch_sub(&mail->origin->mail_backlog, 1);
    VEC_EACH (audience, &mail->audiences) audience_release(*audience);
    VEC_FREE(&mail->audiences);
    VEC_FREE(&mail->runs);
    output_free(&mail->text[0]);
    output_free(&mail->text[1]);
    mem_free(mail);
}

static void on_delivered(struct task *task) {
    struct mail *mail = CONTAINER_OF(task, struct mail, delivered);
    mail->origin->in_flight--;
    free_mail(mail);
}

static void end_delivery(struct mail *mail, struct desk *desk) {
    VEC_EACH (caller, &desk->mailed) {
        (*caller)->has_mail = false;
        (*caller)->hooks->attend(*caller);
    }
    desk->mailed.count = 0;
    if (atomic_fetch_sub(&mail->holders, 1) > 1) return;
    if (mail->counts_as_batch)
        loop_post(mail->origin->sender.loop, &mail->delivered);
    else
        free_mail(mail);
}

static void on_delivery(struct task *task) {
    const struct delivery *delivery = CONTAINER_OF(task, struct delivery, task);
    VEC_EACH (run, &delivery->mail->runs) deliver_run(delivery->mail, run, delivery->desk);
    end_delivery(delivery->mail, delivery->desk);
}

void mail_post(struct batch *batch) {
    struct mail *mail = batch->mail;
    mail->mark = batch->mark;
    atomic_init(&mail->holders, 1);
    atomic_fetch_add(&mail->origin->mail_backlog, 1);
    for (struct delivery *delivery = mail->deliveries; delivery < mail->deliveries + shard_count;
         delivery++) {
        if (!delivery->desk || delivery->desk == mail->origin) continue;
        atomic_fetch_add(&mail->holders, 1);
        delivery->task.run = on_delivery;
        delivery->mail = mail;
        loop_post(delivery->desk->sender.loop, &delivery->task);
    }
}

void mail_deliver(struct batch *batch, size_t before_step) {
    struct mail *mail = batch->mail;
    while (mail->next_run < mail->runs.count && mail->runs.items[mail->next_run].step < before_step)
        deliver_run(mail, &mail->runs.items[mail->next_run++], batch->desk);
}

void mail_finish(struct batch *batch) {
    struct mail *mail = batch->mail;
    struct desk *desk = batch->desk;
    mail_deliver(batch, SIZE_MAX);
    /* In an alone step no other desk could deliver, so none is waited for. */
    mail->counts_as_batch = atomic_load(&desk->mail_backlog) > BACKLOG_MAX && !desk->sender.alone;
    mail->delivered.run = on_delivered;
    desk->in_flight += mail->counts_as_batch;
    batch->mail = NULL;
    end_delivery(mail, desk);
}
