/* LATENCY: the monitor's events, and each command's histogram. */
#include <inttypes.h>
#include <stdio.h>

#include "core/base/buf.h"
#include "core/base/clock.h"
#include "store/exec/command.h"
#include "store/exec/reply.h"
#include "store/exec/stats.h"
#include "store/observe/events.h"
#include "store/observe/histogram.h"

#define LATENCY_COMMAND(id, count, command_tips, ...)                                                        \
    COMMAND(latency_##id, .name = "latency|" #id, .handler = cmd_latency_##id, .arity = (count),             \
            .span = SPAN_CALLER,                                                                             \
            .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_AFTER_EARLIER,                 \
            .tips = (command_tips), .docs = {"server", __VA_ARGS__})
#define REPORT_TIPS "nondeterministic_output request_policy:all_nodes response_policy:special"

enum { GRAPH_COLUMNS = 80, GRAPH_ROWS = 4, GRAPH_LEVELS_PER_ROW = 3, AGE_LEN_MAX = 24 };

COMMAND(latency, .name = "latency", .arity = -2, .span = SPAN_CALLER,
        .docs = {"server", "2.8.13", "Depends on the subcommand", "", "See what took how long."});
COMMAND(latency_help, .name = "latency|help", .handler = command_help, .arity = 2, .span = SPAN_CALLER,
        .flags = CMD_LOADING | CMD_STALE,
        .docs = {"server", "2.8.13", "O(1)", "", "List these subcommands."});

static struct event_history history_named(struct str name) {
    for (enum latency_event event = 0; event < EVENT_KINDS; event++)
        if (str_equal(name, str_of(event_name(event)))) return event_history(event);
    return (struct event_history){0};
}

static void cmd_latency_latest(struct call *c) {
    size_t mark = reply_mark(c), count = 0;
    for (enum latency_event event = 0; event < EVENT_KINDS; event++) {
        struct event_history history = event_history(event);
        if (!history.count) continue;
        reply_array(c, 4);
        reply_bulk(c, str_of(event_name(event)));
        reply_int(c, history.samples[history.count - 1].unix_s);
        reply_int(c, history.samples[history.count - 1].ms);
        reply_int(c, history.worst_ms);
        count++;
    }
    reply_array_at(c, mark, count);
}
LATENCY_COMMAND(latest, 2, REPORT_TIPS, "2.8.13", "O(1)", "",
                "For each event: when it was last slow, by how many milliseconds, and its worst.");

static void cmd_latency_history(struct call *c) {
    struct event_history history = history_named(c->argv[2]);
    reply_array(c, (size_t)history.count);
    for (int i = 0; i < history.count; i++) {
        reply_array(c, 2);
        reply_int(c, history.samples[i].unix_s);
        reply_int(c, history.samples[i].ms);
    }
}
LATENCY_COMMAND(history, 3, REPORT_TIPS, "2.8.13", "O(1)", "event",
                "The seconds in which an event was slow, each with its worst milliseconds.");

static void cmd_latency_reset(struct call *c) {
    int64_t count = 0;
    for (enum latency_event event = 0; event < EVENT_KINDS; event++) {
        bool named = c->argc == 2;
        for (int i = 2; i < c->argc; i++) named |= str_equal_nocase(c->argv[i], str_of(event_name(event)));
        count += named && event_forget(event);
    }
    reply_int(c, count);
}
LATENCY_COMMAND(reset, -2, "request_policy:all_nodes response_policy:agg_sum", "2.8.13", "O(1)", "[event...]",
                "Forget the history of these events, or of all.");

struct spread {
    int64_t low_ms, high_ms, sum_ms;
};

static struct spread spread_of(const struct event_history *history) {
    struct spread spread = {INT64_MAX, 0, 0};
    for (int i = 0; i < history->count; i++) {
        int64_t ms = history->samples[i].ms;
        spread = (struct spread){MIN(spread.low_ms, ms), MAX(spread.high_ms, ms), spread.sum_ms + ms};
    }
    return spread;
}

static size_t print_age(char text[AGE_LEN_MAX], int64_t unix_s) {
    static const int64_t unit_s[] = {1, 60, 3600, 86400};
    int64_t age_s = MAX(clock_unix_us() / 1000000 - unix_s, 0);
    size_t unit = ARRAY_LEN(unit_s) - 1;
    while (unit && age_s < unit_s[unit]) unit--;
    return (size_t)snprintf(text, AGE_LEN_MAX, "%" PRId64 "%c", age_s / unit_s[unit], "smhd"[unit]);
}

