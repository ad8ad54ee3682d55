/* The server's users. It changes only at start-up and in alone steps. A user keeps its address through every
 * change, and the default user is never removed. */
#pragma once

#include "store/access/user.h"

struct caller;

#define DEFAULT_USER_NAME STR("default")

/* In the order of their names. It owns them. All zeros is an empty one. */
struct roster {
    struct user **items;
    size_t count, capacity;
};

/* NULL if there is none. */
struct user *roster_find(const struct roster *roster, struct str name);
/* Takes the user. If one has its name already, that one takes over its rules. */
void roster_put(struct roster *roster, struct user *user);
void roster_free(struct roster *roster);

extern struct roster users;
extern struct user default_user;

/* The default user as it is until rules say otherwise: allowed everything, behind `requirepass`. */
struct user *default_user_new(void);

/* Each closes the connections whose user, or one of whose subscriptions, is no longer allowed. `by` is who
 * asked, and NULL at start-up. */
void users_put(struct user *user, struct caller *by);
bool users_remove(struct str name, struct caller *by);
/* Empties `fresh`. */
void users_replace(struct roster *fresh, struct caller *by);
