/* What the stream commands have in common. Whatever returns false or NULL has sent the error. */
#pragma once

#include "store/exec/args.h"
#include "store/exec/command.h"
#include "store/exec/effect.h"
#include "store/exec/reply.h"
#include "store/types/stream/stream.h"

#define ERR_STREAM_ID "ERR Invalid stream ID specified as stream command argument"

/* Sends the error, for a parser to return. */
static inline bool refuse(struct call *c, const char *error) {
    reply_error(c, error);
    return false;
}

struct stream_key {
    struct key key;
    struct stream *stream; /* NULL if the key is absent. */
    struct group *group;   /* NULL if that is absent, or was not asked for. */
};

/* False if the key holds another kind. */
bool find_stream(struct call *c, int index, struct stream_key *found);
/* The key is argv[1] and the group argv[2]. The second also refuses a missing one. */
bool find_group(struct call *c, struct stream_key *found);
bool require_group(struct call *c, struct stream_key *found);
bool require_stream(struct call *c, int index, struct stream_key *found);
void reply_no_group(struct call *c, struct str key, struct str group);
void create_stream(struct stream_key *found);
/* After a write that may have left work for stream_tidy(). */
void schedule_tidying(const struct stream_key *found);
struct message_limits configured_message_limits(void);
struct node_limits configured_node_limits(void);

/* "ms" or "ms-seq". This one sends no error. */
bool parse_id(struct str text, uint64_t missing_seq, struct stream_id *id);
bool arg_id(struct call *c, int index, struct stream_id *id);
/* Also "-" and "+". */
bool arg_id_or_extreme(struct call *c, int index, struct stream_id *id);
/* The ends of a range: also "-", "+" and the exclusive "(id". */
bool arg_range_start(struct call *c, int index, struct stream_id *id);
bool arg_range_end(struct call *c, int index, struct stream_id *id);

/* Arguments first, first + 1, ... as ids. A few need no scratch memory. */
struct id_list {
    int first, count;
    struct stream_id *ids;
    struct stream_id few[16];
};
bool arg_ids(struct call *c, struct id_list *list);
/* KEEPREF, DELREF or ACKED. This one sends no error. */
bool parse_references(struct str word, enum references *references);
struct str references_word(enum references references);

void reply_id(struct call *c, struct stream_id id);
/* The id and the fields, as the first two elements of an array of `length`. */
void reply_entry_in(struct call *c, struct stream_entry *entry, size_t length);
static inline void reply_stream_entry(struct call *c, struct stream_entry *entry) {
    reply_entry_in(c, entry, 2);
}

struct entry_range {
    struct stream_id start, end;
    uint64_t count; /* 0: all. */
    bool reversed;
};
/* Returns how many entries the array has. */
size_t reply_entries(struct call *c, const struct stream *stream, struct entry_range range);
/* The records of a name index, in order, in scratch memory. */
void **sorted_records(struct call *c, const struct id_tree *names);

/* The steps of a look ahead for one entry. */
bool prefetch_entry(struct lookahead *ahead, int id_index);
/* The same for the group in argv[2], and a pending entry. */
bool prefetch_pending(struct lookahead *ahead, int id_index);
/* The same, for a command that also takes the entry from its consumer. */
bool prefetch_owned(struct lookahead *ahead, int id_index);
/* A hook for a subcommand whose group is in argv[3]. */
bool prefetch_consumers(struct lookahead *ahead);
