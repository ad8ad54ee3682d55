/* A batch: the commands that one thread gathered from its callers in one turn.
 *
 *     admit.c   commands become steps, or are answered on the spot
 *     plan.c    steps become ops in lanes, one lane a shard
 *     run.c     a shard's holder runs its lane
 *     gather.c  the lanes' replies go back to their callers
 */
#pragma once

#include "core/order/order.h"
#include "store/blocking/filter.h"
#include "store/engine/push.h"
#include "store/exec/call.h"
#include "store/exec/caller.h"
#include "store/exec/command.h"

enum step_form {
    STEP_WHOLE,    /* One result, from one lane. */
    STEP_SPLIT,    /* One result a key. */
    STEP_ANSWERED, /* One result, from the front lane. */
};

struct step {
    const struct command *command;
    const struct str *argv;
    struct caller *caller;
    struct bundle *bundle;
    int argc;
    uint16_t db_index;
    uint8_t resp;
    uint8_t form : 2;
    bool muted : 1, no_touch : 1, replays : 1, tracks : 1;
    bool is_framed : 1; /* Its arguments still lie in the RESP that they came in, unless it is nested. */
    bool untimed : 1;   /* A split step that is not in the sample. */
};

/* What a step needs in hand beyond its own keys, and what it owns until the batch ends. */
struct bundle {
    const struct step *children;
    size_t child_count;
    struct watch *watches;
    size_t watch_count;
    bool owns_watches;
    bool everything;
    bool changes_caller; /* A child may, so the children follow the caller's database and RESP version. */
    bool refused;
    struct arena *copies;
    struct waiter *waiter;
    void **surveys; /* By shard. */
    struct bundle *next;
};

enum action {
    ACTION_NONE, /* It only names a key to prefetch. */
    ACTION_RUN,
    ACTION_RUN_KEY,
    ACTION_SURVEY, /* It has no result. */
};

struct op {
    uint64_t hash;
    struct db *db; /* NULL if it names no key. */
    const struct step *step;
    int arg; /* Which argument the key is, or -1. */
    uint8_t action;
    bool looks_into_value;
};

struct result {
    size_t reply_end;
    int64_t number;
    uint32_t records_end;
    bool changed; /* By one key of a split step. */
};

/* One journalled command in a lane's `journal`. */
struct journal_record {
    size_t end;
    int db_index;
    bool is_passing; /* Replicas get it, but not the log. */
};

/* See store/observe/timing.h. Steps are named by their index in the batch. */
struct timed_piece {
    size_t step;
    int64_t ns;
};

struct slow_note {
    struct slowlog_entry *entry;
    size_t step;  /* SIZE_MAX for a nested command, until its batch ends. */
    size_t place; /* Among its lane's results, and then among the batch's notes. */
    bool scripted;
};

/* The ops of a meeting lie in its host's lane. */
struct joint {
    struct meeting meeting;
    struct lane *host;
    size_t first_op, end_op;
};

struct stop {
    size_t before_op;
    struct joint *joint;
};

/* Written by the sender until the batch is stamped, then by the shard's holder, and then read back. */
struct lane {
    _Alignas(CACHE_LINE) struct part part;
    struct batch *batch;
    BUFFER_VEC(struct op) ops;
    BUFFER_VEC(struct stop) stops;
    bool in_use;
    const struct joint *latest_joint;

    size_t next_op, next_stop;
    int64_t busy_ns;
    BUFFER_VEC(struct result) results;
    struct output replies;
    struct output journal;
    BUFFER_VEC(struct journal_record) records;
    bool has_passing_records;
    BUFFER_VEC(struct wait_queue *) written_queues;
    BUFFER_VEC(struct wait_notice *) notices;
    BUFFER_VEC(struct push) pushes;
    struct output push_text;
    BUFFER_VEC(struct timed_piece) pieces;
    BUFFER_VEC(struct slow_note) slow_notes;

    size_t next_result, next_byte, next_splice, next_record, next_push;
};

/* One caller's consecutive steps. */
struct share {
    struct caller *caller;
    size_t end_step;
    bool wrote; /* Known only while the journal is on. */
};

struct batch {
    struct desk *desk;
    struct arena arena;
    BUFFER_VEC(struct step) steps;
    BUFFER_VEC(struct share) shares;
    BUFFER_VEC(struct lane *) routes; /* The lane of each result, in order. */
    BUFFER_VEC(struct part *) parts;
    struct filter_entries filtered;
    struct bundle *bundles;
    struct lane **lanes; /* By shard, made on first use. */
    struct lane front;   /* For what is answered on admission. */
    bool for_owners;     /* It is so much work that no guest should take a part. */
    bool has_split_steps;
    bool inside_fence;             /* A cluster node has seen, since it opened, that it may write. */
    uint64_t secret;               /* Each step's luck follows from it. */
    struct output passing_journal; /* With the passing records too, if there are any. */
    int journal_last_db;
    struct stamp stamp;
    uint64_t mark;         /* What its replies wait for. */
    int64_t stream_offset; /* Where it ends in the stream that replicas get. */
    struct mail *mail;
    struct task returned;
    struct batch *next_spare;
    struct link at_desk; /* In its desk's `set_aside` or `stamped`. */
    _Alignas(CACHE_LINE) atomic_int parts_left;
};

static inline int split_key_count(const struct step *step) {
    return (step->argc - 1) / step->command->keys[0].step;
}

static inline bool step_has_pieces(const struct step *step) {
    return step->form == STEP_SPLIT && step->argc > 1 + step->command->keys[0].step;
}

static inline int step_result_count(const struct step *step) {
    return step->form == STEP_SPLIT ? split_key_count(step) : 1;
}

/* admit.c */
/* Answers a caller whose input could not be read as a command. */
void batch_admit_error(struct batch *batch, struct caller *caller, const char *error);
/* A step of the engine's own, with no reply. */
struct step *batch_admit_internal(struct batch *batch, struct caller *caller, const struct command *command);
/* Follows each caller's last command. Nothing happens if none was admitted. */
void batch_end_share(struct batch *batch, struct caller *caller);
/* Whether the latest step is its caller's first in this batch, so that all its earlier commands have run. */
bool step_opens_share(const struct batch *batch);
struct bundle *step_bundle(struct batch *batch, struct step *step);
/* Runs this handler for the step now, with no shard in hand. */
void step_answer(struct batch *batch, struct step *step, void (*handler)(struct call *c));
/* Makes a declaration that is in no table fit to run. */
void command_adopt_internal(struct command *command);

/* plan.c. A `cautious` plan holds whatever the waiter filter comes to contain. */
void batch_plan(struct batch *batch, bool cautious);

/* run.c */
bool lane_run(struct sender *runner, struct part *part);
void lane_add_result(struct lane *lane, int64_t number, bool changed);
/* Runs a command inside the current one, with the same shards in hand, replying to c->out. */
void call_nested(struct call *c, const struct step *step);
/* Runs c->command's handler, and journals it. */
void call_invoke(struct call *c);
/* Replaces a reply that grew too large with the error. */
void call_mend_overflow(struct call *c);

static ALWAYS_INLINE void call_begin_step(struct call *c, const struct step *step) {
    c->step = step;
    c->command = step->command;
    c->argv = step->argv;
    c->argc = step->argc;
    c->caller = step->caller;
    c->db_index = step->db_index;
    c->resp = step->resp;
    c->no_touch = step->no_touch;
    c->expiry_ms = step->replays ? INT64_MIN : c->now_ms;
}

/* gather.c */
void batch_gather(struct batch *batch);
