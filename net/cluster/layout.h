/* What a cluster agrees on, and what each node says of itself. Plain values, shared by the server and the
 * tool.
 *
 * The layout is one record in etcd, so any change to it is one transaction. A report lasts as long as its
 * node's lease. */
#pragma once

#include "core/base/buf.h"
#include "core/base/vec.h"
#include "store/keyspace/slot.h"

enum { ID_LEN = 40, NAME_LEN_MAX = 255, NO_OFFSET = -1 };

/* Hexadecimal, or empty for none. */
struct id {
    char text[ID_LEN + 1];
};

struct node_address {
    char ip[NAME_LEN_MAX + 1], hostname[NAME_LEN_MAX + 1];
    int port, tls_port; /* Or 0. */
};

struct member {
    struct id id;
    struct node_address address;
    int group;
    bool behind; /* A replica that has yet to sync, or has been out of touch for long. */
};

/* A primary and its replicas. */
struct group {
    struct id id, primary;
    int64_t term;  /* The layout's version when the primary took office; 0 before the first did. */
    int64_t lease; /* The office lapses with this one, and no later lease revives it. */
    /* Whom an operator has chosen. Unless it is forced on a vacant office, it waits for the primary to stop
     * writing and say at which offset. */
    struct id successor;
    bool forced;
    int64_t last_offset;
};

enum move_phase {
    MOVE_COPYING, /* The target takes a snapshot of the slots, and then follows the source. */
    MOVE_COPIED,  /* It waits to catch up, and for its replicas and its disk to reach its own `offset`. */
    MOVE_CLOSING, /* The source is to hold the slots' commands. */
    MOVE_CLOSED,  /* It has, at its own `offset`. Once the target has applied that, it takes the slots. */
    MOVE_PHASES,
};

struct move {
    struct id id;
    int from, to;
    struct slot_set slots;
    enum move_phase phase;
    int64_t round; /* The layout's version when it was last found copied. */
    int64_t offset;
};

static inline bool move_involves(const struct move *move, int group) {
    return move->from == group || move->to == group;
}

struct layout {
    struct id id; /* Empty until the cluster is created. */
    int64_t version;
    VEC(struct group) groups;
    VEC(struct member) members;
    VEC(struct move) moves; /* Each waits for the earlier ones that share a group with it. */
    int16_t owners[SLOT_COUNT];
};

/* What a node would bring to its group's vacant office. */
struct ballot {
    bool cast;
    int64_t term; /* The one that has ended. */
    bool intact;  /* It held that term's office or followed it, and has not restarted since. */
    int64_t data_term, offset;
};

struct report {
    struct id id, cluster; /* The second is empty until it has been a member of one. */
    int64_t lease;
    struct node_address address;
    bool has_keys; /* Said only by a spare node, and with a ballot. */
    bool linked;   /* A replica whose link is up. */
    bool trimming;
    int slot_count;       /* How many it serves as a primary. */
    int group_slot_count; /* How many its group has, as far as it knows. */
    struct ballot ballot;
    int64_t round, offset; /* Its answer to a move that is copied. */
    int64_t copied_keys;
    char trouble[200]; /* Why its import last failed, or why it ignores the layout. */
};

/* All of that at one moment. */
struct view {
    struct layout layout;
    VEC(struct report) reports;
    int64_t revision, layout_revision; /* etcd's. */
};

struct id id_random(void);
static inline bool id_equal(struct id a, struct id b) { return strcmp(a.text, b.text) == 0; }
bool node_address_equal(const struct node_address *a, const struct node_address *b);
/* The port for TLS or for plain text, or failing that the other. */
int node_address_port(const struct node_address *address, bool tls);

/* Finds the next run of slots from *first on. False if there is none. */
bool slots_next_run(const struct slot_set *slots, int *first, int *last);
/* As in "0-99 200". */
void slots_print(struct buf *out, const struct slot_set *slots);
bool slots_parse(const char *text, struct slot_set *slots);

void view_init(struct view *view);
struct view *view_copy(const struct view *view);
/* Leaves it empty. */
void view_clear(struct view *view);

/* Each is NULL if there is none. */
struct member *layout_member(const struct layout *layout, struct id id);
const struct report *view_report(const struct view *view, struct id id);
struct move *layout_move(const struct layout *layout, struct id id);
/* The one that this group takes part in now. */
struct move *layout_move_of(const struct layout *layout, int group);

struct slot_set layout_slots(const struct layout *layout, int group);
bool view_has_primary(const struct view *view, int group);

/* Starts a term. The group's moves go back to their beginning. */
void layout_install_primary(struct layout *layout, int group, struct id primary, int64_t lease);
void layout_complete_move(struct layout *layout, struct move *move);
void layout_remove_move(struct layout *layout, struct move *move);
void layout_remove_member(struct layout *layout, struct member *member);
/* It has no slots and no moves. Its members go with it. */
void layout_remove_group(struct layout *layout, int group);
