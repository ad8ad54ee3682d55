/* How the HTTP thread learns things. It may read no setting and no shard, so it asks the workers, and waits
 * for them only so long. */
#pragma once

#include "core/base/buf.h"

#define SURVEY_UNANSWERED "not answering\n"

void survey_init(void);
/* INFO's text, from whichever worker comes first. False if none does. */
bool survey_info(struct buf *text);
/* Why commands would not be served now, or NULL. */
const char *survey_trouble(void);
