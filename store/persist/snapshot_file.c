#include "store/persist/snapshot_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/loop/file_op.h"
#include "store/persist/capture.h"
#include "store/rdb/format.h"

/* The directory is locked, so one name will do. */
#define TEMPORARY_NAME "temp-gyre.rdb"

enum {
    WRITE_BACK_BYTES = 8 << 20, /* Dirty pages left to pile up would make the log's syncs slow. */
    COPY_BYTES = 256 << 10,
};

struct sink {
    int fd, error;
    uint64_t len, checksum;
    bool is_spill, is_scratch;
    void (*grown)(uint64_t len);
};

/* A piece of a large key, in the spill file. */
struct extent {
    uint32_t large_key;
    uint64_t offset, len;
};

struct assembly {
    struct sink file, spill;
    VEC(struct extent) extents;
};

static void put(struct sink *sink, struct str bytes) {
    for (size_t at = 0; at < bytes.len && !sink->error; at += COPY_BYTES) {
        struct str piece = {bytes.ptr + at, MIN(bytes.len - at, (size_t)COPY_BYTES)};
        sink->error = file_write_at(sink->fd, piece, sink->len);
        sink->len += piece.len;
        if (sink->grown && !sink->error) sink->grown(sink->len);
        if (sink->is_spill) continue;
        sink->checksum = rdb_checksum(sink->checksum, piece);
        if (!sink->error && !sink->is_scratch && sink->len % WRITE_BACK_BYTES < piece.len)
            sink->error = file_do(FILE_WRITE_BACK, sink->fd);
    }
}

static void put_output(struct sink *sink, const struct output *output) {
    size_t at = 0;
    VEC_EACH (splice, &output->splices) {
        put(sink, (struct str){output->bytes + at, splice->at - at});
        put(sink, splice->bytes);
        at = splice->at;
    }
    put(sink, (struct str){output->bytes + at, output->len - at});
}

