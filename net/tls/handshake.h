/* Handshakes with new clients. One takes a millisecond or more of CPU, so they run on threads of their own,
 * which start with the first. Call from one thread only. */
#pragma once

#include "core/loop/loop.h"
#include "net/tls/session.h"

/* Takes over the descriptor. On success `done` runs on `loop` and takes over both; otherwise it is closed. */
void handshake_start(int fd, struct loop *loop, void (*done)(int fd, struct tls_session *session));
/* How many have been started, and have neither failed nor reached `done`. */
int handshakes_pending(void);
