/* Cuts a batch into lanes. Each key is hashed here, once. */
#include "store/blocking/filter.h"
#include "store/engine/desk.h"
#include "store/keyspace/watch.h"
#include "store/observe/timing.h"

/* A meeting goes on through this many single-shard steps, in case another joint one follows: running them
 * in it costs less than a second meeting. */
enum { RIDERS_MAX = 32 };

enum { LOOK_UP_NS = 250 };

struct planner {
    struct batch *batch;
    bool cautious, filtering;
    struct joint *joint; /* The meeting that is open. */
    int riders;
    bool everything; /* For the step in hand. */
};

static NOINLINE struct lane *open_lane(struct batch *batch, int shard) {
    struct lane *lane = batch->lanes[shard];
    if (!lane) {
        lane = batch->lanes[shard] = mem_alloc_lines(sizeof *lane);
        *lane = (struct lane){.part.shard = shard, .batch = batch, .replies.bounded = true};
    }
    lane->in_use = true;
    lane->ops.count = lane->stops.count = lane->part.weight = 0;
    lane->latest_joint = NULL;
    *VEC_PUSH(&batch->parts) = &lane->part;
    return lane;
}

static ALWAYS_INLINE struct lane *lane_of(struct batch *batch, int shard) {
    struct lane *lane = batch->lanes[shard];
    return LIKELY(lane && lane->in_use) ? lane : open_lane(batch, shard);
}

static void invite(struct planner *p, int shard) {
    struct lane *lane = lane_of(p->batch, shard);
    if (lane->latest_joint == p->joint) return;
    lane->latest_joint = p->joint;
    *VEC_PUSH(&lane->stops) = (struct stop){lane->ops.count, p->joint};
    p->joint->meeting.members[p->joint->meeting.member_count++] = shard;
}

static void open_meeting(struct planner *p, int host_shard) {
    p->riders = 0;
    if (p->joint) return;
    struct lane *host = lane_of(p->batch, host_shard);
    p->joint = arena_alloc(&p->batch->arena, sizeof *p->joint);
    *p->joint = (struct joint){.host = host, .first_op = host->ops.count};
    p->joint->meeting.members = arena_alloc(&p->batch->arena, (size_t)shard_count * sizeof(int));
    invite(p, host_shard);
}

static void close_meeting(struct planner *p) {
    p->joint->end_op = p->joint->host->ops.count;
    atomic_init(&p->joint->meeting.awaited, p->joint->meeting.member_count);
    p->joint = NULL;
}

/* The lane for work on this shard: its own, or the host's while a meeting is open. */
static ALWAYS_INLINE struct lane *lane_for(struct planner *p, int shard) {
    if (LIKELY(!p->joint)) return lane_of(p->batch, shard);
    invite(p, shard);
    return p->joint->host;
}

static ALWAYS_INLINE struct op key_op(const struct step *step, int db_index, uint64_t hash, int arg,
                                      enum action action) {
    return (struct op){hash,
                       &shards[shard_of(hash)].dbs[db_index],
                       step,
                       arg,
                       (uint8_t)action,
                       arg > 0 && step->command->looks_into_value};
}

static ALWAYS_INLINE bool may_feed_far_waiter(const struct planner *p, const struct step *step,
                                              uint64_t hash) {
    return UNLIKELY(p->filtering) && step->command->flags & CMD_WRITE &&
           (p->cautious || waiter_filter_has(hash));
}

static ALWAYS_INLINE void add_op(struct planner *p, struct op op) {
    struct lane *lane = lane_for(p, shard_of(op.hash));
    *VEC_PUSH(&lane->ops) = op;
    if (op.action != ACTION_NONE) *VEC_PUSH(&p->batch->routes) = lane;
}

static void list_keys(struct planner *p, const struct step *step) {
    struct desk *desk = p->batch->desk;
    const struct command *command = step->command;
    if (command->span == SPAN_EVERYTHING || command->span == SPAN_ALONE ||
        (command->needs_everything && command->needs_everything(step->argv, step->argc)))
        p->everything = true;

    struct key_run runs[KEY_SPECS_MAX] = {{1, 1, 1, 0}};
    if (!command->has_one_key) command_keys(command, step->argv, step->argc, runs);
    for (const struct key_run *run = runs; run < runs + KEY_SPECS_MAX; run++) {
        for (int i = 0, arg = run->first; i < run->count; i++, arg += run->step) {
            uint64_t hash = hash_bytes(step->argv[arg]);
            p->everything |= may_feed_far_waiter(p, step, hash);
            *VEC_PUSH(&desk->listed_keys) = key_op(step, step->db_index, hash, arg, ACTION_NONE);
        }
    }
    const struct bundle *bundle = step->bundle;
    if (!bundle) return;
    p->everything |= bundle->everything;
    for (size_t i = 0; i < bundle->child_count; i++) list_keys(p, &bundle->children[i]);
    const struct watch *watch = bundle->watches;
    for (size_t i = 0; i < bundle->watch_count; i++, watch = watch->older)
        *VEC_PUSH(&desk->listed_keys) = key_op(step, watch->db_index, watch->hash, -1, ACTION_NONE);
}

