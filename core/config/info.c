#include "core/config/info.h"

#include <inttypes.h>

#include "core/base/vec.h"

static const char *const titles[INFO_SECTIONS] = {
    [INFO_SERVER] = "Server",           [INFO_CLIENTS] = "Clients",
    [INFO_MEMORY] = "Memory",           [INFO_PERSISTENCE] = "Persistence",
    [INFO_THREADS] = "Threads",         [INFO_STATS] = "Stats",
    [INFO_REPLICATION] = "Replication", [INFO_CPU] = "CPU",
    [INFO_SHARDS] = "Shards",           [INFO_HOTKEYS] = "Hotkeys",
    [INFO_MODULES] = "Modules",         [INFO_COMMANDSTATS] = "Commandstats",
    [INFO_ERRORSTATS] = "Errorstats",   [INFO_LATENCYSTATS] = "Latencystats",
    [INFO_SCRIPTSTATS] = "Scriptstats", [INFO_UNKNOWNSTATS] = "Unknownstats",
    [INFO_CLUSTER] = "Cluster",         [INFO_KEYSPACE] = "Keyspace",
};

typedef void (*write_fn)(struct buf *out);
typedef void (*reset_fn)(void);
static VEC(write_fn) writers[INFO_SECTIONS];
static VEC(reset_fn) resets;

void info_register(enum info_section section, write_fn write) { *VEC_PUSH(&writers[section]) = write; }
void info_register_reset(reset_fn reset) { *VEC_PUSH(&resets) = reset; }

void info_reset(void) {
    for (size_t i = 0; i < resets.count; i++) resets.items[i]();
}

void info_int(struct buf *out, const char *name, int64_t value) {
    buf_printf(out, "%s:%" PRId64 "\r\n", name, value);
}

void info_text(struct buf *out, const char *name, const char *format, ...) {
    size_t start = out->len;
    buf_printf(out, "%s:", name);
    va_list args;
    va_start(args, format);
    buf_vprintf(out, format, args);
    va_end(args);
    /* A line break in a path or a name would pass for another field. */
    for (size_t i = start; i < out->len; i++)
        if (out->ptr[i] == '\r' || out->ptr[i] == '\n') out->ptr[i] = '_';
    buf_append(out, STR("\r\n"));
}

void info_bytes(struct buf *out, const char *name, int64_t bytes) {
    info_int(out, name, bytes);
    double amount = (double)bytes;
    const char *unit = "BKMGTPE";
    for (; amount >= 1024; unit++) amount /= 1024;
    buf_printf(out, "%s_human:%.*f%c\r\n", name, *unit == 'B' ? 0 : 2, amount, *unit);
}

unsigned info_sections_named(struct str name) {
    const unsigned all = (1U << INFO_SECTIONS) - 1;
    if (STR_IS(name, "all") || STR_IS(name, "everything")) return all;
    if (STR_IS(name, "default"))
        return all & ~(1U << INFO_COMMANDSTATS | 1U << INFO_LATENCYSTATS | 1U << INFO_SCRIPTSTATS);
    for (int section = 0; section < INFO_SECTIONS; section++)
        if (str_equal_nocase(name, str_of(titles[section]))) return 1U << section;
    return 0;
}

void info_write(struct buf *out, unsigned sections) {
    const char *gap = "";
    for (int section = 0; section < INFO_SECTIONS; section++) {
        if (!(sections & 1U << section)) continue;
        buf_printf(out, "%s# %s\r\n", gap, titles[section]);
        for (size_t i = 0; i < writers[section].count; i++) writers[section].items[i](out);
        gap = "\r\n";
    }
}
