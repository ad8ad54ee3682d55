/* OBJECT: what is known about a value besides its content. */
#include "store/commands/key/object.h"

#include "store/exec/command.h"
#include "store/exec/reply.h"
#include "store/memory/usage.h"

/* Redis calls a string "embstr" while it shares one cache line with its key and their headers. */
enum { EMBSTR_KEY_AND_VALUE_MAX = 41 };

static const char *string_encoding(const struct entry *entry) {
    struct str text = entry_string(entry);
    int64_t number;
    if (entry->edited) return "raw";
    if (parse_int64(text, &number)) return "int";
    return entry_key(entry).len + text.len <= EMBSTR_KEY_AND_VALUE_MAX ? "embstr" : "raw";
}

const char *object_encoding(const struct entry *entry) {
    if (entry->kind == KIND_STRING) return string_encoding(entry);
    return value_types[entry->kind].encoding(entry_value(entry));
}

/* NULL, with the reply sent, if there is no such key. */
static const struct entry *find_subject(struct call *c) {
    struct key key = call_key(c, 2);
    const struct entry *entry = db_peek(&key);
    if (!entry) reply_null(c);
    return entry;
}

#define OBJECT_COMMAND(id, since, summary)                                                                   \
    COMMAND(object_##id, .name = "object|" #id, .handler = cmd_object_##id, .arity = 3,                      \
            .flags = CMD_READONLY | CMD_QUIET_MISSES, .acl = ACL_KEYSPACE, .keys = {KEY_AT(2, KEY_RO)},      \
            .tips = "nondeterministic_output", .docs = {"generic", since, "O(1)", "key", summary})

static void cmd_object_encoding(struct call *c) {
    const struct entry *entry = find_subject(c);
    if (entry) reply_bulk(c, str_of(object_encoding(entry)));
}
OBJECT_COMMAND(encoding, "2.2.3", "Name the form that Redis would keep the value in.");

static void cmd_object_refcount(struct call *c) {
    if (find_subject(c)) reply_int(c, 1);
}
OBJECT_COMMAND(refcount, "2.2.3",
               "Count the keys that a change to this value would affect, which is always one.");

#define AFTER_A_SWITCH                                                                                       \
    " Please note that when switching between policies at runtime LRU and LFU data will take some time to "  \
    "adjust."

static void cmd_object_idletime(struct call *c) {
    const struct entry *entry = find_subject(c);
    if (!entry) return;
    if (policy.ranking == RANK_BY_FREQUENCY)
        return reply_error(c,
                           "ERR An LFU maxmemory policy is selected, idle time not tracked." AFTER_A_SWITCH);
    reply_int(c, usage_idle_s(entry, c->now_ms));
}
OBJECT_COMMAND(idletime, "2.2.3", "Count the seconds since a key was last used.");

static void cmd_object_freq(struct call *c) {
    const struct entry *entry = find_subject(c);
    if (!entry) return;
    if (policy.ranking != RANK_BY_FREQUENCY)
        return reply_error(
            c, "ERR An LFU maxmemory policy is not selected, access frequency not tracked." AFTER_A_SWITCH);
    struct key key = call_key(c, 2);
    reply_int(c, usage_frequency(&key, entry));
}
OBJECT_COMMAND(freq, "4.0.0",
               "Read how often a key is used. Refused unless an LFU eviction policy is in force.");

COMMAND(object_help, .name = "object|help", .handler = command_help, .arity = 2, .span = SPAN_CALLER,
        .flags = CMD_LOADING | CMD_STALE, .acl = ACL_KEYSPACE,
        .docs = {"generic", "6.2.0", "O(1)", "", "List OBJECT's subcommands."});
COMMAND(object, .name = "object", .arity = -2,
        .docs = {"generic", "2.2.3", "Depends on the subcommand", "",
                 "Inspect how a key is stored and used."});
