/* Applies a primary's stream. Each read becomes one shipment, cut where a command or transaction ends, so
 * readers here see only prefixes of the primary's order. */
#include <unistd.h>

#include "core/base/clock.h"
#include "core/resp/request.h"
#include "net/replication/follower.h"
#include "store/engine/rules.h"
#include "store/exec/errors.h"
#include "store/keyspace/db.h"
#include "store/persist/log_writer.h"

enum { READ_BYTES = 128 << 10, REPORT_INTERVAL_MS = 1000, SYNC_WATCH_MS = 2, TURN_WATCH_US = 1000 };

/* A read that brought little, and came hard on the last, is followed by a pause as long as this. Otherwise a
 * primary's every turn costs two threads a wake-up here (bench/run replication: no pipeline). */
enum { GATHER_US = 300, GATHERED_BYTES = 16 << 10 };

struct reading {
    struct follower *follower;
    /* The open shipment's source begins with what was left of the last. It has been looked at up to the
     * command at `stopped_at`, which is not all there. */
    size_t stopped_at;
    struct request_parser parser;
    bool in_transaction;
    struct buf left_over;

    bool report_is_asked;
    int64_t reported_at_us, asked_at_us, asked_offset;
    int64_t synced_offset; /* -1 while there is no whole log. */
    struct {
        int64_t offset;
        uint64_t mark;
    } syncing;
};

int64_t follower_offset(struct follower *f) {
    return f->offset_base + conveyor_progress(&f->conveyor).source_bytes;
}

void follower_start_at(struct follower *f, int64_t offset, int db_index) {
    f->offset_base = offset - conveyor_progress(&f->conveyor).source_bytes;
    f->received_offset = offset;
    f->db_index = db_index;
    conveyor_open(&f->conveyor)->source.len = 0;
}

bool follower_await_turn(const struct follower *f) {
    unsigned holds = 1U << RULE_PAUSE | 1U << RULE_SNAPSHOT_BACKLOG;
    if (f->slots) holds |= 1U << RULE_HANDOVER | 1U << RULE_MEMORY;
    for (int waited_us = 0; waited_us < REPORT_INTERVAL_MS * 1000; waited_us += TURN_WATCH_US) {
        if (!(rules_now() & holds) || f->conveyor.stopped) return true;
        usleep(TURN_WATCH_US);
    }
    return false;
}

/* Returns whether the offset that is synced has moved. */
static bool note_synced(struct reading *r) {
    struct log_status log = log_status();
    struct conveyor_progress progress = conveyor_progress(&r->follower->conveyor);
    int64_t before = r->synced_offset, offset = r->follower->offset_base + progress.source_bytes;
    if (!log.whole) {
        r->synced_offset = -1;
    } else if (log.synced_mark >= r->syncing.mark) {
        r->synced_offset = log.synced_mark >= progress.mark ? offset : r->syncing.offset;
        r->syncing.offset = offset;
        r->syncing.mark = progress.mark;
    }
    return r->synced_offset != before;
}

static void report(struct reading *r) {
    struct follower *f = r->follower;
    note_synced(r);
    const struct str ack[] = {STR("REPLCONF"), STR("ACK"), INT_STR(follower_offset(f)), STR("FACK"),
                              INT_STR(r->synced_offset)};
    if (!f->conveyor.stopped) peer_send(&f->peer, ack, r->synced_offset >= 0 ? 5 : 3);
    r->reported_at_us = clock_monotonic_us();
}

static bool give_up(struct follower *f, const struct request *request, const char *why) {
    f->cannot_go_on = true;
    return peer_fail(&f->peer, "its command '%.*s', with %d arguments, %s",
                     STR_FMT(str_head(request->argv[0], ERR_QUOTE_MAX)), request->argc - 1, why);
}

/* In a cluster all the keys of a command lie in one slot. */
static bool is_imported(struct follower *f, const struct command *command, const struct request *request) {
    struct key_run runs[KEY_SPECS_MAX] = {0};
    command_keys(command, request->argv, request->argc, runs);
    for (const struct key_run *run = runs; run < runs + KEY_SPECS_MAX; run++)
        if (run->count) return slot_set_has(f->slots, key_slot(request->argv[run->first]));
    if (command->flags & CMD_WRITE && command->acl & ACL_KEYSPACE) give_up(f, request, "changes all slots");
    return f->takes_definitions && command_defines(command);
}

/* One pass over a shipment's source. */
struct cut {
    struct shipment *shipment;
    int db_index;
    size_t transaction_item;
};

static void end_transaction(struct cut *cut) {
    __auto_type items = &cut->shipment->parcel.items;
    items->items[cut->transaction_item].argc = (int)(items->count - cut->transaction_item - 1);
    items->count -= !items->items[cut->transaction_item].argc;
}

static NOINLINE bool take_control_command(struct reading *r, struct cut *cut, const struct request *request) {
    struct str name = request->argv[0];
    int64_t index;
    if (STR_IS(name, "SELECT") && request->argc == 2 && parse_int64(request->argv[1], &index)) {
        if (index < 0 || index >= db_count()) return give_up(r->follower, request, "is beyond `databases`");
        cut->db_index = (int)index;
    } else if (STR_IS(name, "MULTI") && !r->in_transaction) {
        r->in_transaction = true;
        cut->transaction_item = cut->shipment->parcel.items.count;
        shipment_add(cut->shipment, (struct parcel_item){.db_index = cut->db_index});
    } else if (STR_IS(name, "EXEC") && r->in_transaction) {
        r->in_transaction = false;
        end_transaction(cut);
    } else if (STR_IS(name, "REPLCONF")) {
        r->report_is_asked |= request->argc > 1 && STR_IS(request->argv[1], "GETACK");
    } else if (!STR_IS(name, "PING") && !STR_IS(name, "SCRIPT")) {
        return give_up(r->follower, request, "is no write that Gyre knows");
    }
    return true;
}

