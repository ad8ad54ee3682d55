/* FT._LIST and FT.INFO. */
#include "store/commands/search/shared.h"
#include "store/exec/real.h"

static void cmd_list(struct call *c) {
    reply_set(c, catalog_count());
    for (size_t i = 0; i < catalog_count(); i++) reply_bulk(c, catalog_at(i)->schema->name);
}
SEARCH_COMMAND(list, .name = "ft._list", .handler = cmd_list, .arity = 1, .flags = CMD_READONLY,
               .docs = {"search", "2.0.0", "O(N) for N indexes", "", "Name every search index."});

/* A map whose length is counted as it is written. */
struct listing {
    struct call *call;
    size_t mark, count;
};

static struct call *entry(struct listing *listing, const char *name) {
    listing->count++;
    reply_bulk(listing->call, str_of(name));
    return listing->call;
}

static void reply_texts(struct call *c, struct str_list texts) {
    reply_array(c, texts.count);
    for (size_t i = 0; i < texts.count; i++) reply_bulk(c, texts.items[i]);
}

static void reply_field(struct call *c, const struct schema *schema, const struct field *field) {
    struct listing map = {c, reply_mark(c)};
    reply_bulk(entry(&map, "identifier"), field->source);
    reply_bulk(entry(&map, "attribute"), field->name);
    reply_bulk(entry(&map, "type"), str_of(field_kind_names[field->kind]));
    if (field->kind == FIELD_TEXT) reply_double(entry(&map, "WEIGHT"), schema->weights[field->text_number]);
    if (field->kind == FIELD_TAG) reply_bulk(entry(&map, "SEPARATOR"), (struct str){&field->separator, 1});
    struct str flags[FIELD_FLAGS];
    size_t count = 0;
    for (enum field_flag flag = 0; flag < FIELD_FLAGS; flag++)
        if (field->is[flag]) flags[count++] = str_of(field_flag_names[flag]);
    if (c->resp == 3) {
        reply_texts(entry(&map, "flags"), (struct str_list){flags, count});
        return reply_map_at(c, map.mark, map.count);
    }
    for (size_t i = 0; i < count; i++) reply_bulk(c, flags[i]);
    reply_array_at(c, map.mark, 2 * map.count + count);
}

static void reply_definition(struct call *c, const struct schema *schema) {
    struct listing map = {c, reply_mark(c)};
    reply_bulk(entry(&map, "key_type"), STR("HASH"));
    reply_texts(entry(&map, "prefixes"),
                schema->prefixes.count ? schema->prefixes : (struct str_list){(struct str[]){STR("")}, 1});
    reply_bulk(entry(&map, "default_language"), str_of(schema->language));
    reply_double(entry(&map, "default_score"), schema->score);
    reply_map_at(c, map.mark, map.count);
}

struct index_census {
    size_t docs, doc_ids, terms, postings, segments, failures;
    size_t bytes, word_bytes, key_bytes;
    size_t keys, keys_scanned;
    bool is_scanning;
};

static void add_portion(struct index_census *census, const struct portion *portion) {
    size_t keys = portion->db->keys.table.count;
    census->keys += keys;
    census->keys_scanned += portion->is_scanning ? MIN(portion->scanned, keys) : keys;
    census->is_scanning |= portion->is_scanning;
    census->failures += portion->failures;
    census->segments += portion->segments.count;
    census->bytes += portion_bytes(portion);
    census->key_bytes += dict_bytes(&portion->keys);
    VEC_EACH (segment, &portion->segments) {
        census->docs += (*segment)->live.count;
        census->doc_ids += (*segment)->docs.count;
        census->terms += dict_count(&(*segment)->words.terms);
        census->postings += (*segment)->words.posting_count;
        census->word_bytes += lexicon_bytes(&(*segment)->words);
    }
}

static double megabytes(size_t bytes) { return (double)bytes / (1 << 20); }

static void cmd_info(struct call *c) {
    const struct search_index *index = arg_index(c, 1);
    if (!index) return;
    const struct schema *schema = index->schema;
    struct index_census census = {0};
    for (int i = 0; i < shard_count; i++) {
        portion_expire(index->portions[i], c->now_ms);
        add_portion(&census, index->portions[i]);
    }
    struct listing map = {c, reply_mark(c)};
    reply_bulk(entry(&map, "index_name"), schema->name);
    reply_array(entry(&map, "index_options"), 0);
    reply_definition(entry(&map, "index_definition"), schema);
    reply_array(entry(&map, "attributes"), schema->fields.count);
    VEC_EACH (field, &schema->fields) reply_field(c, schema, field);
    reply_int(entry(&map, "num_docs"), (int64_t)census.docs);
    reply_int(entry(&map, "max_doc_id"), (int64_t)census.doc_ids);
    reply_int(entry(&map, "num_terms"), (int64_t)census.terms);
    reply_int(entry(&map, "num_records"), (int64_t)census.postings);
    reply_int(entry(&map, "num_segments"), (int64_t)census.segments);
    reply_double(entry(&map, "inverted_sz_mb"), megabytes(census.word_bytes));
    reply_double(entry(&map, "key_table_size_mb"), megabytes(census.key_bytes));
    reply_double(entry(&map, "total_index_memory_sz_mb"), megabytes(census.bytes));
    reply_int(entry(&map, "hash_indexing_failures"), (int64_t)census.failures);
    reply_int(entry(&map, "indexing"), census.is_scanning);
    reply_double(entry(&map, "percent_indexed"),
                 census.is_scanning ? (double)census.keys_scanned / (double)(census.keys + 1) : 1);
    if (schema->own_stop_words.items) reply_texts(entry(&map, "stopwords_list"), schema->own_stop_words);
    reply_map_at(c, map.mark, map.count);
}
SEARCH_COMMAND(info, .name = "ft.info", .handler = cmd_info, .arity = 2, .flags = CMD_READONLY,
               .docs = {"search", "1.0.0", "O(1)", "index",
                        "Show an index's definition, size and progress."});
