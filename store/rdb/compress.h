/* The LZF format, which is a series of two things:
 *
 *     000nnnnn bytes                   n + 1 bytes as they are
 *     nnnddddd [more] dddddddd         n + 2 bytes from d + 1 back; if n is 7, `more` is added to it
 *
 * liblzf takes several times as long in both directions (bench/run commands: DUMP and RESTORE). */
#pragma once

#include "core/base/str.h"

enum {
    LZF_PACKED_TEXT_MAX = UINT16_MAX,
    LZF_SLACK = 48, /* Both directions may scribble on so many bytes after their output. */
};

/* The length of the result, or 0 if it would be more than `most`. Equal texts give equal results. */
size_t lzf_pack(struct str text, char *out, size_t most);
/* False unless the codes are sound and give exactly `len` bytes. */
bool lzf_unpack(struct str codes, char *out, size_t len);
/* What sound codes would give. */
uint64_t lzf_unpacked_len(struct str codes);
