#include "store/persist/manifest.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/base/hash.h"
#include "core/base/number.h"
#include "core/resp/words.h"

#define ID_TAG "# gyre-log "

static char *copy_name(struct str name) { return memcpy(mem_zalloc(name.len + 1), name.ptr, name.len); }

/* Returns what is wrong, or NULL. */
static const char *parse_line(struct manifest *manifest, const struct str *words, int count) {
    struct str name = {0}, type = {0};
    int64_t sequence = -1;
    for (int i = 0; i + 1 < count; i += 2) { /* Newer writers add pairs of their own. */
        if (STR_IS(words[i], "file")) name = words[i + 1];
        if (STR_IS(words[i], "type")) type = words[i + 1];
        if (STR_IS(words[i], "seq") && !parse_int64(words[i + 1], &sequence)) sequence = -1;
    }
    if (count % 2 || !name.len || !type.len || sequence < 0 || sequence == INT64_MAX)
        return "expected 'file NAME seq NUMBER type b|i|h'";
    if (memchr(name.ptr, '/', name.len) || memchr(name.ptr, '\0', name.len))
        return "a file's name must not be a path";
    if (STR_IS(type, "h")) return NULL; /* History: replaced, and only waiting to be deleted. */
    bool is_base = STR_IS(type, "b");
    if (!is_base && !STR_IS(type, "i")) return "the type must be b, i or h";

    const struct log_file *last =
        manifest->files.count ? &manifest->files.items[manifest->files.count - 1] : NULL;
    if (last && is_base) return "there is one base at most, and it comes first";
    if (last && !last->is_base && last->sequence >= sequence) return "the increments are out of order";
    *VEC_PUSH(&manifest->files) = (struct log_file){copy_name(name), sequence, is_base};
    return NULL;
}

bool manifest_parse(struct manifest *manifest, struct str text, struct buf *why) {
    struct arena arena = {0};
    const char *problem = NULL, *end = text.ptr + text.len;
    int number = 0;
    for (const char *at = text.ptr + (str_equal(str_head(text, 3), STR("\xef\xbb\xbf")) ? 3 : 0);
         at < end && !problem;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        struct str line = {at, (size_t)((newline ? newline : end) - at)}, *words;
        at += line.len + 1;
        number++;
        int count;
        if (line.len >= strlen(ID_TAG) + sizeof manifest->id - 1 &&
            memcmp(line.ptr, ID_TAG, strlen(ID_TAG)) == 0)
            memcpy(manifest->id, line.ptr + strlen(ID_TAG), sizeof manifest->id - 1);
        else if (line.len && line.ptr[0] == '#')
            continue;
        else if (!words_split(line, &arena, &words, &count))
            problem = "a quote is left open";
        else if (count)
            problem = parse_line(manifest, words, count);
    }
    arena_free(&arena);
    if (problem)
        buf_printf(why, "line %d: %s", number, problem);
    else if (!manifest->files.count)
        buf_printf(why, "it lists no file");
    return !problem && manifest->files.count;
}

void manifest_format(const struct manifest *manifest, struct buf *text) {
    buf_printf(text, ID_TAG "%s\n", manifest->id);
    VEC_EACH (file, &manifest->files) {
        buf_printf(text, "file ");
        words_quote(text, str_of(file->name));
        buf_printf(text, " seq %" PRId64 " type %c\n", file->sequence, file->is_base ? 'b' : 'i');
    }
}

struct log_file manifest_next_file(const struct manifest *used, const char *stem, bool is_base) {
    int64_t latest = 0;
    VEC_EACH (file, &used->files)
        if (file->is_base == is_base) latest = MAX(latest, file->sequence);
    struct buf name = {0};
    buf_printf(&name, "%s.%" PRId64 ".%s", stem, latest + 1, is_base ? "base.rdb" : "incr.aof");
    struct log_file file = {copy_name(buf_str(&name)), latest + 1, is_base};
    buf_free(&name);
    return file;
}

void manifest_name_anew(struct manifest *manifest) {
    snprintf(manifest->id, sizeof manifest->id, "%016" PRIx64, random_u64());
}

void manifest_free(struct manifest *manifest) {
    VEC_EACH (file, &manifest->files) mem_free(file->name);
    VEC_FREE(&manifest->files);
}
