/* MEMORY: what keys and the server take. */
#include <inttypes.h>

#include "core/config/info.h"
#include "store/exec/args.h"
#include "store/exec/command.h"
#include "store/exec/real.h"
#include "store/exec/reply.h"
#include "store/keyspace/shard.h"
#include "store/memory/budget.h"
#include "store/memory/policy.h"
#include "store/memory/repack.h"
#include "store/memory/report.h"

enum {
    SAMPLES_MIN = 16,        /* Nodes are cheap to measure, so a low SAMPLES need not mean a poor answer. */
    TABLE_BYTES_PER_KEY = 7, /* A slot and its tag, at the usual load. */
    NOTABLE_BYTES = 32 << 20,
};

static size_t key_bytes(const struct entry *entry, size_t samples) {
    const char *end = entry_payload(entry) + (entry->boxed ? sizeof(void *) : entry->inline_len);
    size_t bytes = pool_size_for((size_t)(end - (const char *)entry)) + TABLE_BYTES_PER_KEY;
    if (!entry->boxed) return bytes;
    void *value = entry_value(entry);
    return bytes +
           (entry->kind == KIND_STRING ? mem_size(value) : value_types[entry->kind].bytes(value, samples));
}

static void cmd_memory_usage(struct call *c) {
    int64_t samples = SAMPLES_MIN;
    for (int i = 3; i < c->argc; i += 2) {
        if (!STR_IS(c->argv[i], "SAMPLES") || i + 1 == c->argc) return reply_error(c, ERR_SYNTAX);
        if (!arg_int64(c, i + 1, &samples)) return;
        if (samples < 0) return reply_error(c, ERR_SYNTAX);
    }
    struct key key = call_key(c, 2);
    const struct entry *entry = db_peek(&key);
    if (!entry) return reply_null(c);
    reply_int(c, (int64_t)key_bytes(entry, samples ? (size_t)MAX(samples, SAMPLES_MIN) : SIZE_MAX));
}
COMMAND(memory_usage, .name = "memory|usage", .handler = cmd_memory_usage, .arity = -3, .flags = CMD_READONLY,
        .keys = {KEY_AT(2, KEY_RO)},
        .docs = {"server", "4.0.0", "O(N) for N samples", "key [SAMPLES count:int]",
                 "Estimate the bytes that a key and its value take."});

static int64_t key_count(void) {
    int64_t count = 0;
    for (int i = 0; i < shard_count; i++)
        for (int db = 0; db < db_count(); db++) count += counter_get(&shards[i].dbs[db].key_count);
    return count;
}

static void cmd_memory_stats(struct call *c) {
    struct memory_report m = memory_report();
    int64_t keys = key_count();
    const struct {
        const char *name;
        int64_t value;
    } counts[] = {
        {"peak.allocated", m.peak},
        {"total.allocated", m.used},
        {"startup.allocated", m.startup},
        {"buffers.allocated", m.buffers},
        {"overhead.total", m.used - m.dataset},
        {"keys.count", keys},
        {"keys.bytes-per-key", keys ? m.dataset / keys : 0},
        {"dataset.bytes", m.dataset},
        {"allocator.allocated", m.used + m.spare},
        {"allocator.resident", m.resident},
        {"fragmentation.bytes", m.resident - m.used},
    };
    const struct {
        const char *name;
        double value;
    } ratios[] = {
        {"dataset.percentage", percent_of(m.dataset, m.used - m.startup)},
        {"peak.percentage", percent_of(m.used, m.peak)},
        {"fragmentation", (double)m.resident / (double)m.used},
    };
    reply_map(c, ARRAY_LEN(counts) + ARRAY_LEN(ratios));
    for (size_t i = 0; i < ARRAY_LEN(counts); i++) {
        reply_bulk(c, str_of(counts[i].name));
        reply_int(c, counts[i].value);
    }
    for (size_t i = 0; i < ARRAY_LEN(ratios); i++) {
        reply_bulk(c, str_of(ratios[i].name));
        reply_double(c, ratios[i].value);
    }
}

