#include "store/observe/slowlog.h"

#include <pthread.h>

#include "core/config/setting.h"
#include "store/access/redact.h"
#include "store/exec/args.h"
#include "store/exec/reply.h"
#include "store/observe/timing.h"

SETTING(slowlog_log_slower_than, .name = "slowlog-log-slower-than", .type = SETTING_INT, .min = -1,
        .max = INT64_MAX, .initial = "10000", .flags = SETTING_LIVE, .stored = timing_thresholds_moved,
        .doc = "SLOWLOG takes a command that runs for this many microseconds. -1 means none.");
SETTING(slowlog_max_len, .name = "slowlog-max-len", .type = SETTING_INT, .min = 0, .max = INT64_MAX,
        .initial = "128", .flags = SETTING_LIVE, .doc = "How many commands SLOWLOG keeps.");
SETTING(slowlog_entry_max_argc, .name = "slowlog-entry-max-argc", .type = SETTING_INT, .min = 2,
        .max = INT32_MAX, .initial = "32", .flags = SETTING_LIVE,
        .doc = "How many of a command's arguments SLOWLOG keeps.");
SETTING(slowlog_entry_max_string_len, .name = "slowlog-entry-max-string-len", .type = SETTING_INT, .min = 1,
        .max = INT64_MAX, .initial = "128", .flags = SETTING_LIVE,
        .doc = "How many bytes of an argument SLOWLOG keeps.");

enum { SHOWN_BY_DEFAULT = 10 };

struct slowlog_entry {
    struct link link;
    int64_t id, unix_s, duration_us;
    struct buf texts; /* The arguments, address and name, as they are replied. */
};

static struct {
    pthread_mutex_t lock;
    struct link entries; /* The oldest first. */
    size_t count;
    int64_t next_id;
} slowlog = {.lock = PTHREAD_MUTEX_INITIALIZER, .entries = {&slowlog.entries, &slowlog.entries}};

int64_t slowlog_threshold_ns(void) {
    int64_t us = setting_slowlog_log_slower_than.number;
    return us < 0 || us > INT64_MAX / 1000 ? INT64_MAX : us * 1000;
}

size_t slowlog_capacity(void) { return (size_t)setting_slowlog_max_len.number; }

static void put_bulk(struct buf *out, struct str text) {
    buf_printf(out, "$%zu\r\n", text.len);
    buf_append(out, text);
    buf_append(out, STR("\r\n"));
}

struct slowlog_entry *slowlog_entry_new(const struct step *step, int64_t ns) {
    struct slowlog_entry *entry = mem_alloc(sizeof *entry);
    *entry = (struct slowlog_entry){.unix_s = clock_unix_us() / 1000000, .duration_us = ns / 1000};
    int count = (int)MIN(step->argc, setting_slowlog_entry_max_argc.number);
    size_t len_max = (size_t)setting_slowlog_entry_max_string_len.number;
    buf_printf(&entry->texts, "*%d\r\n", count);
    struct buf shown = {0};
    for (int i = 0; i < count; i++) {
        shown.len = 0;
        if (i == count - 1 && count < step->argc) {
            buf_printf(&shown, "... (%d more arguments)", step->argc - i);
        } else {
            struct str arg = redacted_arg(step->command, step->argv, i);
            buf_append(&shown, str_head(arg, len_max));
            if (arg.len > len_max) buf_printf(&shown, "... (%zu more bytes)", arg.len - len_max);
        }
        put_bulk(&entry->texts, buf_str(&shown));
    }
    buf_free(&shown);
    return entry;
}

void slowlog_entry_free(struct slowlog_entry *entry) {
    buf_free(&entry->texts);
    mem_free(entry);
}

static void trim_to(size_t count) {
    LINK_EACH (link, &slowlog.entries) {
        if (slowlog.count <= count) return;
        slowlog.count--;
        link_remove(link);
        slowlog_entry_free(CONTAINER_OF(link, struct slowlog_entry, link));
    }
}

