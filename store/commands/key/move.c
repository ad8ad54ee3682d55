/* Giving a value another name or database. */
#include "store/cluster/routes.h"
#include "store/commands/bloom/open.h"
#include "store/commands/key/lifetime.h"
#include "store/exec/args.h"
#include "store/exec/command.h"
#include "store/exec/reply.h"
#include "store/memory/budget.h"

#define ERR_SAME_OBJECT "ERR source and destination objects are the same"

static bool arg_db_index(struct call *c, int index, int *db_index) {
    int64_t number;
    if (!arg_int64_in(c, index, INT32_MIN, INT32_MAX, NULL, &number)) return false;
    *db_index = (int)number;
    if (number >= 0 && number < db_count()) return true;
    reply_error(c, ERR_DB_RANGE);
    return false;
}

static void rename_key(const struct key *from, const struct entry *entry, const struct key *to) {
    enum overwrite overwrite = key_vacate(to, entry->kind);
    db_move(from, to);
    effect_changed(from, EVENT_GENERIC, "rename_from");
    effect_changed(to, EVENT_GENERIC, "rename_to");
    effect_overwritten(to, overwrite);
}

static void cmd_rename(struct call *c) {
    struct key from = call_key(c, 1), to = call_key(c, 2);
    const struct entry *entry = db_find(&from);
    if (!entry) return reply_error(c, ERR_NO_SUCH_KEY);
    if (!str_equal(from.name, to.name)) rename_key(&from, entry, &to);
    reply_ok(c);
}
COMMAND(rename, .name = "rename", .handler = cmd_rename, .arity = 3, .flags = CMD_WRITE, .acl = ACL_KEYSPACE,
        .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE), KEY_AT(2, KEY_OW | KEY_UPDATE)},
        .docs = {"generic", "1.0.0", "O(1)", "key newkey:key",
                 "Give a key another name, replacing any key that has it."});

static void cmd_renamenx(struct call *c) {
    struct key from = call_key(c, 1), to = call_key(c, 2);
    const struct entry *entry = db_find(&from);
    if (!entry) return reply_error(c, ERR_NO_SUCH_KEY);
    bool vacant = !db_find(&to);
    if (vacant) rename_key(&from, entry, &to);
    reply_int(c, vacant);
}
COMMAND(renamenx, .name = "renamenx", .handler = cmd_renamenx, .arity = 3, .flags = CMD_WRITE | CMD_FAST,
        .acl = ACL_KEYSPACE,
        .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE), KEY_AT(2, KEY_OW | KEY_INSERT)},
        .docs = {"generic", "1.0.0", "O(1)", "key newkey:key",
                 "Give a key another name, unless a key has it."});

static void cmd_move(struct call *c) {
    if (routes.enabled) return reply_error(c, "ERR MOVE is not allowed in cluster mode");
    int db_index;
    if (!arg_db_index(c, 2, &db_index)) return;
    if (db_index == c->db_index) return reply_error(c, ERR_SAME_OBJECT);

    struct key from = call_key(c, 1), to = call_key_named(c, db_index, from.name);
    if (!db_find(&from) || db_find(&to)) return reply_int(c, 0);
    db_move(&from, &to);
    effect_changed(&from, EVENT_GENERIC, "move_from");
    effect_changed(&to, EVENT_GENERIC, "move_to");
    reply_int(c, 1);
}
COMMAND(move, .name = "move", .handler = cmd_move, .arity = 3, .flags = CMD_WRITE | CMD_FAST,
        .acl = ACL_KEYSPACE, .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE)},
        .docs = {"generic", "1.0.0", "O(1)", "key db:int",
                 "Move a key to another database, unless its name is taken there."});

static void cmd_copy(struct call *c) {
    int db_index = c->db_index;
    bool replace = false;
    for (int i = 3; i < c->argc; i++) {
        if (STR_IS(c->argv[i], "REPLACE")) {
            replace = true;
        } else if (STR_IS(c->argv[i], "DB") && i + 1 < c->argc) {
            if (!arg_db_index(c, ++i, &db_index)) return;
        } else {
            return reply_error(c, ERR_SYNTAX);
        }
    }
    if (db_index == c->db_index && str_equal(c->argv[1], c->argv[2])) return reply_error(c, ERR_SAME_OBJECT);

    struct key from = call_key(c, 1), to = call_key_named(c, db_index, c->argv[2]);
    const struct entry *entry = db_find(&from);
    db_count_read(&from, entry);
    if (!entry || (!replace && db_find(&to))) return reply_int(c, 0);
    /* One short command makes a filter of any size, and an empty one takes no real memory yet. */
    if (entry->kind == KIND_BLOOM &&
        !budget_could_hold(c, value_types[KIND_BLOOM].bytes(entry_value(entry), 0)))
        return reply_error(c, ERR_FILTER_MEMORY);
    enum overwrite overwrite = key_vacate(&to, entry->kind);
    db_copy(&from, &to);
    effect_changed(&to, EVENT_GENERIC, "copy_to");
    effect_overwritten(&to, overwrite);
    reply_int(c, 1);
}
COMMAND(copy, .name = "copy", .handler = cmd_copy, .arity = -3, .flags = CMD_WRITE | CMD_DENYOOM,
        .acl = ACL_KEYSPACE, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS), KEY_AT(2, KEY_OW | KEY_UPDATE)},
        .prefetch = prefetch_any_value,
        .docs = {"generic", "6.2.0", "O(N) for N elements",
                 "source:key destination:key [DB destination-db:int] [REPLACE]",
                 "Copy a value and its deadline to another key."});
