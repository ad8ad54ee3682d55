#include "net/connection/input.h"

#include "core/memory/memory.h"

enum { CAPACITY_MIN = 224, TRUSTED_GROWTH = 8 };

static void release(struct blob *block) {
    if (block) blob_return(block);
}

static size_t capacity_for(const struct input *input, size_t needed, size_t expected) {
    size_t unread_len = input->end - input->start;
    /* Doubling keeps a command of many arguments linear. One that is mostly a single argument is fitted. */
    if (expected < needed || expected - unread_len < expected / 8)
        return MAX(needed + unread_len, (size_t)CAPACITY_MIN);
    return MIN(expected, MAX(needed * TRUSTED_GROWTH, input->proven_len)) + BLOB_ADOPTED_SLACK;
}

static void make_room(struct input *input, size_t extra, size_t expected) {
    struct str unread = input_unread(input);
    size_t needed = unread.len + extra;
    if (input->bytes && !input->lent && needed <= input->capacity && unread.len <= input->start &&
        expected <= input->capacity) {
        memcpy(input->bytes, unread.ptr, unread.len);
    } else {
        struct blob *old = input->block;
        input->block = blob_new_buffer(capacity_for(input, needed, expected));
        input->bytes = input->block->bytes;
        input->capacity = mem_size(input->block) - sizeof *input->block;
        copy_bytes(input->bytes, unread.ptr, unread.len);
        if (input->lent && !input->retired)
            input->retired = old;
        else
            release(old);
    }
    input->start = 0;
    input->end = unread.len;
}

void input_append(struct input *input, struct str bytes, size_t expected) {
    if (!input->bytes || bytes.ptr != input->bytes + input->end) {
        if (!input->bytes || input->capacity - input->end < bytes.len) make_room(input, bytes.len, expected);
        memcpy(input->bytes + input->end, bytes.ptr, bytes.len);
    }
    input->end += bytes.len;
}

struct iovec input_room(struct input *input, size_t expected) {
    size_t missing = expected - input_unread(input).len, room = input->capacity - input->end;
    if (room < missing && room < input->capacity / 2) make_room(input, room + 1, expected);
    /* No further than the next command's first bytes, so that a value has its block to itself. */
    return (struct iovec){input->bytes + input->end,
                          MIN(input->capacity - input->end, missing + BLOB_ADOPTED_SLACK)};
}

struct iovec input_room_for_many(struct input *input, size_t len) {
    if (input->capacity - input->end < len / 2) make_room(input, len, 0);
    return (struct iovec){input->bytes + input->end, input->capacity - input->end};
}

void input_take_back(struct input *input) {
    if (input->start == input->end) {
        input_free(input);
        return;
    }
    /* A value that has kept the block must be its only holder before it can be changed in place. */
    if (input->block->bytes != input->bytes) make_room(input, 0, 0);
    release(input->retired);
    input->retired = NULL;
    input->lent = false;
}

void input_free(struct input *input) {
    release(input->block);
    release(input->retired);
    *input = (struct input){.proven_len = input->proven_len};
}
