/* The commands that take a FIELDS list: deadlines on fields, and reads and writes that carry them. */
#include "store/commands/hash/field_args.h"

/* What HEXPIRE and its relatives answer for each field. */
enum { NO_FIELD = -2, NO_DEADLINE = -1, CONDITION_UNMET = 0, DEADLINE_CHANGED = 1, FIELD_REMOVED = 2 };

/* A deadline that has come removes the field, and DEADLINE_NONE lets it stay. */
static void apply_deadline(struct open_hash *h, const struct hash_slot *slot, int64_t deadline_ms,
                           struct changed_fields *changed) {
    if (deadline_has_come(h->key.call, deadline_ms))
        hash_remove(&h->hash, slot);
    else
        hash_set_deadline(&h->hash, slot, deadline_ms);
    note_changed(changed, slot->name);
}

static void commit_deadlines(struct open_hash *h, int64_t deadline_ms, const struct changed_fields *changed) {
    struct call *c = h->key.call;
    if (!changed->count) {
        settle_expired(h);
    } else if (deadline_has_come(c, deadline_ms)) {
        commit_hash(h, "hdel", changed_names(changed));
        restate_as_hdel(c, changed);
    } else {
        report_write(h, deadline_ms == DEADLINE_NONE ? "hpersist" : "hexpire", changed_names(changed));
        if (deadline_ms != DEADLINE_NONE) db_note_inner_deadline(&h->key, deadline_ms);
        restate_as_deadline(c, changed, deadline_ms);
    }
}

static void expire_fields(struct call *c, unsigned form) {
    struct open_hash h;
    struct field_args args;
    if (!open_hash(c, &h) || !parse_hexpire_args(c, form, &args)) return;
    if (h.hash) hash_expect_deadlines(&h.hash);
    struct changed_fields changed = changed_fields_among(c, &args.fields);
    reply_array(c, args.fields.count);
    for (size_t i = 0; i < args.fields.count; i++) {
        struct hash_slot slot;
        find_named(&h, &args.fields, i, &slot);
        if (!slot.found) {
            reply_int(c, NO_FIELD);
        } else if (!deadline_may_replace(args.given, slot.deadline_ms, args.deadline_ms)) {
            reply_int(c, CONDITION_UNMET);
        } else {
            apply_deadline(&h, &slot, args.deadline_ms, &changed);
            reply_int(c, deadline_has_come(c, args.deadline_ms) ? FIELD_REMOVED : DEADLINE_CHANGED);
        }
    }
    commit_deadlines(&h, args.deadline_ms, &changed);
}

#define EXPIRE_COMMAND(id, form, amount, summary)                                                            \
    static void cmd_##id(struct call *c) { expire_fields(c, form); }                                         \
    HASH_COMMAND(                                                                                            \
        id, .handler = cmd_##id, .arity = -6, .flags = CMD_WRITE | CMD_FAST,                                 \
        .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .prefetch = prefetch_listed,                               \
        .docs = {"hash", "7.4.0", "O(1) per field", "key " amount " [NX|XX|GT|LT] " FIELDS_DOCS, summary})
EXPIRE_COMMAND(hexpire, DEADLINE_EX, "seconds:int", "Give fields a deadline, in seconds from now.");
EXPIRE_COMMAND(hpexpire, DEADLINE_PX, "milliseconds:int",
               "Give fields a deadline, in milliseconds from now.");
EXPIRE_COMMAND(hexpireat, DEADLINE_EXAT, "unix-time-seconds:time",
               "Give fields a deadline, in Unix seconds.");
EXPIRE_COMMAND(hpexpireat, DEADLINE_PXAT, "unix-time-milliseconds:time",
               "Give fields a deadline, in Unix milliseconds.");

/* If the field has no deadline to speak of, sends the answer that says why. */
static bool has_deadline_or_reply(struct call *c, const struct hash_slot *slot) {
    bool live = slot->found && !has_expired(c, slot->deadline_ms);
    if (live && slot->deadline_ms != DEADLINE_NONE) return true;
    reply_int(c, live ? NO_DEADLINE : NO_FIELD);
    return false;
}

