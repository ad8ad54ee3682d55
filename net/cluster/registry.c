#include "net/cluster/registry.h"

#include <stdlib.h>

#include "net/cluster/record.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

static bool fail(struct registry *registry, const char *reason) {
    registry->error.len = 0;
    buf_printf(&registry->error, "%s", reason);
    return false;
}

bool registry_open(struct registry *registry, const char *name, struct etcd_options options) {
    *registry = (struct registry){0};
    if (!*name || name[strspn(name, NAME_LETTERS)])
        return fail(registry, "a cluster's name consists of letters, digits, '.', '_' and '-'");
    buf_printf(&registry->prefix, "/gyre/%s/", name);
    buf_printf(&registry->end, "/gyre/%s%c", name, '/' + 1);
    buf_printf(&registry->layout_key, "%slayout", registry->prefix.ptr);
    registry->etcd = etcd_new(options, &registry->error);
    return registry->etcd;
}

/* A report that cannot be read is not passed over: its node would count as dead. */
static bool read_pair(const struct registry *registry, const json_t *pair, struct view *view) {
    struct buf key = etcd_bytes(pair, "key"), value = etcd_bytes(pair, "value");
    json_t *record = json_loadb(value.ptr, value.len, 0, NULL);
    bool sound = true;
    if (strcmp(key.ptr, registry->layout_key.ptr) == 0) {
        sound = record_read_layout(record, &view->layout);
        view->layout_revision = etcd_int(pair, "mod_revision");
    } else if (key.len > registry->prefix.len && strncmp(key.ptr + registry->prefix.len, "nodes/", 6) == 0) {
        struct report *report = VEC_PUSH(&view->reports);
        sound = record_read_report(record, report);
        report->lease = etcd_int(pair, "lease");
    }
    json_decref(record);
    buf_free(&key);
    buf_free(&value);
    return sound;
}

bool registry_read(struct registry *registry, struct view *view) {
    json_t *reply = etcd_call(registry->etcd, "kv/range",
                              json_pack("{so,so}", "key", etcd_pack_bytes(registry->prefix.ptr), "range_end",
                                        etcd_pack_bytes(registry->end.ptr)));
    if (!reply) return fail(registry, etcd_error(registry->etcd));
    struct view fresh;
    view_init(&fresh);
    fresh.revision = etcd_int(json_object_get(reply, "header"), "revision");
    const json_t *pairs = json_object_get(reply, "kvs");
    bool sound = true;
    for (size_t i = 0; sound && i < json_array_size(pairs); i++)
        sound = read_pair(registry, json_array_get(pairs, i), &fresh);
    json_decref(reply);
    view_clear(sound ? view : &fresh);
    if (sound) *view = fresh;
    return sound ||
           fail(registry, "the cluster's records in etcd are damaged, or from a later version of Gyre");
}

bool registry_await_change(struct registry *registry, int wait_ms) {
    return etcd_await_change(registry->etcd, registry->prefix.ptr, registry->end.ptr, wait_ms);
}

static json_t *report_key(const struct registry *registry, const struct report *report) {
    struct buf key = {0};
    buf_printf(&key, "%snodes/%s", registry->prefix.ptr, report->id.text);
    json_t *packed = etcd_pack_bytes(key.ptr);
    buf_free(&key);
    return packed;
}

/* A missing key has 0 in every field. */
static json_t *condition(json_t *key, const char *target, const char *field, int64_t value) {
    return json_pack("{so,ss,ss,so}", "key", key, "target", target, "result", "EQUAL", field,
                     etcd_pack_int(value));
}

static enum outcome put_if(struct registry *registry, json_t *conditions, json_t *key, json_t *record,
                           int64_t lease) {
    char *text = json_dumps(record, JSON_COMPACT);
    ASSERT(text);
    json_t *reply =
        etcd_call(registry->etcd, "kv/txn",
                  json_pack("{so,s[{s{so,so,so}}]}", "compare", conditions, "success", "request_put", "key",
                            key, "value", etcd_pack_bytes(text), "lease", etcd_pack_int(lease)));
    free(text);
    json_decref(record);
    if (!reply) {
        fail(registry, etcd_error(registry->etcd));
        return OUTCOME_UNKNOWN;
    }
    bool done = json_is_true(json_object_get(reply, "succeeded"));
    json_decref(reply);
    return done ? OUTCOME_DONE : OUTCOME_OVERTAKEN;
}

enum outcome registry_commit(struct registry *registry, struct view *view, const struct report *author) {
    const char *key = registry->layout_key.ptr;
    json_t *conditions =
        json_pack("[o]", condition(etcd_pack_bytes(key), "MOD", "mod_revision", view->layout_revision));
    if (author)
        json_array_append_new(conditions,
                              condition(report_key(registry, author), "LEASE", "lease", author->lease));
    view->layout.version++;
    return put_if(registry, conditions, etcd_pack_bytes(key), record_of_layout(&view->layout), 0);
}

enum outcome registry_report(struct registry *registry, const struct report *report, bool first) {
    json_t *unclaimed = condition(report_key(registry, report), "LEASE", "lease", first ? 0 : report->lease);
    return put_if(registry, json_pack("[o]", unclaimed), report_key(registry, report),
                  record_of_report(report), report->lease);
}
