#include "store/persist/feed.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/config/info.h"
#include "core/host/topology.h"
#include "store/engine/conveyor.h"
#include "store/engine/rules.h"
#include "store/exec/effect.h"
#include "store/exec/reply.h"
#include "store/keyspace/keyspace.h"
#include "store/keyspace/shard.h"
#include "store/persist/frame.h"
#include "store/persist/log_reader.h"
#include "store/rdb/decode.h"
#include "store/rdb/encode.h"
#include "store/search/hooks.h"

enum {
    PARCEL_ITEMS = 2048,
    PARCEL_BYTES = 1 << 20,
    DROPPED_BYTES = 2 << 20, /* Pages of the file count as resident until they are dropped. */
    GROWTH_BYTES = 256 << 10,
    PROGRESS_INTERVAL_US = 2000000,
};

struct feed {
    struct mapped_file *file;
    struct conveyor conveyor;
    bool only_verifies;
    size_t shipped_len, dropped_len;
    size_t reservable_bytes; /* A file cannot hold more keys than fit in it, whatever it says. */
    struct buf fault;
    size_t fault_at;
};

static struct {
    struct counter started_us, total_bytes, loaded_bytes;
    int64_t logged_us;
} progress;

static VEC(__typeof__(void (*)(struct call *))) clearings;

bool mapped_file_map(struct mapped_file *file, int fd, const char *name) {
    struct stat status;
    if (fstat(fd, &status)) return false;
    size_t len = (size_t)status.st_size;
    void *bytes = len ? mmap(NULL, len, PROT_READ, MAP_PRIVATE, fd, 0) : "";
    if (bytes == MAP_FAILED) return false;
    if (len) madvise(bytes, len, MADV_SEQUENTIAL);
    *file = (struct mapped_file){mem_dup(name, strlen(name) + 1), {bytes, len}};
    return true;
}

struct mapped_file mapped_file_open(const char *path) {
    struct mapped_file file;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !mapped_file_map(&file, fd, path)) log_and_exit("Cannot read %s: %m", path);
    close(fd);
    return file;
}

void mapped_file_close(struct mapped_file *file) {
    if (file->bytes.len) munmap((void *)file->bytes.ptr, file->bytes.len);
    mem_free(file->path);
}

static double percent_loaded(void) {
    return 100.0 * (double)counter_get(&progress.loaded_bytes) /
           (double)MAX(counter_get(&progress.total_bytes), 1);
}

static void note_progress(const struct feed *feed, size_t at) {
    counter_add(&progress.loaded_bytes, (int64_t)(at - feed->shipped_len));
    if (feed->file->grow || clock_unix_us() - progress.logged_us < PROGRESS_INTERVAL_US) return;
    progress.logged_us = clock_unix_us();
    log_notice("Loading: %.0f%%", percent_loaded());
}

static struct arena *arena_of(struct feed *feed) { return &conveyor_open(&feed->conveyor)->arena; }

static void ship(struct feed *feed, size_t at) {
    if (feed->only_verifies) {
        arena_reset(arena_of(feed));
    } else {
        note_progress(feed, at);
        conveyor_open(&feed->conveyor)->source_len = at - feed->shipped_len;
        conveyor_ship(&feed->conveyor);
    }
    feed->shipped_len = at;
    size_t done_len = feed->only_verifies ? at : (size_t)conveyor_progress(&feed->conveyor).source_bytes;
    for (; feed->dropped_len + DROPPED_BYTES <= done_len; feed->dropped_len += DROPPED_BYTES)
        madvise((char *)feed->file->bytes.ptr + feed->dropped_len, DROPPED_BYTES, MADV_DONTNEED);
}

static bool is_full(struct feed *feed, size_t at) {
    return conveyor_open(&feed->conveyor)->parcel.items.count >= PARCEL_ITEMS ||
           at - feed->shipped_len >= PARCEL_BYTES;
}

static bool goes_well(const struct feed *feed) {
    return !feed->fault.len && !atomic_load_explicit(&feed->conveyor.stopped, memory_order_relaxed);
}

