/* INFO's fields, each written beside the code that it describes. Several files may add to a section:
 *
 *     INFO_FIELDS(clients, INFO_CLIENTS) { info_int(out, "connected_clients", ...); }
 *
 * They run on any thread while the server works, so they read only settings and counters. */
#pragma once

#include "core/base/buf.h"

enum info_section {
    INFO_SERVER,
    INFO_CLIENTS,
    INFO_MEMORY,
    INFO_PERSISTENCE,
    INFO_THREADS,
    INFO_STATS,
    INFO_REPLICATION,
    INFO_CPU,
    INFO_SHARDS,
    INFO_HOTKEYS,
    INFO_MODULES,
    INFO_COMMANDSTATS,
    INFO_ERRORSTATS,
    INFO_LATENCYSTATS,
    INFO_SCRIPTSTATS,
    INFO_UNKNOWNSTATS,
    INFO_CLUSTER,
    INFO_KEYSPACE,
    INFO_SECTIONS,
};

void info_register(enum info_section section, void (*write)(struct buf *out));
void info_int(struct buf *out, const char *name, int64_t value);
PRINTF_LIKE(3) void info_text(struct buf *out, const char *name, const char *format, ...);
/* Writes `name` and `name`_human. */
void info_bytes(struct buf *out, const char *name, int64_t bytes);

/* One bit per section that an argument of INFO stands for: a section's name, "default" or "all". */
unsigned info_sections_named(struct str name);
void info_write(struct buf *out, unsigned sections);

#define INFO_FIELDS(id, section)                                                                             \
    static void write_info_##id(struct buf *out);                                                            \
    AT_START(register_info_##id) { info_register(section, write_info_##id); }                                \
    static void write_info_##id(struct buf *out)

/* CONFIG RESETSTAT runs each of these, in an alone step. */
void info_register_reset(void (*reset)(void));
void info_reset(void);
#define INFO_RESET(id)                                                                                       \
    static void reset_info_##id(void);                                                                       \
    AT_START(register_reset_##id) { info_register_reset(reset_info_##id); }                                  \
    static void reset_info_##id(void)
