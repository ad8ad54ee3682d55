#include "core/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_SIZE = 16384 };

bool file_read_all(int fd, size_t most, struct buf *out) {
    for (size_t start = out->len; out->len - start <= most;) {
        ssize_t got = read(fd, buf_reserve(out, READ_SIZE), READ_SIZE);
        if (got == 0) return true;
        if (got < 0 && errno != EINTR) return false;
        if (got > 0) out->len += (size_t)got;
    }
    errno = EFBIG;
    return false;
}

/* Passes on an earlier result, with its errno. */
static bool close_after(int fd, bool ok) {
    int cause = errno;
    close(fd);
    errno = cause;
    return ok;
}

bool file_read(const char *path, size_t most, struct buf *out) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && close_after(fd, file_read_all(fd, most, out));
}

bool file_write_all(int fd, struct str bytes) {
    for (size_t done = 0; done < bytes.len;) {
        ssize_t wrote = write(fd, bytes.ptr + done, bytes.len - done);
        if (wrote < 0 && errno != EINTR) return false;
        if (wrote > 0) done += (size_t)wrote;
    }
    return true;
}

static bool copy_access(const char *path, int fd) {
    struct stat old;
    if (stat(path, &old) != 0) return errno == ENOENT;
    /* Only root may give a file away, and only to a user of its namespace; otherwise it becomes ours. */
    if (fchown(fd, old.st_uid, old.st_gid) != 0 && errno != EPERM && errno != EINVAL) return false;
    return fchmod(fd, old.st_mode & ACCESSPERMS) == 0;
}

static bool sync_directory(const char *path) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && close_after(fd, fsync(fd) == 0);
}

bool file_replace(const char *path, struct str bytes) {
    struct buf draft = {0};
    buf_printf(&draft, "%s.XXXXXX", path);
    int fd = mkostemp(draft.ptr, O_CLOEXEC);
    bool renamed = fd >= 0 &&
                   close_after(fd, copy_access(path, fd) && file_write_all(fd, bytes) && fsync(fd) == 0) &&
                   rename(draft.ptr, path) == 0;
    bool ok = renamed && sync_directory(dirname(draft.ptr));
    int cause = errno;
    if (fd >= 0 && !renamed) unlink(draft.ptr);
    buf_free(&draft);
    errno = cause;
    return ok;
}
