/* Links that stay open for some seconds after use, in case the same server is wanted again.
 * For any worker's thread. A link that has been taken is the taker's alone. */
#pragma once

#include "net/link/link.h"

struct cached_link {
    struct peer peer;
    int64_t selected_db; /* The user's own note, negative in a new link. */

    struct buf host;
    int port;
    bool uses_tls;
    int64_t idle_since_us;
};

/* An idle link to that server, or else a new one, which may have failed. */
struct cached_link *link_cache_take(struct str host, int port, struct peer_options options);
/* No reply may be outstanding, unless the link has failed: then it is closed. */
void link_cache_return(struct cached_link *link);
size_t link_cache_count(void);
