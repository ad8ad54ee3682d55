/* Reading and writing parts of strings. */
#include "store/commands/string/range.h"
#include "store/commands/string/string.h"

static void cmd_getrange(struct call *c) {
    struct key key = call_key(c, 1);
    int64_t start, stop;
    struct entry *entry;
    if (!arg_int64(c, 2, &start) || !arg_int64(c, 3, &stop) || !db_find_kind(&key, KIND_STRING, &entry))
        return;
    if (!entry || range_runs_backwards_from_end(start, stop)) return reply_bulk(c, STR(""));

    struct str text = entry_string(entry);
    struct index_range range = string_range_of(start, stop, text.len);
    reply_entry_substring(c, entry, (struct str){text.ptr + range.first, range.count});
}
COMMAND(getrange, .name = "getrange", .handler = cmd_getrange, .arity = 4, .flags = CMD_READONLY,
        .acl = ACL_STRING, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)},
        .docs = {"string", "2.4.0", "O(N) for N bytes returned", "key start:int end:int",
                 "Read a string's bytes from one offset to another, both included."});
COMMAND(substr, .name = "substr", .handler = cmd_getrange, .arity = 4, .flags = CMD_READONLY,
        .acl = ACL_STRING, .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)},
        .docs = {"string", "1.0.0", "O(N) for N bytes returned", "key start:int end:int",
                 "The old name of GETRANGE.", "2.0.0", "GETRANGE"});

static void write_at(const struct key *key, size_t old_len, uint64_t offset, struct str bytes,
                     const char *event) {
    if (offset + bytes.len > string_len_max(key->call))
        return reply_error(key->call, "ERR string exceeds maximum allowed size (proto-max-bulk-len)");
    size_t len = MAX(old_len, offset + bytes.len);
    copy_bytes(db_edit_string(key, len) + offset, bytes.ptr, bytes.len);
    effect_changed(key, EVENT_STRING, event);
    reply_int(key->call, (int64_t)len);
}

static void cmd_setrange(struct call *c) {
    int64_t offset;
    if (!arg_int64(c, 2, &offset)) return;
    if (offset < 0) return reply_error(c, "ERR offset is out of range");
    struct key key = call_key(c, 1);
    struct entry *entry;
    if (!db_find_kind(&key, KIND_STRING, &entry)) return;

    size_t len = string_or_empty(entry).len;
    if (c->argv[3].len == 0) return reply_int(c, (int64_t)len);
    write_at(&key, len, (uint64_t)offset, c->argv[3], "setrange");
}

static bool prefetch_offset(struct lookahead *ahead) {
    const struct blob *blob = ahead->value;
    int64_t offset;
    if (parse_int64(ahead->argv[2], &offset) && (uint64_t)offset < blob->len) PREFETCH(blob->bytes + offset);
    return false;
}

COMMAND(setrange, .name = "setrange", .handler = cmd_setrange, .arity = 4, .flags = CMD_WRITE | CMD_DENYOOM,
        .acl = ACL_STRING, .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .prefetch = prefetch_offset,
        .prefetch_type = KIND_STRING,
        .docs = {"string", "2.2.0", "O(N) for N bytes written or padded", "key offset:int value",
                 "Overwrite a string from an offset, padding it with zero bytes to get there."});

static void cmd_append(struct call *c) {
    struct key key = call_key(c, 1);
    struct entry *entry;
    if (!db_find_kind(&key, KIND_STRING, &entry)) return;
    if (entry) {
        size_t len = entry_string(entry).len;
        return write_at(&key, len, len, c->argv[2], "append");
    }
    db_set_string(&key, c->argv[2], DEADLINE_NONE);
    effect_changed(&key, EVENT_STRING, "append");
    reply_int(c, (int64_t)c->argv[2].len);
}
COMMAND(append, .name = "append", .handler = cmd_append, .arity = 3,
        .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .acl = ACL_STRING,
        .keys = {KEY_AT(1, KEY_RW | KEY_INSERT)},
        .docs = {"string", "2.0.0", "O(N) amortised, for N bytes added", "key value",
                 "Add bytes to the end of a string, which starts empty."});
