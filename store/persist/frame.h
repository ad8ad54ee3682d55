/* The log's checksums. Each write to a log file is one frame: an annotation line, which Redis skips, and then
 * whole transactions. docs/persistence.md gives the format. */
#pragma once

#include "core/base/buf.h"

#define FRAME_TAG "#G "
/* In a file's first frame: the length at which the file before it ended. */
#define FRAME_FOLLOWS_TAG "#follows "

/* Written at a clean stop: the position in the history, which holds until the next command. */
#define FRAME_POSITION_TAG "#position "

enum { FRAME_HEADER_LEN = 37 };

struct frame {
    struct str body;
    uint64_t synced_len; /* So much of this file was on disk when the frame was written. */
};

/* Fills in the header of a frame that will lie at this offset. Its `len` bytes start with room for that. */
void frame_seal(char *frame, size_t len, uint64_t offset, uint64_t synced_len);
/* False unless a whole frame with a true checksum lies there. If the header can be read, body.len is set
 * anyway. */
bool frame_read(struct str file, size_t offset, struct frame *frame);
/* Whether all that is wrong with the frame there is its length, and it really ends with the file. */
bool frame_misstates_len(struct str file, size_t offset, const struct frame *frame);
