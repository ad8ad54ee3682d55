/* Decides whether a new client may stay, and which worker gets it. It runs on the accepting thread. */
#pragma once

#include <stdbool.h>

/* Raises the descriptor limit to fit maxclients, or else lowers maxclients. */
void doorman_init(void);
void doorman_admit(int fd);
/* The same, after a handshake. */
void doorman_admit_tls(int fd);
/* With no descriptor left: tells the clients that wait on this listener so, and closes them. */
void doorman_turn_away_waiting(int listener_fd, bool tls);
