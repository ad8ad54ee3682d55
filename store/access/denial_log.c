#include "store/access/denial_log.h"

#include <inttypes.h>
#include <pthread.h>

#include "core/config/info.h"
#include "core/config/setting.h"
#include "store/engine/desk.h"
#include "store/exec/args.h"
#include "store/exec/fields.h"
#include "store/exec/real.h"

SETTING(acllog_max_len, .name = "acllog-max-len", .type = SETTING_INT, .min = 0, .max = INT64_MAX,
        .initial = "128", .flags = SETTING_LIVE, .doc = "How many entries ACL LOG keeps.");

enum {
    /* A repeat is counted in an entry that is among the latest few, and was last updated recently. */
    REPEAT_REACH = 10,
    REPEAT_WITHIN_MS = 60000,
    TEXT_KEPT_MAX = 4096,
    SHOWN_BY_DEFAULT = 10,
};

struct log_entry {
    struct link link;
    enum denial_reason reason;
    enum denial_context context;
    struct buf object, user_name, client;
    int64_t id, count, created_at_ms, updated_at_ms;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct link entries = {&entries, &entries}; /* The oldest first. */
static int64_t entry_count, next_id;
static _Atomic int64_t totals[DENIED_CERTIFICATE + 1];

static struct log_entry *entry_at(struct link *link) { return CONTAINER_OF(link, struct log_entry, link); }

static void trim_to(int64_t count) {
    for (; entry_count > count; entry_count--) {
        struct log_entry *oldest = entry_at(entries.next);
        link_remove(&oldest->link);
        buf_free(&oldest->object);
        buf_free(&oldest->user_name);
        buf_free(&oldest->client);
        mem_free(oldest);
    }
}

/* Most of a connection's state belongs to its own thread, so a shard reports only what cannot change. */
static struct buf describe_client(const struct denial_report *report) {
    const struct caller *caller = report->caller;
    const struct call *c = report->running;
    struct buf text = {0};
    if (!c || c->lane == &c->lane->batch->front) {
        caller->hooks->describe(caller, &text);
        text.len--; /* Its line break. */
        return text;
    }
    buf_printf(&text, "id=%" PRIu64 " addr=", caller->id);
    caller->hooks->print_address(caller, &text);
    buf_printf(&text, " db=%d cmd=%s user=%.*s resp=%d", c->db_index, c->command->name,
               STR_FMT(caller->user->name), c->resp);
    return text;
}

static struct log_entry *entry_for(const struct denial_report *report, int64_t now_ms) {
    struct str object = str_head(report->object, TEXT_KEPT_MAX),
               user_name = str_head(report->user_name, TEXT_KEPT_MAX);
    int reach = REPEAT_REACH;
    for (struct link *link = entries.prev; link != &entries && reach--; link = link->prev) {
        struct log_entry *entry = entry_at(link);
        if (entry->reason == report->reason && entry->context == report->context &&
            now_ms - entry->updated_at_ms <= REPEAT_WITHIN_MS && str_equal(buf_str(&entry->object), object) &&
            str_equal(buf_str(&entry->user_name), user_name)) {
            link_remove(link);
            return entry;
        }
    }
    struct log_entry *entry = mem_alloc(sizeof *entry);
    *entry = (struct log_entry){
        .reason = report->reason, .context = report->context, .id = next_id++, .created_at_ms = now_ms};
    buf_append(&entry->object, object);
    buf_append(&entry->user_name, user_name);
    entry_count++;
    return entry;
}

void denial_log_add(const struct denial_report *report) {
    atomic_fetch_add(&totals[report->reason], 1);
    struct buf client = describe_client(report);
    int64_t now_ms = order_time_ms();
    pthread_mutex_lock(&lock);
    struct log_entry *entry = entry_for(report, now_ms);
    link_append(&entries, &entry->link);
    entry->count++;
    entry->updated_at_ms = now_ms;
    buf_free(&entry->client);
    entry->client = client;
    trim_to(setting_acllog_max_len.number);
    pthread_mutex_unlock(&lock);
}

static void reply_entry(struct call *c, const struct log_entry *entry) {
    static const char *const reasons[] = {[DENIED_COMMAND] = "command",
                                          [DENIED_KEY] = "key",
                                          [DENIED_CHANNEL] = "channel",
                                          [DENIED_AUTH] = "auth",
                                          [DENIED_CERTIFICATE] = "tls-cert"};
    static const char *const contexts[] = {"toplevel", "multi", "lua"};
    reply_map(c, 10);
    reply_int_field(c, "count", entry->count);
    reply_text_field(c, "reason", reasons[entry->reason]);
    reply_text_field(c, "context", contexts[entry->context]);
    reply_str_field(c, "object", buf_str(&entry->object));
    reply_str_field(c, "username", buf_str(&entry->user_name));
    reply_bulk(c, STR("age-seconds"));
    reply_double(c, (double)MAX(c->now_ms - entry->updated_at_ms, 0) / 1000);
    reply_str_field(c, "client-info", buf_str(&entry->client));
    reply_int_field(c, "entry-id", entry->id);
    reply_int_field(c, "timestamp-created", entry->created_at_ms);
    reply_int_field(c, "timestamp-last-updated", entry->updated_at_ms);
}

static void cmd_acl_log(struct call *c) {
    if (c->argc > 3) return reply_subcommand_error(c);
    bool resets = c->argc == 3 && STR_IS(c->argv[2], "RESET");
    int64_t count = SHOWN_BY_DEFAULT;
    if (c->argc == 3 && !resets && !arg_int64(c, 2, &count)) return;
    pthread_mutex_lock(&lock);
    if (resets) {
        trim_to(0);
        reply_ok(c);
    } else {
        count = MIN(MAX(count, 0), entry_count);
        reply_array(c, (size_t)count);
        for (struct link *link = entries.prev; count--; link = link->prev) reply_entry(c, entry_at(link));
    }
    pthread_mutex_unlock(&lock);
}
COMMAND(acl_log, .name = "acl|log", .handler = cmd_acl_log, .arity = -2, .span = SPAN_CALLER,
        .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_AFTER_EARLIER,
        .docs = {"server", "6.0.0", "O(N) in the entries shown", "[count:int|RESET]",
                 "List recent refusals and failed log-ins, or forget them."});

INFO_FIELDS(denials, INFO_STATS) {
    info_int(out, "acl_access_denied_auth", totals[DENIED_AUTH]);
    info_int(out, "acl_access_denied_cmd", totals[DENIED_COMMAND]);
    info_int(out, "acl_access_denied_key", totals[DENIED_KEY]);
    info_int(out, "acl_access_denied_channel", totals[DENIED_CHANNEL]);
    info_int(out, "acl_access_denied_tls_cert", totals[DENIED_CERTIFICATE]);
}

INFO_RESET(denials) {
    for (size_t i = 0; i < ARRAY_LEN(totals); i++) totals[i] = 0;
}
