/* INFO's sections about each command. */
#include <inttypes.h>

#include "core/base/real.h"
#include "core/base/split.h"
#include "core/config/info.h"
#include "core/config/setting.h"
#include "store/exec/command.h"
#include "store/exec/stats.h"
#include "store/observe/histogram.h"

extern struct setting setting_latency_tracking;

static bool parse_percentiles(struct str given, struct setting_value *value, struct buf *why);
SETTING(latency_tracking_info_percentiles, .name = "latency-tracking-info-percentiles", .type = SETTING_WORDS,
        .initial = "50 99 99.9", .flags = SETTING_LIVE, .parse = parse_percentiles,
        .doc = "The percentiles that INFO latencystats shows.");

static bool parse_percentiles(struct str given, struct setting_value *value, struct buf *why) {
    while (given.len) {
        double percent;
        bool is_number = parse_double(str_take_until(&given, ' '), &percent);
        if (!is_number || percent < 0 || percent > 100) {
            buf_printf(
                why, is_number ? "latency-tracking-info-percentiles parameters should sit between [0.0,100.0]"
                               : "Invalid latency-tracking-info-percentiles parameters");
            return false;
        }
        buf_printf(&value->text, "%s%.9g", value->text.len ? " " : "", percent);
    }
    return true;
}

INFO_FIELDS(percentiles, INFO_LATENCYSTATS) {
    for (int id = 0; setting_latency_tracking.number && id < command_count(); id++) {
        struct histogram histogram;
        if (!stats_histogram(id, &histogram)) continue;
        buf_printf(out, "latency_percentiles_usec_%s:", command_by_id(id)->name);
        for (struct str rest = setting_latency_tracking_info_percentiles.text; rest.len;) {
            struct str word = str_take_until(&rest, ' ');
            double percent;
            ASSERT(parse_double(word, &percent));
            buf_printf(out, "p%.*s=%.3f%s", STR_FMT(word),
                       (double)histogram_percentile_ns(&histogram, percent) / 1e3, rest.len ? "," : "");
        }
        buf_append(out, STR("\r\n"));
    }
}

INFO_FIELDS(by_command, INFO_COMMANDSTATS) {
    for (int id = 0; id < command_count(); id++) {
        struct command_totals sum = stats_of_command(id);
        if (!sum.calls && !sum.rejected) continue;
        buf_printf(out,
                   "cmdstat_%s:calls=%" PRId64 ",usec=%" PRId64 ",usec_per_call=%.2f,rejected_calls=%" PRId64
                   ",failed_calls=%" PRId64,
                   command_by_id(id)->name, sum.calls, sum.ns / 1000,
                   (double)sum.ns / 1e3 / (double)MAX(sum.timed_calls, 1), sum.rejected, sum.failed);
        if (sum.slow_calls)
            buf_printf(out, ",slowlog_count=%" PRId64 ",slowlog_time_ms_sum=%.2f,slowlog_time_ms_max=%.2f",
                       sum.slow_calls, (double)sum.slow_ns / 1e6, (double)sum.slowest_ns / 1e6);
        buf_append(out, STR("\r\n"));
    }
}

INFO_FIELDS(slow_commands, INFO_STATS) {
    int64_t calls = 0, ns = 0, slowest_ns = 0;
    for (int id = 0; id < command_count(); id++) {
        struct command_totals sum = stats_of_command(id);
        calls += sum.slow_calls;
        ns += sum.slow_ns;
        slowest_ns = MAX(slowest_ns, sum.slowest_ns);
    }
    info_int(out, "slowlog_commands_count", calls);
    info_text(out, "slowlog_commands_time_ms_max", "%.2f", (double)slowest_ns / 1e6);
    info_text(out, "slowlog_commands_time_ms_sum", "%.2f", (double)ns / 1e6);
}
