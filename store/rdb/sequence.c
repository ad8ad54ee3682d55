#include "store/rdb/sequence.h"

#include "core/base/varint.h"

#define FAULT_ELEMENT "an element is malformed"
#define FAULT_FRAME "a packed collection's header does not match its contents"

enum { ZIP_LONG = 254, ZIP_END = 255 };

static struct packed_item listpack_item(struct rdb_input *in) {
    unsigned first = rdb_get_byte(in);
    if (first < LISTPACK_STRING_6) return packed_int(first);
    if (first < LISTPACK_INT_13) return packed_raw(rdb_get_bytes(in, first - LISTPACK_STRING_6));
    if (first < LISTPACK_STRING_32) {
        unsigned bits = (first & 0x1f) << 8 | rdb_get_byte(in);
        if (first >= LISTPACK_STRING_12) return packed_raw(rdb_get_bytes(in, bits));
        return packed_int((int64_t)(bits ^ 0x1000) - 0x1000);
    }
    switch (first) {
    case LISTPACK_STRING_32: return packed_raw(rdb_get_bytes(in, rdb_get_unsigned(in, 4)));
    case LISTPACK_INT_16: return packed_int(rdb_get_signed(in, 2));
    case LISTPACK_INT_24: return packed_int(rdb_get_signed(in, 3));
    case LISTPACK_INT_32: return packed_int(rdb_get_signed(in, 4));
    case LISTPACK_INT_64: return packed_int(rdb_get_signed(in, 8));
    default: rdb_fail(in, FAULT_ELEMENT); return packed_int(0);
    }
}

static struct packed_item listpack_next(struct rdb_input *in) {
    const uint8_t *start = in->at;
    struct packed_item item = listpack_item(in);
    uint64_t size = (uint64_t)(in->at - start), stated = rdb_get_byte(in);
    /* Redis 7.0 puts a zero before some sizes. */
    if (UNLIKELY(size >= 128))
        for (size_t more = varint_size(size) - (stated != 0); more; more--)
            stated = stated << 7 | (rdb_get_byte(in) ^ 0x80);
    rdb_check(in, stated == size, FAULT_ELEMENT);
    return item;
}

static uint64_t zip_length(struct rdb_input *in) {
    unsigned first = rdb_get_byte(in);
    rdb_check(in, first != ZIP_END, FAULT_ELEMENT);
    return first < ZIP_LONG ? first : rdb_get_unsigned(in, 4);
}

static struct packed_item ziplist_item(struct rdb_input *in) {
    enum { INT_16 = 0xc0, INT_32 = 0xd0, INT_64 = 0xe0, INT_24 = 0xf0, ZERO = 0xf1, INT_8 = 0xfe };
    unsigned first = rdb_get_byte(in);
    if (first <= RDB_LEN_32) return packed_raw(rdb_get_bytes(in, rdb_finish_length(in, first)));
    switch (first) {
    case INT_8: return packed_int(rdb_get_signed(in, 1));
    case INT_16: return packed_int(rdb_get_signed(in, 2));
    case INT_24: return packed_int(rdb_get_signed(in, 3));
    case INT_32: return packed_int(rdb_get_signed(in, 4));
    case INT_64: return packed_int(rdb_get_signed(in, 8));
    default:
        rdb_check(in, first >= ZERO && first < INT_8, FAULT_ELEMENT);
        return packed_int((int)first - ZERO);
    }
}

static struct packed_item ziplist_next(struct rdb_input *in, size_t *previous) {
    const uint8_t *start = in->at;
    rdb_check(in, zip_length(in) == *previous, FAULT_ELEMENT);
    struct packed_item item = ziplist_item(in);
    *previous = (size_t)(in->at - start);
    return item;
}

static struct packed_item zipmap_next(struct rdb_input *in, bool is_value) {
    uint64_t len = zip_length(in), padding = is_value ? rdb_get_byte(in) : 0;
    struct str text = rdb_get_bytes(in, len);
    rdb_get_bytes(in, padding);
    return packed_raw(text);
}