static bool take_command(struct reading *r, struct cut *cut, const struct request *request) {
    struct follower *f = r->follower;
    if (UNLIKELY(!request->argc)) return true;
    const struct command *command = command_to_replay(request->argv, request->argc);
    if (UNLIKELY(!command)) return take_control_command(r, cut, request);
    if (UNLIKELY(f->slots) && !is_imported(f, command, request)) return !f->cannot_go_on;
    shipment_add(cut->shipment, (struct parcel_item){command, request->argv, request->argc, cut->db_index});
    return true;
}

/* Moves past the command at `stopped_at`, if it is whole. */
static ALWAYS_INLINE bool read_command(struct reading *r, struct shipment *shipment,
                                       struct request *request) {
    struct str rest = {shipment->source.ptr + r->stopped_at, shipment->source.len - r->stopped_at};
    enum request_status status = request_parse(&r->parser, rest, FROM_LOG, &shipment->arena, request);
    if (LIKELY(status == REQUEST_COMPLETE)) {
        r->stopped_at += request->len;
        return true;
    }
    if (status == REQUEST_BROKEN) {
        r->follower->cannot_go_on = true;
        peer_fail(&r->follower->peer, "its stream is not RESP: %s", request->error);
    }
    return false;
}

/* A long transaction is only skimmed until its end is here, or each read would parse it all again. */
static bool skim_to_end_of_transaction(struct reading *r, struct shipment *shipment) {
    for (struct request request; r->in_transaction && read_command(r, shipment, &request);)
        r->in_transaction = !request.argc || !STR_IS(request.argv[0], "EXEC");
    arena_reset(&shipment->arena);
    if (!r->in_transaction) r->stopped_at = 0;
    return !r->in_transaction;
}

static void ship_what_is_whole(struct reading *r, struct shipment *shipment) {
    struct follower *f = r->follower;
    if (r->in_transaction && !skim_to_end_of_transaction(r, shipment)) return;
    struct cut cut = {shipment, f->db_index};
    size_t whole_len = 0, whole_count = 0;
    for (struct request request; read_command(r, shipment, &request) && take_command(r, &cut, &request);) {
        if (r->in_transaction) continue;
        whole_len = r->stopped_at;
        whole_count = shipment->parcel.items.count;
        f->db_index = cut.db_index;
    }
    shipment->parcel.items.count = whole_count;
    if (!whole_len) return arena_reset(&shipment->arena);

    r->left_over.len = 0;
    buf_append(&r->left_over,
               (struct str){shipment->source.ptr + whole_len, shipment->source.len - whole_len});
    r->stopped_at -= whole_len;
    shipment->source_len = shipment->source.len = whole_len;
    shipment->last_db_index = f->db_index;
    while (!follower_await_turn(f)) report(r);
    conveyor_ship(&f->conveyor);
    buf_append(&conveyor_open(&f->conveyor)->source, buf_str(&r->left_over));
}

static void read_once(struct reading *r, int wait_ms) {
    struct follower *f = r->follower;
    struct shipment *shipment = conveyor_open(&f->conveyor);
    struct buf *source = &shipment->source;
    int64_t listening_since_us = clock_monotonic_us();
    ssize_t len = peer_read(&f->peer, buf_reserve(source, READ_BYTES), READ_BYTES, wait_ms);
    int64_t now_us = clock_monotonic_us();
    if (!len && now_us - f->heard_at_us > (int64_t)f->peer.timeout_ms * 1000)
        peer_fail(&f->peer, "it has been silent for longer than repl-timeout");
    if (len <= 0) return;
    bool is_trickle = len < GATHERED_BYTES && now_us - listening_since_us < GATHER_US / 2;
    f->heard_at_us = now_us;
    f->received_offset += len;
    followers_bytes_in += len;
    source->len += (size_t)len;
    if (source->len - r->stopped_at >= r->parser.needed) ship_what_is_whole(r, shipment);
    /* Not while the primary's clients use WAIT. */
    if (is_trickle && !r->report_is_asked && now_us - r->asked_at_us > REPORT_INTERVAL_MS * 1000)
        usleep(GATHER_US);
}

void follower_apply_stream(struct follower *f) {
    struct reading r = {.follower = f, .synced_offset = -1, .syncing.offset = -1};
    f->heard_at_us = clock_monotonic_us();
    report(&r);
    while (!f->peer.error.len && !f->conveyor.stopped) {
        bool sync_is_awaited = r.synced_offset >= 0 && r.synced_offset < r.asked_offset;
        int64_t due_in_ms = REPORT_INTERVAL_MS - (clock_monotonic_us() - r.reported_at_us) / 1000;
        if (due_in_ms <= 0 || (sync_is_awaited && note_synced(&r))) report(&r);
        read_once(&r, sync_is_awaited ? SYNC_WATCH_MS : (int)MAX(due_in_ms, 0));
        if (!r.report_is_asked) continue;
        r.report_is_asked = false;
        r.asked_at_us = f->heard_at_us;
        conveyor_drain(&f->conveyor);
        r.asked_offset = follower_offset(f);
        report(&r);
    }
    buf_free(&r.left_over);
    if (conveyor_drain(&f->conveyor)) return;
    f->cannot_go_on = true;
    f->peer.error.len = 0;
    peer_fail(&f->peer, "a write that it made failed here: %s", f->conveyor.fault.ptr);
}
