/* A kind of config line that is no setting: it may appear many times, and CONFIG GET does not show it. */
#pragma once

#include "core/base/buf.h"

struct directive {
    const char *name;
    /* Takes one line's values, of which there is at least one. `included`: it is in an included file. */
    void (*read)(const char *place, const struct str *values, int count, bool included);
    /* For CONFIG REWRITE: the lines that replace all those of the main file. */
    void (*write)(struct buf *out, const char *line_end);
    struct directive *next;
};

extern struct directive *directives;

/* In any letter case. NULL if there is none. */
static inline const struct directive *directive_find(struct str name) {
    const struct directive *directive = directives;
    while (directive && !str_equal_nocase(name, str_of(directive->name))) directive = directive->next;
    return directive;
}

#define DIRECTIVE(id, ...)                                                                                   \
    static struct directive directive_##id;                                                                  \
    AT_START(register_directive_##id) {                                                                      \
        directive_##id.next = directives;                                                                    \
        directives = &directive_##id;                                                                        \
    }                                                                                                        \
    static struct directive directive_##id = {__VA_ARGS__}
