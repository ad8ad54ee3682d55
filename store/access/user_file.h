/* Users on disk: `user` lines in the config, or in the file that `aclfile` names. */
#pragma once

#include "store/access/roster.h"

/* At start-up, once the settings are read and `dir` is entered. A fault ends the process. */
void users_start(void);

/* Reads an ACL file's text. On failure `errors` has a sentence for each bad line, without any password. */
bool user_file_read(const char *origin, struct str text, struct roster *roster, struct buf *errors);
void user_file_write(const struct roster *roster, struct buf *out);
/* Reads the config's `user` lines so far into the roster, and forgets them. */
bool users_take_declared(struct roster *roster, struct buf *why);
