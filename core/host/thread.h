#pragma once

/* Starts a thread that nobody joins. It runs on the background's CPUs, whatever its parent is pinned to.
 * Some end, so whatever a module keeps for each thread needs a destructor. */
void thread_start(const char *name, void *(*run)(void *context), void *context);
