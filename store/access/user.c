#include "store/access/user.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include "core/base/hex.h"
#include "core/config/setting.h"

SETTING(acl_pubsub_default, .name = "acl-pubsub-default", .type = SETTING_ENUM,
        .choices = (const char *const[]){"allchannels", "resetchannels", NULL}, .initial = "resetchannels",
        .flags = SETTING_LIVE, .doc = "The channels that a new user or selector may use: all, or none.");

static struct str copy_text(struct str text) {
    char *bytes = mem_alloc(text.len + 1);
    copy_bytes(bytes, text.ptr, text.len);
    return (struct str){bytes, text.len};
}

static bool is_prefix_pattern(struct str pattern) {
    size_t literal = 0;
    while (literal < pattern.len && !strchr("*?[\\", pattern.ptr[literal])) literal++;
    return literal + 1 == pattern.len && pattern.ptr[literal] == '*';
}

static struct prefix prefix_of(struct str text) {
    struct prefix prefix = {text};
    memcpy(&prefix.word, text.ptr, MIN(text.len, sizeof prefix.word));
    memset(&prefix.mask, 0xff, MIN(text.len, sizeof prefix.mask));
    return prefix;
}

struct term *terms_find(const struct terms *terms, struct str text) {
    VEC_EACH (term, terms)
        if (str_equal(term->text, text)) return term;
    return NULL;
}

struct term *terms_append(struct terms *terms, struct str text, unsigned value) {
    struct term *term = VEC_PUSH(terms);
    *term = (struct term){copy_text(text), value, is_prefix_pattern(text)};
    if (term->is_prefix) term->prefix = prefix_of(str_head(term->text, text.len - 1));
    return term;
}

void terms_remove(struct terms *terms, size_t index) {
    mem_free((char *)terms->items[index].text.ptr);
    memmove(&terms->items[index], &terms->items[index + 1], (--terms->count - index) * sizeof(struct term));
}

void terms_clear(struct terms *terms) {
    while (terms->count) terms_remove(terms, terms->count - 1);
    VEC_FREE(terms);
}

/* Gives a list that was copied by value its own storage. */
static void terms_detach(struct terms *terms) {
    struct terms shared = *terms;
    *terms = (struct terms){0};
    VEC_EACH (term, &shared) terms_append(terms, term->text, term->value);
}

static void each_list(struct selector *selector, void (*visit)(struct terms *terms)) {
    visit(&selector->command_rules);
    visit(&selector->first_args);
    visit(&selector->keys);
    visit(&selector->channels);
}

struct selector selector_new(void) {
    return (struct selector){.all_channels = STR_IS(setting_acl_pubsub_default.text, "allchannels")};
}

void selector_free(struct selector *selector) { each_list(selector, terms_clear); }

struct user *user_new(struct str name) {
    struct user *user = mem_alloc(sizeof *user);
    *user = (struct user){.name = copy_text(name), .restricted = true};
    *VEC_PUSH(&user->selectors) = selector_new();
    return user;
}

struct user *user_copy(const struct user *user) {
    struct user *copy = mem_alloc(sizeof *copy);
    *copy = (struct user){.name = copy_text(user->name),
                          .enabled = user->enabled,
                          .needs_no_password = user->needs_no_password,
                          .skips_sanitizing = user->skips_sanitizing,
                          .passwords = user->passwords};
    terms_detach(&copy->passwords);
    VEC_EACH (shared, &user->selectors) {
        struct selector *selector = VEC_PUSH(&copy->selectors);
        *selector = *shared;
        each_list(selector, terms_detach);
    }
    user_settle(copy);
    return copy;
}

void user_free(struct user *user) {
    VEC_EACH (selector, &user->selectors) selector_free(selector);
    VEC_FREE(&user->selectors);
    terms_clear(&user->passwords);
    mem_free((char *)user->name.ptr);
    mem_free(user);
}

static bool allows_everything(const struct selector *selector) {
    if (!selector->all_keys || !selector->all_channels) return false;
    for (int id = 0; id < command_count(); id++)
        if (!command_set_has(&selector->commands, command_by_id(id))) return false;
    return true;
}

static bool find_writable_prefix(const struct selector *selector, struct prefix *prefix) {
    *prefix = prefix_of(STR(""));
    VEC_EACH (pattern, &selector->keys) {
        if (!pattern->is_prefix || pattern->value != RIGHTS_ALL) continue;
        *prefix = pattern->prefix;
        return true;
    }
    return selector->all_keys;
}

void user_settle(struct user *user) {
    ASSERT(user->selectors.items);
    user->restricted = true;
    VEC_EACH (selector, &user->selectors) user->restricted &= !allows_everything(selector);

    const struct selector *own = user->selectors.items;
    user->by_prefix = (struct command_set){0};
    if (!user->restricted || !find_writable_prefix(own, &user->prefix)) return;
    for (int id = 0; id < command_count(); id++) {
        const struct command *command = command_by_id(id);
        command_set_put(&user->by_prefix, command,
                        command->has_one_key && !command->channels &&
                            command_set_has(&own->commands, command));
    }
}

void password_hash(struct str password, char hash[PASSWORD_HASH_LEN]) {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)password.ptr, password.len, digest);
    hex_encode(hash, digest, sizeof digest);
}

/* The time taken says nothing of the stored passwords but how many there are. */
bool user_has_password(const struct user *user, struct str password) {
    char hash[PASSWORD_HASH_LEN];
    password_hash(password, hash);
    bool found = user->needs_no_password;
    VEC_EACH (known, &user->passwords) found |= CRYPTO_memcmp(known->text.ptr, hash, sizeof hash) == 0;
    return found;
}
