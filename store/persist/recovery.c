#include "store/persist/recovery.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/loop/file_op.h"
#include "store/persist/capture.h"
#include "store/persist/feed.h"
#include "store/persist/files.h"
#include "store/persist/log_reader.h"
#include "store/persist/policy.h"
#include "store/rdb/decode.h"

SETTING(aof_load_truncated, .name = "aof-load-truncated", .type = SETTING_BOOL, .initial = "yes",
        .doc = "Whether a log that a crash has left with a torn end is cut back. With no, start-up stops.");

/* One of the files that are replayed one after another. */
struct source {
    struct mapped_file file;
    bool is_base;
    size_t start; /* Of its commands. */
    struct log_survey survey;
};

struct chain {
    VEC(struct source) sources;
    struct position position;
};

static void add_source(struct chain *chain, const char *path, bool is_base) {
    *VEC_PUSH(&chain->sources) = (struct source){mapped_file_open(path), is_base};
}

static void add_listed(struct chain *chain, struct str directory, const struct manifest *manifest) {
    VEC_EACH (file, &manifest->files) {
        struct buf path = {0};
        buf_printf(&path, "%.*s%s", STR_FMT(directory), file->name);
        add_source(chain, path.ptr, file->is_base);
        buf_free(&path);
    }
}

/* An increment can lose its end to a power cut while the next has begun, but only if that was never synced.
 * The later ones then go too, or what comes back would be no prefix. */
static void cut_chain_after(struct chain *chain, struct source *torn) {
    bool possible = !torn->is_base;
    for (struct source *later = torn + 1; later < chain->sources.items + chain->sources.count; later++) {
        possible &= !later->survey.may_be_synced;
        later->survey.whole_len = 0;
    }
    if (!possible)
        log_and_exit("Cannot load %s at offset %zu: it ends too early", torn->file.path,
                     torn->survey.fault_at);
}

static void survey_chain(struct chain *chain) {
    VEC_EACH (source, &chain->sources) {
        source->survey = log_survey(source->file.bytes, source->start);
        if (source->survey.verdict == LOG_DAMAGED)
            log_and_exit(
                "Cannot load %s at offset %zu: the record there is damaged. Restore the file from a copy, or "
                "cut it to %zu bytes to give up all that follows.",
                source->file.path, source->survey.fault_at, source->survey.whole_len);
    }
    VEC_EACH (source, &chain->sources) {
        bool is_last = source == chain->sources.items + chain->sources.count - 1;
        if (source->survey.verdict == LOG_SOUND &&
            (is_last || source->is_base || source[1].survey.follows_len <= (int64_t)source->file.bytes.len))
            continue;
        cut_chain_after(chain, source);
        return;
    }
}

static void sync_and_cut(const struct source *source) {
    const struct mapped_file *file = &source->file;
    size_t len = source->survey.whole_len;
    if (len < file->bytes.len) {
        if (!setting_aof_load_truncated.number)
            log_and_exit("Not cutting %s back to %zu bytes, because aof-load-truncated is no", file->path,
                         len);
        struct buf copy = {0};
        buf_printf(&copy, "%s.cut-%zu-%lld", file->path, len, (long long)clock_unix_us() / 1000000);
        if (!file_replace(copy.ptr, (struct str){file->bytes.ptr + len, file->bytes.len - len}))
            log_and_exit("Cannot keep the torn end of %s as %s: %m", file->path, copy.ptr);
        log_warning("Cutting %s back to %zu bytes. What is cut is kept in %s", file->path, len, copy.ptr);
        buf_free(&copy);
    }
    int fd = open(file->path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || (len < file->bytes.len && ftruncate(fd, (off_t)len)) || (errno = file_do(FILE_SYNC, fd)))
        log_and_exit("Cannot write %s: %m", file->path);
    close(fd);
}

static bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcmp(dot, extension) == 0;
}

/* By its name too, or a snapshot that has lost all its bytes would pass for an empty log. */
static bool begins_with_snapshot(const struct source *source) {
    return rdb_has_magic(source->file.bytes) || has_extension(source->file.path, ".rdb");
}

/* Returns its length. */
static size_t feed_rdb_or_exit(struct mapped_file *file, struct position *position) {
    struct buf why = {0};
    size_t len = feed_rdb(file, position, &why);
    if (!len) log_and_exit("%s", why.ptr);
    return len;
}

/* False if a tail was torn. */
static bool load_chain(struct chain *chain, bool repair) {
    uint64_t total = 0;
    VEC_EACH (source, &chain->sources) total += source->file.bytes.len;
    feed_expect(total);
    struct source *first = chain->sources.items;
    ASSERT(first);
    if (begins_with_snapshot(first)) first->start = feed_rdb_or_exit(&first->file, &chain->position);
    survey_chain(chain);

    bool whole = true;
    VEC_EACH (source, &chain->sources) {
        struct buf why = {0};
        if (!feed_log(&source->file, source->start, source->survey.whole_len, &chain->position, &why))
            log_and_exit("%s", why.ptr);
        if (source->survey.whole_len == source->file.bytes.len) continue;
        log_warning("%s has a torn end: the last whole transaction ends at offset %zu of %zu",
                    source->file.path, source->survey.whole_len, source->file.bytes.len);
        whole = false;
    }
    /* Last to first, so that a crash meanwhile leaves no later file behind a mended one. */
    for (size_t i = chain->sources.count; i-- > 0; mapped_file_close(&first[i].file))
        if (repair && !first[i].is_base) sync_and_cut(&first[i]);
    VEC_FREE(&chain->sources);
    return whole;
}

