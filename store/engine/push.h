/* Pushes: bytes that a step sends to callers other than as its reply.
 *
 *     push_to_*()    a step records them in its lane, against its result
 *     mail_collect   the finished batch's pushes are put in step order, as one piece of mail
 *     mail_post      the outlet hands that to every other desk concerned, in ticket order
 *     mail_deliver   the batch's own desk delivers it between the batch's replies
 *
 * So each desk meets replies and pushes in the one order. That is also why a plain pointer can address a
 * listener: it stops listening in a step, and is freed only after its desk has seen that step's batch. */
#pragma once

#include <stdatomic.h>

#include "core/resp/output.h"

struct batch;
struct call;
struct caller;

struct recipient {
    struct caller *caller;
    int resp;
};

/* Many recipients, fixed once made. */
struct audience {
    atomic_uint holders;
    bool speaks[2];    /* RESP2, RESP3. */
    uint32_t *by_desk; /* Desk i's recipients run from by_desk[i] to by_desk[i + 1]. */
    struct recipient recipients[];
};

struct push {
    struct audience *audience; /* Or else: */
    struct caller *caller;
    const void *list; /* See push_to_list(). */
    size_t start;     /* In the lane's push_text. */
    uint32_t result;
    uint16_t head_len;
    bool holds_audience;
    bool is_reply;
};

struct audience *audience_new(struct caller *const *callers, size_t count);
void audience_release(struct audience *audience);

/* Each begins a push to listeners, and returns where to write it. An audience's is written as a RESP2 array;
 * those who speak RESP3 get it as a push. */
struct output *push_to_caller(struct call *c, struct caller *caller);
struct output *push_to_audience(struct call *c, struct audience *audience);
/* The same for a push that is `head` and then an array, of which the caller goes on to write one bulk string.
 * What one step pushes to the same `list`, which is any address, arrives as one push at that step's end. */
struct output *push_to_list(struct call *c, struct caller *caller, const void *list, struct str head);
#define PUSH_LIST_OF_ONE STR("*1\r\n")
/* Empties a blocked listener's reply into a push, so that it keeps its place among the others. `place` is how
 * many the lane had before its command ran: what that pushed follows the reply. */
void push_late_reply(struct call *c, struct caller *caller, struct output *reply, size_t place);

/* Sets batch->mail if there are any pushes. */
void mail_collect(struct batch *batch);
void mail_post(struct batch *batch);
/* Delivers what the steps before this one pushed. */
void mail_deliver(struct batch *batch, size_t before_step);
/* Delivers the rest, and lets go of the mail. */
void mail_finish(struct batch *batch);
