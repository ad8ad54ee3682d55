#include "store/search/schema.h"

#include "core/base/hash.h"
#include "core/base/number.h"
#include "store/exec/args.h"
#include "store/search/text/stem.h"
#include "store/search/text/stop_words.h"
#include "store/search/text/words.h"

const char *const field_kind_names[FIELD_KINDS] = {"TEXT", "TAG", "NUMERIC", "GEO"};
const char *const field_flag_names[FIELD_FLAGS] = {"CASESENSITIVE", "SORTABLE", "UNF", "NOSTEM", "NOINDEX"};

static const char default_language[] = "english";

const struct field *schema_field(const struct schema *schema, struct str name) {
    VEC_EACH (field, &schema->fields)
        if (str_equal(field->name, name)) return field;
    return NULL;
}

bool schema_covers(const struct schema *schema, struct str key) {
    for (size_t i = 0; i < schema->prefixes.count; i++)
        if (str_equal(str_head(key, schema->prefixes.items[i].len), schema->prefixes.items[i])) return true;
    return !schema->prefixes.count;
}

bool reader_language(struct reader *r, const char **language) {
    struct str name;
    return reader_text(r, &name) && ((*language = language_find(name)) || reader_refuse(r, "language", name));
}

static bool read_index_option(struct reader *r, struct schema *schema) {
    struct str type;
    if (reader_take(r, "ON"))
        return reader_text(r, &type) && (STR_IS(type, "HASH") || reader_refuse(r, "key type", type));
    if (reader_take(r, "PREFIX")) return reader_list(r, &schema->prefixes);
    if (reader_take(r, "LANGUAGE")) return reader_language(r, &schema->language);
    if (reader_take(r, "SCORE")) return reader_double(r, 0, 1, &schema->score);
    if (reader_take(r, "STOPWORDS")) return reader_list(r, &schema->own_stop_words);
    /* Every index has room for all the text fields that there can be. */
    return reader_take(r, "MAXTEXTFIELDS") || reader_refuse_next(r);
}

static bool take_flag(struct reader *r, struct field *field) {
    for (enum field_flag flag = 0; flag < FIELD_FLAGS; flag++) {
        if (flag == FIELD_CASESENSITIVE && field->kind != FIELD_TAG) continue;
        if (flag == FIELD_NOSTEM && field->kind != FIELD_TEXT) continue;
        if (reader_take(r, field_flag_names[flag])) return field->is[flag] = true;
    }
    return false;
}

static bool read_field_options(struct reader *r, struct field *field, double *weight) {
    /* Any other word is the next field's name. */
    static const char *const lacking[] = {"PHONETIC", "WITHSUFFIXTRIE", "INDEXEMPTY", "INDEXMISSING"};
    for (;;) {
        struct str separator;
        for (size_t i = 0; i < ARRAY_LEN(lacking); i++)
            if (reader_take(r, lacking[i])) return reader_refuse(r, "argument", str_of(lacking[i]));
        if (field->kind == FIELD_TEXT && reader_take(r, "WEIGHT")) {
            if (!reader_double(r, 0, WEIGHT_MAX, weight)) return false;
        } else if (field->kind == FIELD_TAG && reader_take(r, "SEPARATOR")) {
            if (!reader_text(r, &separator)) return false;
            if (separator.len != 1) return reader_fail(r, "Bad arguments for SEPARATOR: it must be one byte");
            field->separator = separator.ptr[0];
        } else if (!take_flag(r, field)) {
            return true;
        }
    }
}

static bool read_field(struct reader *r, struct schema *schema) {
    struct field field = {.source = r->argv[r->at++], .number = (int)schema->fields.count, .separator = ','};
    field.name = field.source;
    if (reader_take(r, "AS") && !reader_text(r, &field.name)) return false;
    if (!reader_has_more(r)) return reader_fail(r, "Field `%.*s` does not have a type", QUOTED(field.name));
    while (field.kind < FIELD_KINDS && !reader_take(r, field_kind_names[field.kind])) field.kind++;
    if (field.kind == FIELD_KINDS) return reader_refuse(r, "field type", r->argv[r->at]);
    double weight = 1;
    if (!read_field_options(r, &field, &weight)) return false;

    if (schema_field(schema, field.name))
        return reader_fail(r, "Duplicate field in schema - %.*s", QUOTED(field.name));
    if (field.number == FIELDS_MAX) return reader_fail(r, "Schema is limited to %d fields", FIELDS_MAX);
    if (field.kind == FIELD_TEXT) {
        if (schema->text_count == TEXT_FIELDS_MAX)
            return reader_fail(r, "Schema is limited to %d TEXT fields", TEXT_FIELDS_MAX);
        field.text_number = schema->text_count++;
        schema->weights[field.text_number] = weight;
        schema->searched_texts |= (uint64_t)!field.is[FIELD_NOINDEX] << field.text_number;
        schema->stemmed_texts |= (uint64_t)!field.is[FIELD_NOSTEM] << field.text_number;
    }
    *VEC_PUSH(&schema->fields) = field;
    return true;
}

