/* Joins the lanes' results into each caller's replies, in the order of its commands. */
#include "store/engine/batch.h"
#include "store/engine/hold.h"

/* From here on it pays to hand a lane's whole buffer over rather than copy it. */
enum { HANDED_OVER_LEN_MIN = 32 << 10 };
/* Which lane comes next cannot be predicted. So among several, a short reply is copied at once, as this many
 * bytes, with no branch on its lane or its length (bench/run: 2 shards). */
enum { SHORT_REPLY_LEN = 64 };

/* Consecutive replies of one lane, to be copied in one go. */
struct stretch {
    struct output *to;
    struct lane *lane;
    size_t start, end;
    bool interleaved;
};

static void flush(struct stretch *s) {
    if (!s->lane) return;
    struct output *from = &s->lane->replies;
    if (UNLIKELY(s->end >= HANDED_OVER_LEN_MIN && !s->start && s->end == from->len && !s->to->len)) {
        output_free(s->to);
        *s->to = *from;
        s->to->bounded = false;
        *from = (struct output){.bounded = true};
    } else {
        output_take(s->to, from, s->start, s->end, &s->lane->next_splice);
    }
    s->lane = NULL;
}

static ALWAYS_INLINE const struct result *take(struct stretch *s, struct lane *lane, bool muted) {
    const struct result *result = &lane->results.items[lane->next_result++];
    size_t start = lane->next_byte;
    lane->next_byte = result->reply_end;
    if (UNLIKELY(muted)) {
        if (UNLIKELY(s->lane)) flush(s);
        return result;
    }
    size_t len = result->reply_end - start;
    /* Not an empty one: the buffer may have been handed over. */
    if (s->interleaved && len - 1 < SHORT_REPLY_LEN && LIKELY(!lane->replies.splices.count)) {
        if (UNLIKELY(s->lane)) flush(s);
        memcpy(output_reserve(s->to, SHORT_REPLY_LEN), lane->replies.bytes + start, SHORT_REPLY_LEN);
        s->to->len += len;
        return result;
    }
    if (lane != s->lane) {
        flush(s);
        s->lane = lane;
        s->start = start;
    }
    s->end = result->reply_end;
    return result;
}

static void join(struct stretch *s, const struct step *step, struct lane *const *route, int count) {
    enum join how = step->command->join;
    bool in_order = how == JOIN_IN_ORDER && !step->muted;
    flush(s);
    if (in_order) output_header(s->to, '*', (uint64_t)count);
    int64_t sum = 0;
    for (int i = 0; i < count; i++) sum += take(s, route[i], !in_order)->number;
    if (step->muted) return;
    if (how == JOIN_SUM) output_int(s->to, sum);
    if (how == JOIN_OK) output_raw(s->to, STR("+OK\r\n"));
}

static ALWAYS_INLINE struct lane *const *gather_steps(const struct batch *batch, struct caller *caller,
                                                      size_t first, size_t end, struct lane *const *route) {
    struct stretch stretch = {.to = &caller->replies, .interleaved = batch->parts.count > 1};
    size_t first_byte = stretch.to->len;
    for (const struct step *step = batch->steps.items + first, *last = batch->steps.items + end; step < last;
         step++) {
        if (LIKELY(step->form != STEP_SPLIT)) {
            take(&stretch, *route++, step->muted);
            continue;
        }
        int count = split_key_count(step);
        join(&stretch, step, route, count);
        route += count;
    }
    flush(&stretch);
    if (batch->mark) hold_replies(caller, first_byte, batch->mark);
    return route;
}

static void pad_for_short_copies(struct lane *lane) {
    lane->replies.reply_start = lane->replies.len;
    output_reserve(&lane->replies, SHORT_REPLY_LEN);
}

void batch_gather(struct batch *batch) {
    if (batch->parts.count > 1) {
        if (batch->front.results.count) pad_for_short_copies(&batch->front);
        VEC_EACH (part, &batch->parts) pad_for_short_copies(CONTAINER_OF(*part, struct lane, part));
    }
    struct lane *const *route = batch->routes.items;
    size_t next = 0;
    VEC_EACH (share, &batch->shares) {
        struct caller *caller = share->caller;
        if (share->wrote) {
            caller->wrote_mark = batch->mark;
            caller->wrote_offset = batch->stream_offset;
        }
        for (; UNLIKELY(batch->mail) && caller->listener && next < share->end_step; next++) {
            mail_deliver(batch, next);
            route = gather_steps(batch, caller, next, next + 1, route);
        }
        route = gather_steps(batch, caller, next, share->end_step, route);
        next = share->end_step;
    }
    if (batch->mail) mail_finish(batch);
}
