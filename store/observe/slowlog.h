/* The latest commands that took too long. */
#pragma once

#include "store/engine/batch.h"

struct slowlog_entry;

/* INT64_MAX if nothing is logged. */
int64_t slowlog_threshold_ns(void);
size_t slowlog_capacity(void);

/* Copies the arguments, shortened and without secrets. */
struct slowlog_entry *slowlog_entry_new(const struct step *step, int64_t ns);
void slowlog_entry_free(struct slowlog_entry *entry);
/* Takes the entry. On the caller's thread; for a script's command there is no caller. */
void slowlog_add(struct slowlog_entry *entry, const struct caller *caller);
