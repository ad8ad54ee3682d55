/* MIGRATE. It holds its keys' shards while it waits for the other server, so nobody sees a key in both places
 * or in neither. A key is removed here only once the other server has said that it has it. */
#include "core/config/info.h"
#include "net/link/link_cache.h"
#include "net/tls/context.h"
#include "store/access/redact.h"
#include "store/cluster/routes.h"
#include "store/commands/key/lifetime.h"
#include "store/rdb/payload.h"

enum { HOST_ARG = 1, PORT_ARG, KEY_ARG, DB_ARG, TIMEOUT_ARG, FIRST_OPTION };
enum { DEFAULT_TIMEOUT_MS = 1000, WRITE_BYTES = 256 << 10 };
enum { MOVED_KEY = KEY_RW | KEY_ACCESS | KEY_DELETE };

struct migration {
    bool copy, replace;
    int credentials_at, credential_count;
    int first_key, key_count;
    int64_t db_index, timeout_ms;
};

/* Returns an error, or NULL. */
static const char *parse_options(const struct str *argv, int argc, struct migration *m) {
    *m = (struct migration){.first_key = KEY_ARG, .key_count = 1};
    for (int i = FIRST_OPTION; i < argc; i++) {
        int credential_count = STR_IS(argv[i], "AUTH") ? 1 : STR_IS(argv[i], "AUTH2") ? 2 : 0;
        if (STR_IS(argv[i], "COPY")) {
            m->copy = true;
        } else if (STR_IS(argv[i], "REPLACE")) {
            m->replace = true;
        } else if (credential_count && i + credential_count < argc) {
            m->credentials_at = i + 1;
            m->credential_count = credential_count;
            i += credential_count;
        } else if (STR_IS(argv[i], "KEYS")) {
            m->first_key = i + 1;
            m->key_count = argv[KEY_ARG].len ? 0 : argc - m->first_key;
            if (!argv[KEY_ARG].len) break;
            return "ERR When using MIGRATE KEYS option, the key argument must be set to the empty string";
        } else {
            return ERR_SYNTAX;
        }
    }
    return NULL;
}

static int find_keys(const struct str *argv, int argc, struct key_run *runs) {
    struct migration m;
    parse_options(argv, argc, &m);
    runs[0] = (struct key_run){m.first_key, m.key_count, 1, MOVED_KEY};
    return m.key_count > 0;
}

struct transfer {
    struct call *call;
    struct cached_link *link;
    const char *stage; /* In which a failure of the link is reported. */
    struct peer_reply first_refusal;
};

static bool write_out(struct transfer *t, struct output *out) {
    t->stage = "writing";
    bool written = peer_write(&t->link->peer, (struct str){out->bytes, out->len});
    out->len = 0;
    return written;
}

static bool read_consent(struct transfer *t) {
    struct peer_reply reply;
    t->stage = "reading";
    if (!peer_read_reply(&t->link->peer, call_arena(t->call), &reply)) return false;
    if (reply.type == '+') return true;
    if (reply.type != '-') return peer_fail(&t->link->peer, "it is no Redis");
    if (!t->first_refusal.type) t->first_refusal = reply;
    return false;
}

static bool ask(struct transfer *t, struct str name, const struct str *args, int count) {
    struct str argv[3] = {name};
    memcpy(argv + 1, args, (size_t)count * sizeof *args);
    t->stage = "writing";
    return peer_send(&t->link->peer, argv, (size_t)count + 1) && read_consent(t);
}

/* Each answer is awaited: keys sent behind a SELECT that fails would land in another database. */
static bool prepare_link(struct transfer *t, const struct migration *m) {
    if (m->credential_count && !ask(t, STR("AUTH"), t->call->argv + m->credentials_at, m->credential_count))
        return false;
    if (m->db_index >= 0 && t->link->selected_db == m->db_index) return true;
    if (!ask(t, STR("SELECT"), &t->call->argv[DB_ARG], 1)) return false;
    t->link->selected_db = m->db_index;
    return true;
}

