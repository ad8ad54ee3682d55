/* Who may send commands. */
#pragma once

#include "store/exec/call.h"

/* From any thread: whether a new connection must log in. */
bool auth_is_required(void);
/* Gives the caller the standing of a new connection. */
void auth_reset(struct caller *caller);
/* Authenticates the caller, or sends the error and returns false. */
bool auth_log_in(struct call *c, struct str name, struct str password);
/* On its own thread, before its first command: logs it in as the user that its verified certificate names. */
bool auth_log_in_by_certificate(struct caller *caller, struct str name);
/* Whether the caller may use CMD_PROTECTED commands. */
bool auth_allows_protected(const struct caller *caller);
