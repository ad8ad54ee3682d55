#include "store/persist/feed.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/config/info.h"
#include "store/engine/parcel.h"
#include "store/engine/rules.h"
#include "store/exec/reply.h"
#include "store/keyspace/shard.h"
#include "store/persist/log_reader.h"
#include "store/rdb/decode.h"
#include "store/rdb/encode.h"
#include "store/search/hooks.h"

enum {
    PARCEL_ITEMS = 2048,
    PARCEL_BYTES = 1 << 20,
    PARCELS_PER_SHARD = 2,
    UNMAPPED_BEHIND_BYTES = 8 << 20, /* Pages of the file count as resident until they are dropped. */
    PROGRESS_INTERVAL_US = 2000000,
};

struct shipment {
    struct parcel parcel;
    struct arena arena;
    const struct mapped_file *file;
    struct shipment *next_spare;
};

struct feed {
    const struct mapped_file *file;
    struct shipment *open;
    size_t shipped_len, dropped_len;
    size_t reservable_bytes; /* A file cannot hold more keys than fit in it, whatever it says. */
    bool in_order;           /* Otherwise the desks take turns. */
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t returned;
    struct shipment *spares;
    int out, next_desk;
} dock = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static struct {
    struct counter started_us, total_bytes, loaded_bytes;
    int64_t logged_us;
} progress;

struct mapped_file mapped_file_open(const char *path) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status)) log_and_exit("Cannot read %s: %m", path);
    size_t len = (size_t)status.st_size;
    void *bytes = len ? mmap(NULL, len, PROT_READ, MAP_PRIVATE, fd, 0) : "";
    if (bytes == MAP_FAILED) log_and_exit("Cannot read %s: %m", path);
    if (len) madvise(bytes, len, MADV_SEQUENTIAL);
    close(fd);
    return (struct mapped_file){mem_dup(path, strlen(path) + 1), {bytes, len}};
}

void mapped_file_close(struct mapped_file *file) {
    if (file->bytes.len) munmap((void *)file->bytes.ptr, file->bytes.len);
    mem_free(file->path);
}

__attribute__((noreturn)) static void fail(const struct mapped_file *file, size_t offset, const char *why) {
    log_and_exit("Cannot load %s at offset %zu: %s", file->path, offset, why);
}

static struct shipment *shipment_of(const struct caller *caller) {
    return CONTAINER_OF(caller, struct shipment, parcel.caller);
}

/* Every command here has its name at its place in the file. */
static void on_failed(const struct call *c, const char *error) {
    const struct mapped_file *file = shipment_of(c->caller)->file;
    size_t at = (size_t)(c->argv[0].ptr - file->bytes.ptr);
    /* Older versions of Redis go on using, and logging, a damaged HyperLogLog that newer ones refuse. */
    if (strncmp(error, "INVALIDOBJ", strlen("INVALIDOBJ")) != 0) fail(file, at, error);
    log_warning("Skipping the command in %s at offset %zu: %s", file->path, at, error);
}

static void on_applied(struct caller *caller) {
    struct shipment *shipment = shipment_of(caller);
    pthread_mutex_lock(&dock.lock);
    shipment->next_spare = dock.spares;
    dock.spares = shipment;
    dock.out--;
    pthread_cond_signal(&dock.returned);
    pthread_mutex_unlock(&dock.lock);
}

static struct shipment *open_shipment(struct feed *feed) {
    static const struct caller_hooks hooks = {.attend = on_applied, .failed = on_failed};
    if (feed->open) return feed->open;
    pthread_mutex_lock(&dock.lock);
    while (dock.out > PARCELS_PER_SHARD * shard_count) pthread_cond_wait(&dock.returned, &dock.lock);
    struct shipment *shipment = dock.spares ? dock.spares : mem_zalloc(sizeof *shipment);
    dock.spares = shipment->next_spare;
    pthread_mutex_unlock(&dock.lock);

    shipment->parcel.caller =
        (struct caller){.hooks = &hooks, .resp = 2, .authenticated = true, .replays = true};
    shipment->parcel.items.count = 0;
    shipment->file = feed->file;
    arena_reset(&shipment->arena);
    return feed->open = shipment;
}

static double percent_loaded(void) {
    return 100.0 * (double)counter_get(&progress.loaded_bytes) /
           (double)MAX(counter_get(&progress.total_bytes), 1);
}

