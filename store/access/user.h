/* A user: passwords, and the selectors that say what it may do.
 * Owner: one that is in the roster changes only in an alone step, so any worker reads it without a lock. */
#pragma once

#include "core/base/buf.h"
#include "core/base/vec.h"
#include "store/exec/command.h"

enum { RIGHT_READ = 1 << 0, RIGHT_WRITE = 1 << 1, RIGHTS_ALL = RIGHT_READ | RIGHT_WRITE };

struct prefix {
    struct str text;
    uint64_t word, mask; /* Its first 8 bytes. */
};

/* As a glob, even "*" does not match the empty key. */
static ALWAYS_INLINE bool prefix_begins(const struct prefix *prefix, struct str key) {
    uint64_t word;
    if (LIKELY(key.len >= sizeof word)) {
        memcpy(&word, key.ptr, sizeof word);
        if ((word & prefix->mask) != prefix->word) return false;
        if (LIKELY(prefix->text.len <= sizeof word)) return true;
    }
    return key.len && str_equal(str_head(key, prefix->text.len), prefix->text);
}

/* An owned text in a list that keeps the order of the rules. */
struct term {
    struct str text;
    unsigned value;
    bool is_prefix; /* As a pattern, it is literal bytes and one closing star. */
    struct prefix prefix;
};

struct terms {
    struct term *items;
    size_t count, capacity;
};

struct command_set {
    uint64_t words[COMMANDS_MAX / 64];
};

/* A command is allowed if any one selector allows it together with all its keys and channels. */
struct selector {
    struct command_set commands;
    bool from_all_commands, all_keys, all_channels;
    struct terms command_rules; /* Since the last +@all or -@all, in lower case. Value: whether it allows. */
    struct terms first_args;    /* They allow a command that `commands` does not. Value: its id. */
    struct terms keys;          /* Value: the rights. */
    struct terms channels;
};

struct user {
    /* What user_settle() derives. A command in `by_prefix` is allowed if argv[1] begins with `prefix`. */
    bool restricted;
    struct prefix prefix;
    struct command_set by_prefix;

    struct str name;
    bool enabled, needs_no_password, skips_sanitizing;
    struct terms passwords;         /* SHA-256, in hexadecimal. */
    VEC(struct selector) selectors; /* The first is the user's own rules. */
};

/* Disabled, with no password and no permission. */
struct user *user_new(struct str name);
struct user *user_copy(const struct user *user);
void user_free(struct user *user);
/* After its rules have changed. */
void user_settle(struct user *user);
bool user_has_password(const struct user *user, struct str password);

enum { PASSWORD_HASH_LEN = 64 };
void password_hash(struct str password, char hash[PASSWORD_HASH_LEN]);

struct selector selector_new(void);
void selector_free(struct selector *selector);

/* NULL if there is none. */
struct term *terms_find(const struct terms *terms, struct str text);
struct term *terms_append(struct terms *terms, struct str text, unsigned value);
void terms_remove(struct terms *terms, size_t index);
void terms_clear(struct terms *terms);

static inline bool command_set_has(const struct command_set *set, const struct command *command) {
    return set->words[(unsigned)command->id / 64] >> (unsigned)command->id % 64 & 1;
}

static inline void command_set_put(struct command_set *set, const struct command *command, bool member) {
    uint64_t *word = &set->words[command->id / 64], bit = (uint64_t)1 << command->id % 64;
    *word = member ? *word | bit : *word & ~bit;
}