static void diagnose(struct buf *out) {
    struct memory_report m = memory_report();
    int64_t limit = (int64_t)budget_limit(), data = m.used - m.buffers, waste = m.resident - m.used;
    if (budget_refuses())
        buf_printf(
            out,
            "Writes are refused: the data has reached maxmemory, and the policy %s finds nothing to evict. "
            "Delete keys, raise maxmemory or change maxmemory-policy.\n",
            policy_name());
    else if (limit && policy.ranking == RANK_NOTHING && data > limit - limit / 10)
        buf_printf(out, "The data takes %.0f%% of maxmemory. At 100%% writes will be refused.\n",
                   percent_of(data, limit));
    if (!limit)
        buf_printf(out, "There is no maxmemory, so only the kernel limits this server, by ending it.\n");
    if (m.buffers > MAX(data / 4, NOTABLE_BYTES))
        buf_printf(out,
                   "Buffers hold %" PRId64 " MB. Look for a large tot-mem in CLIENT LIST, or a slow disk.\n",
                   m.buffers >> 20);
    if (waste > MAX(m.used / 4, NOTABLE_BYTES))
        buf_printf(out, "%" PRId64 " MB are resident but hold nothing. MEMORY PURGE reclaims what it can.\n",
                   waste >> 20);
    if (!out->len) buf_printf(out, "Nothing is wrong with this server's memory.\n");
}

static void reply_text(struct call *c, void (*write)(struct buf *out)) {
    struct buf text = {0};
    write(&text);
    reply_verbatim(c, buf_str(&text));
    buf_free(&text);
}

static void write_accounts(struct buf *out) {
    info_text(out, "allocator", "%s", memory_allocator_name());
    info_int(out, "data", (int64_t)mem_in(MEM_DATA));
    info_int(out, "buffers", (int64_t)mem_in(MEM_BUFFERS));
    info_int(out, "spare_slots", (int64_t)mem_in(MEM_SPARE));
    info_int(out, "resident", (int64_t)mem_resident());
}

static void cmd_memory_doctor(struct call *c) { reply_text(c, diagnose); }
static void cmd_memory_malloc_stats(struct call *c) { reply_text(c, write_accounts); }

static void cmd_memory_purge(struct call *c) {
    repack_soon();
    reply_ok(c);
}

#define REPORT_TIPS "nondeterministic_output request_policy:all_shards response_policy:special"
#define MEMORY_COMMAND(id, word, own_tips, summary)                                                          \
    COMMAND(memory_##id, .name = "memory|" word, .handler = cmd_memory_##id, .arity = 2,                     \
            .span = SPAN_CALLER, .flags = CMD_AFTER_EARLIER, .tips = (own_tips),                             \
            .docs = {"server", "4.0.0", "O(1)", "", summary})

MEMORY_COMMAND(stats, "stats", REPORT_TIPS, "Report where the server's memory is.");
MEMORY_COMMAND(doctor, "doctor", REPORT_TIPS,
               "Say in words whether anything is wrong with the server's memory.");
MEMORY_COMMAND(malloc_stats, "malloc-stats", REPORT_TIPS,
               "Report the bytes in each of the allocator's accounts.");
MEMORY_COMMAND(purge, "purge", "request_policy:all_shards response_policy:all_succeeded",
               "Start compacting the data, and giving free memory back to the system.");

COMMAND(memory_help, .name = "memory|help", .handler = command_help, .arity = 2, .span = SPAN_CALLER,
        .flags = CMD_LOADING | CMD_STALE,
        .docs = {"server", "4.0.0", "O(1)", "", "List MEMORY's subcommands."});
COMMAND(memory, .name = "memory", .arity = -2,
        .docs = {"server", "4.0.0", "Depends on the subcommand", "", "Inspect and reclaim memory."});
