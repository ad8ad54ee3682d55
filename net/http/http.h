/* `http-port`: /metrics, /healthz and the status page, served by a thread of its own. */
#pragma once

#include "core/base/base.h"

/* False, with the reason logged, if the port is wanted and cannot be had. */
bool http_open(void);
/* Once the workers are running. */
void http_start(void);
