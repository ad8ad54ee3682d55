#include "store/commands/server/describe.h"

#include "store/access/category.h"
#include "store/commands/server/syntax.h"
#include "store/exec/fields.h"

const struct command *command_next_under(const struct command *parent, const struct command *previous) {
    if (parent && !parent->has_subcommands) return NULL;
    for (int id = previous ? previous->id + 1 : 0; id < command_count(); id++)
        if (command_by_id(id)->parent == parent) return command_by_id(id);
    return NULL;
}

size_t command_count_under(const struct command *parent) {
    size_t count = 0;
    COMMANDS_UNDER (command, parent) count++;
    return count;
}

struct bit_name {
    unsigned bit;
    const char *name;
};

/* The names end with a NULL one. */
static void reply_bits(struct call *c, unsigned bits, const struct bit_name *names) {
    size_t mark = reply_mark(c), count = 0;
    for (; names->name; names++) {
        if (!(bits & names->bit)) continue;
        reply_status(c, names->name);
        count++;
    }
    reply_set_at(c, mark, count);
}

static void reply_categories(struct call *c, unsigned bits) {
    reply_set(c, (size_t)__builtin_popcount(bits));
    for (const struct category *category = categories; category->name; category++) {
        if (!(bits & category->bit)) continue;
        output_raw(c->out, STR("+@"));
        output_raw(c->out, str_of(category->name));
        output_raw(c->out, STR("\r\n"));
    }
}

static int count_key_specs(const struct command *command) {
    int count = 0;
    while (count < KEY_SPECS_MAX && command->keys[count].flags) count++;
    return count;
}

/* The one range of keys that clients older than key specifications understand. */
struct simple_range {
    int first, last, step;
    bool movable; /* It does not cover all the keys. */
};

static struct simple_range simple_range_of(const struct command *command) {
    struct simple_range range = {0};
    int count = count_key_specs(command);
    for (const struct key_spec *spec = command->keys; spec < command->keys + count; spec++) {
        bool fixed = spec->first && !spec->keyword && !spec->counted;
        bool joins = count == 1 || (spec->step == 1 && (!range.first || spec->first == range.last + 1));
        range.movable |= !fixed || !joins || spec->flags & KEY_INCOMPLETE;
        if (!fixed || !joins) continue;
        if (!range.first) range.first = spec->first;
        range.last = spec->last < 0 ? spec->last : spec->first + spec->last;
        range.step = spec->step;
    }
    return range;
}

void describe_key_flags(struct call *c, unsigned flags) {
    static const struct bit_name names[] = {
        {KEY_RO, "RO"},
        {KEY_RW, "RW"},
        {KEY_OW, "OW"},
        {KEY_RM, "RM"},
        {KEY_ACCESS, "access"},
        {KEY_UPDATE, "update"},
        {KEY_INSERT, "insert"},
        {KEY_DELETE, "delete"},
        {KEY_NOT_KEY, "not_key"},
        {KEY_INCOMPLETE, "incomplete"},
        {KEY_VARIABLE_FLAGS, "variable_flags"},
        {0},
    };
    reply_bits(c, flags, names);
}

/* The caller goes on with the fields. */
static void begin_method(struct call *c, const char *purpose, const char *type, size_t fields) {
    reply_bulk(c, str_of(purpose));
    reply_map(c, 2);
    reply_text_field(c, "type", type);
    reply_bulk(c, STR("spec"));
    reply_map(c, fields);
}

static void reply_key_spec(struct call *c, const struct key_spec *spec) {
    reply_map(c, 3);
    reply_bulk(c, STR("flags"));
    describe_key_flags(c, spec->flags);
    if (!spec->first) {
        begin_method(c, "begin_search", "unknown", 0);
        begin_method(c, "find_keys", "unknown", 0);
        return;
    }
    if (spec->keyword) {
        begin_method(c, "begin_search", "keyword", 2);
        reply_text_field(c, "keyword", spec->keyword);
        reply_int_field(c, "startfrom", spec->first);
    } else {
        begin_method(c, "begin_search", "index", 1);
        reply_int_field(c, "index", spec->first);
    }
    if (spec->counted) {
        begin_method(c, "find_keys", "keynum", 3);
        reply_int_field(c, "keynumidx", 0);
        reply_int_field(c, "firstkey", 1);
        reply_int_field(c, "keystep", spec->step);
    } else {
        begin_method(c, "find_keys", "range", 3);
        reply_int_field(c, "lastkey", spec->last);
        reply_int_field(c, "keystep", spec->step);
        reply_int_field(c, "limit", spec->share);
    }
}

static void reply_tips(struct call *c, const char *tips) {
    size_t mark = reply_mark(c), count = 0;
    for (; tips && *tips; count++) {
        size_t len = strcspn(tips, " ");
        reply_bulk(c, (struct str){tips, len});
        tips += len + strspn(tips + len, " ");
    }
    reply_set_at(c, mark, count);
}

