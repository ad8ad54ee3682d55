/* Brings the data back from its files. A fault that a crash cannot explain ends the process, with file and
 * offset. */
#pragma once

#include "store/history/position.h"
#include "store/persist/manifest.h"

/* Loads the log if it is wanted and there is one, otherwise the snapshot if there is one. If it loaded a
 * multi-part log it fills in the manifest, and the files are then whole and synced. */
void recovery_load(bool wants_log, struct manifest *manifest, struct position *position);
/* Loads a snapshot, a log file, or a whole log by its manifest, and changes nothing. False if a tail is torn.
 */
bool recovery_check(const char *path);
