/* The layout and reports as JSON, which is how etcd holds them. */
#pragma once

#include <jansson.h>

#include "net/cluster/layout.h"

extern const char *const move_phase_names[MOVE_PHASES];

json_t *record_of_layout(const struct layout *layout);
/* Without its lease, which etcd keeps beside it. */
json_t *record_of_report(const struct report *report);

/* Each is false if the record is malformed or at odds with itself. The layout starts empty. */
bool record_read_layout(json_t *record, struct layout *layout);
bool record_read_report(json_t *record, struct report *report);
bool record_read_id(const char *text, struct id *id);
