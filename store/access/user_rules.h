/* The language of ACL SETUSER and of `user` lines: reading it into a user, and writing a user in it. */
#pragma once

#include "store/access/user.h"

struct rule_error {
    const char *reason; /* NULL if a selector is never closed. */
    bool names_unknown; /* The rule names no known command or category. */
    struct buf rule;    /* Without any password. The caller frees it. */
};

/* user_rules.c. On failure the user is left half changed, so work on a copy. */
bool user_apply(struct user *user, const struct str *rules, int count, struct rule_error *error);
void user_set_only_password(struct user *user, struct str password); /* Empty for `nopass`. */
bool is_one_word(struct str text);
/* NULL, or why a user cannot have this name. */
const char *user_name_fault(struct str name);

/* How files spell the empty name. */
#define EMPTY_USER_NAME "\"\""

/* user_text.c. Each appends words that have spaces between them. */
enum { USER_FLAGS_MAX = 3 };
int user_flags(const struct user *user, const char *flags[USER_FLAGS_MAX]);
void selector_print_commands(const struct selector *selector, struct buf *out);
void selector_print_keys(const struct selector *selector, struct buf *out);
void selector_print_channels(const struct selector *selector, struct buf *out);
/* "user NAME RULE...", in which no word holds a space. */
void user_print(const struct user *user, struct buf *out);