static struct sink create(int directory_fd, const char *name) {
    unlinkat(directory_fd, name, 0);
    int fd = openat(directory_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return (struct sink){.fd = fd, .error = fd < 0 ? errno : 0};
}

int snapshot_file_open_scratch(void) {
    char name[] = "temp-gyre.XXXXXX";
    int fd = mkostemp(name, O_CLOEXEC);
    if (fd >= 0) unlink(name);
    /* A pure cache may run where it cannot write. */
    return fd < 0 && (errno == EROFS || errno == EACCES) ? memfd_create("snapshot", MFD_CLOEXEC) : fd;
}

static struct sink create_scratch(void) {
    int fd = snapshot_file_open_scratch();
    return (struct sink){.fd = fd, .error = fd < 0 ? errno : 0, .is_scratch = true};
}

/* A key must be contiguous in the file, yet other keys must not wait in memory while a large one is written.
 * So its pieces go to a file of their own, and are copied at the end. */
static void spill(struct assembly *a, const struct chunk *chunk) {
    if (!a->spill.is_spill) {
        a->spill = create_scratch();
        a->spill.is_spill = true;
    }
    *VEC_PUSH(&a->extents) = (struct extent){chunk->large_key, a->spill.len, output_size(&chunk->bytes)};
    put_output(&a->spill, &chunk->bytes);
    if (!a->file.error) a->file.error = a->spill.error;
    /* An empty auxiliary field, so that a reader does not take a long key for silence. */
    if (a->file.grown) put(&a->file, (struct str){(const char[]){(char)RDB_OP_AUX, 0, 0}, 3});
}

static int by_key_then_offset(const void *first, const void *second) {
    const struct extent *a = first, *b = second;
    if (a->large_key != b->large_key) return a->large_key < b->large_key ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void copy_large_keys(struct assembly *a, const atomic_bool *cancel) {
    if (!a->extents.count) return;
    qsort(a->extents.items, a->extents.count, sizeof *a->extents.items, by_key_then_offset);
    char *buffer = mem_alloc(COPY_BYTES);
    VEC_EACH (extent, &a->extents) {
        for (uint64_t done = 0; done < extent->len && !a->file.error; done += COPY_BYTES) {
            size_t len = MIN(extent->len - done, (uint64_t)COPY_BYTES);
            if (pread(a->spill.fd, buffer, len, (off_t)(extent->offset + done)) != (ssize_t)len)
                a->file.error = EIO;
            if (*cancel) a->file.error = ECANCELED;
            put(&a->file, (struct str){buffer, len});
        }
    }
    mem_free(buffer);
}

/* The version is known only at the end. A CRC is linear, so that of the change alone corrects the whole. */
static void raise_version(struct sink *file, const char *old_header, int version) {
    static const char zeros[64 << 10];
    char header[RDB_HEADER_LEN], change[RDB_HEADER_LEN];
    rdb_format_header(header, version);
    for (size_t i = 0; i < RDB_HEADER_LEN; i++) change[i] = (char)(header[i] ^ old_header[i]);
    uint64_t correction = rdb_checksum(0, (struct str){change, RDB_HEADER_LEN});
    for (uint64_t at = RDB_HEADER_LEN; at < file->len; at += sizeof zeros)
        correction = rdb_checksum(correction, (struct str){zeros, MIN(file->len - at, sizeof zeros)});
    file->checksum ^= correction;
    file->error = file_write_at(file->fd, (struct str){header, RDB_HEADER_LEN}, 0);
}

static void finish(struct sink *file, const char *header) {
    struct output end = {0};
    rdb_put_end(&(struct rdb_writer){&end, RDB_VERSION_PLAIN});
    put_output(file, &end);
    output_free(&end);
    if (!file->error && !file->grown && capture_version() != RDB_VERSION_PLAIN)
        raise_version(file, header, capture_version());
    uint64_t checksum = htole64(rdb_checksums_wanted() ? file->checksum : 0);
    put(file, (struct str){(const char *)&checksum, sizeof checksum});
}

static struct sink assemble(struct sink file, const atomic_bool *cancel) {
    struct assembly a = {file, {.fd = -1}};
    char header[RDB_HEADER_LEN];
    rdb_format_header(header, file.grown ? RDB_VERSION_NEWEST : RDB_VERSION_PLAIN);
    put(&a.file, (struct str){header, sizeof header});
    for (struct chunk *chunk; (chunk = capture_next_chunk()); capture_free_chunk(chunk)) {
        if (*cancel) a.file.error = ECANCELED;
        if (a.file.error)
            capture_abandon();
        else
            chunk->large_key ? spill(&a, chunk) : put_output(&a.file, &chunk->bytes);
    }
    if (*cancel) a.file.error = ECANCELED;
    copy_large_keys(&a, cancel);
    VEC_FREE(&a.extents);
    if (a.spill.fd >= 0) close(a.spill.fd);
    finish(&a.file, header);
    return a.file;
}

int snapshot_file_write_scratch(int fd, void (*grown)(uint64_t len), const atomic_bool *cancel,
                                uint64_t *len) {
    struct sink file =
        assemble((struct sink){fd, fd < 0 ? -fd : 0, .is_scratch = true, .grown = grown}, cancel);
    *len = file.len;
    return file.error;
}

int snapshot_file_write(int directory_fd, const char *name, const atomic_bool *cancel, uint64_t *len) {
    struct sink file = assemble(create(directory_fd, TEMPORARY_NAME), cancel);
    int error = file.error ? file.error : file_do(FILE_SYNC, file.fd);
    if (file.fd >= 0) close(file.fd);
    *len = file.len;
    if (!error && renameat(directory_fd, TEMPORARY_NAME, directory_fd, name)) error = errno;
    if (error) snapshot_file_remove_leftover(directory_fd);
    return error ? error : file_do(FILE_SYNC_ALL, directory_fd);
}

void snapshot_file_remove_leftover(int directory_fd) { unlinkat(directory_fd, TEMPORARY_NAME, 0); }
