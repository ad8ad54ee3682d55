#include "store/exec/command.h"

#include <stdlib.h>

#include "core/base/number.h"
#include "core/base/vec.h"
#include "store/engine/rules.h"

enum { INDEX_BITS = 11, INDEX_SIZE = 1 << INDEX_BITS };

/* A name's first and last bytes, with the case bit set in each. It is the whole of a short name. */
struct folded {
    uint64_t head, tail;
};

struct index_slot {
    struct folded name;
    const struct command *command;
    uint32_t len;
    bool folding_is_exact, is_top_level;
};

static VEC(struct command *) commands;
static struct index_slot name_index[INDEX_SIZE];

void command_register(struct command *command) { *VEC_PUSH(&commands) = command; }
int command_count(void) { return (int)commands.count; }
const struct command *command_by_id(int id) { return commands.items[id]; }

static ALWAYS_INLINE uint64_t both_ends(struct str name, size_t width) {
    uint32_t first = 0, last = 0;
    memcpy(&first, name.ptr, width);
    memcpy(&last, name.ptr + name.len - width, width);
    return first | (uint64_t)last << 32;
}

static ALWAYS_INLINE struct folded fold(struct str name) {
    struct folded folded = {0};
    if (name.len - 2 < 2) {
        folded.head = both_ends(name, 2);
    } else if (name.len - 4 <= 4) {
        folded.head = both_ends(name, 4);
    } else if (name.len > 8) {
        memcpy(&folded.head, name.ptr, 8);
        memcpy(&folded.tail, name.ptr + name.len - 8, 8);
    }
    return (struct folded){folded.head | 0x2020202020202020, folded.tail | 0x2020202020202020};
}

static size_t home_of(struct folded name) {
    return (name.head + name.tail) * 0x9e3779b97f4a7c15 >> (64 - INDEX_BITS);
}

static ALWAYS_INLINE bool has_name(const struct index_slot *slot, struct folded name, size_t len) {
    return slot->name.head == name.head && slot->name.tail == name.tail && slot->len == len;
}

static const struct command *find_by_full_name(struct str name) {
    struct folded folded = fold(name);
    for (size_t at = home_of(folded); name_index[at].command; at = (at + 1) % INDEX_SIZE) {
        const struct index_slot *slot = &name_index[at];
        if (has_name(slot, folded, name.len) &&
            (slot->folding_is_exact || str_equal_nocase(name, str_of(slot->command->name))))
            return slot->command;
    }
    return NULL;
}

static NOINLINE const struct command *search_for_command(struct str name) {
    const struct command *command = find_by_full_name(name);
    return command && !command->parent ? command : NULL;
}

const struct command *command_find(struct str name) {
    struct folded folded = fold(name);
    const struct index_slot *slot = &name_index[home_of(folded)];
    return LIKELY(has_name(slot, folded, name.len) && slot->folding_is_exact && slot->is_top_level)
               ? slot->command
               : search_for_command(name);
}

const struct command *command_find_sub(const struct command *container, struct str name) {
    char full[64];
    size_t prefix = strlen(container->name) + 1;
    if (name.len > sizeof full - prefix) return NULL;
    memcpy(full, container->name, prefix - 1);
    full[prefix - 1] = '|';
    memcpy(full + prefix, name.ptr, name.len);
    return find_by_full_name((struct str){full, prefix + name.len});
}

const struct command *command_named(const struct str *argv, int argc) {
    const struct command *command = command_find(argv[0]);
    return command && command->has_subcommands && argc > 1 ? command_find_sub(command, argv[1]) : command;
}

static void add_to_index(const struct command *command) {
    struct str name = str_of(command->name);
    ASSERT(!find_by_full_name(name));
    size_t at = home_of(fold(name));
    while (name_index[at].command) at = (at + 1) % INDEX_SIZE;
    /* A backslash folds to the bar too, but only command_find_sub() takes such a name, and it puts the bar
     * in. */
    bool letters_only = strspn(name.ptr, "abcdefghijklmnopqrstuvwxyz|") == name.len;
    name_index[at] = (struct index_slot){fold(name), command, (uint32_t)name.len,
                                         letters_only && name.len <= 16, !command->parent};
}

static int by_name(const void *a, const void *b) {
    return strcmp((*(struct command *const *)a)->name, (*(struct command *const *)b)->name);
}

static void derive_fields(struct command *command) {
    const char *bar = strchr(command->name, '|');
    if (bar) {
        command->parent = command_find((struct str){command->name, (size_t)(bar - command->name)});
        ASSERT(command->parent);
        commands.items[command->parent->id]->has_subcommands = true;
        commands.items[command->parent->id]->is_ordinary = false;
    }
    const struct key_spec *spec = &command->keys[0];
    command->has_one_key = command->span == SPAN_KEYS && spec->flags && spec->first == 1 && !spec->last &&
                           !spec->keyword && !spec->counted && !command->keys[1].flags &&
                           !command->needs_everything && abs(command->arity) >= 2;
    command->heeded_rules =
        command->flags & (CMD_WRITE | CMD_MAY_WRITE | CMD_DENYOOM) ? ~0U : ~RULES_FOR_WRITES;
    command->is_ordinary = command->span != SPAN_CALLER && command->span != SPAN_ALONE && !command->admit &&
                           !(command->flags & (CMD_BLOCKING | CMD_PROTECTED | CMD_NO_MULTI | CMD_NOT_QUEUED));
    command->looks_into_value = command->prefetch || !(command->acl & (ACL_STRING | ACL_KEYSPACE));
}

void commands_seal(void) {
    static bool sealed;
    if (sealed) return;
    sealed = true;
    ASSERT(commands.count < COMMANDS_MAX && COMMANDS_MAX <= INDEX_SIZE / 2);
    qsort(commands.items, commands.count, sizeof(void *), by_name);
    for (size_t id = 0; id < commands.count; id++) {
        commands.items[id]->id = (int)id;
        derive_fields(commands.items[id]);
        add_to_index(commands.items[id]);
    }
}

bool command_arity_fits(const struct command *command, int argc) {
    return command->arity > 0 ? argc == command->arity : argc >= -command->arity;
}

static int first_of_run(const struct key_spec *spec, const struct str *argv, int argc) {
    if (!spec->keyword) return spec->first;
    struct str keyword = str_of(spec->keyword);
    int direction = spec->first > 0 ? 1 : -1;
    for (int i = spec->first > 0 ? spec->first : argc + spec->first; i > 0 && i < argc - 1; i += direction)
        if (str_equal_nocase(argv[i], keyword)) return i + 1;
    return 0;
}

int command_keys(const struct command *command, const struct str *argv, int argc, struct key_run *runs) {
    memset(runs, 0, KEY_SPECS_MAX * sizeof *runs);
    if (command->find_keys) return command->find_keys(argv, argc, runs);
    int count = 0;
    for (const struct key_spec *spec = command->keys; spec < command->keys + KEY_SPECS_MAX && spec->flags;
         spec++) {
        int first = first_of_run(spec, argv, argc), last;
        if (!first || first >= argc) continue;
        if (spec->counted) {
            int64_t keys;
            if (!parse_int64(argv[first], &keys) || keys < 0 || keys > (argc - first - 1) / spec->step)
                return -1;
            last = first + (int)keys * spec->step;
            first++;
        } else if (spec->share) {
            last = first + (argc - first) / spec->share - 1;
        } else {
            last = spec->last < 0 ? argc + spec->last : MIN(first + spec->last, argc - 1);
        }
        if (last >= first)
            runs[count++] = (struct key_run){first, (last - first) / spec->step + 1, spec->step, spec->flags};
    }
    return count;
}