static void read_deadlines(struct call *c, unsigned form) {
    struct open_hash h;
    struct named_fields fields;
    if (!open_hash(c, &h) || !parse_field_list(c, &fields)) return;
    reply_array(c, fields.count);
    for (size_t i = 0; i < fields.count; i++) {
        struct hash_slot slot;
        find_named(&h, &fields, i, &slot);
        /* Here, and in this encoding alone, Redis counts a field's last millisecond as too late. */
        if (UNLIKELY(slot.deadline_ms == c->expiry_ms) && !strcmp(hash_encoding(h.hash), "listpackex"))
            slot.found = false;
        if (!has_deadline_or_reply(c, &slot)) continue;
        /* Unlike a key's, a field's time is rounded up. */
        int64_t ms = slot.deadline_ms - (deadline_is_relative(form) ? c->now_ms : 0);
        reply_int(c, deadline_in_seconds(form) ? (ms + 999) / 1000 : ms);
    }
}

#define TTL_COMMAND(id, form, command_tips, summary)                                                         \
    static void cmd_##id(struct call *c) { read_deadlines(c, form); }                                        \
    HASH_COMMAND(id, .handler = cmd_##id, .arity = -5, .flags = CMD_READONLY | CMD_FAST,                     \
                 .keys = {KEY_AT(1, KEY_RO | KEY_ACCESS)}, .prefetch = prefetch_listed,                      \
                 .tips = (command_tips),                                                                     \
                 .docs = {"hash", "7.4.0", "O(1) per field", "key " FIELDS_DOCS, summary})
TTL_COMMAND(httl, DEADLINE_EX, "nondeterministic_output", "Read how many seconds fields have left.");
TTL_COMMAND(hpttl, DEADLINE_PX, "nondeterministic_output", "Read how many milliseconds fields have left.");
TTL_COMMAND(hexpiretime, DEADLINE_EXAT, NULL, "Read the deadlines of fields, in Unix seconds.");
TTL_COMMAND(hpexpiretime, DEADLINE_PXAT, NULL, "Read the deadlines of fields, in Unix milliseconds.");

static void cmd_hpersist(struct call *c) {
    struct open_hash h;
    struct named_fields fields;
    if (!open_hash(c, &h) || !parse_field_list(c, &fields)) return;
    struct changed_fields changed = changed_fields_among(c, &fields);
    reply_array(c, fields.count);
    for (size_t i = 0; i < fields.count; i++) {
        struct hash_slot slot;
        find_named(&h, &fields, i, &slot);
        if (!has_deadline_or_reply(c, &slot)) continue;
        apply_deadline(&h, &slot, DEADLINE_NONE, &changed);
        reply_int(c, DEADLINE_CHANGED);
    }
    commit_deadlines(&h, DEADLINE_NONE, &changed);
}
HASH_COMMAND(hpersist, .handler = cmd_hpersist, .arity = -5, .flags = CMD_WRITE | CMD_FAST,
             .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .prefetch = prefetch_listed,
             .docs = {"hash", "7.4.0", "O(1) per field", "key " FIELDS_DOCS,
                      "Clear the deadlines of fields."});

/* Replies with each value and then, unless it is NULL, applies the deadline. */
static void read_and_apply(struct open_hash *h, const struct named_fields *fields,
                           const int64_t *deadline_ms) {
    struct call *c = h->key.call;
    struct changed_fields changed =
        deadline_ms ? changed_fields_among(c, fields) : (struct changed_fields){0};
    reply_array(c, fields->count);
    for (size_t i = 0; i < fields->count; i++) {
        struct hash_slot slot;
        find_named(h, fields, i, &slot);
        bool live = is_live(h, &slot);
        reply_value(c, &slot);
        if (live && deadline_ms && (*deadline_ms != DEADLINE_NONE || slot.deadline_ms != DEADLINE_NONE))
            apply_deadline(h, &slot, *deadline_ms, &changed);
    }
    commit_deadlines(h, deadline_ms ? *deadline_ms : DEADLINE_NONE, &changed);
}

/* Values are changed as they are read, so a reply that would be too large must be refused first. */
static bool values_fit_reply(const struct open_hash *h, const struct named_fields *fields) {
    const struct dict *dict = hash_dict(h->hash);
    size_t bytes = 0, longest = dict ? dict_bytes(dict) : PACKED_SIZE_MAX;
    if (longest + RESP_BULK_OVERHEAD < output_reply_max(h->key.call->out) / 2 / fields->count) return true;
    for (size_t i = 0; i < fields->count; i++) {
        struct hash_slot slot;
        find_named(h, fields, i, &slot);
        bytes += RESP_BULK_OVERHEAD + (slot.found ? PACKED_STR(slot.value).len : 0);
    }
    return reply_has_room(h->key.call, 1, bytes + RESP_HEADER_MAX);
}

