#include "store/rdb/payload.h"

#include "store/rdb/put.h"

enum { VERSION_LEN = 2, FOOTER_LEN = VERSION_LEN + RDB_CHECKSUM_LEN };

struct rdb_writer rdb_begin_payload(struct output *out) {
    return (struct rdb_writer){.out = out, .version = RDB_VERSION_PLAIN, .is_payload = true};
}

void rdb_end_payload(struct rdb_writer *writer, size_t start) {
    struct output *out = writer->out;
    output_raw(out, (struct str){(const char *)&writer->version, VERSION_LEN});
    if (out->overflowed) return;
    rdb_put_int64(writer, (int64_t)rdb_checksum(0, (struct str){out->bytes + start, out->len - start}));
}

void rdb_put_payload(struct output *out, const struct entry *entry) {
    size_t start = out->len;
    struct rdb_writer writer = rdb_begin_payload(out);
    rdb_put_value(&writer, entry);
    rdb_end_payload(&writer, start);
}

void rdb_put_payload_bulk(struct output *out, const struct entry *entry) {
    size_t start = out->len;
    rdb_put_payload(out, entry);
    output_insert_header(out, start, '$', out->len - start);
    output_raw(out, STR("\r\n"));
}

bool rdb_check_payload(struct str payload, struct str *contents, uint64_t *version) {
    if (payload.len < FOOTER_LEN) return false;
    struct rdb_input in = rdb_input_of(payload, NULL);
    *contents = rdb_get_bytes(&in, payload.len - FOOTER_LEN);
    *version = rdb_get_unsigned(&in, VERSION_LEN);
    return (*version <= RDB_VERSION_NEWEST || *version == RDB_VERSION_VALKEY) &&
           rdb_get_unsigned(&in, RDB_CHECKSUM_LEN) ==
               rdb_checksum(0, str_head(payload, payload.len - RDB_CHECKSUM_LEN));
}

bool rdb_open_payload(struct str payload, int *type, struct str *body) {
    uint64_t version;
    if (!rdb_check_payload(payload, body, &version)) return false;
    struct rdb_input value = rdb_input_of(*body, NULL);
    *type = rdb_type_in_dialect(rdb_get_byte(&value), version == RDB_VERSION_VALKEY);
    *body = rdb_get_bytes(&value, rdb_left(&value));
    return true;
}
