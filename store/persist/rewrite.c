#include "store/persist/rewrite.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/loop/file_op.h"
#include "core/order/gate.h"
#include "store/persist/capture.h"
#include "store/persist/files.h"
#include "store/persist/log_writer.h"
#include "store/persist/policy.h"
#include "store/persist/snapshot_file.h"

static struct manifest on_disk;
static char log_id[sizeof on_disk.id]; /* Changes only in an alone step. */
static struct counter closed_files_size, base_size;

struct attempt {
    const atomic_bool *cancel;
    int directory_fd, increment_fd, flush_fd;
    uint64_t increment_len;
    bool follows; /* The log so far is whole, and stays in force until the new base is. */
    bool marked;
    struct manifest next;
};

uint64_t rewrite_log_size(void) { return (uint64_t)counter_get(&closed_files_size) + log_status().file_len; }
uint64_t rewrite_base_size(void) { return (uint64_t)counter_get(&base_size); }
struct str rewrite_log_id(void) {
    return log_status().was_whole ? str_of(log_id) : STR("");
}

static void switch_log(struct attempt *attempt, const char *id) {
    memcpy(log_id, id, sizeof log_id);
    counter_set(&closed_files_size, attempt->follows ? (int64_t)rewrite_log_size() : 0);
    log_switch_to(attempt->increment_fd, attempt->flush_fd, attempt->increment_len, attempt->follows);
    attempt->increment_fd = attempt->flush_fd = -1;
}

static void resume(void *attempt) { switch_log(attempt, on_disk.id); }

static int open_directory(struct attempt *attempt) {
    const char *name = setting_appenddirname.text.ptr;
    int parent_fd = files_lock_directory();
    if (parent_fd < 0) return EBUSY;
    if (mkdirat(parent_fd, name, 0755) && errno != EEXIST) return errno;
    attempt->directory_fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return attempt->directory_fd < 0 ? errno : file_do(FILE_SYNC_ALL, parent_fd);
}

/* A server that was killed may have renamed the manifest and not yet synced that. */
static int settle_directory(struct attempt *attempt) {
    int error = open_directory(attempt);
    if (!error) error = file_do(FILE_SYNC_ALL, attempt->directory_fd);
    if (error) return error;
    snapshot_file_remove_leftover(attempt->directory_fd);
    unlinkat(attempt->directory_fd, LOG_UNFINISHED_NAME, 0);
    close(attempt->directory_fd);
    return on_disk.id[0] ? 0 : files_write_manifest(&on_disk);
}

bool rewrite_resume_log(struct manifest *loaded) {
    manifest_free(&on_disk);
    on_disk = *loaded;
    if (!on_disk.files.count || on_disk.files.items[on_disk.files.count - 1].is_base) return false;
    struct buf path = files_log_path(on_disk.files.items[on_disk.files.count - 1].name);
    struct attempt attempt = {.increment_fd = open(path.ptr, O_WRONLY | O_CLOEXEC),
                              .flush_fd = open(path.ptr, O_WRONLY | O_CLOEXEC),
                              .follows = true};
    if (attempt.increment_fd < 0 || attempt.flush_fd < 0 || (errno = settle_directory(&attempt)))
        log_and_exit("Cannot write the log %s: %m", path.ptr);
    buf_free(&path);
    attempt.increment_len = (uint64_t)lseek(attempt.increment_fd, 0, SEEK_END);
    gate_run_and_wait(resume, &attempt);
    VEC_EACH (file, &on_disk.files) {
        if (file->is_base) counter_set(&base_size, files_log_size(file));
        counter_add(&closed_files_size, files_log_size(file));
    }
    counter_add(&closed_files_size, -(int64_t)attempt.increment_len);
    return true;
}

/* A failed attempt may have left a file of this name. If that followed the log, the file is empty but may be
 * in the manifest, so it must not vanish. If not, it is in none, but may still be written to. */
