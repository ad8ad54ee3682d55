#include "core/config/rewrite.h"

#include <errno.h>

#include "core/base/file.h"
#include "core/config/directive.h"
#include "core/config/reader.h"
#include "core/config/setting.h"
#include "core/resp/words.h"

#define HEADING "# Added by CONFIG REWRITE"

struct line {
    struct str text;
    const struct setting *setting;     /* NULL if it names none. */
    const struct directive *directive; /* Likewise. */
    struct str *words;
    int count;
};

struct rewrite {
    VEC(struct line) lines;
    const char *line_end;
    struct buf *out;
};

static const struct line *last_line_of(const struct rewrite *r, const struct setting *setting) {
    for (size_t i = r->lines.count; i-- > 0;)
        if (r->lines.items[i].setting == setting) return &r->lines.items[i];
    return NULL;
}

static bool says_value_in_force(const struct line *line) {
    if (line->count != 2 && line->setting->type != SETTING_WORDS) return false;
    struct buf given = {0}, why = {0};
    config_join_words(&given, line->words + 1, line->count - 1);
    struct setting_value value;
    bool same = setting_parse(line->setting, buf_str(&given), &value, &why) &&
                str_equal(buf_str(&value.text), line->setting->text);
    buf_free(&value.text);
    buf_free(&given);
    buf_free(&why);
    return same;
}

static void write_setting(const struct rewrite *r, const struct setting *setting) {
    if (setting->flags & SETTING_OMITTED_IF_EMPTY && !setting->text.len && !setting->named_in_include) return;
    buf_printf(r->out, "%s", setting->name);
    struct str text = setting->text;
    for (size_t at = 0; at <= text.len;) {
        size_t len = setting->type == SETTING_WORDS ? strcspn(text.ptr + at, " ") : text.len;
        buf_append(r->out, STR(" "));
        words_quote(r->out, (struct str){text.ptr + at, len});
        at += len + 1;
    }
    buf_printf(r->out, "%s", r->line_end);
}

/* An included file would override such a setting anywhere but at the end. */
static bool must_come_last(const struct setting *setting) {
    return setting->named_in_include && setting->source == SETTING_FROM_USER;
}

static const struct line *first_line_of(const struct rewrite *r, const struct directive *directive) {
    VEC_EACH (line, &r->lines)
        if (line->directive == directive) return line;
    return NULL;
}

static void write_old_line(const struct rewrite *r, const struct line *line) {
    const struct setting *setting = line->setting;
    if (line->directive) {
        if (line == first_line_of(r, line->directive)) line->directive->write(r->out, r->line_end);
    } else if (!setting || setting->source == SETTING_FROM_INCLUDE) {
        buf_append(r->out, line->text);
    } else if (!must_come_last(setting) && line == last_line_of(r, setting)) {
        if (says_value_in_force(line))
            buf_append(r->out, line->text);
        else
            write_setting(r, setting);
    }
}

static void begin_new_line(const struct rewrite *r) {
    struct buf *out = r->out;
    if (out->len && !strchr("\r\n", out->ptr[out->len - 1])) buf_printf(out, "%s", r->line_end);
    if (!memmem(buf_str(out).ptr, out->len, HEADING, strlen(HEADING)))
        buf_printf(out, HEADING "%s", r->line_end);
}

static void write_new_lines(const struct rewrite *r) {
    struct buf *out = r->out;
    for (size_t i = 0; i < setting_count(); i++) {
        const struct setting *setting = setting_at(i);
        if (setting->source != SETTING_FROM_USER || (last_line_of(r, setting) && !must_come_last(setting)))
            continue;
        begin_new_line(r);
        if (setting->flags & SETTING_ADDS_UP && setting->named_in_include)
            buf_printf(out, "%s \"\"%s", setting->name, r->line_end);
        write_setting(r, setting);
    }
    for (const struct directive *directive = directives; directive; directive = directive->next) {
        struct buf lines = {0};
        if (!first_line_of(r, directive)) directive->write(&lines, r->line_end);
        if (lines.len) begin_new_line(r);
        buf_append(out, buf_str(&lines));
        buf_free(&lines);
    }
}

void config_rewrite_text(struct str old, struct buf *out) {
    struct rewrite r = {.line_end = memmem(old.ptr, old.len, "\r\n", 2) ? "\r\n" : "\n", .out = out};
    struct arena arena = {0};
    while (old.len) {
        struct line line = {.text = config_take_line(&old)};
        if (config_split_line(line.text, &arena, &line.words, &line.count) && line.count) {
            line.setting = setting_find(line.words[0]);
            line.directive = directive_find(line.words[0]);
        }
        *VEC_PUSH(&r.lines) = line;
    }
    VEC_EACH (line, &r.lines) write_old_line(&r, line);
    write_new_lines(&r);
    VEC_FREE(&r.lines);
    arena_free(&arena);
}

bool config_rewrite_file(const char *path) {
    struct buf old = {0}, fresh = {0};
    bool ok = file_read(path, CONFIG_FILE_MAX_BYTES, &old) || errno == ENOENT;
    if (ok) {
        config_rewrite_text(buf_str(&old), &fresh);
        ok = file_replace(path, buf_str(&fresh));
    }
    int cause = errno;
    buf_free(&old);
    buf_free(&fresh);
    errno = cause;
    return ok;
}