static void load_snapshot(const char *path, struct position *position) {
    struct mapped_file file = mapped_file_open(path);
    feed_expect(file.bytes.len);
    size_t len = feed_rdb_or_exit(&file, position);
    if (len < file.bytes.len)
        log_warning("%s has %zu bytes after its end, which are ignored", path, file.bytes.len - len);
    mapped_file_close(&file);
}

/* 0 if there is no such file. */
static int64_t modified_ns(const char *path) {
    struct stat status;
    if (stat(path, &status) == 0) return MAX(status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec, 1);
    if (errno != ENOENT) log_and_exit("Cannot read %s: %m", path);
    return 0;
}

static bool was_saved_beside_log(const char *path, const char *log_id) {
    struct mapped_file file = mapped_file_open(path);
    struct rdb_reader reader;
    struct rdb_item item;
    struct arena arena = {0};
    struct buf why = {0};
    bool found = false, opened = rdb_open(&reader, file.bytes, &why);
    while (opened && !found && rdb_next(&reader, &arena, &item, &why) && item.kind == RDB_ITEM_AUX)
        found = str_equal(item.name, STR(CAPTURE_LOG_ID_FIELD)) && str_equal(item.body, str_of(log_id));
    buf_free(&why);
    arena_free(&arena);
    mapped_file_close(&file);
    return found;
}

static void refuse_newer_snapshot(const struct chain *log, const char *manifest_path, const char *log_id,
                                  const char *log_name) {
    const char *snapshot = setting_dbfilename.text.ptr;
    int64_t snapshot_ns = modified_ns(snapshot);
    /* Redis saves a snapshot beside its log as it stops, and with this setting loads the log. */
    if (!log_id[0] && setting_was_given(&setting_appendonly)) return;
    if (modified_ns(manifest_path) >= snapshot_ns) return;
    VEC_EACH (source, &log->sources)
        if (modified_ns(source->file.path) >= snapshot_ns) return;
    if (was_saved_beside_log(snapshot, log_id)) return;
    log_and_exit("%s is newer than the log and was not saved beside it, so it is unclear which holds your "
                 "data. To load the snapshot, move %s away; to load the log, move %s away.",
                 snapshot, log_name, snapshot);
}

static bool load_log(struct manifest *manifest, struct position *position) {
    const char *directory = setting_appenddirname.text.ptr, *single_file = setting_appendfilename.text.ptr;
    struct buf path = files_log_path(NULL), prefix = files_log_path(""),
               unfinished = files_log_path(LOG_UNFINISHED_NAME), why = {0};
    struct chain chain = {0};
    enum manifest_presence presence = files_read_manifest(path.ptr, manifest, &why);
    if (presence == MANIFEST_UNREADABLE) log_and_exit("Cannot load %s: %s", path.ptr, why.ptr);
    if (presence == MANIFEST_READ)
        add_listed(&chain, buf_str(&prefix), manifest);
    else if (files_unlisted(manifest, false) && !modified_ns(unfinished.ptr))
        log_and_exit("%s holds files of a log, but %s is missing. Restore it, or move the directory away.",
                     directory, path.ptr);
    else if (modified_ns(single_file))
        add_source(&chain, single_file, false); /* Redis 6's. It is left as it is. */
    if (chain.sources.count)
        refuse_newer_snapshot(&chain, path.ptr, manifest->id,
                              presence == MANIFEST_READ ? directory : single_file);
    buf_free(&path);
    buf_free(&prefix);
    buf_free(&unfinished);

    if (!chain.sources.count) return false;
    load_chain(&chain, presence == MANIFEST_READ);
    *position = chain.position;
    return true;
}

void recovery_load(bool wants_log, struct manifest *manifest, struct position *position) {
    int64_t start_us = clock_monotonic_us();
    const char *loaded = wants_log && load_log(manifest, position) ? "the log" : NULL;
    if (!loaded && modified_ns(setting_dbfilename.text.ptr))
        load_snapshot(loaded = setting_dbfilename.text.ptr, position);
    if (loaded)
        log_notice("Loaded %s in %.3f seconds", loaded, (double)(clock_monotonic_us() - start_us) / 1e6);

    struct buf path = files_log_path(NULL);
    if (!wants_log && modified_ns(path.ptr))
        log_warning("The log in %s is not loaded, because the log is off", setting_appenddirname.text.ptr);
    buf_free(&path);
}

bool recovery_check(const char *path) {
    struct chain chain = {0};
    const char *slash = strrchr(path, '/');
    if (has_extension(path, ".manifest")) {
        struct manifest manifest = {0};
        struct buf why = {0};
        if (files_read_manifest(path, &manifest, &why) != MANIFEST_READ)
            log_and_exit("Cannot load %s: %s", path, why.len ? why.ptr : "there is no such file");
        add_listed(&chain, (struct str){path, slash ? (size_t)(slash - path) + 1 : 0}, &manifest);
        manifest_free(&manifest);
        return load_chain(&chain, false);
    }
    add_source(&chain, path, false);
    struct source *only = chain.sources.items;
    if (begins_with_snapshot(only)) return load_chain(&chain, false);

    /* Its commands may need the keys of a base, so they are verified but not run. */
    survey_chain(&chain);
    if (only->survey.verdict == LOG_TORN)
        log_warning("%s has a torn end: the last whole transaction ends at offset %zu", path,
                    only->survey.whole_len);
    return only->survey.verdict == LOG_SOUND;
}