void describe_info(struct call *c, const struct command *command) {
    const unsigned movable_keys = 1U << 31;
    const struct bit_name flag_names[] = {
        {CMD_WRITE, "write"},
        {CMD_READONLY, "readonly"},
        {CMD_DENYOOM, "denyoom"},
        {CMD_ADMIN, "admin"},
        {CMD_PUBSUB, "pubsub"},
        {CMD_NOSCRIPT, "noscript"},
        {CMD_BLOCKING, "blocking"},
        {CMD_LOADING, "loading"},
        {CMD_STALE, "stale"},
        {CMD_SKIP_MONITOR, "skip_monitor"},
        {CMD_SKIP_SLOWLOG, "skip_slowlog"},
        {CMD_ASKING, "asking"},
        {CMD_FAST, "fast"},
        {CMD_NO_AUTH, "no_auth"},
        {CMD_NO_MANDATORY_KEYS, "no_mandatory_keys"},
        {CMD_NO_ASYNC_LOADING, "no_async_loading"},
        {CMD_NO_MULTI, "no_multi"},
        {movable_keys, "movablekeys"},
        {CMD_ALLOW_BUSY, "allow_busy"},
        {0},
    };
    struct simple_range range = simple_range_of(command);
    reply_array(c, 10);
    reply_bulk(c, str_of(command->name));
    reply_int(c, command->arity);
    reply_bits(c, command->flags | (range.movable ? movable_keys : 0), flag_names);
    reply_int(c, range.first);
    reply_int(c, range.last);
    reply_int(c, range.step);
    reply_categories(c, categories_of(command));
    reply_tips(c, command->tips);

    int specs = count_key_specs(command);
    reply_set(c, (size_t)specs);
    for (int i = 0; i < specs; i++) reply_key_spec(c, &command->keys[i]);

    if (command->has_subcommands)
        reply_array(c, command_count_under(command));
    else
        reply_set(c, 0);
    COMMANDS_UNDER (sub, command) describe_info(c, sub);
}

/* Pairs key arguments with key specifications: in order, and the last of several with the last. */
struct key_pairing {
    int specs, keys, seen;
};

static int count_keys(const struct syntax *first) {
    int count = 0;
    for (const struct syntax *arg = first; arg; arg = arg->next)
        count += (arg->type == SYNTAX_KEY) + count_keys(arg->children);
    return count;
}

static int next_key_spec(struct key_pairing *pairing) {
    int index = pairing->seen++;
    return index && pairing->seen == pairing->keys ? pairing->specs - 1 : MIN(index, pairing->specs - 1);
}

static void reply_arguments(struct call *c, const struct syntax *first, struct key_pairing *pairing) {
    static const char *const type_names[] = {
        [SYNTAX_STRING] = "string",    [SYNTAX_INTEGER] = "integer", [SYNTAX_DOUBLE] = "double",
        [SYNTAX_KEY] = "key",          [SYNTAX_PATTERN] = "pattern", [SYNTAX_TIME] = "unix-time",
        [SYNTAX_TOKEN] = "pure-token", [SYNTAX_ONE_OF] = "oneof",    [SYNTAX_BLOCK] = "block",
    };
    static const struct bit_name flag_names[] = {{SYNTAX_OPTIONAL, "optional"},
                                                 {SYNTAX_MULTIPLE, "multiple"},
                                                 {SYNTAX_MULTIPLE_TOKEN, "multiple_token"},
                                                 {0}};
    reply_bulk(c, STR("arguments"));
    size_t mark = reply_mark(c), count = 0;
    for (const struct syntax *arg = first; arg; arg = arg->next, count++) {
        bool has_spec = arg->type == SYNTAX_KEY && pairing->specs;
        reply_map(c, 3U + has_spec + (arg->token.len != 0) + (arg->flags != 0));
        reply_bulk(c, STR("name"));
        reply_bulk(c, arg->name);
        reply_text_field(c, "type", type_names[arg->type]);
        if (!arg->children) {
            reply_bulk(c, STR("display_text"));
            reply_bulk(c, arg->name);
        }
        if (has_spec) reply_int_field(c, "key_spec_index", next_key_spec(pairing));
        if (arg->token.len) {
            reply_bulk(c, STR("token"));
            reply_bulk(c, arg->token);
        }
        if (arg->flags) {
            reply_bulk(c, STR("flags"));
            reply_bits(c, arg->flags, flag_names);
        }
        if (arg->children) reply_arguments(c, arg->children, pairing);
    }
    reply_array_at(c, mark, count);
}

/* Each of these returns how many fields it wrote. */
static size_t reply_if_set(struct call *c, const char *name, const char *text) {
    if (text) reply_text_field(c, name, text);
    return text != NULL;
}

static size_t reply_syntax(struct call *c, const struct command *command) {
    struct arena arena = {0};
    struct syntax *first;
    bool has_arguments = syntax_parse(command->docs.args, &arena, &first) && first;
    if (has_arguments)
        reply_arguments(c, first, &(struct key_pairing){count_key_specs(command), count_keys(first)});
    arena_free(&arena);
    return has_arguments;
}

void describe_docs(struct call *c, const struct command *command) {
    const struct command_docs *docs = &command->docs;
    reply_bulk(c, str_of(command->name));
    size_t mark = reply_mark(c), fields = reply_if_set(c, "summary", docs->summary);
    fields += reply_if_set(c, "since", docs->since);
    fields += reply_if_set(c, "group", docs->group);
    fields += reply_if_set(c, "complexity", docs->complexity);
    if (docs->deprecated_since) {
        reply_bulk(c, STR("doc_flags"));
        reply_set(c, 1);
        reply_status(c, "deprecated");
        fields++;
    }
    fields += reply_if_set(c, "deprecated_since", docs->deprecated_since);
    fields += reply_if_set(c, "replaced_by", docs->replaced_by);
    fields += reply_syntax(c, command);
    if (command->has_subcommands) {
        reply_bulk(c, STR("subcommands"));
        reply_map(c, command_count_under(command));
        COMMANDS_UNDER (sub, command) describe_docs(c, sub);
        fields++;
    }
    reply_map_at(c, mark, fields);
}
