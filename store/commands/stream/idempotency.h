/* XADD's part in recognising a message that its producer has sent before. */
#pragma once

#include "store/commands/stream/shared.h"

struct content_digest {
    uint64_t halves[2];
};

/* Names a message by its pairs, in any order. The name lies in `digest`. */
struct str digest_content(struct entry_words words, struct content_digest *digest);
/* If the message is known, replies with the id that it got and returns true. */
bool answer_if_repeated(struct call *c, struct stream *stream, struct str producer, struct str message);
/* In place of any earlier use of its name. States its own effect. */
void remember_message(struct call *c, const struct stream_key *found, struct str producer, struct str message,
                      struct stream_id id);
