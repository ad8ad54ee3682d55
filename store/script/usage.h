/* Calls and time for one script or function, from its loading until it is forgotten.
 * Written with every shard in hand. INFO reads it from any thread. */
#pragma once

#include "core/base/str.h"

struct script_usage;

/* The name must last until script_usage_free(). */
struct script_usage *script_usage_new(struct str name, bool is_function);
void script_usage_free(struct script_usage *usage);
void script_usage_add(struct script_usage *usage, int64_t ns, bool failed);