/* Every command here has its name at its place in the file. */
static bool finish(struct feed *feed, size_t at, struct buf *why) {
    if (goes_well(feed)) ship(feed, at);
    if (!conveyor_drain(&feed->conveyor)) {
        feed->fault.len = 0;
        buf_printf(&feed->fault, "%s", feed->conveyor.fault.ptr);
        feed->fault_at = (size_t)(feed->conveyor.fault_at - feed->file->bytes.ptr);
    }
    bool whole = !feed->fault.len;
    if (!whole)
        buf_printf(why, "Cannot load %s at offset %zu: %s", feed->file->path, feed->fault_at,
                   feed->fault.ptr);
    conveyor_free(&feed->conveyor);
    buf_free(&feed->fault);
    return whole;
}

static bool has_database(struct feed *feed, int64_t db_index) {
    if (LIKELY(db_index >= 0 && db_index < db_count())) return true;
    buf_printf(&feed->fault, "it uses database %" PRId64 ", but `databases` is %d", db_index, db_count());
    return false;
}

static ALWAYS_INLINE void add(struct feed *feed, struct parcel_item item, int64_t db_index) {
    item.db_index = (int)db_index;
    if (has_database(feed, db_index)) shipment_add(conveyor_open(&feed->conveyor), item);
}

/* The arguments of a step that loads a key: its place in the file, and its name. */
struct key_to_load {
    struct str argv[2];
    struct str body;
    int64_t deadline_ms;
    int type;
    enum feed_ground ground;
};

static void load_key(struct call *c) {
    const struct key_to_load *item = CONTAINER_OF(c->argv, struct key_to_load, argv);
    struct key key = call_key(c, 1);
    struct buf why = {0};
    if (item->ground != FEED_OVER_DATA && db_find_raw(key.db, key.name, key.hash))
        buf_printf(&why, "it appears twice");
    if (why.len || !rdb_store(&key, item->type, item->body, item->deadline_ms, &why))
        reply_errorf(c, "key '%.*s': %s", STR_FMT(str_head(key.name, ERR_QUOTE_MAX)), why.ptr);
    else if (LIKELY(item->ground == FEED_INTO_EMPTY))
        search_note_loaded(&key);
    else
        effect_changed(&key, EVENT_GENERIC, NULL);
    c->restated = true;
    buf_free(&why);
}

static struct command load_key_command = {
    .name = "load", .handler = load_key, .has_one_key = true, .keys = {KEY_AT(1, KEY_OW)}};

struct keys_to_expect {
    struct str place;
    size_t count;
};

static void reserve_keys(struct call *c) {
    struct table *table = &c->shard->dbs[c->db_index].keys.table;
    if (!table->directory) table_reserve(table, CONTAINER_OF(c->argv, struct keys_to_expect, place)->count);
}

static struct command reserve_keys_command = {.name = "reserve", .handler = reserve_keys};

/* A step without keys runs on the shard of its desk, and the desks take turns. */
static void reserve_on_every_shard(struct feed *feed, struct str place, const struct rdb_item *item) {
    enum { WORTH_RESERVING = 10000, KEY_BYTES_MIN = 4 };
    size_t count = MIN(item->key_count, feed->reservable_bytes / KEY_BYTES_MIN);
    if (count < WORTH_RESERVING) return;
    feed->reservable_bytes -= count * KEY_BYTES_MIN;
    for (int i = 0; i < shard_count && goes_well(feed); i++) {
        struct keys_to_expect *keys = arena_alloc(arena_of(feed), sizeof *keys);
        *keys = (struct keys_to_expect){place, count / (size_t)shard_count};
        add(feed, (struct parcel_item){&reserve_keys_command, &keys->place, 1}, item->db_index);
        ship(feed, feed->shipped_len);
    }
}

static void add_function(struct feed *feed, struct str place, struct str source) {
    const struct command *container = command_find(STR("function"));
    int argc = feed->file->ground == FEED_OVER_DATA ? 4 : 3;
    struct str *argv = arena_alloc(arena_of(feed), (size_t)argc * sizeof *argv);
    argv[0] = place;
    argv[1] = STR("LOAD");
    argv[2] = STR("REPLACE");
    argv[argc - 1] = source;
    add(feed, (struct parcel_item){command_find_sub(container, argv[1]), argv, argc}, 0);
}

bool feed_next_definition(struct str definitions, size_t *at, struct arena *arena, struct parcel_item *item,
                          struct buf *why) {
    if (*at == definitions.len) return false;
    struct str *argv;
    int argc;
    bool is_whole = log_next_command(definitions, at, arena, &argv, &argc);
    const struct command *command = is_whole ? command_to_replay(argv, argc) : NULL;
    if (!command || !(command->acl & ACL_SEARCH) || !command_defines(command)) {
        buf_printf(why, "the definitions of the search indexes are damaged");
        return false;
    }
    *item = (struct parcel_item){command, argv, argc};
    return true;
}