static void cmd_hgetex(struct call *c) {
    struct open_hash h;
    struct field_args args;
    if (!open_hash(c, &h) || !parse_hgetex_args(c, &args) || !values_fit_reply(&h, &args.fields)) return;
    if (h.hash && args.given) hash_expect_deadlines(&h.hash);
    read_and_apply(&h, &args.fields, args.given ? &args.deadline_ms : NULL);
}
HASH_COMMAND(hgetex, .handler = cmd_hgetex, .arity = -5, .flags = CMD_WRITE | CMD_FAST,
             .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_UPDATE)}, .prefetch = prefetch_listed,
             .docs = {"hash", "8.0.0", "O(1) per field", "key [" DEADLINE_TIMED_DOCS "|PERSIST] " FIELDS_DOCS,
                      "Read fields, and give them a deadline or clear it."});

static void cmd_hgetdel(struct call *c) {
    static const int64_t long_past_ms = INT64_MIN;
    struct open_hash h;
    struct named_fields fields;
    if (!open_hash(c, &h) || !parse_field_list(c, &fields) || !values_fit_reply(&h, &fields)) return;
    read_and_apply(&h, &fields, &long_past_ms);
}
HASH_COMMAND(hgetdel, .handler = cmd_hgetdel, .arity = -5, .flags = CMD_WRITE | CMD_FAST,
             .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE)}, .prefetch = prefetch_listed,
             .docs = {"hash", "8.0.0", "O(1) per field", "key " FIELDS_DOCS,
                      "Read fields and take them out."});

static bool condition_holds(struct open_hash *h, const struct field_args *args) {
    for (size_t i = 0; args->given & (FIELDS_NX | FIELDS_XX) && i < args->fields.count; i++) {
        struct hash_slot slot;
        find_named(h, &args->fields, i, &slot);
        if (is_live(h, &slot) != !!(args->given & FIELDS_XX)) return false;
    }
    return true;
}

static void write_fields(struct open_hash *h, const struct field_args *args) {
    hash_expect(&h->hash, args->fields.count);
    for (size_t i = 0; i < args->fields.count; i++) {
        struct hash_slot slot;
        find_named(h, &args->fields, i, &slot);
        struct str value = args->fields.names[2 * i + 1];
        if (args->given & DEADLINE_KEEPTTL) {
            /* Redis would keep a deadline that has passed, and so lose the value. */
            is_live(h, &slot);
            hash_set_value(&h->hash, &slot, value);
        } else {
            hash_set(&h->hash, &slot, value, args->deadline_ms);
        }
    }
    report_write(h, "hset", args->fields);
}

static void remove_written(struct open_hash *h, const struct field_args *args) {
    struct changed_fields changed = changed_fields_among(h->key.call, &args->fields);
    for (size_t i = 0; i < args->fields.count; i++) {
        struct hash_slot slot;
        find_named(h, &args->fields, i, &slot);
        if (slot.found) apply_deadline(h, &slot, args->deadline_ms, &changed);
    }
    commit_hash(h, "hdel", args->fields);
    restate_as_hdel(h->key.call, &changed);
}

static void cmd_hsetex(struct call *c) {
    struct open_hash h;
    struct field_args args;
    if (!parse_hsetex_args(c, &args) || !open_hash(c, &h)) return;
    bool allowed = condition_holds(&h, &args);
    reply_int(c, allowed);
    if (!allowed) {
        settle_expired(&h);
        return;
    }
    write_fields(&h, &args);
    if (deadline_has_come(c, args.deadline_ms)) {
        remove_written(&h, &args);
        return;
    }
    if (args.deadline_ms != DEADLINE_NONE) {
        report_write(&h, "hexpire", args.fields);
        db_note_inner_deadline(&h.key, args.deadline_ms);
    }
    restate_hsetex(c, &args);
}
HASH_COMMAND(hsetex, .handler = cmd_hsetex, .arity = -6, .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST,
             .keys = {KEY_AT(1, KEY_RW | KEY_UPDATE)}, .prefetch = prefetch_listed,
             .docs = {"hash", "8.0.0", "O(1) per field",
                      "key [FNX|FXX] [" DEADLINE_TIMED_DOCS "|KEEPTTL] FIELDS numfields:int (field value)...",
                      "Write fields with a deadline, if none or all of them exist when that is asked."});