static bool read_schema(struct reader *r, struct schema *schema) {
    while (reader_has_more(r) && !reader_take(r, "SCHEMA"))
        if (!read_index_option(r, schema)) return false;
    while (reader_has_more(r))
        if (!read_field(r, schema)) return false;
    return schema->fields.count || reader_fail(r, "Fields arguments are missing");
}

/* An entry of several words is passed over: leaving out each character of a Chinese word would take it from
 * every other word too. */
static void add_stop_word(struct schema *schema, struct str text) {
    struct words words;
    words_of(&words, text, NULL);
    if (!words_next(&words) || words_next(&words)) return;
    words_of(&words, text, &schema->stop_words);
    if (words_next(&words)) dict_add(&schema->stop_words, words.folded, words.hash, 0);
}

/* A library's list may change. Written into the definition, it stays what it was in files and on replicas. */
static struct schema *parse_with_stop_words(const struct str *argv, int argc, struct str_list words,
                                            struct buf *why) {
    struct str head[] = {argv[0], argv[1], STR("STOPWORDS"), INT_STR((int64_t)words.count)};
    size_t rest = (size_t)argc - 2, count = ARRAY_LEN(head) + words.count + rest;
    struct str *longer = mem_alloc(count * sizeof *longer);
    memcpy(mempcpy(mempcpy(longer, head, sizeof head), words.items, words.count * sizeof *longer), argv + 2,
           rest * sizeof *longer);
    struct schema *schema = schema_parse(longer, (int)count, why);
    mem_free(longer);
    return schema;
}

struct schema *schema_parse(const struct str *argv, int argc, struct buf *why) {
    struct schema *schema = mem_alloc(sizeof *schema);
    struct str *copy = args_copy(mem_alloc(args_copy_size(argv, argc)), argv, argc);
    *schema =
        (struct schema){copy, argc, copy[1], .language = language_find(str_of(default_language)), .score = 1};
    copy[0] = STR("FT.CREATE"); /* A snapshot's loader gives the command no name. */
    dict_init(&schema->stop_words);
    if (!read_schema(&(struct reader){copy, argc, 2, why}, schema)) {
        schema_free(schema);
        return NULL;
    }
    struct str_list words =
        schema->own_stop_words.items ? schema->own_stop_words : stop_words_of(schema->language);
    if (!schema->own_stop_words.items && strcmp(schema->language, default_language) != 0) {
        schema_free(schema);
        return parse_with_stop_words(argv, argc, words, why);
    }
    for (size_t i = 0; i < words.count; i++) add_stop_word(schema, words.items[i]);
    return schema;
}

struct schema *schema_with_fields(const struct schema *old, struct str_list more, struct buf *why) {
    /* Alone first, or a leading option would be read as one of the last old field. */
    struct schema alone = {0};
    struct reader reader = {more.items, (int)more.count, 0, why};
    bool well_formed = true;
    while (well_formed && reader_has_more(&reader)) well_formed = read_field(&reader, &alone);
    size_t field_count = old->fields.count + alone.fields.count;
    VEC_FREE(&alone.fields);
    if (!well_formed) return NULL;

    struct str *argv = mem_alloc(((size_t)old->argc + more.count) * sizeof *argv);
    memcpy(mempcpy(argv, old->argv, (size_t)old->argc * sizeof *argv), more.items, more.count * sizeof *argv);
    struct schema *schema = schema_parse(argv, old->argc + (int)more.count, why);
    mem_free(argv);
    if (!schema || schema->fields.count == field_count) return schema;
    schema_free(schema);
    reader_refuse(&reader, "field name", more.items[0]);
    return NULL;
}

void schema_free(struct schema *schema) {
    while (!dict_free_some(&schema->stop_words)) continue;
    VEC_FREE(&schema->fields);
    mem_free(schema->argv);
    mem_free(schema);
}
