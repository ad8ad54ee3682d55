/* What clients sent that is no command here, counted by name. */
#pragma once

#include "store/exec/command.h"

/* From any thread. `container` is the command that argv[0] names, if only its subcommand is unknown. */
void unknown_command_count(const struct command *container, const struct str *argv);
