/* Settings, each declared once, beside the code that reads it:
 *
 *     SETTING(maxclients, .name = "maxclients", .type = SETTING_INT, .min = 1, .max = INT32_MAX,
 *             .initial = "10000", .flags = SETTING_LIVE, .doc = "...");
 *     if (count >= setting_maxclients.number) ...
 *
 * The flag, the file key, CONFIG, --help and the reference page derive from that. A value is in force
 * before main() and changes only at start-up or in an alone step, so it is read without a lock. */
#pragma once

#include "core/base/buf.h"

enum setting_type {
    SETTING_BOOL,  /* yes or no */
    SETTING_INT,   /* min to max */
    SETTING_OCTAL, /* the same, written in base 8 */
    SETTING_BYTES, /* the same, with an optional unit such as "mb" */
    SETTING_ENUM,  /* one of choices; number is its index */
    SETTING_TEXT,  /* one argument */
    SETTING_WORDS, /* several arguments; text joins them with single spaces */
};

enum {
    SETTING_LIVE = 1 << 0,   /* CONFIG SET may change it. */
    SETTING_SECRET = 1 << 1, /* Its value never appears in a log or an error. */
    /* Over the wire it changes only if enable-protected-configs allows: for directories and file names. */
    SETTING_PROTECTED = 1 << 2,
    /* SETTING_WORDS: at start-up each further line adds its words, and an empty value starts afresh. */
    SETTING_ADDS_UP = 1 << 3,
    /* `apply` runs even if the value is the same: for the name of a file that is read again. */
    SETTING_ALWAYS_APPLIED = 1 << 4,
    SETTING_OMITTED_IF_EMPTY = 1 << 5, /* By CONFIG REWRITE. */
    /* `apply` cannot fail, and the old value would not undo it. So it runs once all others have succeeded. */
    SETTING_APPLIED_LAST = 1 << 6,
};

enum setting_source { SETTING_FROM_DEFAULT, SETTING_FROM_INCLUDE, SETTING_FROM_USER };

struct setting_value {
    int64_t number;
    struct buf text;
};

struct setting {
    const char *name, *alias;
    enum setting_type type;
    unsigned flags;
    int64_t min, max;
    const char *const *choices; /* Ends with NULL. */
    const char *initial;        /* As a user would write it. */
    const char *doc;
    /* Optional. Reads a value with a syntax of its own, in place of the type's rules: fills in the text
     * that CONFIG GET will show and, if it likes, the number. It may merge with the value in force, but
     * changes nothing. On failure it says why and returns false. */
    bool (*parse)(struct str given, struct setting_value *value, struct buf *why);
    /* Optional. Runs whenever a value has been stored, the initial one too, to decode it. */
    void (*stored)(void);
    /* Optional. Puts the value just stored into effect, after CONFIG SET only. On failure it says why
     * and returns false; the old value is then stored and applied again. */
    bool (*apply)(struct buf *why);

    int64_t number;
    struct str text; /* As CONFIG GET shows it, whatever the type. Followed by a NUL. */
    enum setting_source source;
    bool named_in_include;
};

void setting_register(struct setting *setting);

/* Every setting, in alphabetical order. */
size_t setting_count(void);
struct setting *setting_at(size_t index);
/* By name or alias, in any letter case. NULL if there is none. */
struct setting *setting_find(struct str name);
/* Whether a user chose the value, at start-up or since. */
static inline bool setting_was_given(const struct setting *setting) {
    return setting->source != SETTING_FROM_DEFAULT;
}

/* Changes nothing. On failure it says why, in Redis's words, and leaves nothing to free. */
bool setting_parse(const struct setting *setting, struct str given, struct setting_value *value,
                   struct buf *why);
/* Exchanges the value in force with this one, so a second call undoes the first. */
void setting_swap(struct setting *setting, struct setting_value *value);
/* Parses and stores a user's value, without `apply`. */
bool setting_set(struct setting *setting, struct str given, struct buf *why);
/* For an initial value that depends on the host: stores it unless a user chose one. It must be valid. */
void setting_set_default(struct setting *setting, struct str text);

/* A size such as "100", "5k" (5,000) or "2gb" (2 * 2^30). */
bool parse_byte_size(struct str text, int64_t *bytes);

#define SETTING(id, ...)                                                                                     \
    extern struct setting setting_##id;                                                                      \
    AT_START(register_setting_##id) { setting_register(&setting_##id); }                                     \
    struct setting setting_##id = {__VA_ARGS__}
