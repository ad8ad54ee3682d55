/* A client's wish to start or cancel moves. The coordinator amends the layout for it, and decides it once a
 * view shows the result. */
#pragma once

#include "net/cluster/node.h"

struct petition {
    bool cancels;
    struct id move;        /* To make or to cancel. Empty: all those of this node's group. */
    struct slot_set slots; /* To import. */

    int64_t cancelled_count;
    char refusal[128]; /* An error reply, or empty. */
};

/* These three on admission, for the command that opens the caller's share. */
void petition_file(const struct caller *caller, const struct petition *petition);

enum petition_state { PETITION_NONE, PETITION_PENDING, PETITION_DECIDED };
/* Sleeping callers are woken when the coordinator decides one. If it has not in time, it is refused. */
enum petition_state petition_state(const struct caller *caller);
/* Withdraws one that is decided. */
struct petition petition_collect(const struct caller *caller);

/* Whether the group could take these slots now. If not, it fills in the refusal. */
bool petition_may_import(struct petition *petition, const struct layout *layout, int group);

/* The coordinator's, as in node.h. If the first finds new ones the view is read again, so that none is judged
 * by an older layout than its client has seen. */
bool petitions_hear(void);
void petitions_review(const struct node *node);
bool petitions_amend(struct node *node);
