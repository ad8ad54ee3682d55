/* Reads redis.conf's syntax into the settings, at start-up. On failure `error` says where and why. */
#pragma once

#include "core/base/buf.h"
#include "core/base/vec.h"
#include "core/memory/arena.h"

enum { CONFIG_FILE_MAX_BYTES = 16 << 20, CONFIG_INCLUDE_MAX_DEPTH = 16 };

struct foreign_use {
    const struct foreign *foreign;
    bool inert;
    struct buf place;
};

/* All zeros is a fresh one. */
struct config_reader {
    struct buf error;
    int include_depth;
    VEC(struct foreign_use) foreign_uses; /* One for each name. */
};

bool config_read_file(struct config_reader *reader, const char *path);
bool config_read_text(struct config_reader *reader, const char *origin, struct str text);
/* One name and its values. */
bool config_read_words(struct config_reader *reader, const char *place, const struct str *words, int count);
/* Once all is read: fails if something vital was asked for, or else lists the names that do nothing. */
bool config_read_finish(struct config_reader *reader, struct buf *ignored);
void config_reader_free(struct config_reader *reader);

/* Takes a line off the text, with its LF, CRLF or CR. */
struct str config_take_line(struct str *text);
/* NULL, or why this cannot be a text of settings. */
const char *config_encoding_fault(struct str text);
/* Without its indentation and any byte order mark. Empty for a comment. */
struct str config_line_content(struct str line);
/* Splits a line; a comment has no words. False if its quotes are unbalanced. */
bool config_split_line(struct str line, struct arena *arena, struct str **words, int *count);
/* Appends the words, each after a space unless it is the first thing there. */
void config_join_words(struct buf *out, const struct str *words, int count);
