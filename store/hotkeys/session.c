#include "store/hotkeys/session.h"

#include <sys/resource.h>

#include "core/config/info.h"
#include "store/keyspace/shard.h"

struct hotkeys_session *hotkeys;
atomic_bool hotkeys_running;

/* Apart from the session, since INFO may run on a thread that alone steps do not stop. */
static _Atomic int64_t ends_at_ms; /* 0 if there is no session. */
static _Atomic uint64_t own_ticks;
enum { OWN_TICKS_GRAIN = 1 << 16 };

static int64_t in_ms(struct timeval time) { return time.tv_sec * 1000 + time.tv_usec / 1000; }

struct hotkeys_moment hotkeys_moment_at(int64_t now_ms) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (struct hotkeys_moment){now_ms, in_ms(usage.ru_utime), in_ms(usage.ru_stime)};
}

void hotkeys_forget(void) {
    for (int shard = 0; hotkeys && shard < shard_count; shard++)
        for (int metric = 0; metric < METRICS; metric++) heavy_free(&hotkeys->accounts[shard].keys[metric]);
    mem_free(hotkeys);
    hotkeys = NULL;
    ends_at_ms = 0;
    own_ticks = 0;
}

void hotkeys_start(const struct hotkeys_plan *plan, int64_t now_ms) {
    hotkeys_forget();
    size_t size = sizeof *hotkeys + (size_t)shard_count * sizeof *hotkeys->accounts;
    hotkeys = memset(mem_alloc_lines(size), 0, size);
    hotkeys->plan = *plan;
    hotkeys->began = hotkeys_moment_at(now_ms);
    ends_at_ms = plan->duration_s ? now_ms + plan->duration_s * 1000 : INT64_MAX;
    atomic_store(&hotkeys_running, true);
}

void hotkeys_stop(int64_t now_ms) {
    if (atomic_exchange(&hotkeys_running, false)) hotkeys->ended = hotkeys_moment_at(now_ms);
}

bool hotkeys_goes_on(int64_t now_ms) {
    if (hotkeys_is_on() && now_ms >= ends_at_ms) hotkeys_stop(ends_at_ms);
    return hotkeys_is_on();
}

static int64_t header_bytes(size_t number) {
    int64_t bytes = sizeof "$0\r\n" - 1;
    for (; number >= 10; number /= 10) bytes++;
    return bytes;
}

static int64_t argument_bytes(const struct str *argv, int count) {
    int64_t bytes = 0;
    for (int i = 0; i < count; i++) bytes += header_bytes(argv[i].len) + (int64_t)argv[i].len + 2;
    return bytes;
}

/* Of a split command, an op has its own key's arguments, and the first also what precedes them. */
static int64_t request_bytes(const struct op *op) {
    const struct step *step = op->step;
    int64_t head = header_bytes((size_t)step->argc) + argument_bytes(step->argv, 1);
    if (op->action == ACTION_RUN_KEY)
        return (op->arg == 1 ? head : 0) + argument_bytes(step->argv + op->arg, step->command->keys[0].step);
    return op->action == ACTION_RUN ? head + argument_bytes(step->argv + 1, step->argc - 1) : 0;
}

/* Returns how many keys the runs hold. */
static int find_keys(const struct op *op, struct key_run runs[KEY_SPECS_MAX]) {
    const struct step *step = op->step;
    if (op->action == ACTION_RUN_KEY) runs[0] = (struct key_run){op->arg, 1, 1, 0};
    if (op->action == ACTION_RUN) command_keys(step->command, step->argv, step->argc, runs);
    int count = 0;
    for (struct key_run *run = runs; run < runs + KEY_SPECS_MAX; run++) {
        if (run->flags & KEY_NOT_KEY) run->count = 0;
        count += run->count;
    }
    return count;
}

/* In a cluster all keys of a command share a slot. */
static enum scope narrowest_scope(const struct str *first_key) {
    const struct hotkeys_plan *plan = &hotkeys->plan;
    if (plan->selects_slots && !(first_key && slot_set_has(&plan->slots, key_slot(*first_key))))
        return SCOPE_ALL;
    bool sampled = plan->sample_ratio == 1 || !random_below((uint64_t)plan->sample_ratio);
    return sampled ? SCOPE_SAMPLED : SCOPE_SELECTED;
}

void hotkeys_charge(struct call *c, const struct op *op, struct hotkeys_probe probe) {
    uint64_t now = clock_ticks();
    const struct step *step = op->step;
    bool is_internal = step->command->id == command_count();
    if (is_internal || step->command->flags & CMD_COMMITS || !hotkeys_goes_on(c->now_ms)) return;

    struct hotkeys_account *account = &hotkeys->accounts[c->shard->index];
    int64_t replied = (int64_t)output_size(c->out) - (int64_t)probe.reply_bytes;
    int64_t costs[METRICS] = {(int64_t)(now - probe.ticks), request_bytes(op) + MAX(replied, 0)};
    struct key_run runs[KEY_SPECS_MAX] = {0};
    int key_count = find_keys(op, runs);
    enum scope scope = narrowest_scope(key_count ? &step->argv[runs[0].first] : NULL);
    for (int metric = 0; metric < METRICS; metric++) {
        for (int wider = scope; wider < SCOPES; wider++) account->totals[metric][wider] += costs[metric];
        if (scope != SCOPE_SAMPLED || !hotkeys->plan.metrics[metric] || !key_count) continue;
        for (const struct key_run *run = runs; run < runs + KEY_SPECS_MAX; run++)
            for (int i = 0; i < run->count; i++)
                heavy_add(&account->keys[metric], step->argv[run->first + i * run->step],
                          costs[metric] / key_count);
    }
    account->own_ticks += clock_ticks() - now;
    if (account->own_ticks < OWN_TICKS_GRAIN) return;
    own_ticks += account->own_ticks;
    account->own_ticks = 0;
}

INFO_FIELDS(hotkeys, INFO_HOTKEYS) {
    if (!ends_at_ms) return;
    info_int(out, "hotkeys-tracking-active", hotkeys_is_on() && order_time_ms() < ends_at_ms);
    info_int(out, "hotkeys-cmd-cpu-time", (int64_t)((double)own_ticks / clock_ticks_per_us() / 1000));
}
