/* Bit offsets as arguments. */
#pragma once

#include "store/commands/string/string.h"

#define ERR_BIT_OFFSET "ERR bit offset is not an integer or out of range"

/* Given a field's width, "#n" means the nth such field. With a width of 0 it is malformed. */
static inline bool parse_bit_offset(struct str text, unsigned width, uint64_t len_max, uint64_t *offset) {
    bool in_fields = width && text.len && text.ptr[0] == '#';
    int64_t number;
    if (!parse_int64((struct str){text.ptr + in_fields, text.len - in_fields}, &number) || number < 0)
        return false;
    /* A field may end some bytes past the limit, but never past what a blob holds. */
    uint64_t byte_limit = MIN(len_max, BLOB_LEN_MAX - sizeof(uint64_t));
    return !__builtin_mul_overflow(number, in_fields ? width : 1, offset) && *offset / 8 < byte_limit;
}

static inline void prefetch_bit(const struct blob *blob, struct str offset_text, unsigned width) {
    uint64_t offset;
    if (parse_bit_offset(offset_text, width, blob->len, &offset)) PREFETCH(blob->bytes + offset / 8);
}
