/* A connection's unexecuted bytes. An idle connection holds no memory for them. All zeros is empty. */
#pragma once

#include <sys/uio.h>

#include "core/memory/blob.h"

struct input {
    struct blob *block; /* A large value may keep it. */
    char *bytes;
    size_t start, end, capacity;
    bool lent;            /* A batch's arguments point before `start`, so those bytes stay where they are. */
    struct blob *retired; /* The block that they point into, if it was outgrown meanwhile. */
    size_t proven_len;    /* A length that the client has announced before, and then sent. */
};

static inline struct str input_unread(const struct input *input) {
    return (struct str){input->bytes ? input->bytes + input->start : "", input->end - input->start};
}

/* `expected` is how long the unread bytes are said to become. Room is made for only a few times what has
 * come. */
void input_append(struct input *input, struct str bytes, size_t expected);
/* Room at the end, for the kernel to read into. input_append() then finds the bytes in place. */
struct iovec input_room(struct input *input, size_t expected);
/* The same, for about `len` bytes of commands of which none needs a block to itself. */
struct iovec input_room_for_many(struct input *input, size_t len);
/* Nothing points into it any more. */
void input_take_back(struct input *input);
void input_free(struct input *input);
