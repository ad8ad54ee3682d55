/* gyre-cluster. It talks to etcd alone: it amends the layout, the nodes do the work, and it watches them. So
 * it can be stopped at any moment. */
#pragma once

#include "net/cluster/registry.h"

extern struct tool {
    struct registry registry;
    struct view view;
    int64_t deadline_us; /* Or 0. */

    char **operands;
    int operand_count;
    const char *replica_of, *directory;
    int replica_count, first_port;
    bool force;
} tool;

/* session.c */
__attribute__((noreturn)) PRINTF_LIKE(1) void tool_fail(const char *format, ...);
void tool_open(const char *name, struct etcd_options options);
void tool_read(void);
void tool_need_cluster(void);
/* Has `edit` change the view's layout, and stores that; again from the start if somebody else came first.
 * `edit` returns false if there is nothing to store. */
void tool_amend(bool (*edit)(void));
/* Until `progress` writes nothing: it says what is still to happen, and that is shown. */
void tool_await(void (*progress)(struct buf *line));
/* As host:port. The text lasts for a few calls. */
const char *tool_name(const struct node_address *address);
const char *tool_group_name(int group);
/* A name is host:port, or the start of an id. Both fail unless exactly one node has it. */
struct member *tool_member(const char *name);
const struct report *tool_spare(const char *name);

/* status.c. True if every member is doing its part. */
bool status_print(void);
/* For tool_await(): every group has its primary, and no slots are on the move or being trimmed. */
void status_of_slots(struct buf *line);

/* plan.c. Plans the fewest moves that leave the groups with equal shares, and `leaving`, unless it is
 * GROUP_NONE, with none. False if it takes none. No move is planned yet. */
bool plan_equal_shares(struct layout *layout, int leaving);

/* The subcommands, which fail by not returning. */
void run_create(void);
void run_add(void);
void run_remove(void);
void run_rebalance(void);
void run_cancel(void);
void run_failover(void);
void run_restore(void);
void run_local(void);
