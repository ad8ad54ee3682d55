/* A command's declaration as a reply. */
#pragma once

#include "store/exec/call.h"
#include "store/exec/command.h"

/* An element of COMMAND INFO. */
void describe_info(struct call *c, const struct command *command);
/* The name and the value of an entry of COMMAND DOCS. */
void describe_docs(struct call *c, const struct command *command);
void describe_key_flags(struct call *c, unsigned flags);

/* Steps through a container's subcommands, or with NULL the top level. Begin with `previous` NULL. */
const struct command *command_next_under(const struct command *parent, const struct command *previous);
size_t command_count_under(const struct command *parent);
#define COMMANDS_UNDER(item, parent)                                                                         \
    for (const struct command *(item) = NULL; ((item) = command_next_under(parent, item));)
