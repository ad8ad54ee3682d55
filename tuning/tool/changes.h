/* Writes to the kernel's settings, and the record that lets them be undone. */
#pragma once

#include "core/base/vec.h"

struct change {
    const char *path; /* Without sysfs_root. */
    const char *before, *after;
};

struct changes {
    struct change *items;
    size_t count, capacity;
};

/* Each says what it does, goes on after a refusal, and returns whether all went well. */
bool changes_apply(const struct changes *changes);
bool changes_undo(void);
