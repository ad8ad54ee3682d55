#include "store/search/index/document.h"

#include "core/base/hash.h"
#include "core/base/real.h"
#include "store/search/text/words.h"

static bool parse_point(struct str text, struct field_value *value) {
    const char *comma = memchr(text.ptr, ',', text.len);
    if (!comma) comma = memchr(text.ptr, ' ', text.len);
    if (!comma) return false;
    size_t len = (size_t)(comma - text.ptr);
    return parse_double(text_without_blanks(str_head(text, len)), &value->longitude) &&
           parse_double(text_without_blanks((struct str){comma + 1, text.len - len - 1}), &value->number) &&
           geo_is_valid((struct geo_point){value->longitude, value->number});
}

/* The deadline of some field that is live, or one that has passed if there is none. */
static int64_t some_live_deadline(const struct hash *hash, int64_t now_ms) {
    struct hash_field field;
    for (struct packed_pos at = packed_begin(); hash_read(hash, &at, &field, 1);)
        if (field.deadline_ms >= now_ms) return field.deadline_ms;
    return INT64_MIN;
}

enum document_state document_read(struct document *document, const struct schema *schema,
                                  const struct hash *hash, int64_t now_ms) {
    while (document->values.count < schema->fields.count) (void)VEC_PUSH(&document->values);
    document->fingerprint = hash_seed;
    document->changes_at_ms = DEADLINE_NONE;
    bool has_field = false, is_sound = true;
    VEC_EACH (field, &schema->fields) {
        struct field_value *value = &document->values.items[field->number];
        struct hash_slot slot;
        *value = (struct field_value){.number = NAN, .longitude = NAN};
        hash_find(hash, field->source, &slot);
        if (!slot.found || slot.deadline_ms < now_ms) continue;
        has_field = true;
        document->changes_at_ms = MIN(document->changes_at_ms, slot.deadline_ms);
        struct str text = value->text = packed_str_in(value->digits, slot.value);
        if (field->kind == FIELD_NUMERIC)
            is_sound &= parse_double(text, &value->number);
        else if (field->kind == FIELD_GEO)
            is_sound &= parse_point(text, value);
        else
            document->fingerprint =
                XXH3_64bits_withSeed(text.ptr, text.len, document->fingerprint + (uint64_t)field->number);
    }
    if (has_field) return is_sound ? DOCUMENT_SOUND : DOCUMENT_MALFORMED;
    document->changes_at_ms = some_live_deadline(hash, now_ms);
    return document->changes_at_ms == INT64_MIN ? DOCUMENT_EMPTY : DOCUMENT_SOUND;
}
