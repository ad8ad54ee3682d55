/* Who takes a vacant office. Every member works that out from the same ballots, and only the winner acts. */
#pragma once

#include "net/cluster/layout.h"

/* NULL while it is too soon to say. Once `patience_spent`, a member that is alive but has cast no ballot is
 * treated as one that is not. */
const struct member *election_winner(const struct view *view, int group, bool patience_spent);
