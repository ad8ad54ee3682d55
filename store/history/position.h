/* A place in a history, and its form in snapshots and logs. */
#pragma once

#include "core/base/buf.h"

struct rdb_writer;

enum { HISTORY_ID_LEN = 40 };

struct position {
    char id[HISTORY_ID_LEN + 1]; /* Empty if the place is unknown. */
    int64_t offset;
    int db_index; /* What the stream has selected there. */
};

/* Each leaves it unchanged and returns false if the text is malformed. */
bool position_set_id(struct position *position, struct str id);
bool position_parse(struct position *position, struct str text);
void position_format(const struct position *position, struct buf *text);

/* Redis's auxiliary fields. position_read_aux() ignores any other. */
void position_write_aux(const struct position *position, struct rdb_writer *writer);
void position_read_aux(struct position *position, struct str name, struct str value);
