#include "store/history/position.h"

#include <ctype.h>
#include <inttypes.h>

#include "core/resp/words.h"
#include "store/rdb/encode.h"

#define ID_FIELD "repl-id"
#define OFFSET_FIELD "repl-offset"
#define DB_FIELD "repl-stream-db"

bool position_set_id(struct position *position, struct str id) {
    if (id.len != HISTORY_ID_LEN) return false;
    for (size_t i = 0; i < id.len; i++)
        if (!isalnum((unsigned char)id.ptr[i])) return false;
    memcpy(position->id, id.ptr, id.len);
    position->id[id.len] = '\0';
    return true;
}

static bool parse_offset(struct str text, int64_t *offset) {
    return parse_int64(text, offset) && *offset >= 0 && *offset < INT64_MAX / 2;
}

static int db_index_in(struct str text) {
    int64_t index;
    return parse_int64(text, &index) && index > 0 ? (int)MIN(index, INT32_MAX) : 0;
}

bool position_parse(struct position *position, struct str text) {
    struct arena arena = {0};
    struct str *words;
    int count;
    struct position parsed;
    bool formed = words_split(text, &arena, &words, &count) && count == 3 &&
                  position_set_id(&parsed, words[0]) && parse_offset(words[1], &parsed.offset);
    if (formed) {
        parsed.db_index = db_index_in(words[2]);
        *position = parsed;
    }
    arena_free(&arena);
    return formed;
}

void position_format(const struct position *position, struct buf *text) {
    buf_printf(text, "%s %" PRId64 " %d", position->id, position->offset, position->db_index);
}

void position_write_aux(const struct position *position, struct rdb_writer *writer) {
    rdb_put_aux(writer, STR(DB_FIELD), INT_STR(position->db_index));
    rdb_put_aux(writer, STR(ID_FIELD), str_of(position->id));
    rdb_put_aux(writer, STR(OFFSET_FIELD), INT_STR(position->offset));
}

void position_read_aux(struct position *position, struct str name, struct str value) {
    if (STR_IS(name, DB_FIELD)) position->db_index = db_index_in(value);
    if (STR_IS(name, ID_FIELD)) position_set_id(position, value);
    if (STR_IS(name, OFFSET_FIELD) && !parse_offset(value, &position->offset))
        *position = (struct position){0};
}
