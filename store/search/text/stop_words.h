/* The words that an index leaves out unless it is given others. */
#pragma once

#include "store/search/reader.h"

/* `language` is from language_find(). The list lasts. */
struct str_list stop_words_of(const char *language);
