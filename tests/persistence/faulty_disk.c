/* Preloaded into a server on the epoll back end, this records every change to a file or a directory in
 * DISK_TRACE, and fails those that DISK_FAULTS asks for. disk.py is the other side of both files. */
#define _GNU_SOURCE 1
#define _FILE_OFFSET_BITS 64 /* As in the server, so that the names below are the ones that it calls. */
#undef _FORTIFY_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum kind { WRITE = 1, SYNC = 2, NAME = 4 };
enum { SYNC_US = 1500 }; /* Long enough for a reply that left too early to be seen first. */

/* Steps are the operations of the chosen kinds. Those from `first` up to `end` fail, or kill the process.
 * No sync ends while `stalls` is set. */
static volatile struct { int64_t steps, first, end, kinds, kills, stalls; } * faults;
static int trace_fd = -1;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((constructor)) static void open_files(void) {
    const char *trace_path = getenv("DISK_TRACE"), *faults_path = getenv("DISK_FAULTS");
    if (!trace_path || !faults_path) abort();
    trace_fd = open(trace_path, O_WRONLY | O_APPEND | O_CLOEXEC);
    int fd = open(faults_path, O_RDWR);
    faults = mmap(NULL, sizeof *faults, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (trace_fd < 0 || faults == MAP_FAILED) abort();
    close(fd);
}

/* A line, which begins with the length of the bytes that follow it. */
static void record(const void *bytes, size_t len, const char *format, ...) {
    char line[3 * PATH_MAX];
    va_list args;
    va_start(args, format);
    int at = sprintf(line, "%zu ", len);
    at += vsprintf(line + at, format, args);
    va_end(args);
    line[at++] = '\n';
    if (syscall(SYS_writev, trace_fd, (struct iovec[]){{line, at}, {(void *)bytes, len}}, 2) < 0) abort();
}

static bool begin_step(enum kind kind) {
    pthread_mutex_lock(&lock);
    if (!(faults->kinds & kind)) return true;
    int64_t step = faults->steps++;
    if (step < faults->first || step >= faults->end) return true;
    if (faults->kills) syscall(SYS_exit_group, 137);
    errno = kind == SYNC ? EIO : ENOSPC;
    return false;
}

static long end_step(long result) {
    pthread_mutex_unlock(&lock);
    return result;
}

static unsigned long inode_at(int fd, const char *path) {
    struct stat status;
    return fstatat(fd, path, &status, AT_EMPTY_PATH) ? 0 : status.st_ino;
}

/* Records the inode of the directory that holds the path, and the name in it. */
static void record_name(const char *event, int fd, const char *path, const char *detail) {
    char parent[PATH_MAX] = "";
    const char *slash = strrchr(path, '/');
    if (slash) memcpy(parent, path, slash - path);
    record(NULL, 0, "%s %lu %s %s", event, inode_at(fd, parent), slash ? slash + 1 : path, detail);
}

static void record_new(const char *event, int fd, const char *path) {
    char inode[24];
    sprintf(inode, "%lu", inode_at(fd, path));
    record_name(event, fd, path, inode);
}

static int open_in(int directory, const char *path, int flags, va_list args) {
    if (!(flags & O_CREAT)) return syscall(SYS_openat, directory, path, flags, 0);
    if (!begin_step(NAME)) return end_step(-1);
    bool existed = inode_at(directory, path);
    int fd = syscall(SYS_openat, directory, path, flags, va_arg(args, int));
    if (fd >= 0 && !existed) record_new("create", directory, path);
    if (fd >= 0 && existed && flags & O_TRUNC) record(NULL, 0, "truncate %lu 0", inode_at(fd, ""));
    return end_step(fd);
}

int openat(int directory, const char *path, int flags, ...) {
    va_list args;
    va_start(args, flags);
    int fd = open_in(directory, path, flags, args);
    va_end(args);
    return fd;
}

int mkostemp(char *path, int flags) {
    static int count;
    sprintf(path + strlen(path) - 6, "%03d%03d", getpid() % 1000, count++ % 1000);
    return openat(AT_FDCWD, path, flags | O_RDWR | O_CREAT | O_EXCL, 0600);
}

int mkdirat(int directory, const char *path, mode_t mode) {
    if (!begin_step(NAME)) return end_step(-1);
    int result = syscall(SYS_mkdirat, directory, path, mode);
    if (!result) record_new("mkdir", directory, path);
    return end_step(result);
}

/* The server renames only within a directory. */
int renameat(int from_directory, const char *from, int to_directory, const char *to) {
    if (!begin_step(NAME)) return end_step(-1);
    int result = syscall(SYS_renameat2, from_directory, from, to_directory, to, 0);
    if (!result) record_name("rename", from_directory, from, basename(to));
    return end_step(result);
}

int unlinkat(int directory, const char *path, int flags) {
    if (!begin_step(NAME)) return end_step(-1);
    int result = syscall(SYS_unlinkat, directory, path, flags);
    if (!result) record_name("unlink", directory, path, "");
    return end_step(result);
}

int rename(const char *from, const char *to) { return renameat(AT_FDCWD, from, AT_FDCWD, to); }
int unlink(const char *path) { return unlinkat(AT_FDCWD, path, 0); }

int ftruncate(int fd, off_t len) {
    if (!begin_step(WRITE)) return end_step(-1);
    record(NULL, 0, "truncate %lu %ld", inode_at(fd, ""), len);
    return end_step(syscall(SYS_ftruncate, fd, len));
}

/* The write before the first that fails is a short one. */
ssize_t pwrite(int fd, const void *bytes, size_t len, off_t offset) {
    if (!begin_step(WRITE)) return end_step(-1);
    if (faults->kinds & WRITE && faults->steps == faults->first) len = (len + 1) / 2;
    record(bytes, len, "write %lu %ld", inode_at(fd, ""), offset);
    return end_step(syscall(SYS_pwrite64, fd, bytes, len, offset));
}

ssize_t write(int fd, const void *bytes, size_t len) {
    struct stat status;
    if (fd <= STDERR_FILENO || fstat(fd, &status) || (status.st_mode & S_IFMT) != S_IFREG)
        return syscall(SYS_write, fd, bytes, len);
    ssize_t written = pwrite(fd, bytes, len, lseek(fd, 0, SEEK_CUR));
    if (written > 0) lseek(fd, written, SEEK_CUR);
    return written;
}

/* It covers only what was recorded before it began. */
int fsync(int fd) {
    off_t began = lseek(trace_fd, 0, SEEK_END);
    do usleep(SYNC_US);
    while (faults->stalls);
    bool works = begin_step(SYNC);
    record(NULL, 0, "%s %lu %ld", works ? "sync" : "failed_sync", inode_at(fd, ""), began);
    return end_step(works ? 0 : -1);
}

int fdatasync(int fd) { return fsync(fd); }