static int create_empty(const struct attempt *attempt, const char *name) {
    if (!attempt->follows) unlinkat(attempt->directory_fd, name, 0);
    return openat(attempt->directory_fd, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
}

/* A log that was off may have left files, and they stay as they are until the new manifest replaces theirs.
 */
static int prepare_fresh_start(const struct attempt *attempt) {
    struct buf path = files_log_path(NULL), why = {0};
    manifest_free(&on_disk);
    /* Without it, the new files could take the names of those in force. */
    bool is_blind =
        files_read_manifest(path.ptr, &on_disk, &why) == MANIFEST_UNREADABLE && log_status().was_whole;
    if (is_blind) log_warning("Cannot read %s: %s. Move it away to go on without it.", path.ptr, why.ptr);
    buf_free(&path);
    buf_free(&why);
    if (is_blind) return EIO;
    int fd = create_empty(attempt, LOG_UNFINISHED_NAME);
    return fd < 0 || close(fd) ? errno : file_do(FILE_SYNC_ALL, attempt->directory_fd);
}

static int list_increment(struct log_file increment) {
    increment.name = mem_dup(increment.name, strlen(increment.name) + 1);
    *VEC_PUSH(&on_disk.files) = increment;
    int error = files_write_manifest(&on_disk);
    if (error) mem_free(on_disk.files.items[--on_disk.files.count].name);
    return error;
}

static int prepare(struct attempt *attempt) {
    const char *stem = setting_appendfilename.text.ptr;
    struct log_status status = log_status();
    attempt->follows = status.whole;
    if (status.whole && !status.can_switch) return status.error ? status.error : EAGAIN;
    int error = open_directory(attempt);
    if (!error && !attempt->follows) error = prepare_fresh_start(attempt);
    if (error) return error;

    if (status.was_whole)
        memcpy(attempt->next.id, log_id, sizeof log_id);
    else
        manifest_name_anew(&attempt->next);
    *VEC_PUSH(&attempt->next.files) = manifest_next_file(&on_disk, stem, true);
    struct log_file increment = *VEC_PUSH(&attempt->next.files) = manifest_next_file(&on_disk, stem, false);
    attempt->increment_fd = create_empty(attempt, increment.name);
    if (attempt->increment_fd < 0) return errno;
    attempt->flush_fd = openat(attempt->directory_fd, increment.name, O_WRONLY | O_CLOEXEC);
    if (attempt->flush_fd < 0) return errno;
    error = file_do(FILE_SYNC, attempt->increment_fd);
    if (!error) error = file_do(FILE_SYNC_ALL, attempt->directory_fd);
    return !error && attempt->follows ? list_increment(increment) : error;
}

static void mark(void *context) {
    struct attempt *attempt = context;
    if (attempt->follows != log_status().whole) return;
    attempt->marked = !*attempt->cancel;
    /* An increment that is listed must be used, or the next would speak of the wrong file before it. */
    if (attempt->follows || (attempt->marked && setting_appendonly.number))
        switch_log(attempt, attempt->next.id);
    if (attempt->marked) capture_begin(&(struct capture_terms){0});
}

static int replace_base(struct attempt *attempt) {
    gate_run_and_wait(mark, attempt);
    if (!attempt->marked) return ECANCELED;
    uint64_t len;
    int error =
        snapshot_file_write(attempt->directory_fd, attempt->next.files.items[0].name, attempt->cancel, &len);
    if (!error) error = files_write_manifest(&attempt->next);
    if (error) return error;

    struct manifest old = on_disk;
    on_disk = attempt->next;
    attempt->next = old;
    log_base_is_durable();
    counter_set(&closed_files_size, (int64_t)len);
    counter_set(&base_size, (int64_t)len);
    files_unlisted(&on_disk, true);
    unlinkat(attempt->directory_fd, LOG_UNFINISHED_NAME, 0);
    return 0;
}

int rewrite_log(const atomic_bool *cancel) {
    struct attempt attempt = {.cancel = cancel, .directory_fd = -1, .increment_fd = -1, .flush_fd = -1};
    int error = prepare(&attempt);
    if (!error) error = replace_base(&attempt);
    if (attempt.increment_fd >= 0) close(attempt.increment_fd);
    if (attempt.flush_fd >= 0) close(attempt.flush_fd);
    if (attempt.directory_fd >= 0) close(attempt.directory_fd);
    manifest_free(&attempt.next);
    return error;
}