static void put_restore(struct output *out, const struct entry *entry, int64_t now_ms, bool replace) {
    int64_t ttl_ms = entry->has_deadline ? MAX(entry_deadline_ms(entry) - now_ms, (int64_t)1) : 0;
    output_header(out, '*', 4 + replace);
    output_bulk(out, routes.enabled ? STR("RESTORE-ASKING") : STR("RESTORE"));
    output_bulk(out, entry_key(entry));
    output_bulk(out, INT_STR(ttl_ms));
    rdb_put_payload_bulk(out, entry);
    if (replace) output_bulk(out, STR("REPLACE"));
}

struct found_key {
    struct key key;
    const struct entry *entry;
};

static void move_keys(struct transfer *t, const struct migration *m, const struct found_key *found,
                      size_t count) {
    struct output out = {0};
    bool written = true;
    for (size_t i = 0; written && i < count; i++) {
        put_restore(&out, found[i].entry, t->call->now_ms, m->replace);
        if (out.len >= WRITE_BYTES || i == count - 1) written = write_out(t, &out);
    }
    output_free(&out);
    for (size_t i = 0; i < count && !t->link->peer.error.len; i++)
        if (read_consent(t) && !m->copy) key_delete_restated(&found[i].key);
}

static struct cached_link *take_link(const struct call *c, int64_t timeout_ms) {
    int64_t port;
    if (!parse_int64(c->argv[PORT_ARG], &port) || port < 1 || port > UINT16_MAX) return NULL;
    struct peer_options options = {.tls = tls_for_cluster() ? tls_client_context() : NULL,
                                   .timeout_ms = timeout_ms > 0 ? (int)MIN(timeout_ms, (int64_t)INT32_MAX)
                                                                : DEFAULT_TIMEOUT_MS};
    struct cached_link *link = link_cache_take(c->argv[HOST_ARG], (int)port, options);
    SSL_CTX_free(options.tls);
    return link;
}

static void cmd_migrate(struct call *c) {
    struct migration m;
    const char *error = parse_options(c->argv, c->argc, &m);
    if (error) return reply_error(c, error);
    if (!arg_int64(c, TIMEOUT_ARG, &m.timeout_ms) || !arg_int64(c, DB_ARG, &m.db_index)) return;

    struct found_key *found = call_scratch(c, (size_t)m.key_count * sizeof *found);
    size_t count = 0;
    for (int i = 0; i < m.key_count; i++) {
        found[count].key = call_key(c, m.first_key + i);
        found[count].entry = db_find(&found[count].key);
        count += found[count].entry != NULL;
    }
    if (!count) return reply_status(c, "NOKEY");

    struct transfer t = {c, take_link(c, m.timeout_ms)};
    if (t.link && prepare_link(&t, &m)) move_keys(&t, &m, found, count);
    if (!t.link || t.link->peer.fd < 0)
        reply_error(c, "IOERR error or timeout connecting to the client");
    else if (t.first_refusal.type)
        reply_errorf(c, "ERR Target instance replied with error: %.*s", STR_FMT(t.first_refusal.text));
    else if (t.link->peer.error.len)
        reply_errorf(c, "IOERR error or timeout %s to target instance", t.stage);
    else
        reply_ok(c);
    if (t.link) link_cache_return(t.link);
}
COMMAND(
    migrate, .name = "migrate", .handler = cmd_migrate, .arity = -6, .flags = CMD_WRITE | CMD_READS_TOO,
    .acl = ACL_KEYSPACE | ACL_DANGEROUS, .find_keys = find_keys, .is_secret = secret_in_migrate,
    .keys = {KEY_AT(KEY_ARG, MOVED_KEY),
             {.flags = MOVED_KEY | KEY_INCOMPLETE, .first = -2, .keyword = "KEYS", .last = -1, .step = 1}},
    .tips = "nondeterministic_output",
    .docs = {"generic", "2.6.0", "O(N) for N bytes",
             "host port:int key destination-db:int timeout:int [COPY] [REPLACE] "
             "[AUTH password|AUTH2 username password] [KEYS keys:key...]",
             "Move keys to another server. With KEYS, the first key must be empty."});

INFO_FIELDS(migrate, INFO_STATS) { info_int(out, "migrate_cached_sockets", (int64_t)link_cache_count()); }
