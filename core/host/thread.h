#pragma once

/* Starts a thread that never ends. It runs on the background's CPUs, whatever its parent is pinned to. */
void thread_start(const char *name, void *(*run)(void *context), void *context);
