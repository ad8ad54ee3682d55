/* The record has a line for each file: its path, its first value and the one written, with tabs between.
 * It is under /run because a reboot resets the settings too. */
#include "tuning/tool/changes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/host/sysfs.h"
#include "tuning/tool/text.h"

#define FOLDER "/run/gyre-tune"
#define RECORD FOLDER "/undo"

static struct changes record;

static const char *rooted(const char *path) { return text("%s%s", sysfs_root, path); }

/* The lock lasts until exit. */
static void lock_record(void) {
    const char *folder = rooted(FOLDER);
    int fd = mkdir(folder, 0700) == 0 || errno == EEXIST ? open(folder, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0 || flock(fd, LOCK_EX))
        give_up("cannot use %s: %m%s", folder, errno == EACCES ? "; this takes root" : "");
}

static bool is_kernel_setting(const char *path) {
    return (text_starts(path, "/sys/") || text_starts(path, "/proc/")) && !strstr(path, "/../");
}

static void load_record(void) {
    static struct buf lines;
    lock_record();
    if (!sysfs_read(&lines, RECORD) && errno != ENOENT) give_up("cannot read %s: %m", rooted(RECORD));
    for (char *rest = lines.len ? lines.ptr : NULL, *line; (line = strsep(&rest, "\n"));) {
        struct change *change = VEC_PUSH(&record);
        change->path = strsep(&line, "\t");
        change->before = strsep(&line, "\t");
        change->after = line;
        if (!line || !is_kernel_setting(change->path))
            give_up("line %zu of %s is damaged; nothing was changed", record.count, rooted(RECORD));
    }
}

/* Leaves out those without a path. */
static void save_record(void) {
    const char *lines = "", *path = rooted(RECORD);
    VEC_EACH (change, &record)
        if (change->path) lines = text("%s%s\t%s\t%s\n", lines, change->path, change->before, change->after);
    if (*lines ? !file_replace(path, str_of(lines)) : unlink(path) && errno != ENOENT)
        give_up("cannot write %s: %m", path);
}

static bool set(const char *path, const char *from, const char *to) {
    int fd = open(rooted(path), O_WRONLY | O_TRUNC | O_CLOEXEC);
    bool ok = fd >= 0 && file_write_all(fd, str_of(text("%s\n", to)));
    if (ok)
        printf("%s: %s -> %s\n", path, from, to);
    else
        fprintf(stderr, "gyre-tune: cannot set %s to %s: %m\n", path, to);
    if (fd >= 0) close(fd);
    return ok;
}

static void remember(const struct change *change) {
    VEC_EACH (earlier, &record) {
        if (!text_is(earlier->path, change->path)) continue;
        earlier->after = change->after;
        return;
    }
    *VEC_PUSH(&record) = *change;
}

bool changes_apply(const struct changes *changes) {
    if (!changes->count) {
        puts("There is nothing to change.");
        return true;
    }
    load_record();
    VEC_EACH (change, changes) remember(change);
    save_record(); /* First, so that a run which is cut short can be undone. */
    bool ok = true;
    VEC_EACH (change, changes) ok &= set(change->path, change->before, change->after);
    return ok;
}

static bool undo(const struct change *change) {
    const char *now = text_in_force(change->path);
    if (text_is(now, change->before)) return true;
    if (text_is(now, change->after)) return set(change->path, now, change->before);
    printf("%s: left alone, as it has since become %s\n", change->path, *now ? now : "unreadable");
    return true;
}

bool changes_undo(void) {
    load_record();
    if (!record.count) puts("There is nothing to undo.");
    bool ok = true;
    for (size_t i = record.count; i--;) {
        if (undo(&record.items[i]))
            record.items[i].path = NULL;
        else
            ok = false;
    }
    save_record();
    return ok;
}
