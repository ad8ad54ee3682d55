/* Reads the kernel's small text files under /sys and /proc. Paths are printf formats, and absolute. */
#pragma once

#include "core/base/buf.h"

/* Put before every path, so that a copy of another host's files can stand in for this one's. */
extern const char *sysfs_root;

/* A whole file without its last line break, and followed by a NUL. On failure `text` is empty. */
PRINTF_LIKE(2) bool sysfs_read(struct buf *text, const char *path, ...);
/* The number that a file begins with, or else `otherwise`. */
PRINTF_LIKE(2) int64_t sysfs_number(int64_t otherwise, const char *path, ...);
