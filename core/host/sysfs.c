#include "core/host/sysfs.h"

#include <stdlib.h>

#include "core/base/file.h"

enum { FILE_MAX_BYTES = 16 << 20 };

const char *sysfs_root = "";

static bool read_text(struct buf *text, const char *format, va_list args) {
    struct buf path = {0};
    buf_printf(&path, "%s", sysfs_root);
    buf_vprintf(&path, format, args);
    text->len = 0;
    bool ok = file_read(path.ptr, FILE_MAX_BYTES, text);
    if (!ok) text->len = 0;
    if (text->len && text->ptr[text->len - 1] == '\n') text->len--;
    *buf_reserve(text, 1) = '\0';
    buf_free(&path);
    return ok;
}

bool sysfs_read(struct buf *text, const char *path, ...) {
    va_list args;
    va_start(args, path);
    bool ok = read_text(text, path, args);
    va_end(args);
    return ok;
}

int64_t sysfs_number(int64_t otherwise, const char *path, ...) {
    struct buf text = {0};
    va_list args;
    va_start(args, path);
    read_text(&text, path, args);
    va_end(args);
    char *end;
    int64_t number = strtoll(text.ptr, &end, 10);
    if (end == text.ptr) number = otherwise;
    buf_free(&text);
    return number;
}
