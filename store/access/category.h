/* The categories of commands that rules and COMMAND INFO name. Names here are without their "@". */
#pragma once

#include "store/exec/command.h"

struct category {
    const char *name;
    unsigned bit; /* 0 if Gyre has none of its commands. */
};

/* In the order of ACL CAT. The last has no name. */
extern const struct category categories[];

/* In any letter case. NULL if there is none. */
const struct category *category_find(struct str name);
unsigned categories_of(const struct command *command);
bool command_in_category(const struct command *command, struct str name);
