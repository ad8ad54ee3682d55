#include "store/rdb/module.h"

#include <math.h>

#include "core/memory/memory.h"
#include "store/types/bloom/header.h"
#include "store/types/suggest/suggestions.h"

/* Nine letters of six bits, then a version of ten. */
#define MODULE_BLOOM UINT64_C(0x1b2ade065a289801)       /* GyreBloom */
#define MODULE_SUGGESTIONS UINT64_C(0x1b2ade4ae820b001) /* GyreSuggs */

/* Each field begins with one of these. */
enum field { FIELD_END, FIELD_SIGNED, FIELD_UNSIGNED, FIELD_FLOAT, FIELD_DOUBLE, FIELD_STRING };

#define FAULT_MALFORMED "a module's data is malformed"

static void put_text(struct rdb_writer *writer, struct str text) {
    rdb_put_length(writer, FIELD_STRING);
    rdb_put_string(writer, text);
}

void rdb_put_module_opening(struct rdb_writer *writer, const struct entry *entry) {
    rdb_put_length(writer, entry->kind == KIND_BLOOM ? MODULE_BLOOM : MODULE_SUGGESTIONS);
    if (entry->kind != KIND_BLOOM) return;
    struct buf header = {0};
    bloom_write_header(entry_value(entry), &header);
    put_text(writer, buf_str(&header));
    buf_free(&header);
}

void rdb_put_bloom_piece(struct rdb_writer *writer, const struct bloom *bloom, uint32_t piece) {
    rdb_put_length(writer, FIELD_UNSIGNED);
    rdb_put_length(writer, piece);
    put_text(writer, bloom_piece(bloom, piece));
}

void rdb_put_suggestion(struct rdb_writer *writer, struct dict_item record) {
    struct suggestion suggestion = suggestion_of_record(record);
    put_text(writer, suggestion.text);
    rdb_put_length(writer, FIELD_FLOAT);
    output_raw(writer->out, (struct str){(const char *)&suggestion.score, sizeof suggestion.score});
    put_text(writer, suggestion.payload);
}

void rdb_put_module_end(struct rdb_writer *writer) { rdb_put_length(writer, FIELD_END); }

void rdb_put_module_pieces(struct rdb_writer *writer, const struct entry *entry) {
    if (entry->kind == KIND_BLOOM) {
        const struct bloom *bloom = entry_value(entry);
        for (uint32_t piece = 0; piece < bloom_piece_count(bloom) && !writer->out->overflowed; piece++)
            rdb_put_bloom_piece(writer, bloom, piece);
    } else {
        const struct dict *records = &((const struct suggestions *)entry_value(entry))->records;
        for (uint32_t ref = 0; (ref = pool_next(&records->pool, ref)) != REF_NONE; ref++)
            rdb_put_suggestion(writer, dict_at(records, ref));
    }
    rdb_put_module_end(writer);
}

enum value_kind rdb_module_kind(int type, struct rdb_input body) {
    uint64_t number = type == RDB_MODULE ? rdb_get_length(&body) : 0;
    return number == MODULE_BLOOM ? KIND_BLOOM : number == MODULE_SUGGESTIONS ? KIND_SUGGESTIONS : 0;
}

void rdb_skip_module(struct rdb_input *in) {
    rdb_get_length(in);
    for (uint64_t field; (field = rdb_get_length(in)) != FIELD_END;) {
        if (field == FIELD_SIGNED || field == FIELD_UNSIGNED)
            rdb_get_length(in);
        else if (field == FIELD_FLOAT || field == FIELD_DOUBLE)
            rdb_get_bytes(in, field == FIELD_FLOAT ? sizeof(float) : sizeof(double));
        else if (rdb_check(in, field == FIELD_STRING, FAULT_MALFORMED))
            rdb_skip_string(in);
    }
}

static struct rdb_input *expect(struct rdb_input *in, enum field field) {
    rdb_check(in, rdb_get_length(in) == field, FAULT_MALFORMED);
    return in;
}

static struct str get_text(struct rdb_input *in) { return rdb_get_string(expect(in, FIELD_STRING)); }

static void read_bloom_pieces(struct rdb_body *body, struct bloom *bloom) {
    struct rdb_input *in = &body->in;
    uint32_t count = bloom_piece_count(bloom);
    bool *seen = mem_zalloc(count * sizeof *seen);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t piece = rdb_get_length(expect(in, FIELD_UNSIGNED));
        struct str bits = get_text(in);
        bool fits = piece < count && !seen[piece] && bits.len == bloom_piece(bloom, (uint32_t)piece).len;
        if (!rdb_check(in, fits, "a piece of a Bloom filter is out of place")) break;
        seen[piece] = true;
        bloom_merge_piece(bloom, (uint32_t)piece, bits.ptr);
        rdb_body_forget(body);
    }
    mem_free(seen);
}

static struct bloom *build_bloom(struct rdb_body *body) {
    enum { COMPRESSION_MAX = 128 };
    struct rdb_input *in = &body->in;
    struct str header = get_text(in);
    uint64_t bytes = bloom_check_header(header);
    if (!rdb_check(in, bytes, "a Bloom filter's header is damaged") ||
        !rdb_check(in, bytes / COMPRESSION_MAX <= rdb_left(in), RDB_FAULT_SHORT))
        return NULL;
    struct bloom *bloom = bloom_of_header(header);
    if (rdb_check(in, bloom, "there is no memory for a Bloom filter")) read_bloom_pieces(body, bloom);
    return bloom;
}

static struct suggestions *build_suggestions(struct rdb_body *body) {
    struct rdb_input *in = &body->in;
    struct suggestions *all = suggestions_new();
    do {
        struct suggestion new = {get_text(in)};
        uint32_t score = (uint32_t)rdb_get_unsigned(expect(in, FIELD_FLOAT), sizeof score);
        memcpy(&new.score, &score, sizeof score);
        new.payload = get_text(in);
        bool sound = new.text.len &&suggestion_text_is_valid(new.text) && isfinite(new.score);
        if (!rdb_check(in, sound, "a suggestion is malformed")) break;
        size_t before = suggestions_count(all);
        suggestions_put(all, new);
        rdb_check(in, suggestions_count(all) > before, "a suggestion appears twice");
        rdb_body_forget(body);
    } while (rdb_left(in) && *in->at != FIELD_END);
    return all;
}

void *rdb_build_module(struct rdb_body *body) {
    rdb_get_length(&body->in);
    void *value = body->shape.kind == KIND_BLOOM ? (void *)build_bloom(body) : build_suggestions(body);
    expect(&body->in, FIELD_END);
    return value;
}