static inline struct packed_item step(struct rdb_sequence *sequence) {
    struct rdb_input *inner = &sequence->inner;
    bool is_value = sequence->left-- & 1;
    switch (sequence->layout) {
    case LAYOUT_LISTPACK: return listpack_next(inner);
    case LAYOUT_ZIPLIST: return ziplist_next(inner, &sequence->previous);
    case LAYOUT_ZIPMAP: return zipmap_next(inner, is_value);
    default: return packed_int(rdb_get_signed(inner, sequence->width));
    }
}

static inline void pass_on_fault(struct rdb_sequence *sequence) {
    struct rdb_input *inner = &sequence->inner;
    if (!rdb_check(inner, sequence->left || !rdb_left(inner), FAULT_FRAME))
        rdb_fail(sequence->in, inner->fault);
}

struct packed_item rdb_sequence_next_inner(struct rdb_sequence *sequence) {
    if (!rdb_check(sequence->in, sequence->left, RDB_FAULT_SHORT)) return packed_int(0);
    struct packed_item item = step(sequence);
    pass_on_fault(sequence);
    return item;
}

int64_t rdb_number_of(struct rdb_input *in, struct packed_item item) {
    item = packed_canonical(item);
    return rdb_check(in, !item.ptr, "a number is malformed") ? item.number : 0;
}

static size_t count_by_walking(struct rdb_sequence copy) {
    copy.left = 0;
    while (rdb_left(&copy.inner)) step(&copy);
    return -copy.left;
}

static void open_intset(struct rdb_sequence *sequence) {
    struct rdb_input *inner = &sequence->inner;
    size_t width = sequence->width = rdb_get_unsigned(inner, 4);
    sequence->left = rdb_get_unsigned(inner, 4);
    bool whole = (width == 2 || width == 4 || width == 8) && sequence->left * width == rdb_left(inner);
    if (!rdb_check(inner, whole, FAULT_FRAME)) return;
    struct rdb_input numbers = *inner;
    for (int64_t last = sequence->left ? rdb_get_signed(&numbers, width) : 0, next; rdb_left(&numbers);
         last = next)
        rdb_check(inner, last < (next = rdb_get_signed(&numbers, width)), "an intset is out of order");
}

/* The other three have a header, which may say that there are too many to count, and a last byte. */
static void open_framed(struct rdb_sequence *sequence) {
    struct rdb_input *inner = &sequence->inner;
    size_t size = rdb_left(inner);
    if (!rdb_check(inner, size && inner->end[-1] == ZIP_END, FAULT_FRAME)) return;
    inner->end--;
    bool counted;
    if (sequence->layout == LAYOUT_ZIPMAP) {
        size_t pairs = rdb_get_byte(inner);
        counted = pairs < ZIP_LONG;
        sequence->left = 2 * pairs;
    } else {
        rdb_check(inner, rdb_get_unsigned(inner, 4) == size, FAULT_FRAME);
        if (sequence->layout == LAYOUT_ZIPLIST)
            rdb_check(inner, rdb_get_unsigned(inner, 4) < size, FAULT_FRAME);
        sequence->left = rdb_get_unsigned(inner, 2);
        counted = sequence->left != LISTPACK_COUNT_UNKNOWN;
    }
    if (!counted) sequence->left = count_by_walking(*sequence);
    rdb_check(inner, sequence->left <= rdb_left(inner), FAULT_FRAME);
}

struct rdb_sequence rdb_sequence_open(struct rdb_input *in, enum rdb_layout layout, size_t stride) {
    struct rdb_sequence sequence = {.in = in, .layout = layout, .left = 1};
    if (layout == LAYOUT_PLAIN) sequence.left = rdb_get_count(in, stride) * stride;
    if (layout <= LAYOUT_LONE) return sequence;

    sequence.inner = rdb_input_of(rdb_get_string(in), NULL);
    if (layout == LAYOUT_INTSET)
        open_intset(&sequence);
    else
        open_framed(&sequence);
    pass_on_fault(&sequence);
    if (!rdb_check(in, sequence.left % stride == 0, "a pair is incomplete")) sequence.left = 0;
    return sequence;
}
