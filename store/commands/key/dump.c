/* A value as bytes, and back. */
#include "store/commands/key/lifetime.h"
#include "store/memory/usage.h"
#include "store/rdb/module.h"
#include "store/rdb/payload.h"

#define ERR_BAD_VALUE "ERR Bad data format"

static void cmd_dump(struct call *c) {
    struct key key = call_key(c, 1);
    const struct entry *entry = db_find(&key);
    if (!entry) return reply_null(c);
    rdb_put_payload_bulk(c->out, entry);
}
COMMAND(dump, .name = "dump", .handler = cmd_dump, .arity = 2, .flags = CMD_READONLY, .acl = ACL_KEYSPACE,
        .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)}, .tips = "nondeterministic_output",
        .prefetch = prefetch_any_value,
        .docs = {"generic", "2.6.0", "O(N) for N bytes", "key",
                 "Encode a value for RESTORE, here or on another server."});

enum { NOT_GIVEN = -1 };

struct restore_options {
    bool replace, absolute;
    int64_t idle_s, frequency;
};

static bool parse_restore_options(struct call *c, struct restore_options *options) {
    *options = (struct restore_options){.idle_s = NOT_GIVEN, .frequency = NOT_GIVEN};
    for (int i = 4; i < c->argc; i++) {
        const char *error = NULL;
        bool has_value = i + 1 < c->argc;
        if (STR_IS(c->argv[i], "REPLACE")) {
            options->replace = true;
        } else if (STR_IS(c->argv[i], "ABSTTL")) {
            options->absolute = true;
        } else if (STR_IS(c->argv[i], "IDLETIME") && has_value && options->frequency == NOT_GIVEN) {
            if (!arg_int64(c, ++i, &options->idle_s)) return false;
            if (options->idle_s < 0) error = "ERR Invalid IDLETIME value, must be >= 0";
        } else if (STR_IS(c->argv[i], "FREQ") && has_value && options->idle_s == NOT_GIVEN) {
            if (!arg_int64(c, ++i, &options->frequency)) return false;
            if ((uint64_t)options->frequency > UINT8_MAX)
                error = "ERR Invalid FREQ value, must be >= 0 and <= 255";
        } else {
            error = ERR_SYNTAX;
        }
        if (!error) continue;
        reply_error(c, error);
        return false;
    }
    return true;
}

static bool arg_restored_deadline(struct call *c, bool absolute, int64_t *deadline_ms) {
    int64_t ttl_ms;
    if (!arg_int64(c, 2, &ttl_ms)) return false;
    if (ttl_ms < 0) {
        reply_error(c, "ERR Invalid TTL value, must be >= 0");
        return false;
    }
    *deadline_ms = DEADLINE_NONE;
    return !ttl_ms || arg_deadline(c, 2, absolute ? DEADLINE_PXAT : DEADLINE_PX, 1, deadline_ms);
}

static void restore(const struct key *key, struct rdb_value value, int64_t deadline_ms,
                    const struct restore_options *options) {
    struct call *c = key->call;
    if (deadline_ms != DEADLINE_NONE && deadline_has_come(c, deadline_ms)) {
        if (value.built) db_discard(key, value.kind, value.built);
        return key_delete_restated(key);
    }
    enum overwrite overwrite = key_vacate(key, value.kind);
    rdb_value_store(key, value, deadline_ms);
    usage_restore(key, db_peek(key), options->idle_s, options->frequency);
    effect_changed(key, EVENT_GENERIC, "restore");
    effect_overwritten(key, overwrite);
    if (deadline_ms == DEADLINE_NONE) return;
    EFFECT_RESTATE(c, STR("RESTORE"), key->name, INT_STR(deadline_ms), c->argv[3], STR("REPLACE"),
                   STR("ABSTTL"));
}

/* A sound value of a module that Gyre lacks is named. */
static void refuse_value(struct call *c, int type, struct str bytes) {
    struct rdb_input body = rdb_input_of(bytes, NULL), rest = body;
    if (type == RDB_MODULE) rdb_skip_module(&rest);
    if (type != RDB_MODULE || rest.fault || rdb_left(&rest) || rdb_module_kind(type, body))
        return reply_error(c, ERR_BAD_VALUE);
    struct buf name = {0};
    rdb_name_foreign_type(&name, type, body);
    reply_errorf(c, ERR_BAD_VALUE ": it has %s, which Gyre lacks", name.ptr);
    buf_free(&name);
}

static void cmd_restore(struct call *c) {
    struct restore_options options;
    if (!parse_restore_options(c, &options)) return;
    struct key key = call_key(c, 1);
    if (!options.replace && db_find(&key)) return reply_error(c, "BUSYKEY Target key name already exists.");
    int64_t deadline_ms;
    if (!arg_restored_deadline(c, options.absolute, &deadline_ms)) return;
    int type;
    struct str bytes;
    if (!rdb_open_payload(c->argv[3], &type, &bytes))
        return reply_error(c, "ERR DUMP payload version or checksum are wrong");

    struct rdb_body body;
    struct rdb_value value;
    if (rdb_build(&body, type, bytes, &value) || (value.kind != KIND_STRING && !value.built)) {
        refuse_value(c, type, bytes);
    } else {
        restore(&key, value, deadline_ms, &options);
        reply_ok(c);
    }
    rdb_body_forget(&body);
}

#define RESTORE_COMMAND(id, word, more_flags, group, since, summary)                                         \
    COMMAND(                                                                                                 \
        id, .name = word, .handler = cmd_restore, .arity = -4,                                               \
        .flags = CMD_WRITE | CMD_DENYOOM | (more_flags), .acl = ACL_KEYSPACE | ACL_DANGEROUS,                \
        .keys = {KEY_AT(1, KEY_OW | KEY_UPDATE)},                                                            \
        .docs = {                                                                                            \
            group, since, "O(N) for N bytes",                                                                \
            "key ttl:int serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds:int] [FREQ frequency:int]",   \
            summary})
RESTORE_COMMAND(restore, "restore", 0, "generic", "2.6.0",
                "Create a key from what DUMP gave, on Gyre, Redis or Valkey.");
RESTORE_COMMAND(restore_asking, "restore-asking", CMD_ASKING, "server", "3.0.0",
                "RESTORE, as a cluster node's MIGRATE sends it.");
