/* Puts a capture's chunks together into an RDB file. */
#pragma once

#include <stdatomic.h>

#include "core/base/base.h"

/* Consumes the running capture to its end, whatever happens. The file is written under a temporary name,
 * synced and renamed, and its directory is synced. Returns 0 or an errno: ECANCELED if *cancel became true.
 */
int snapshot_file_write(int directory_fd, const char *name, const atomic_bool *cancel, uint64_t *len);
/* The same for a snapshot that is only passed on: the file has no name and is not synced. */
int snapshot_file_write_scratch(const atomic_bool *cancel, int *fd, uint64_t *len);
/* An empty file with no name, in the data directory. -1, with errno set, if there can be none. */
int snapshot_file_open_scratch(void);
/* Removes what a crash left of such a file. */
void snapshot_file_remove_leftover(int directory_fd);
