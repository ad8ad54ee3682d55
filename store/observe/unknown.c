#include "store/observe/unknown.h"

#include <ctype.h>

#include "core/config/info.h"
#include "store/observe/tally.h"

static struct tally unknown = TALLY_INIT;

/* A client that has lost its place sends keys and values as commands. Most of those fail this test. */
static bool looks_like_a_name(struct str word) {
    if (!word.len || word.len > TALLY_NAME_LEN_MAX || !isalpha((unsigned char)word.ptr[0])) return false;
    for (size_t i = 0; i < word.len; i++) {
        char byte = word.ptr[i];
        if (!isalnum((unsigned char)byte) && byte != '.' && byte != '_' && byte != '-') return false;
    }
    return true;
}

void unknown_command_count(const struct command *container, const struct str *argv) {
    struct str word = argv[container != NULL];
    struct buf name = {0};
    if (looks_like_a_name(word)) {
        if (container) buf_printf(&name, "%s|", container->name);
        buf_append(&name, word);
        for (size_t i = 0; i < name.len; i++) name.ptr[i] = ascii_lower(name.ptr[i]);
    }
    tally_add(&unknown, buf_str(&name));
    buf_free(&name);
}

INFO_FIELDS(unknown_total, INFO_STATS) { info_int(out, "total_unknown_commands", tally_total(&unknown)); }
INFO_FIELDS(unknown_by_name, INFO_UNKNOWNSTATS) { tally_write(&unknown, out, "unknownstat_"); }
INFO_RESET(unknown) { tally_reset(&unknown); }