/* They share a shipment, so they run in order. */
static void add_search_indexes(struct feed *feed, struct str place, struct str definitions) {
    struct parcel_item item;
    for (size_t at = 0;
         goes_well(feed) && feed_next_definition(definitions, &at, arena_of(feed), &item, &feed->fault);) {
        *(struct str *)item.argv = place;
        add(feed, item, 0);
    }
}

static void add_rdb_item(struct feed *feed, struct str place, const struct rdb_item *item,
                         struct position *position) {
    if (LIKELY(item->kind == RDB_ITEM_KEY)) {
        struct key_to_load *key = arena_alloc(arena_of(feed), sizeof *key);
        *key = (struct key_to_load){
            {place, item->name}, item->body, item->deadline_ms, item->type, feed->file->ground};
        add(feed, (struct parcel_item){&load_key_command, key->argv, 2}, item->db_index);
    }
    if (item->kind == RDB_ITEM_SIZE) reserve_on_every_shard(feed, place, item);
    if (item->kind == RDB_ITEM_FUNCTION) add_function(feed, place, item->body);
    if (item->kind != RDB_ITEM_AUX) return;
    position_read_aux(position, item->name, item->body);
    if (str_equal(item->name, STR(SEARCH_SNAPSHOT_FIELD))) add_search_indexes(feed, place, item->body);
}

static uint64_t checksum_up_to(const struct feed *feed, uint64_t so_far, size_t end) {
    return rdb_checksum(so_far,
                        (struct str){feed->file->bytes.ptr + feed->shipped_len, end - feed->shipped_len});
}

/* False if there is no more. */
static bool grow_by(struct feed *feed, size_t extra) {
    struct mapped_file *file = feed->file;
    size_t len = file->bytes.len;
    if (file->grow) file->grow(file, len + extra);
    if (file->bytes.len > len) counter_set(&progress.total_bytes, (int64_t)file->bytes.len);
    return file->bytes.len > len;
}

/* An item that cannot be read may only be incomplete. What is there of it doubles, so the tries add up to
 * little. */
static bool read_item(struct feed *feed, struct rdb_reader *reader, struct rdb_item *item) {
    while (UNLIKELY(!rdb_next(reader, arena_of(feed), item, &feed->fault))) {
        if (!grow_by(feed, MAX(reader->file.len - reader->at, (size_t)GROWTH_BYTES))) return false;
        reader->file = feed->file->bytes;
        feed->fault.len = 0;
    }
    return true;
}

static size_t read_rdb(struct feed *feed, struct position *position, struct buf *why) {
    grow_by(feed, RDB_HEADER_LEN);
    struct str bytes = feed->file->bytes;
    struct rdb_reader reader;
    struct rdb_item item = {0};
    uint64_t checksum = 0;
    conveyor_init(&feed->conveyor);
    rdb_open(&reader, bytes, &feed->fault);
    while (goes_well(feed)) {
        feed->fault_at = reader.at;
        if (!read_item(feed, &reader, &item) || item.kind == RDB_ITEM_END) break;
        if (!feed->only_verifies)
            add_rdb_item(feed, (struct str){bytes.ptr + feed->fault_at, 0}, &item, position);
        else if (item.kind == RDB_ITEM_KEY)
            has_database(feed, item.db_index);
        if (!is_full(feed, reader.at)) continue;
        checksum = checksum_up_to(feed, checksum, reader.at);
        ship(feed, reader.at);
    }
    if (goes_well(feed) && item.checksum && rdb_checksums_wanted()) {
        feed->fault_at = reader.at - RDB_CHECKSUM_LEN;
        if (item.checksum != checksum_up_to(feed, checksum, feed->fault_at))
            buf_printf(&feed->fault, "the checksum is wrong, so something before it is damaged");
    }
    while (goes_well(feed) && grow_by(feed, GROWTH_BYTES)) continue;
    return finish(feed, reader.at, why) ? reader.at : 0;
}

size_t feed_rdb(struct mapped_file *file, struct position *position, struct buf *why) {
    command_adopt_internal(&load_key_command);
    command_adopt_internal(&reserve_keys_command);
    size_t most_len = file->grow ? topology_memory_bytes() / 4 : file->bytes.len;
    return read_rdb(&(struct feed){.file = file, .reservable_bytes = most_len}, position, why);
}

