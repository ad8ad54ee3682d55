/* Bloom filters and suggestions, which have no RDB type: each is stored as the value of a module.
 * The type's name is Gyre's own, since Redis's modules lay theirs out otherwise. */
#pragma once

#include "store/rdb/build.h"
#include "store/rdb/put.h"
#include "store/types/bloom/bloom.h"
#include "store/types/dict.h"

/* The module's number, and what else comes before the pieces. They may follow in any order. */
void rdb_put_module_opening(struct rdb_writer *writer, const struct entry *entry);
void rdb_put_bloom_piece(struct rdb_writer *writer, const struct bloom *bloom, uint32_t piece);
void rdb_put_suggestion(struct rdb_writer *writer, struct dict_item record);
void rdb_put_module_end(struct rdb_writer *writer);
/* All the pieces, and the end. */
void rdb_put_module_pieces(struct rdb_writer *writer, const struct entry *entry);

/* Zero unless the body is of one of Gyre's own module types. */
enum value_kind rdb_module_kind(int type, struct rdb_input body);
/* Any module's number and all its fields. */
void rdb_skip_module(struct rdb_input *in);
/* After a fault, what it returns is good only for freeing. */
void *rdb_build_module(struct rdb_body *body);
