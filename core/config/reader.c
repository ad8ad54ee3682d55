#include "core/config/reader.h"

#include <glob.h>

#include "core/base/file.h"
#include "core/config/directive.h"
#include "core/config/foreign.h"
#include "core/config/setting.h"
#include "core/resp/words.h"

enum { NAME_MAX_BYTES = 64 };

struct directive *directives;

PRINTF_LIKE(3) static bool fail(struct config_reader *reader, const char *place, const char *format, ...) {
    if (place) buf_printf(&reader->error, "%s: ", place);
    va_list args;
    va_start(args, format);
    buf_vprintf(&reader->error, format, args);
    va_end(args);
    return false;
}

struct str config_take_line(struct str *text) {
    size_t len = 0;
    while (len < text->len && text->ptr[len] != '\n' && text->ptr[len] != '\r') len++;
    if (len < text->len)
        len += str_starts_with((struct str){text->ptr + len, text->len - len}, STR("\r\n")) ? 2 : 1;
    struct str line = {text->ptr, len};
    *text = (struct str){text->ptr + len, text->len - len};
    return line;
}

struct str config_line_content(struct str line) {
    /* On any line, since files are often joined with cat. */
    const struct str bom = STR("\xef\xbb\xbf");
    size_t at = str_starts_with(line, bom) ? bom.len : 0;
    while (at < line.len && (line.ptr[at] == ' ' || line.ptr[at] == '\t')) at++;
    return (struct str){line.ptr + at, at < line.len && line.ptr[at] == '#' ? 0 : line.len - at};
}

bool config_split_line(struct str line, struct arena *arena, struct str **words, int *count) {
    return words_split(config_line_content(line), arena, words, count);
}

void config_join_words(struct buf *out, const struct str *words, int count) {
    for (int i = 0; i < count; i++) {
        if (out->len) buf_append(out, STR(" "));
        buf_append(out, words[i]);
    }
}

/* Levenshtein's, ignoring case. `a` has at most NAME_MAX_BYTES. */
static size_t edit_distance(struct str a, struct str b) {
    size_t row[NAME_MAX_BYTES + 1];
    for (size_t i = 0; i <= a.len; i++) row[i] = i;
    for (size_t j = 0; j < b.len; j++) {
        size_t diagonal = row[0]++;
        for (size_t i = 0; i < a.len; i++) {
            size_t replaced = diagonal + (ascii_lower(a.ptr[i]) != b.ptr[j]);
            diagonal = row[i + 1];
            row[i + 1] = MIN(replaced, MIN(row[i], diagonal) + 1);
        }
    }
    return row[a.len];
}

static void keep_nearer(struct str name, struct str candidate, struct str *nearest) {
    if (edit_distance(name, candidate) < edit_distance(name, *nearest)) *nearest = candidate;
}

static bool fail_unknown(struct config_reader *reader, const char *place, struct str name) {
    name = str_head(name, NAME_MAX_BYTES);
    for (size_t i = 1; i < name.len; i++) {
        if (name.ptr[i] != '=' && name.ptr[i] != ':' && !(name.ptr[i] & 0x80)) continue;
        /* What follows may be a password, so it is left out. */
        struct str head = str_head(name, i);
        if (setting_find(head) || directive_find(head) || foreign_find(head))
            return fail(reader, place, "put a plain space between '%.*s' and its value", STR_FMT(head));
    }
    struct str nearest = STR("include");
    for (size_t i = 0; i < setting_count(); i++) {
        keep_nearer(name, str_of(setting_at(i)->name), &nearest);
        if (setting_at(i)->alias) keep_nearer(name, str_of(setting_at(i)->alias), &nearest);
    }
    for (const struct directive *directive = directives; directive; directive = directive->next)
        keep_nearer(name, str_of(directive->name), &nearest);
    for (size_t i = 0; i < foreign_count(); i++) keep_nearer(name, foreign_at(i)->name, &nearest);
    return fail(reader, place, "unknown setting '%.*s'; the nearest is '%.*s'", STR_FMT(name),
                STR_FMT(nearest));
}

static bool fail_count(struct config_reader *reader, const char *place, const char *name,
                       const struct str *values, int count) {
    bool comment = count > 1 && str_starts_with(values[1], STR("#"));
    return fail(reader, place, "'%s' takes one value, not %d%s", name, count,
                comment ? "; a comment needs a line of its own" : "");
}

static bool read_setting(struct config_reader *reader, const char *place, struct setting *setting,
                         const struct str *values, int count) {
    if (count != 1 && setting->type != SETTING_WORDS)
        return fail_count(reader, place, setting->name, values, count);
    if (!count) return fail(reader, place, "'%s' needs a value", setting->name);
    struct buf text = {0}, why = {0};
    if (setting->flags & SETTING_ADDS_UP && setting_was_given(setting) && values[0].len)
        buf_append(&text, setting->text);
    config_join_words(&text, values, count);
    bool ok = setting_set(setting, buf_str(&text), &why);
    if (!ok) {
        struct str shown = setting->flags & SETTING_SECRET ? STR("...") : buf_str(&text);
        fail(reader, place, "%s '%.*s': %.*s", setting->name, STR_FMT(shown), STR_FMT(buf_str(&why)));
    } else if (reader->include_depth) {
        setting->source = SETTING_FROM_INCLUDE;
        setting->named_in_include = true;
    }
    buf_free(&text);
    buf_free(&why);
    return ok;
}

