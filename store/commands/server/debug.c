/* DEBUG: what tests need in order to control the server. Off unless enable-debug-command allows it. */
#include "store/commands/server/debug.h"

#include <errno.h>
#include <math.h>
#include <time.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "store/commands/key/object.h"
#include "store/engine/journal.h"
#include "store/exec/args.h"
#include "store/exec/real.h"
#include "store/exec/reply.h"
#include "store/keyspace/chores.h"
#include "store/memory/usage.h"
#include "store/rdb/payload.h"

COMMAND(debug, .name = "debug", .arity = -2, .span = SPAN_ALONE, .flags = DEBUG_FLAGS,
        .docs = {"server", "1.0.0", "Depends on the subcommand", "", "Controls for tests."});

static void cmd_debug_help(struct call *c) { command_help(c); }
DEBUG_COMMAND(help, "help", 2, "", "List these subcommands.");

static void cmd_debug_set_clock(struct call *c) {
    int64_t unix_ms;
    if (!arg_int64_in(c, 2, 0, INT64_MAX / 2, NULL, &unix_ms)) return;
    clock_freeze(unix_ms);
    chores_reschedule_all();
    reply_ok(c);
}
DEBUG_COMMAND(set_clock, "set-clock", 3, "unix-time-milliseconds:int",
              "Stop the clock that deadlines follow at this time; 0 lets it run.");

static void cmd_debug_set_active_expire(struct call *c) {
    int64_t enabled;
    if (!arg_int64(c, 2, &enabled)) return;
    chores_enable_expiry(enabled);
    reply_ok(c);
}
DEBUG_COMMAND(set_active_expire, "set-active-expire", 3, "enabled:int",
              "With 0, an expired key stays until a command meets it.");

static void cmd_debug_sleep(struct call *c) {
    double seconds;
    if (!parse_double(c->argv[2], &seconds) || seconds < 0 || seconds > 3600) {
        reply_error(c, ERR_NOT_FLOAT);
        return;
    }
    struct timespec left = {(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)};
    while (nanosleep(&left, &left) && errno == EINTR) continue;
    reply_ok(c);
}
DEBUG_COMMAND(sleep, "sleep", 3, "seconds:double", "Stop the whole server for this long.");

static bool scripts_may_debug;

/* A script holds every shard but stops no thread, and a sleep needs no more than that. */
bool debug_is_open_to_scripts(const struct command *command) {
    return scripts_may_debug && command->parent == &command_debug &&
           (command->span != SPAN_ALONE || command == &command_debug_sleep);
}

static void cmd_debug_allow_scripts(struct call *c) {
    int64_t enabled;
    if (!arg_int64(c, 2, &enabled)) return;
    scripts_may_debug = enabled;
    reply_ok(c);
}
DEBUG_COMMAND(allow_scripts, "set-disable-deny-scripts", 3, "enabled:int",
              "With 1, scripts may call DEBUG SLEEP and the subcommands that change no setting.");

static void cmd_debug_log(struct call *c) {
    log_warning("DEBUG LOG: %.*s", STR_FMT(c->argv[2]));
    reply_ok(c);
}
DEBUG_COMMAND_WITH(log, "log", 3, "message", "Write a line to the server's log.", .span = SPAN_CALLER);

static void cmd_debug_error(struct call *c) { reply_errorf(c, "%.*s", STR_FMT(c->argv[2])); }
DEBUG_COMMAND_WITH(error, "error", 3, "text", "Send this as an error.", .span = SPAN_CALLER);

const struct entry *debug_find_entry(struct call *c, int index) {
    struct key key = call_key(c, index);
    return db_find_raw(key.db, key.name, key.hash);
}

static void cmd_debug_object(struct call *c) {
    const struct entry *entry = debug_find_entry(c, 2);
    if (!entry) return reply_error(c, "ERR no such key");
    struct output saved = {0};
    struct rdb_writer writer = rdb_begin_payload(&saved);
    rdb_put_value(&writer, entry);
    struct buf text = {0};
    buf_printf(&text, "Value at:%p refcount:1 encoding:%s serializedlength:%zu lru:%u lru_seconds_idle:%ld",
               (const void *)entry, object_encoding(entry), saved.len - 1, (unsigned)entry->usage,
               usage_idle_s(entry, c->now_ms));
    reply_status(c, text.ptr);
    buf_free(&text);
    output_free(&saved);
}
DEBUG_COMMAND_WITH(object, "object", 3, "name", "Describe how a key is stored, even if it has expired.",
                   .span = SPAN_EVERYTHING);

static struct buf tapped;

static uint64_t tap(struct str commands) {
    buf_append(&tapped, commands);
    return 0;
}

static void cmd_debug_journal(struct call *c) {
    if (journal_readers.log && journal_readers.log != tap) {
        reply_error(c, "ERR the log is reading the journal");
        return;
    }
    if (STR_IS(c->argv[2], "TAKE")) {
        reply_bulk(c, buf_str(&tapped));
    } else if (STR_IS(c->argv[2], "START") || STR_IS(c->argv[2], "STOP")) {
        journal_set_log_reader(STR_IS(c->argv[2], "START") ? tap : NULL);
        reply_ok(c);
    } else {
        reply_error(c, ERR_SYNTAX);
        return;
    }
    buf_free(&tapped);
}
DEBUG_COMMAND(journal, "journal", 3, "<START|TAKE|STOP>",
              "Record every write in the form in which it replays, or take what has been recorded.");
