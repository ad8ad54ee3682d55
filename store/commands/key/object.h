#pragma once

#include "store/keyspace/entry.h"

/* What OBJECT ENCODING says. */
const char *object_encoding(const struct entry *entry);