/* A bar for each sample, and below it its age, written downwards. */
static void draw_bars(struct buf *out, const struct event_sample *samples, int count, struct spread spread) {
    int64_t range_ms = MAX(spread.high_ms - spread.low_ms, 1);
    for (int row = GRAPH_ROWS - 1; row >= 0; row--) {
        for (int i = 0; i < count; i++) {
            int64_t level =
                (samples[i].ms - spread.low_ms) * (GRAPH_ROWS * GRAPH_LEVELS_PER_ROW - 1) / range_ms;
            level -= (int64_t)row * GRAPH_LEVELS_PER_ROW;
            buf_printf(out, "%c", level < 0 ? ' ' : "_o#|"[MIN(level, GRAPH_LEVELS_PER_ROW)]);
        }
        buf_append(out, STR("\n"));
    }
    char ages[GRAPH_COLUMNS][AGE_LEN_MAX] = {{0}};
    size_t longest = 0;
    for (int i = 0; i < count; i++) {
        size_t len = print_age(ages[i], samples[i].unix_s);
        longest = MAX(longest, len);
    }
    buf_printf(out, "%*s\n", count, "");
    for (size_t row = 0; row < longest; row++) {
        for (int i = 0; i < count; i++) buf_printf(out, "%c", ages[i][row] ? ages[i][row] : ' ');
        buf_append(out, STR("\n"));
    }
}

static void cmd_latency_graph(struct call *c) {
    struct event_history history = history_named(c->argv[2]);
    if (!history.count) {
        reply_errorf(c, "ERR No samples available for event '%.*s'", STR_FMT(c->argv[2]));
        return;
    }
    struct spread spread = spread_of(&history);
    struct buf text = {0};
    buf_printf(&text, "%.*s - high %" PRId64 " ms, low %" PRId64 " ms (all time high %" PRId64 " ms)\n",
               STR_FMT(c->argv[2]), spread.high_ms, spread.low_ms, history.worst_ms);
    for (int i = 0; i < GRAPH_COLUMNS; i++) buf_append(&text, STR("-"));
    for (int first = 0; first < history.count; first += GRAPH_COLUMNS) {
        buf_append(&text, STR("\n"));
        draw_bars(&text, history.samples + first, MIN(history.count - first, GRAPH_COLUMNS), spread);
    }
    reply_verbatim(c, buf_str(&text));
    buf_free(&text);
}
LATENCY_COMMAND(graph, 3, REPORT_TIPS, "2.8.13", "O(1)", "event", "Draw an event's history in text.");

static void cmd_latency_doctor(struct call *c) {
    struct buf text = {0};
    for (enum latency_event event = 0; event < EVENT_KINDS; event++) {
        struct event_history history = event_history(event);
        if (!history.count) continue;
        char age[AGE_LEN_MAX];
        print_age(age, history.samples[history.count - 1].unix_s);
        buf_printf(&text,
                   "%s%s: %d latency spike%s of %" PRId64
                   " ms on average, the latest %s ago. The worst ever took %" PRId64 " ms.\n%s\n",
                   text.len ? "\n" : "", event_name(event), history.count, history.count == 1 ? "" : "s",
                   spread_of(&history).sum_ms / history.count, age, history.worst_ms, event_advice(event));
    }
    if (!text.len && events_threshold_ns() == INT64_MAX)
        buf_printf(&text, "The latency monitor is off. To record what takes 10 ms or more, send CONFIG SET "
                          "latency-monitor-threshold 10.\n");
    if (!text.len)
        buf_printf(&text, "Nothing has taken %" PRId64 " ms or more.\n", events_threshold_ns() / 1000000);
    reply_verbatim(c, buf_str(&text));
    buf_free(&text);
}
LATENCY_COMMAND(doctor, 2, REPORT_TIPS, "2.8.13", "O(1)", "", "Sum up the slow events, with advice.");

/* Returns whether the command has one. The bounds double, from 1,024 ns. */
static bool reply_histogram(struct call *c, const struct command *command) {
    struct histogram histogram;
    if (!stats_histogram(command->id, &histogram)) return false;
    int64_t total = histogram_count(&histogram);
    reply_bulk(c, str_of(command->name));
    reply_map(c, 2);
    reply_bulk(c, STR("calls"));
    reply_int(c, total);
    reply_bulk(c, STR("histogram_usec"));
    size_t mark = reply_mark(c), pairs = 0;
    for (int64_t ns = 1024, shown = 0; shown < total; ns *= 2) {
        int64_t count = histogram_count_below(&histogram, ns);
        if (count == shown) continue;
        reply_int(c, ns / 1000);
        reply_int(c, shown = count);
        pairs++;
    }
    reply_map_at(c, mark, pairs);
    return true;
}

/* The command of this name and its subcommands, or with NULL every one. Returns how many it showed. */
static size_t reply_histograms(struct call *c, const struct str *name) {
    size_t count = 0;
    for (int id = 0; id < command_count(); id++) {
        const struct command *command = command_by_id(id);
        if (!name || str_equal_nocase(*name, str_of(command->name)) ||
            (command->parent && str_equal_nocase(*name, str_of(command->parent->name))))
            count += reply_histogram(c, command);
    }
    return count;
}

static void cmd_latency_histogram(struct call *c) {
    size_t mark = reply_mark(c), count = c->argc == 2 ? reply_histograms(c, NULL) : 0;
    for (int i = 2; i < c->argc; i++) count += reply_histograms(c, &c->argv[i]);
    reply_map_at(c, mark, count);
}
LATENCY_COMMAND(histogram, -2, REPORT_TIPS, "7.0.0", "O(N) in the commands", "[command...]",
                "For these commands or all: how many calls took up to 1, 2, 4, ... microseconds.");
