/* Keeps passwords out of whatever shows commands. A command names its secret arguments with `.is_secret`. */
#pragma once

#include "store/exec/command.h"

#define REDACTED "(redacted)"

/* argv[index], or REDACTED in its place. `command` is the one that argv names: the subcommand, if any. */
static inline struct str redacted_arg(const struct command *command, const struct str *argv, int index) {
    return command->is_secret && index && command->is_secret(argv, index) ? STR(REDACTED) : argv[index];
}

/* For `.is_secret`. Each errs towards hiding, since the arguments may be malformed. */
bool secret_throughout(const struct str *argv, int index);
bool secret_after_subcommand(const struct str *argv, int index);
bool secret_in_hello(const struct str *argv, int index);
bool secret_in_migrate(const struct str *argv, int index);
/* In CONFIG SET: the value of a SETTING_SECRET, or of a name that no SETTING declares. */
bool secret_setting_value(const struct str *argv, int index);
