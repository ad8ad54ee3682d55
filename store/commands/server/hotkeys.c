/* HOTKEYS and its subcommands. */
#include "store/cluster/routes.h"
#include "store/commands/shared/replies.h"
#include "store/exec/args.h"
#include "store/exec/fields.h"
#include "store/hotkeys/session.h"
#include "store/keyspace/shard.h"

#define SESSION_COMMAND .span = SPAN_ALONE, .flags = CMD_ADMIN | CMD_NOSCRIPT
#define TO_ONE_NODE "request_policy:special"

enum { TOP_COUNT_DEFAULT = 10, TOP_COUNT_MAX = 64, DURATION_MAX_S = 1000000 };

COMMAND(hotkeys, .name = "hotkeys", .arity = -2,
        .docs = {"server", "8.6.0", "Depends on the subcommand", "", "Find the keys that cost the most."});
COMMAND(hotkeys_help, .name = "hotkeys|help", .handler = command_help, .arity = 2, .span = SPAN_CALLER,
        .flags = CMD_LOADING | CMD_STALE,
        .docs = {"server", "8.6.1", "O(1)", "", "List the subcommands of HOTKEYS."});

static bool is_own_slot(int slot) { return !routes.enabled || routes_own(slot); }

/* Both parsers leave *at on the argument after theirs. */
static bool parse_metrics(struct call *c, int *at, struct hotkeys_plan *plan) {
    int64_t count;
    if (c->argc < 4 || !STR_IS(c->argv[2], "METRICS")) return refuse(c, "ERR METRICS parameter is required");
    if (!arg_int64_in(c, 3, 1, METRICS, "ERR METRICS count must be > 0 and <= 2", &count)) return false;
    if (count > c->argc - 4)
        return refuse(c, "ERR METRICS count does not match number of metric types provided");
    for (*at = 4; count--; ++*at) {
        bool is_cpu = STR_IS(c->argv[*at], "CPU");
        if (!is_cpu && !STR_IS(c->argv[*at], "NET")) continue;
        bool *chosen = &plan->metrics[is_cpu ? METRIC_CPU : METRIC_NET];
        if (*chosen)
            return refuse(c, is_cpu ? "ERR METRICS CPU defined more than once!"
                                    : "ERR METRICS NET defined more than once!");
        *chosen = true;
    }
    return plan->metrics[METRIC_CPU] || plan->metrics[METRIC_NET] ||
           refuse(c, "ERR METRICS no valid metrics passed. Supported: CPU|NET");
}

static bool parse_slots(struct call *c, int *at, struct hotkeys_plan *plan) {
    int64_t count, slot;
    if (!routes.enabled) return refuse(c, "ERR SLOTS parameter cannot be used in non-cluster mode");
    if (plan->selects_slots) return refuse(c, "ERR SLOTS parameter already specified");
    if (!arg_int64_in(c, (*at)++, 1, SLOT_COUNT, "ERR SLOTS count must be between 1 and 16384", &count))
        return false;
    if (count > c->argc - *at) return refuse(c, "ERR not enough slot numbers provided");
    plan->selects_slots = true;
    while (count--) {
        if (!arg_int64_in(c, (*at)++, 0, SLOT_COUNT - 1, "ERR Invalid or out of range slot", &slot))
            return false;
        if (!is_own_slot((int)slot)) {
            reply_errorf(c, "ERR slot %d not handled by this node", (int)slot);
            return false;
        }
        if (slot_set_has(&plan->slots, (int)slot)) return refuse(c, "ERR duplicate slot number");
        slot_set_add(&plan->slots, (int)slot);
    }
    return true;
}

static bool parse_option(struct call *c, int *at, struct hotkeys_plan *plan) {
    struct str word = c->argv[(*at)++];
    if (*at == c->argc) return refuse(c, ERR_SYNTAX);
    if (STR_IS(word, "COUNT"))
        return arg_int64_in(c, (*at)++, 1, TOP_COUNT_MAX, "ERR COUNT must be between 1 and 64",
                            &plan->top_count);
    if (STR_IS(word, "DURATION"))
        return arg_int64_in(c, (*at)++, 1, DURATION_MAX_S, "ERR DURATION must be between 1 and 1000000",
                            &plan->duration_s);
    if (STR_IS(word, "SAMPLE"))
        return arg_int64_in(c, (*at)++, 1, INT32_MAX, "ERR SAMPLE ratio must be positive",
                            &plan->sample_ratio);
    return STR_IS(word, "SLOTS") ? parse_slots(c, at, plan) : refuse(c, ERR_SYNTAX);
}

static void cmd_start(struct call *c) {
    if (hotkeys_goes_on(c->now_ms)) return reply_error(c, "ERR hotkey tracking session already in progress");
    struct hotkeys_plan plan = {.top_count = TOP_COUNT_DEFAULT, .sample_ratio = 1};
    int at = 0;
    if (!parse_metrics(c, &at, &plan)) return;
    while (at < c->argc)
        if (!parse_option(c, &at, &plan)) return;
    hotkeys_start(&plan, c->now_ms);
    reply_ok(c);
}
COMMAND(hotkeys_start, .name = "hotkeys|start", .handler = cmd_start, .arity = -2, SESSION_COMMAND,
        .tips = TO_ONE_NODE,
        .docs = {"server", "8.6.0", "O(1)",
                 "METRICS count:int [CPU] [NET] [COUNT k:int] [DURATION seconds:int] [SAMPLE ratio:int] "
                 "[SLOTS count:int slot:int...]",
                 "Begin to record what each key costs."});

