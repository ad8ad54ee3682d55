/* What DUMP gives and RESTORE takes:  type | value | version, 2 bytes | checksum of all that, 8 bytes */
#pragma once

#include "store/rdb/build.h"
#include "store/rdb/encode.h"

/* Appends it, with nothing spliced in. */
void rdb_put_payload(struct output *out, const struct entry *entry);
/* The same as a bulk string. */
void rdb_put_payload_bulk(struct output *out, const struct entry *entry);
/* False if the version is unknown or the checksum wrong. */
bool rdb_open_payload(struct str payload, int *type, struct str *body);

/* The same footer round other contents, which begin at `start` in the output. */
struct rdb_writer rdb_begin_payload(struct output *out);
void rdb_end_payload(struct rdb_writer *writer, size_t start);
bool rdb_check_payload(struct str payload, struct str *contents, uint64_t *version);
