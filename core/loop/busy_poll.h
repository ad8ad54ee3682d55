/* Busy-poll mode: a kernel thread watches each ring and the loop watches memory, so that serving needs no
 * system call. It is chosen at start-up, so any thread may ask. */
#pragma once

#include "core/base/base.h"

/* For how long both go on watching after the latest event, before they sleep. 0 if the mode is off. */
int64_t busy_poll_idle_ms(void);
/* Lets the ring's kernel thread poll the network card's queues too, if the kernel can (Linux 6.9). */
void busy_poll_add_napi(int ring_fd);