/* Nothing may come between a shard's survey and the meeting, so this step opens one. */
static void plan_surveys(struct planner *p, struct step *step) {
    if (p->joint) close_meeting(p);
    if (!step->bundle)
        step_bundle(p->batch, step)->surveys =
            arena_alloc(&p->batch->arena, (size_t)shard_count * sizeof(void *));
    for (int shard = 0; shard < shard_count; shard++) {
        struct lane *lane = lane_of(p->batch, shard);
        *VEC_PUSH(&lane->ops) = (struct op){.step = step, .arg = INT32_MAX, .action = ACTION_SURVEY};
    }
    p->batch->for_owners = true;
}

static NOINLINE void plan_general(struct planner *p, struct step *step) {
    if (step->command->survey && shard_count > 1) plan_surveys(p, step);
    struct desk *desk = p->batch->desk;
    desk->listed_keys.count = 0;
    p->everything = false;
    list_keys(p, step);
    struct op *keys = desk->listed_keys.items;
    size_t count = desk->listed_keys.count;

    int first_shard = count ? shard_of(keys[0].hash) : desk->sender.index;
    bool joint = p->everything;
    for (size_t i = 1; i < count; i++) joint |= shard_of(keys[i].hash) != first_shard;
    if (joint && shard_count > 1) open_meeting(p, first_shard);
    for (int shard = 0; p->everything && p->joint && shard < shard_count; shard++) invite(p, shard);

    step->form = STEP_WHOLE;
    bool runs_on_key = count && !step->bundle; /* Its first, which it then need not hash again. */
    for (size_t i = runs_on_key; i < count; i++) add_op(p, keys[i]);
    struct lane *lane = lane_for(p, first_shard);
    struct op *run = VEC_PUSH(&lane->ops);
    *run = runs_on_key ? keys[0] : (struct op){.step = step, .arg = -1};
    run->action = ACTION_RUN;
    *VEC_PUSH(&p->batch->routes) = lane;
}

static bool can_split(const struct planner *p, const struct step *step) {
    int stride = step->command->keys[0].step;
    if ((step->argc - 1) % stride) return false;
    for (int arg = 1; UNLIKELY(p->filtering) && arg < step->argc; arg += stride)
        if (may_feed_far_waiter(p, step, hash_bytes(step->argv[arg]))) return false;
    return true;
}

static ALWAYS_INLINE void plan_step(struct planner *p, struct step *step) {
    const struct command *command = step->command;
    if (UNLIKELY(p->joint) && ++p->riders > RIDERS_MAX) close_meeting(p);
    if (LIKELY(command->has_one_key)) {
        uint64_t hash = hash_bytes(step->argv[1]);
        if (!may_feed_far_waiter(p, step, hash)) {
            add_op(p, key_op(step, step->db_index, hash, 1, ACTION_RUN));
            return;
        }
    } else if (command->span == SPAN_SPLIT && can_split(p, step)) {
        step->form = STEP_SPLIT;
        step->untimed = timing_passes_over(p->batch, step);
        p->batch->has_split_steps = true;
        for (int arg = 1; arg < step->argc; arg += command->keys[0].step)
            add_op(p, key_op(step, step->db_index, hash_bytes(step->argv[arg]), arg, ACTION_RUN_KEY));
        return;
    }
    plan_general(p, step);
}

/* Slow commands are worth waking an owner for, but only where its lane could run beside another. */
static size_t weigh(const struct lane *lane) {
    const struct batch *batch = lane->batch;
    if (batch->for_owners) return SIZE_MAX;
    if (batch->parts.count == 1 || lane->stops.count) return lane->ops.count;
    size_t look_ups_each = batch->desk->recent_ns / ((batch->desk->recent_ops + 1) * LOOK_UP_NS);
    return lane->ops.count * MAX(look_ups_each, (size_t)1);
}

void batch_plan(struct batch *batch, bool cautious) {
    VEC_EACH (part, &batch->parts) CONTAINER_OF(*part, struct lane, part)->in_use = false;
    batch->parts.count = batch->routes.count = 0;
    batch->secret = random_u64();

    struct planner p = {
        .batch = batch, .cautious = cautious, .filtering = cautious || !waiter_filter_is_empty()};
    VEC_EACH (step, &batch->steps) {
        if (step->form == STEP_ANSWERED)
            *VEC_PUSH(&batch->routes) = &batch->front;
        else
            plan_step(&p, step);
    }
    if (p.joint) close_meeting(&p);

    VEC_EACH (part, &batch->parts) (*part)->weight = weigh(CONTAINER_OF(*part, struct lane, part));
}
