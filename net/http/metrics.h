/* Prometheus's text format. */
#pragma once

#include "core/base/buf.h"

/* All but the histograms comes from INFO's text, so the two cannot disagree. From any thread. */
void metrics_write(struct buf *out, struct str info);
