/* Puts a capture's chunks together into an RDB file. */
#pragma once

#include <stdatomic.h>

#include "core/base/base.h"

/* Consumes the running capture to its end, whatever happens. The file is written under a temporary name,
 * synced and renamed, and its directory is synced. Returns 0 or an errno: ECANCELED if *cancel became true.
 */
int snapshot_file_write(int directory_fd, const char *name, const atomic_bool *cancel, uint64_t *len);
/* The same for a snapshot that is only passed on: into a scratch file, or a negative errno, with no sync.
 * With `grown` it may be read as far as that is told; its version cannot be raised then, so it claims the
 * newest. */
int snapshot_file_write_scratch(int fd, void (*grown)(uint64_t len), const atomic_bool *cancel,
                                uint64_t *len);
/* An empty file with no name, in the data directory. -1, with errno set, if there can be none. */
int snapshot_file_open_scratch(void);
/* Removes what a crash left of such a file. */
void snapshot_file_remove_leftover(int directory_fd);
