/* What the data directory is on. */
#pragma once

#include "core/base/vec.h"

enum drive_kind { DRIVE_NVME, DRIVE_SSD, DRIVE_SPINNING, DRIVE_VIRTUAL };

struct drive {
    const char *name;
    enum drive_kind kind;
};

struct storage {
    const char *dir; /* Absolute, and without sysfs_root. */
    const char *file_system, *mount_point, *mount_options;
    VEC(struct drive) drives; /* Beneath any partitions, RAID and device mapper. */
};

struct sync_times {
    int error; /* An errno, if nothing was measured. */
    double median_ms, worst_ms;
};

struct storage storage_survey(const char *dir);
/* Appends and syncs as the log does, for up to a second, in a file that has no name. */
struct sync_times storage_time_syncs(const struct storage *storage);
