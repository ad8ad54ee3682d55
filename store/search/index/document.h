/* What a schema sees of one hash at one moment. All zeros is ready to be read into, again and again. */
#pragma once

#include "store/search/schema.h"
#include "store/types/geo/geohash.h"
#include "store/types/hash/hash.h"

struct field_value {
    struct str text; /* `ptr` is NULL if the hash lacks the field. */
    double number;   /* Or a latitude. NaN if there is none. */
    double longitude;
    char digits[INT64_TEXT_MAX];
};

struct document {
    VEC(struct field_value) values; /* By field number. They last until the hash changes. */
    uint64_t fingerprint;           /* Of all that cannot be changed in place. */
    int64_t changes_at_ms;          /* When expiry of a field would change it, or DEADLINE_NONE. */
};

enum document_state { DOCUMENT_SOUND, DOCUMENT_EMPTY, DOCUMENT_MALFORMED };

enum document_state document_read(struct document *document, const struct schema *schema,
                                  const struct hash *hash, int64_t now_ms);
