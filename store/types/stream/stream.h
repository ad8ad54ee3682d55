/* A stream: its entries, its consumer groups and its producers.
 *
 * A codec reads the fields below and walks the parts with their own cursors. It builds a stream with
 * log_restore(), group_add(), group_add_consumer(), group_assign() and stream_remember(), and then
 * stores the counters. */
#pragma once

#include "store/types/stream/group.h"
#include "store/types/stream/log.h"
#include "store/types/stream/producers.h"

struct stream {
    struct stream_id last_id; /* The next entry's id is above it. */
    uint64_t entries_added;
    struct stream_log log;
    struct stream_id max_deleted_id; /* Trimming does not count. */
    struct id_tree groups;           /* Names. */
    struct producers *producers;     /* NULL until it is needed. */
    struct message_limits message_limits;
    uint64_t messages_added, messages_repeated;
    /* Waiting for stream_tidy(). */
    struct group *destroyed_groups, *groups_to_purge;
    struct producers *discarded_producers;
};

/* What deleting an entry does about the groups that still refer to it. */
enum references {
    REFERENCES_KEEP,
    REFERENCES_DELETE,
    REFERENCES_PROTECT, /* It stays until every group has read and acknowledged it. */
};

struct trim {
    enum { TRIM_NOTHING, TRIM_TO_LENGTH, TRIM_TO_ID } goal;
    uint64_t max_length;
    struct stream_id min_id;
    bool approximate; /* With REFERENCES_KEEP: by whole nodes only. */
    uint64_t limit;   /* It stops before a node that could take it past this many entries. 0: never. */
    enum references references;
};

struct stream *stream_new(struct message_limits limits);
struct stream *stream_copy(const struct stream *stream);
/* True once all is freed. */
bool stream_free_some(struct stream *stream);
/* The memory that it takes, judged by about this many of its nodes. */
size_t stream_bytes(const struct stream *stream, size_t samples);
/* When stream_tidy() next has work, or INT64_MAX. */
int64_t stream_next_tidy_ms(const struct stream *stream);
/* Frees a slice of what was trimmed or destroyed, and forgets some expired messages. */
void stream_tidy(struct stream *stream, int64_t now_ms);

/* `id` is above last_id. */
void stream_append(struct stream *stream, struct stream_id id, struct entry_words words,
                   struct node_limits limits);
/* No live entry is above `id`. */
void stream_set_last_id(struct stream *stream, struct stream_id id);
/* False if there is no such entry. Groups are left as they are. */
bool stream_delete(struct stream *stream, struct stream_id id);
/* Returns how many entries went. With REFERENCES_PROTECT, *last is then the greatest of their ids. */
uint64_t stream_trim(struct stream *stream, const struct trim *trim, struct stream_id *last);
/* Whether some group has yet to read or to acknowledge this id. */
bool stream_is_referenced(const struct stream *stream, struct stream_id id);
/* Acknowledges it in every group. False if it was pending in none. */
bool stream_unreference(struct stream *stream, struct stream_id id);

void stream_remove_consumer(struct stream *stream, struct group *group, struct consumer *consumer);
void stream_destroy_group(struct stream *stream, struct group *group);
/* The group has been given this entry, the first after its last_id. */
void stream_advance_group(const struct stream *stream, struct group *group, struct stream_id id);
/* How many entries the group has yet to read. False if deletions have made that unknown. */
bool stream_group_lag(const struct stream *stream, const struct group *group, int64_t *lag);

/* The message is unknown. */
void stream_remember(struct stream *stream, struct str producer, struct str message, struct stream_id id,
                     int64_t now_ms);
void stream_forget_messages(struct stream *stream);
