#include "store/commands/search/content.h"

struct selection selection_of(const struct schema *schema, struct str name) {
    if (name.len && name.ptr[0] == '@') name.ptr++, name.len--;
    const struct field *field = schema_field(schema, name);
    return (struct selection){field, field ? field->source : name, name};
}

bool selection_read(struct reader *r, const struct schema *schema, struct selection *selection) {
    *selection = selection_of(schema, r->argv[r->at++]);
    return !reader_take(r, "AS") || reader_text(r, &selection->name);
}

static const struct field *field_to_highlight(const struct highlighting *highlighting, struct str source) {
    VEC_EACH (field, &highlighting->highlighter.schema->fields)
        if (field->kind == FIELD_TEXT && highlighting->texts >> field->text_number & 1 &&
            str_equal(field->source, source))
            return field;
    return NULL;
}

static void reply_value(struct call *c, struct str source, struct str text,
                        const struct highlighting *highlighting) {
    const struct field *field = highlighting ? field_to_highlight(highlighting, source) : NULL;
    if (LIKELY(!field)) return reply_bulk(c, text);
    highlight(&highlighting->highlighter, field, text, c->out);
}

size_t reply_all_fields(struct call *c, const struct hash *hash, const struct highlighting *highlighting) {
    struct hash_field fields[16];
    size_t pairs = 0, count = ARRAY_LEN(fields);
    for (struct packed_pos at = packed_begin(); count == ARRAY_LEN(fields) && !reply_overflowed(c);) {
        count = hash_read(hash, &at, fields, ARRAY_LEN(fields));
        for (const struct hash_field *field = fields; field < fields + count; field++) {
            if (field->deadline_ms < c->now_ms) continue;
            struct str name = PACKED_STR(field->name);
            reply_bulk(c, name);
            reply_value(c, name, PACKED_STR(field->value), highlighting);
            pairs++;
        }
    }
    return pairs;
}

size_t reply_selected_fields(struct call *c, const struct hash *hash, const struct selection *selections,
                             size_t count, const struct highlighting *highlighting) {
    size_t pairs = 0;
    for (const struct selection *each = selections; each < selections + count && !reply_overflowed(c);
         each++) {
        char digits[INT64_TEXT_MAX];
        struct str text;
        if (!hash_get(hash, each->source, c->now_ms, digits, &text)) continue;
        reply_bulk(c, each->name);
        reply_value(c, each->source, text, highlighting);
        pairs++;
    }
    return pairs;
}
