#include "net/replication/transfer.h"

#include <sys/mman.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/host/topology.h"
#include "core/loop/file_op.h"
#include "store/persist/snapshot_file.h"

#define FILE_NAME "the primary's snapshot"
enum { READ_BYTES = 256 << 10, HUGE_PAGE_BYTES = 2 << 20 };

static bool read_header(struct transfer *transfer) {
    struct peer *peer = &transfer->follower->peer;
    struct str line, marked = STR(TRANSFER_MARK_PREFIX);
    do
        if (!peer_read_line(peer, &line)) return false;
    while (!line.len);
    if (str_starts_with(line, marked) && line.len == marked.len + TRANSFER_MARK_LEN)
        memcpy(transfer->mark, line.ptr + marked.len, TRANSFER_MARK_LEN);
    else if (line.ptr[0] != '$' || !parse_int64((struct str){line.ptr + 1, line.len - 1}, &transfer->len) ||
             transfer->len <= 0)
        peer_fail(peer, "it sent '%.*s' in place of a snapshot", STR_FMT(str_head(line, 200)));
    return !peer->error.len;
}

static bool ends_with_mark(struct transfer *transfer, struct str bytes) {
    size_t fresh = MIN(bytes.len, (size_t)TRANSFER_MARK_LEN);
    memmove(transfer->tail, transfer->tail + fresh, TRANSFER_MARK_LEN - fresh);
    memcpy(transfer->tail + TRANSFER_MARK_LEN - fresh, bytes.ptr + bytes.len - fresh, fresh);
    return memcmp(transfer->tail, transfer->mark, TRANSFER_MARK_LEN) == 0;
}

/* Up to READ_BYTES, and none at the end or on failure. */
static size_t receive(struct transfer *transfer, char *into) {
    struct follower *f = transfer->follower;
    if (transfer->is_over) return 0;
    int64_t room = transfer->len < 0 ? READ_BYTES : MIN(transfer->len - f->snapshot_received, READ_BYTES);
    ssize_t len = peer_read(&f->peer, into, (size_t)room, f->peer.timeout_ms);
    if (!len) peer_fail(&f->peer, "the snapshot stopped coming");
    if (len <= 0) return 0;
    f->snapshot_received += len;
    f->heard_at_us = clock_monotonic_us();
    followers_bytes_in += len;
    transfer->is_over = transfer->len < 0 ? ends_with_mark(transfer, (struct str){into, (size_t)len})
                                          : f->snapshot_received == transfer->len;
    return (size_t)len;
}

static bool store(struct transfer *transfer) {
    struct peer *peer = &transfer->follower->peer;
    int fd = snapshot_file_open_scratch(), error = 0;
    if (fd < 0) return peer_fail(peer, "the snapshot cannot be stored: %m");
    char *buffer = mem_realloc_buffer(NULL, READ_BYTES);
    for (size_t at = 0, len; !error && (len = receive(transfer, buffer)); at += len)
        error = file_write_at(fd, (struct str){buffer, len}, at);
    mem_free_buffer(buffer);
    if (error) peer_fail(peer, "the snapshot cannot be stored: %s", strerrordesc_np(error));
    if (!peer->error.len && !mapped_file_map(&transfer->file, fd, FILE_NAME))
        peer_fail(peer, "the snapshot cannot be read back: %m");
    close(fd);
    return !peer->error.len;
}

static bool verify(struct transfer *transfer) {
    struct buf why = {0};
    follower_show_life(transfer->follower);
    if (feed_verify_rdb(&transfer->file, &why)) return true;
    transfer_close(transfer);
    peer_fail(&transfer->follower->peer, "%s", why.ptr);
    buf_free(&why);
    return false;
}

static void grow(struct mapped_file *file, size_t wanted_len) {
    struct transfer *transfer = CONTAINER_OF(file, struct transfer, file);
    for (size_t len = 1; len && file->bytes.len < wanted_len; file->bytes.len += len) {
        if (file->bytes.len + READ_BYTES > transfer->reserved_len)
            return (void)peer_fail(&transfer->follower->peer,
                                   "its snapshot is far larger than the memory here");
        len = receive(transfer, (char *)file->bytes.ptr + file->bytes.len);
    }
}

/* Addresses for all of it, so that nothing moves. The loader gives the pages back as it goes. */
static bool reserve(struct transfer *transfer) {
    size_t len = 2 * topology_memory_bytes() / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    void *bytes = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED) return false;
    madvise(bytes, len, MADV_HUGEPAGE); /* Or every 4 KB of it costs a page fault. */
    transfer->reserved_len = len;
    transfer->file = (struct mapped_file){FILE_NAME, {bytes, 0}, grow};
    return true;
}

bool transfer_open(struct transfer *transfer, struct follower *f, bool as_it_comes) {
    *transfer = (struct transfer){.follower = f, .len = -1};
    f->snapshot_len = -1;
    f->snapshot_received = 0;
    if (!read_header(transfer)) return false;
    f->snapshot_len = transfer->len;
    return (as_it_comes && reserve(transfer)) || (store(transfer) && verify(transfer));
}

void transfer_close(struct transfer *transfer) {
    if (transfer->reserved_len)
        munmap((void *)transfer->file.bytes.ptr, transfer->reserved_len);
    else
        mapped_file_close(&transfer->file);
}