/* Judged only at the end, since a later line or the command line may take the value back. */
static void note_foreign(struct config_reader *reader, const char *place, const struct foreign *foreign,
                         const struct str *values, int count) {
    struct foreign_use *use = NULL;
    VEC_EACH (earlier, &reader->foreign_uses)
        if (earlier->foreign == foreign) use = earlier;
    if (use && !use->inert && foreign->kind == FOREIGN_RULE) return;
    if (!use) {
        use = VEC_PUSH(&reader->foreign_uses);
        *use = (struct foreign_use){.foreign = foreign};
    }
    struct buf text = {0};
    config_join_words(&text, values, count);
    use->inert = foreign_is_inert(foreign, buf_str(&text));
    buf_free(&text);
    use->place.len = 0;
    buf_printf(&use->place, "%s", place);
}

static bool read_file_for(struct config_reader *reader, const char *place, const char *path) {
    struct buf text = {0};
    bool ok = file_read(path, CONFIG_FILE_MAX_BYTES, &text) ? config_read_text(reader, path, buf_str(&text))
                                                            : fail(reader, place, "cannot read %s: %m", path);
    buf_free(&text);
    return ok;
}

bool config_read_file(struct config_reader *reader, const char *path) {
    return read_file_for(reader, NULL, path);
}

static bool read_matches(struct config_reader *reader, const char *place, const char *pattern) {
    glob_t matches;
    int status = glob(pattern, 0, NULL, &matches);
    bool ok = status == 0 || status == GLOB_NOMATCH || fail(reader, place, "cannot list %s", pattern);
    for (size_t i = 0; ok && status == 0 && i < matches.gl_pathc; i++)
        ok = read_file_for(reader, place, matches.gl_pathv[i]);
    globfree(&matches);
    return ok;
}

static bool read_include(struct config_reader *reader, const char *place, const struct str *values,
                         int count) {
    if (count != 1) return fail_count(reader, place, "include", values, count);
    if (reader->include_depth == CONFIG_INCLUDE_MAX_DEPTH)
        return fail(reader, place, "includes nest more than %d deep; does a file include itself?",
                    CONFIG_INCLUDE_MAX_DEPTH);
    /* Redis enters `dir` as soon as it reads it, so files written for Redis count from there. */
    struct buf path = {0};
    const struct setting *dir = setting_find(STR("dir"));
    if (dir && setting_was_given(dir) && !str_starts_with(values[0], STR("/")))
        buf_printf(&path, "%s/", dir->text.ptr);
    buf_printf(&path, "%.*s", STR_FMT(values[0]));
    reader->include_depth++;
    bool ok = strpbrk(path.ptr, "*?[") ? read_matches(reader, place, path.ptr)
                                       : read_file_for(reader, place, path.ptr);
    reader->include_depth--;
    buf_free(&path);
    return ok;
}

bool config_read_words(struct config_reader *reader, const char *place, const struct str *words, int count) {
    if (STR_IS(words[0], "include")) return read_include(reader, place, words + 1, count - 1);
    struct setting *setting = setting_find(words[0]);
    if (setting) return read_setting(reader, place, setting, words + 1, count - 1);
    const struct directive *directive = directive_find(words[0]);
    if (directive) {
        if (count == 1) return fail(reader, place, "'%s' needs a value", directive->name);
        directive->read(place, words + 1, count - 1, reader->include_depth);
        return true;
    }
    const struct foreign *foreign = foreign_find(words[0]);
    if (!foreign) return fail_unknown(reader, place, words[0]);
    note_foreign(reader, place, foreign, words + 1, count - 1);
    return true;
}

const char *config_encoding_fault(struct str text) {
    if (str_starts_with(text, STR("\xff\xfe")) || str_starts_with(text, STR("\xfe\xff")))
        return "the text is UTF-16; save it as UTF-8";
    if (memchr(text.ptr, 0, text.len))
        return "holds NUL bytes, so it is UTF-16 or not text at all; save it as UTF-8";
    return NULL;
}

bool config_read_text(struct config_reader *reader, const char *origin, struct str text) {
    struct arena arena = {0};
    struct buf place = {0};
    const char *fault = config_encoding_fault(text);
    bool ok = !fault || fail(reader, origin, "%s", fault);
    for (size_t line = 1; ok && text.len; line++) {
        place.len = 0;
        buf_printf(&place, "%s:%zu", origin, line);
        struct str *words;
        int count;
        if (!config_split_line(config_take_line(&text), &arena, &words, &count))
            ok = fail(reader, place.ptr, "unbalanced quotes");
        else if (count)
            ok = config_read_words(reader, place.ptr, words, count);
        arena_reset(&arena);
    }
    arena_free(&arena);
    buf_free(&place);
    return ok;
}

bool config_read_finish(struct config_reader *reader, struct buf *ignored) {
    VEC_EACH (use, &reader->foreign_uses) {
        if (use->foreign->kind >= FOREIGN_VITAL && !use->inert)
            return fail(reader, use->place.ptr,
                        "Gyre does not do what this '%.*s' asks, and ignoring it could expose or lose data; "
                        "remove it to start without",
                        STR_FMT(use->foreign->name));
        buf_printf(ignored, "%s%.*s", ignored->len ? ", " : "", STR_FMT(use->foreign->name));
    }
    return true;
}

void config_reader_free(struct config_reader *reader) {
    VEC_EACH (use, &reader->foreign_uses) buf_free(&use->place);
    VEC_FREE(&reader->foreign_uses);
    buf_free(&reader->error);
}
