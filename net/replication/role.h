/* What being a primary or a replica means for clients. */
#pragma once

#include "net/replication/replication.h"

/* In an alone step. The host is NULL for a primary. */
void role_change(const char *host, int port);
/* From any thread, whenever either may have changed. */
void role_note_link(enum link_state link, bool has_diverged);