static void note_progress(struct feed *feed, size_t at) {
    counter_add(&progress.loaded_bytes, (int64_t)(at - feed->shipped_len));
    feed->shipped_len = at;
    for (; feed->dropped_len + 2 * (size_t)UNMAPPED_BEHIND_BYTES < at;
         feed->dropped_len += UNMAPPED_BEHIND_BYTES)
        madvise((char *)feed->file->bytes.ptr + feed->dropped_len, UNMAPPED_BEHIND_BYTES, MADV_DONTNEED);
    if (clock_unix_us() - progress.logged_us < PROGRESS_INTERVAL_US) return;
    progress.logged_us = clock_unix_us();
    log_notice("Loading: %.0f%%", percent_loaded());
}

static void ship(struct feed *feed, size_t at) {
    note_progress(feed, at);
    struct shipment *shipment = open_shipment(feed);
    feed->open = NULL;
    pthread_mutex_lock(&dock.lock);
    dock.out++;
    pthread_mutex_unlock(&dock.lock);
    if (shipment->parcel.items.count)
        parcel_post(&shipment->parcel, desks[feed->in_order ? 0 : dock.next_desk++ % shard_count]);
    else
        on_applied(&shipment->parcel.caller);
}

static bool is_full(const struct feed *feed, size_t at) {
    return feed->open->parcel.items.count >= PARCEL_ITEMS || at - feed->shipped_len >= PARCEL_BYTES;
}

static void finish(struct feed *feed, size_t at) {
    ship(feed, at);
    pthread_mutex_lock(&dock.lock);
    while (dock.out) pthread_cond_wait(&dock.returned, &dock.lock);
    for (struct shipment *shipment; (shipment = dock.spares); mem_free(shipment)) {
        dock.spares = shipment->next_spare;
        VEC_FREE(&shipment->parcel.items);
        arena_free(&shipment->arena);
    }
    pthread_mutex_unlock(&dock.lock);
}

static void add(struct feed *feed, size_t at, struct parcel_item item, int64_t db_index) {
    if (UNLIKELY(db_index < 0 || db_index >= db_count()))
        log_and_exit("Cannot load %s at offset %zu: it uses database %" PRId64 ", but `databases` is %d",
                     feed->file->path, at, db_index, db_count());
    item.db_index = (int)db_index;
    *VEC_PUSH(&feed->open->parcel.items) = item;
}

/* The arguments of a step that loads a key: its place in the file, and its name. */
struct key_to_load {
    struct str argv[2];
    struct str body;
    int64_t deadline_ms;
    int type;
};

