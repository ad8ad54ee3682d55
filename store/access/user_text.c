#include "core/resp/words.h"
#include "store/access/user_rules.h"

int user_flags(const struct user *user, const char *flags[USER_FLAGS_MAX]) {
    int count = 0;
    flags[count++] = user->enabled ? "on" : "off";
    if (user->needs_no_password) flags[count++] = "nopass";
    flags[count++] = user->skips_sanitizing ? "skip-sanitize-payload" : "sanitize-payload";
    return count;
}

static void add_word(struct buf *out, const char *sign, struct str text) {
    buf_printf(out, "%s%s%.*s", out->len ? " " : "", sign, STR_FMT(text));
}

void selector_print_commands(const struct selector *selector, struct buf *out) {
    add_word(out, selector->from_all_commands ? "+" : "-", STR("@all"));
    VEC_EACH (rule, &selector->command_rules) add_word(out, rule->value ? "+" : "-", rule->text);
}

void selector_print_keys(const struct selector *selector, struct buf *out) {
    static const char *const signs[] = {[RIGHT_READ] = "%R~", [RIGHT_WRITE] = "%W~", [RIGHTS_ALL] = "~"};
    if (selector->all_keys) add_word(out, "~", STR("*"));
    VEC_EACH (pattern, &selector->keys) {
        /* "~*" would be read back as allkeys, which goes with no other pattern. */
        bool ambiguous =
            pattern->value == RIGHTS_ALL && STR_IS(pattern->text, "*") && selector->keys.count > 1;
        add_word(out, ambiguous ? "%RW~" : signs[pattern->value], pattern->text);
    }
}

void selector_print_channels(const struct selector *selector, struct buf *out) {
    if (selector->all_channels) add_word(out, "&", STR("*"));
    VEC_EACH (pattern, &selector->channels) add_word(out, "&", pattern->text);
}

static void print_selector(const struct selector *selector, struct buf *out) {
    selector_print_keys(selector, out);
    if (!selector->all_channels) add_word(out, "", STR("resetchannels"));
    selector_print_channels(selector, out);
    selector_print_commands(selector, out);
}

/* Between parentheses, words are read with quoting, and a bare one that ends in ")" would close them. */
static void print_enclosed(const struct selector *selector, struct buf *out) {
    struct buf text = {0};
    print_selector(selector, &text);
    buf_append(out, STR(" ("));
    for (size_t at = 0; at < text.len;) {
        struct str word = {text.ptr + at, strcspn(text.ptr + at, " ")};
        if (word.ptr[word.len - 1] == ')' || strcspn(word.ptr, "\"'") < word.len)
            words_show(out, word);
        else
            buf_append(out, word);
        at += word.len + 1;
        buf_printf(out, at < text.len ? " " : ")");
    }
    buf_free(&text);
}

void user_print(const struct user *user, struct buf *out) {
    buf_printf(out, "user %.*s", STR_FMT(user->name));
    const char *flags[USER_FLAGS_MAX];
    for (int i = 0, count = user_flags(user, flags); i < count; i++) add_word(out, "", str_of(flags[i]));
    VEC_EACH (hash, &user->passwords) add_word(out, "#", hash->text);
    print_selector(user->selectors.items, out);
    for (size_t i = 1; i < user->selectors.count; i++) print_enclosed(&user->selectors.items[i], out);
}