bool feed_verify_rdb(struct mapped_file *file, struct buf *why) {
    return read_rdb(&(struct feed){.file = file, .only_verifies = true}, NULL, why);
}

/* Nobody looks until the end, so that includes MULTI and EXEC. Redis 6 logs its script cache. */
static bool needs_no_replay(struct str name) {
    return STR_IS(name, "MULTI") || STR_IS(name, "EXEC") || STR_IS(name, "PING") || STR_IS(name, "SCRIPT");
}

/* `annotations` are those that follow the last command. */
static void read_position(struct str annotations, struct position *position) {
    struct str tag = STR(FRAME_POSITION_TAG);
    const char *end = annotations.ptr + annotations.len;
    for (const char *at = annotations.ptr; (at = memmem(at, (size_t)(end - at), tag.ptr, tag.len));) {
        at += tag.len;
        const char *line_end = memchr(at, '\r', (size_t)(end - at));
        if (line_end) position_parse(position, (struct str){at, (size_t)(line_end - at)});
    }
}

bool feed_log(struct mapped_file *file, size_t from, size_t to, struct position *position, struct buf *why) {
    struct feed feed = {.file = file, .shipped_len = from, .conveyor.in_order = true};
    conveyor_init(&feed.conveyor);
    struct str *argv;
    int argc;
    int64_t db_index = 0;
    size_t at = from, commands_end = from;
    while (goes_well(&feed) &&
           log_next_command(str_head(file->bytes, to), &at, arena_of(&feed), &argv, &argc)) {
        commands_end = at;
        if (argc == 2 && STR_IS(argv[0], "SELECT") && parse_int64(argv[1], &db_index)) continue;
        feed.fault_at = (size_t)(argv[0].ptr - file->bytes.ptr);
        const struct command *command = command_to_replay(argv, argc);
        if (LIKELY(command))
            add(&feed, (struct parcel_item){command, argv, argc}, db_index);
        else if (!needs_no_replay(argv[0]))
            buf_printf(&feed.fault, "'%.*s' with %d arguments is no write that Gyre knows",
                       STR_FMT(str_head(argv[0], ERR_QUOTE_MAX)), argc - 1);
        if (is_full(&feed, at)) ship(&feed, at);
    }
    if (goes_well(&feed) && at < to) {
        feed.fault_at = at;
        buf_printf(&feed.fault, "there is no command here");
    }
    if (commands_end > from) *position = (struct position){0};
    if (at == to) read_position((struct str){file->bytes.ptr + commands_end, to - commands_end}, position);
    return finish(&feed, to, why);
}

void feed_register_clearing(void (*clear)(struct call *c)) { *VEC_PUSH(&clearings) = clear; }

static void clear_everything(struct call *c) {
    for (int db_index = 0; db_index < db_count(); db_index++) keyspace_flush(c, db_index, false);
    VEC_EACH (clear, &clearings) (*clear)(c);
    effect_changed_all(c);
    c->restated = true;
}

void feed_clear(void) { conveyor_run_on_all_shards(clear_everything, NULL); }

void feed_expect(uint64_t total_bytes) {
    counter_set(&progress.started_us, progress.logged_us = clock_unix_us());
    counter_set(&progress.total_bytes, (int64_t)total_bytes);
    counter_set(&progress.loaded_bytes, 0);
}

INFO_FIELDS(loading, INFO_PERSISTENCE) {
    bool loading = rules_now() & 1U << RULE_LOADING;
    info_int(out, "loading", loading);
    info_int(out, "async_loading", 0);
    int64_t started_us = counter_get(&progress.started_us);
    if (!loading || !started_us) return;
    double percent = percent_loaded(), elapsed_s = (double)(clock_unix_us() - started_us) / 1e6;
    info_int(out, "loading_start_time", started_us / 1000000);
    info_int(out, "loading_total_bytes", counter_get(&progress.total_bytes));
    info_int(out, "loading_loaded_bytes", counter_get(&progress.loaded_bytes));
    info_text(out, "loading_loaded_perc", "%.2f", percent);
    info_int(out, "loading_eta_seconds", percent > 0 ? (int64_t)(elapsed_s * (100 - percent) / percent) : 1);
}