static void load_key(struct call *c) {
    const struct key_to_load *item = CONTAINER_OF(c->argv, struct key_to_load, argv);
    struct key key = call_key(c, 1);
    struct buf why = {0};
    if (db_find_raw(key.db, key.name, key.hash)) buf_printf(&why, "it appears twice");
    if (why.len || !rdb_store(&key, item->type, item->body, item->deadline_ms, &why))
        reply_errorf(c, "key '%.*s': %s", STR_FMT(str_head(key.name, ERR_QUOTE_MAX)), why.ptr);
    search_note_loaded(&key);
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
static void reserve_on_every_shard(struct feed *feed, size_t at, const struct rdb_item *item) {
    enum { WORTH_RESERVING = 10000, KEY_BYTES_MIN = 4 };
    size_t count = MIN(item->key_count, feed->reservable_bytes / KEY_BYTES_MIN);
    if (count < WORTH_RESERVING) return;
    feed->reservable_bytes -= count * KEY_BYTES_MIN;
    for (int i = 0; i < shard_count; i++) {
        struct keys_to_expect *keys = arena_alloc(&open_shipment(feed)->arena, sizeof *keys);
        *keys = (struct keys_to_expect){{feed->file->bytes.ptr + at, 0}, count / (size_t)shard_count};
        add(feed, at, (struct parcel_item){&reserve_keys_command, &keys->place, 1}, item->db_index);
        ship(feed, feed->shipped_len);
    }
    open_shipment(feed);
}

static void add_function(struct feed *feed, struct str place, struct str source) {
    size_t at = (size_t)(place.ptr - feed->file->bytes.ptr);
    const struct command *container = command_find(STR("function"));
    struct str *argv = arena_alloc(&feed->open->arena, 3 * sizeof *argv);
    argv[0] = place;
    argv[1] = STR("LOAD");
    argv[2] = source;
    add(feed, at, (struct parcel_item){command_find_sub(container, argv[1]), argv, 3}, 0);
}

/* They share a shipment, so they run in order. */
static void add_search_indexes(struct feed *feed, struct str place, struct str commands) {
    size_t offset = (size_t)(place.ptr - feed->file->bytes.ptr), at = 0;
    struct str *argv;
    for (int argc; at < commands.len;) {
        bool is_whole = log_next_command(commands, &at, &feed->open->arena, &argv, &argc);
        const struct command *command = is_whole ? command_find(argv[0]) : NULL;
        if (!command || !(command->acl & ACL_SEARCH) || !command_arity_fits(command, argc))
            fail(feed->file, offset, "the definitions of the search indexes are damaged");
        argv[0] = place;
        add(feed, offset, (struct parcel_item){command, argv, argc}, 0);
    }
}

size_t feed_rdb(const struct mapped_file *file) {
    command_adopt_internal(&load_key_command);
    command_adopt_internal(&reserve_keys_command);
    struct feed feed = {.file = file, .reservable_bytes = file->bytes.len};
    struct rdb_reader reader;
    struct buf why = {0};
    if (!rdb_open(&reader, file->bytes, &why)) fail(file, 0, why.ptr);

    uint64_t checksum = 0;
    struct rdb_item item;
    for (;;) {
        struct arena *arena = &open_shipment(&feed)->arena;
        struct str place = {file->bytes.ptr + reader.at, 0};
        if (!rdb_next(&reader, arena, &item, &why)) fail(file, reader.at, why.ptr);
        if (item.kind == RDB_ITEM_END) break;
        if (item.kind == RDB_ITEM_SIZE) reserve_on_every_shard(&feed, reader.at, &item);
        if (item.kind == RDB_ITEM_FUNCTION) add_function(&feed, place, item.body);
        if (item.kind == RDB_ITEM_AUX && str_equal(item.name, STR(SEARCH_SNAPSHOT_FIELD)))
            add_search_indexes(&feed, place, item.body);
        if (item.kind == RDB_ITEM_KEY) {
            struct key_to_load *key = arena_alloc(arena, sizeof *key);
            *key = (struct key_to_load){{place, item.name}, item.body, item.deadline_ms, item.type};
            add(&feed, (size_t)(place.ptr - file->bytes.ptr),
                (struct parcel_item){&load_key_command, key->argv, 2}, item.db_index);
        }
        if (!is_full(&feed, reader.at)) continue;
        checksum = rdb_checksum(
            checksum, (struct str){file->bytes.ptr + feed.shipped_len, reader.at - feed.shipped_len});
        ship(&feed, reader.at);
    }
    size_t checksum_at = reader.at - RDB_CHECKSUM_LEN;
    if (item.checksum && rdb_checksums_wanted() &&
        item.checksum != rdb_checksum(checksum, (struct str){file->bytes.ptr + feed.shipped_len,
                                                             checksum_at - feed.shipped_len}))
        fail(file, checksum_at, "the checksum is wrong, so something before it is damaged");
    finish(&feed, reader.at);
    return reader.at;
}

/* NULL for what needs no replaying. Nobody looks until the end, so that includes MULTI and EXEC. */
static const struct command *command_to_replay(const struct mapped_file *file, const struct str *argv,
                                               int argc) {
    const struct command *command = command_find(argv[0]);
    if (command && command->has_subcommands && argc > 1) command = command_find_sub(command, argv[1]);
    /* A read too, since PFCOUNT is logged when it stores its count. */
    if (LIKELY(command && command->flags & (CMD_WRITE | CMD_MAY_WRITE | CMD_READONLY) &&
               command_arity_fits(command, argc)))
        return command;
    if (STR_IS(argv[0], "MULTI") || STR_IS(argv[0], "EXEC") || STR_IS(argv[0], "PING")) return NULL;
    if (STR_IS(argv[0], "SCRIPT")) return NULL; /* Redis 6 logs its script cache, which is not data. */
    struct buf why = {0};
    buf_printf(&why, "'%.*s' with %d arguments is no write that Gyre knows",
               STR_FMT(str_head(argv[0], ERR_QUOTE_MAX)), argc - 1);
    fail(file, (size_t)(argv[0].ptr - file->bytes.ptr), why.ptr);
}

void feed_log(const struct mapped_file *file, size_t from, size_t to) {
    struct feed feed = {.file = file, .shipped_len = from, .in_order = true};
    struct str *argv;
    int argc;
    int64_t db_index = 0;
    size_t at = from;
    while (log_next_command(str_head(file->bytes, to), &at, &open_shipment(&feed)->arena, &argv, &argc)) {
        if (argc == 2 && STR_IS(argv[0], "SELECT") && parse_int64(argv[1], &db_index)) continue;
        const struct command *command = command_to_replay(file, argv, argc);
        if (command)
            add(&feed, (size_t)(argv[0].ptr - file->bytes.ptr), (struct parcel_item){command, argv, argc},
                db_index);
        if (is_full(&feed, at)) ship(&feed, at);
    }
    if (at < to) fail(file, at, "there is no command here");
    finish(&feed, to);
}

void feed_expect(uint64_t total_bytes) {
    counter_set(&progress.started_us, progress.logged_us = clock_unix_us());
    counter_set(&progress.total_bytes, (int64_t)total_bytes);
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
