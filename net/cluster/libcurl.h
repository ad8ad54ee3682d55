/* libcurl, loaded on first use. Linked in, it and its thirty libraries would cost every server megabytes. */
#pragma once

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "core/base/buf.h"

#define LIBCURL_FUNCTIONS(X)                                                                                 \
    X(global_init)                                                                                           \
    X(easy_init)                                                                                             \
    X(easy_setopt)                                                                                           \
    X(easy_perform)                                                                                          \
    X(easy_getinfo)                                                                                          \
    X(easy_strerror)                                                                                         \
    X(slist_append)                                                                                          \
    X(slist_free_all)                                                                                        \
    X(multi_init) X(multi_add_handle) X(multi_remove_handle) X(multi_perform) X(multi_poll) X(multi_wakeup)

extern struct libcurl {
#define DECLARE(name) __typeof__(curl_##name) *name; // NOLINT(bugprone-macro-parentheses)
    LIBCURL_FUNCTIONS(DECLARE)
#undef DECLARE
} libcurl;

/* Once, before any thread uses it. */
bool libcurl_load(struct buf *why);