void slowlog_add(struct slowlog_entry *entry, const struct caller *caller) {
    struct buf address = {0};
    if (caller && caller->hooks->print_address) caller->hooks->print_address(caller, &address);
    put_bulk(&entry->texts, buf_str(&address));
    put_bulk(&entry->texts, caller ? buf_str(&caller->name) : STR(""));
    buf_free(&address);

    pthread_mutex_lock(&slowlog.lock);
    entry->id = slowlog.next_id++;
    link_append(&slowlog.entries, &entry->link);
    slowlog.count++;
    trim_to(slowlog_capacity());
    pthread_mutex_unlock(&slowlog.lock);
}

#define SLOWLOG_FLAGS (CMD_ADMIN | CMD_LOADING | CMD_STALE | CMD_AFTER_EARLIER)

COMMAND(slowlog, .name = "slowlog", .arity = -2, .span = SPAN_CALLER,
        .docs = {"server", "2.2.12", "Depends on the subcommand", "", "See which commands were slow."});
COMMAND(slowlog_help, .name = "slowlog|help", .handler = command_help, .arity = 2, .span = SPAN_CALLER,
        .flags = CMD_LOADING | CMD_STALE, .docs = {"server", "6.2.0", "O(1)", "", "List these subcommands."});

static void cmd_slowlog_get(struct call *c) {
    if (c->argc > 3) {
        reply_subcommand_error(c);
        return;
    }
    int64_t wanted = SHOWN_BY_DEFAULT;
    if (c->argc == 3 &&
        !arg_int64_in(c, 2, -1, INT64_MAX, "ERR count should be greater than or equal to -1", &wanted))
        return;
    pthread_mutex_lock(&slowlog.lock);
    size_t count = MIN((size_t)wanted, slowlog.count);
    reply_array(c, count);
    for (const struct link *link = slowlog.entries.prev; count--; link = link->prev) {
        const struct slowlog_entry *entry = CONTAINER_OF(link, struct slowlog_entry, link);
        reply_array(c, 6);
        reply_int(c, entry->id);
        reply_int(c, entry->unix_s);
        reply_int(c, entry->duration_us);
        output_raw(c->out, buf_str(&entry->texts));
    }
    pthread_mutex_unlock(&slowlog.lock);
}
COMMAND(slowlog_get, .name = "slowlog|get", .handler = cmd_slowlog_get, .arity = -2, .span = SPAN_CALLER,
        .flags = SLOWLOG_FLAGS, .tips = "request_policy:all_nodes nondeterministic_output",
        .docs = {"server", "2.2.12", "O(N) in the entries returned", "[count:int]",
                 "The latest slow commands, newest first: 10, this many, or with -1 all."});

static void cmd_slowlog_len(struct call *c) {
    pthread_mutex_lock(&slowlog.lock);
    reply_int(c, (int64_t)slowlog.count);
    pthread_mutex_unlock(&slowlog.lock);
}
COMMAND(slowlog_len, .name = "slowlog|len", .handler = cmd_slowlog_len, .arity = 2, .span = SPAN_CALLER,
        .flags = SLOWLOG_FLAGS,
        .tips = "request_policy:all_nodes response_policy:agg_sum nondeterministic_output",
        .docs = {"server", "2.2.12", "O(1)", "", "How many slow commands are on record."});

static void cmd_slowlog_reset(struct call *c) {
    pthread_mutex_lock(&slowlog.lock);
    trim_to(0);
    pthread_mutex_unlock(&slowlog.lock);
    reply_ok(c);
}
COMMAND(slowlog_reset, .name = "slowlog|reset", .handler = cmd_slowlog_reset, .arity = 2, .span = SPAN_CALLER,
        .flags = SLOWLOG_FLAGS, .tips = "request_policy:all_nodes response_policy:all_succeeded",
        .docs = {"server", "2.2.12", "O(N) in the entries", "", "Forget the slow commands."});
