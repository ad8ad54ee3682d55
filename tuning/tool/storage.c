#include "tuning/tool/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/host/sysfs.h"
#include "tuning/tool/text.h"

enum { STACKED_MAX = 8, SYNCS_MAX = 100, SYNCS_FOR_US = 1000000, APPEND_BYTES = 4096 };

/* Without links, and still without sysfs_root. NULL if it is missing, or leads out of the root. */
static const char *resolve(const char *path) {
    char real[PATH_MAX];
    if (!realpath(text("%s%s%s", sysfs_root, *sysfs_root ? "/" : "", path), real)) return NULL;
    if (text_is(real, sysfs_root)) return "/";
    return text_starts(real, text("%s/", sysfs_root)) ? text("%s", real + strlen(sysfs_root)) : NULL;
}

static enum drive_kind kind_of(const char *name) {
    if (text_starts(name, "nvme")) return DRIVE_NVME;
    if (text_starts(name, "vd") || text_starts(name, "xvd")) return DRIVE_VIRTUAL; /* These claim to spin. */
    return sysfs_number(0, "/sys/block/%s/queue/rotational", name) ? DRIVE_SPINNING : DRIVE_SSD;
}

static bool add_drives_under(struct storage *storage, const char *link, int depth) {
    const char *device = resolve(link);
    if (device && sysfs_number(0, "%s/partition", device)) device = resolve(text("%s/..", device));
    if (!device) return false;
    const char *name = basename(device), **lower = text_names(text("%s/slaves", device), "*");
    VEC_EACH (drive, &storage->drives)
        if (text_is(drive->name, name)) return true;
    if (!*lower) *VEC_PUSH(&storage->drives) = (struct drive){name, kind_of(name)};
    for (; *lower && depth < STACKED_MAX; lower++)
        add_drives_under(storage, text("%s/slaves/%s", device, *lower), depth + 1);
    return true;
}

/* The kernel writes a space in a path as \040. */
static const char *unescaped(char *path) {
    char *to = path;
    for (const char *from = path; *from; to++) {
        bool escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to = (char)(escape ? strtol(text("%.3s", from + 1), NULL, 8) : *from);
        from += escape ? 4 : 1;
    }
    *to = '\0';
    return path;
}

static char *word(const char *line, int index) {
    char *rest = text("%s", line), *found = NULL;
    for (int i = 0; i <= index; i++) found = strsep(&rest, " ");
    return found ? found : text("%s", "");
}

struct storage storage_survey(const char *dir) {
    struct storage storage = {resolve(dir), "unknown", "", ""};
    struct stat status;
    if (!storage.dir || stat(text("%s%s", sysfs_root, storage.dir), &status) || !S_ISDIR(status.st_mode))
        give_up("there is no directory '%s'", dir);

    const char *number = "", *source = "", *inside = text("%s/", storage.dir);
    for (char *rest = text_of_file("/proc/self/mountinfo"), *line; (line = strsep(&rest, "\n"));) {
        const char *point = unescaped(word(line, 4)), *tail = strstr(line, " - ");
        if (!tail || strlen(point) < strlen(storage.mount_point)) continue;
        if (!text_is(point, "/") && !text_starts(inside, text("%s/", point))) continue;
        storage.mount_point = point;
        storage.file_system = word(tail, 2);
        storage.mount_options = word(tail, 4);
        number = word(line, 2);
        source = word(tail, 3);
    }
    /* Btrfs makes its device numbers up. */
    if (*number && !add_drives_under(&storage, text("/sys/dev/block/%s", number), 0) &&
        text_starts(source, "/dev/") && (source = resolve(source)))
        add_drives_under(&storage, text("/sys/class/block/%s", basename(source)), 0);
    return storage;
}

static int by_duration(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

struct sync_times storage_time_syncs(const struct storage *storage) {
    static const char block[APPEND_BYTES];
    int fd = open(text("%s%s", sysfs_root, storage->dir), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0) return (struct sync_times){.error = errno};

    double ms[SYNCS_MAX];
    int count = 0, error = 0;
    int64_t now_us = clock_monotonic_us(), until_us = now_us + SYNCS_FOR_US;
    do {
        int64_t start_us = now_us;
        if (!file_write_all(fd, (struct str){block, sizeof block}) || fdatasync(fd)) error = errno;
        now_us = clock_monotonic_us();
        ms[count++] = (double)(now_us - start_us) / 1000;
    } while (!error && count < SYNCS_MAX && now_us < until_us);
    close(fd);
    qsort(ms, (size_t)count, sizeof *ms, by_duration);
    return (struct sync_times){error, ms[count / 2], ms[count - 1]};
}
