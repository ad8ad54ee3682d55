/* Strings for a program that runs for a second: each lasts until it exits. Paths are under sysfs_root. */
#pragma once

#include <sched.h>

#include "core/base/base.h"

PRINTF_LIKE(1) char *text(const char *format, ...);
const char *text_of_cpus(const cpu_set_t *set);
/* Empty if the file cannot be read. */
char *text_of_file(const char *path);
/* The same, but of "always [madvise] never" only the word in force. */
const char *text_in_force(const char *path);
/* The names in a folder that match a pattern, in natural order and followed by NULL. */
const char **text_names(const char *folder, const char *pattern);
/* What follows a label that begins a line, without the leading blanks. Empty if there is none. */
const char *text_after(const char *lines, const char *label);
bool text_is(const char *a, const char *b);
bool text_starts(const char *whole, const char *start);
/* Whether a list, with spaces or commas between its words, has this one. */
bool text_lists(const char *list, const char *word);

/* Says why, and exits. */
__attribute__((noreturn)) PRINTF_LIKE(1) void give_up(const char *format, ...);
