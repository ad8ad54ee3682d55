#include "tuning/tool/text.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/vec.h"
#include "core/host/cpus.h"
#include "core/host/sysfs.h"

static void *keep(void *block) {
    static VEC(void *) kept;
    return *VEC_PUSH(&kept) = block;
}

char *text(const char *format, ...) {
    struct buf out = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&out, format, args);
    va_end(args);
    return keep(out.ptr);
}

const char *text_of_cpus(const cpu_set_t *set) {
    struct buf out = {0};
    cpus_format(&out, set);
    return keep(out.ptr);
}

char *text_of_file(const char *path) {
    static struct buf contents;
    sysfs_read(&contents, "%s", path);
    return text("%s", contents.ptr);
}

const char *text_in_force(const char *path) {
    const char *all = text_of_file(path), *open = strchr(all, '[');
    return open ? text("%.*s", (int)strcspn(open + 1, "]"), open + 1) : all;
}

const char **text_names(const char *folder, const char *pattern) {
    VEC(const char *) names = {0};
    struct dirent **entries = NULL;
    int count = scandir(text("%s%s", sysfs_root, folder), &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        if (!fnmatch(pattern, entries[i]->d_name, FNM_PERIOD))
            *VEC_PUSH(&names) = text("%s", entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    *VEC_PUSH(&names) = NULL;
    return keep(names.items);
}

const char *text_after(const char *lines, const char *label) {
    const char *found = strstr(text("\n%s", lines), text("\n%s", label));
    if (!found) return "";
    found += 1 + strlen(label);
    found += strspn(found, " \t:");
    return text("%.*s", (int)strcspn(found, "\n"), found);
}

bool text_is(const char *a, const char *b) { return strcmp(a, b) == 0; }

bool text_starts(const char *whole, const char *start) { return strncmp(whole, start, strlen(start)) == 0; }

bool text_lists(const char *list, const char *word) {
    for (char *rest = text("%s", list), *each; (each = strsep(&rest, " ,[]"));)
        if (*each && text_is(each, word)) return true;
    return false;
}

void give_up(const char *format, ...) {
    struct buf message = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&message, format, args);
    va_end(args);
    fprintf(stderr, "gyre-tune: %s\n", (char *)keep(message.ptr));
    exit(EXIT_FAILURE);
}
