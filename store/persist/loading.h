/* The time in which the data is loaded, and clients are told -LOADING: at start-up, and for a reload. */
#pragma once

#include "store/history/position.h"

/* After the workers have started. `ready` is called from the steward's thread once all is loaded. */
void loading_start(void (*ready)(void));
/* In its place: only verifies this file, and exits with 0 if sound, 2 if its tail is torn and 1 otherwise. */
void loading_check(const char *path);

/* For an errand of the steward's, in an alone step. The log is closed. False if it cannot begin now. */
bool loading_begin(void);
/* On the steward's thread, with no data in memory: loads the server's own files, as at start-up. */
void loading_read_own_files(struct position *position);
/* On the steward's thread, after other data has been loaded: makes that the log's base. 0, or an errno. */
int loading_keep_data(void);
/* In an alone step. */
void loading_end(const struct position *position);

/* In an alone step: like log_flush_now(), but the next load will know the position in the history, so that
 * replication can go on with no full sync. */
int loading_flush_log(void);
