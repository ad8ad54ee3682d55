/* Splits a line into words with redis-cli's quoting: for inline commands and for config files. */
#pragma once

#include "core/base/buf.h"
#include "core/memory/arena.h"

/* The words and their array are made in the arena. False if a quote is left open or runs into a word. */
bool words_split(struct str line, struct arena *arena, struct str **words, int *count);
/* Appends the word so that words_split() reads it back, in quotes only if it needs them. */
void words_quote(struct buf *out, struct str word);
/* The same, but always in quotes and in printable ASCII, as redis-cli shows it. */
void words_show(struct buf *out, struct str word);
