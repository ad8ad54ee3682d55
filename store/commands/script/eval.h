/* What EVAL and FCALL share. */
#pragma once

#include "store/exec/args.h"
#include "store/exec/command.h"

#define SCRIPT_RUNNER_FLAGS (CMD_NOSCRIPT | CMD_STALE | CMD_SKIP_MONITOR | CMD_NO_MANDATORY_KEYS)
#define RUNS_SCRIPT .arity = -3, .span = SPAN_EVERYTHING, .acl = ACL_SCRIPTING
#define RUNS_ANY_SCRIPT                                                                                      \
    RUNS_SCRIPT, .flags = SCRIPT_RUNNER_FLAGS | CMD_MAY_WRITE,                                               \
                 .keys = {KEYS_COUNTED_AT(2, KEY_RW | KEY_ACCESS | KEY_UPDATE)}
#define RUNS_READING_SCRIPT                                                                                  \
    RUNS_SCRIPT, .flags = SCRIPT_RUNNER_FLAGS | CMD_READONLY,                                                \
                 .keys = {KEYS_COUNTED_AT(2, KEY_RO | KEY_ACCESS)}
#define SCRIPT_ARGS " numkeys:int [key...] [arg...]"

/* Reads argv[2]. `if_malformed` is as for arg_int64_in(). */
bool arg_script_key_count(struct call *c, const char *if_malformed, int *count);
/* Whether nothing, SYNC or ASYNC follows the subcommand. */
bool has_flush_mode(const struct call *c);

void cmd_fcall(struct call *c);
/* From any thread: its command's flags, amended by those of the script or function that it would run. */
unsigned step_flags_declared(const struct step *step);