static void cmd_stop(struct call *c) {
    if (!hotkeys_goes_on(c->now_ms)) return reply_null(c);
    hotkeys_stop(c->now_ms);
    reply_ok(c);
}
COMMAND(hotkeys_stop, .name = "hotkeys|stop", .handler = cmd_stop, .arity = 2, SESSION_COMMAND,
        .tips = TO_ONE_NODE,
        .docs = {"server", "8.6.0", "O(1)", "", "Stop recording, and keep the results."});

static void cmd_reset(struct call *c) {
    if (hotkeys_goes_on(c->now_ms))
        return reply_error(c, "ERR hotkey tracking session in progress, stop tracking first");
    hotkeys_forget();
    reply_ok(c);
}
COMMAND(hotkeys_reset, .name = "hotkeys|reset", .handler = cmd_reset, .arity = 2, SESSION_COMMAND,
        .tips = TO_ONE_NODE,
        .docs = {"server", "8.6.0", "O(1)", "", "Free the results of a stopped session."});

static bool is_selected(int slot) {
    return slot < SLOT_COUNT &&
           (hotkeys->plan.selects_slots ? slot_set_has(&hotkeys->plan.slots, slot) : is_own_slot(slot));
}

static void reply_slot_ranges(struct call *c) {
    size_t mark = reply_mark(c), count = 0;
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        if (!is_selected(slot)) continue;
        int first = slot;
        while (is_selected(slot + 1)) slot++;
        reply_array(c, first == slot ? 1 : 2);
        reply_int(c, first);
        if (first != slot) reply_int(c, slot);
        count++;
    }
    reply_array_at(c, mark, count);
}

/* Microseconds, rounded up, or bytes. */
static int64_t in_unit(enum metric metric, int64_t amount) {
    return metric == METRIC_CPU && amount ? (int64_t)((double)amount / clock_ticks_per_us()) + 1 : amount;
}

static int64_t total(enum metric metric, enum scope scope) {
    int64_t sum = 0;
    for (int shard = 0; shard < shard_count; shard++) sum += hotkeys->accounts[shard].totals[metric][scope];
    return in_unit(metric, sum);
}

/* Returns how many fields it wrote. */
static size_t reply_totals(struct call *c, enum metric metric) {
    static const char *const names[METRICS][SCOPES] = {
        {"sampled-commands-selected-slots-us", "all-commands-selected-slots-us", "all-commands-all-slots-us"},
        {"net-bytes-sampled-commands-selected-slots", "net-bytes-all-commands-selected-slots",
         "net-bytes-all-commands-all-slots"},
    };
    const struct hotkeys_plan *plan = &hotkeys->plan;
    enum scope first = !plan->selects_slots     ? SCOPE_ALL
                       : plan->sample_ratio > 1 ? SCOPE_SAMPLED
                                                : SCOPE_SELECTED;
    for (enum scope scope = first; scope < SCOPES; scope++)
        reply_int_field(c, names[metric][scope], total(metric, scope));
    return SCOPES - first;
}

static void reply_ranking(struct call *c, const char *name, enum metric metric) {
    const struct heavy **parts = call_scratch(c, (size_t)shard_count * sizeof(void *));
    for (int shard = 0; shard < shard_count; shard++) parts[shard] = &hotkeys->accounts[shard].keys[metric];
    size_t count;
    struct heavy_name *ranking = heavy_ranking(parts, (size_t)shard_count, &count);
    count = MIN(count, (size_t)hotkeys->plan.top_count);
    reply_bulk(c, str_of(name));
    reply_array(c, 2 * count);
    for (size_t i = 0; i < count; i++) {
        reply_bulk(c, ranking[i].name);
        reply_int(c, in_unit(metric, ranking[i].weight));
    }
    mem_free(ranking);
}

static void cmd_get(struct call *c) {
    if (!hotkeys) return reply_null(c);
    bool running = hotkeys_goes_on(c->now_ms);
    bool cpu = hotkeys->plan.metrics[METRIC_CPU], net = hotkeys->plan.metrics[METRIC_NET];
    struct hotkeys_moment began = hotkeys->began,
                          end = running ? hotkeys_moment_at(c->now_ms) : hotkeys->ended;
    reply_array(c, 1);
    size_t mark = reply_mark(c), fields = 5 + (cpu ? 3 : 0) + (net ? 2 : 0);
    reply_int_field(c, "tracking-active", running);
    reply_int_field(c, "sample-ratio", hotkeys->plan.sample_ratio);
    reply_bulk(c, STR("selected-slots"));
    reply_slot_ranges(c);
    fields += reply_totals(c, METRIC_CPU);
    fields += reply_totals(c, METRIC_NET);
    reply_int_field(c, "collection-start-time-unix-ms", began.unix_ms);
    reply_int_field(c, "collection-duration-ms", end.unix_ms - began.unix_ms);
    if (cpu) reply_int_field(c, "total-cpu-time-user-ms", end.user_cpu_ms - began.user_cpu_ms);
    if (cpu) reply_int_field(c, "total-cpu-time-sys-ms", end.system_cpu_ms - began.system_cpu_ms);
    if (net) reply_int_field(c, "total-net-bytes", total(METRIC_NET, SCOPE_ALL));
    if (cpu) reply_ranking(c, "by-cpu-time-us", METRIC_CPU);
    if (net) reply_ranking(c, "by-net-bytes", METRIC_NET);
    reply_map_at(c, mark, fields);
}
COMMAND(hotkeys_get, .name = "hotkeys|get", .handler = cmd_get, .arity = 2, SESSION_COMMAND,
        .tips = "nondeterministic_output " TO_ONE_NODE " response_policy:special",
        .docs = {"server", "8.6.0", "O(N) in the shards", "", "Report the keys that have cost the most."});
