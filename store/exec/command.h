/* Commands, each declared once, beside its handler:
 *
 *     COMMAND(getdel, .name = "getdel", .handler = cmd_getdel, .arity = 2, .flags = CMD_WRITE | CMD_FAST,
 *             .acl = ACL_STRING, .keys = {KEY_AT(1, KEY_RW | KEY_ACCESS | KEY_DELETE)},
 *             .docs = {"string", "6.2.0", "O(1)", "key", "Read a string and remove its key."});
 *
 * Refusals, routing, COMMAND and the reference page all derive from the declaration. A subcommand is
 * named "object|encoding"; its container is declared too, with a handler only if it can stand alone. */
#pragma once

#include "core/base/str.h"

struct batch;
struct call;
struct step;

enum {
    /* Those that COMMAND INFO shows, with Redis's meanings. */
    CMD_WRITE = 1 << 0,
    CMD_READONLY = 1 << 1,
    CMD_DENYOOM = 1 << 2,
    CMD_ADMIN = 1 << 3,
    CMD_PUBSUB = 1 << 4,
    CMD_NOSCRIPT = 1 << 5,
    CMD_BLOCKING = 1 << 6,
    CMD_LOADING = 1 << 7,
    CMD_STALE = 1 << 8,
    CMD_SKIP_MONITOR = 1 << 9,
    CMD_SKIP_SLOWLOG = 1 << 10,
    CMD_FAST = 1 << 11,
    CMD_NO_AUTH = 1 << 12,
    CMD_NO_ASYNC_LOADING = 1 << 13,
    CMD_NO_MULTI = 1 << 14,
    CMD_ALLOW_BUSY = 1 << 15,
    CMD_NO_MANDATORY_KEYS = 1 << 16,
    CMD_ASKING = 1 << 17,
    /* Gyre's own. */
    CMD_CHANGES_USER = 1 << 19, /* It waits for the caller's earlier commands, which may ask who sent them. */
    CMD_LISTENS = 1 << 20,      /* It makes its caller a listener. */
    CMD_WHILE_SUBSCRIBED = 1 << 21, /* A RESP2 subscriber may send it. */
    CMD_READS_TOO = 1 << 22,        /* It writes, yet what it looks up counts as a hit or a miss. */
    CMD_QUIET_MISSES = 1 << 23,     /* They are counted, but not published. */
    CMD_NOT_QUEUED = 1 << 24,       /* Runs at once inside MULTI. */
    CMD_AFTER_EARLIER = 1 << 25,    /* SPAN_CALLER, but only once the caller's earlier commands have run. */
    CMD_PROTECTED = 1 << 26,        /* Refused unless enable-debug-command allows it. */
    CMD_COMMITS = 1 << 27,          /* Refusing it discards the open transaction. */
    CMD_MAY_WRITE = 1 << 28,        /* Not CMD_WRITE, yet it may change something or publish. */
};

/* Categories beyond those that the flags imply (read, write, admin, fast, slow, blocking, pubsub). */
enum {
    ACL_KEYSPACE = 1 << 0,
    ACL_SET = 1 << 1,
    ACL_SORTEDSET = 1 << 2,
    ACL_LIST = 1 << 3,
    ACL_HASH = 1 << 4,
    ACL_STRING = 1 << 5,
    ACL_BITMAP = 1 << 6,
    ACL_HYPERLOGLOG = 1 << 7,
    ACL_GEO = 1 << 8,
    ACL_STREAM = 1 << 9,
    ACL_DANGEROUS = 1 << 10,
    ACL_CONNECTION = 1 << 11,
    ACL_TRANSACTION = 1 << 12,
    ACL_SCRIPTING = 1 << 13,
    ACL_ADMIN = 1 << 14,
    ACL_BLOOM = 1 << 15,
    ACL_SEARCH = 1 << 16,
};

/* Which arguments a user needs a channel permission for. */
enum channel_args { CHANNELS_NONE, CHANNEL_FIRST, CHANNELS_ALL, CHANNEL_PATTERNS };

/* What a command holds while it runs. */
enum span {
    SPAN_KEYS,       /* The shards of its keys, together. */
    SPAN_SPLIT,      /* One key's shard at a time: it has `each` in place of a handler. */
    SPAN_EVERYTHING, /* All shards. */
    SPAN_CALLER,     /* No shard. It runs on admission, and may change its caller. */
    SPAN_ALONE,      /* The whole server, with every other thread stopped. */
};

/* What admission made of a command. */
enum verdict {
    ADMITTED,
    ADMITTED_LAST, /* Its outcome governs the next, so the caller's share of the batch ends with it. */
    NOT_YET,       /* Not taken: offer it again in a later batch. */
    ONLY_ALONE,    /* Not taken: offer it again when every other thread is stopped. */
};

/* How the results of a split command's `each` become one reply. */
enum join {
    JOIN_IN_ORDER, /* Each writes one element of an array. */
    JOIN_SUM,      /* Each writes nothing and returns a number. */
    JOIN_OK,       /* Each writes nothing. */
};

enum {
    KEY_RO = 1 << 0,
    KEY_RW = 1 << 1,
    KEY_OW = 1 << 2,
    KEY_RM = 1 << 3,
    KEY_ACCESS = 1 << 4,
    KEY_UPDATE = 1 << 5,
    KEY_INSERT = 1 << 6,
    KEY_DELETE = 1 << 7,
    KEY_NOT_KEY = 1 << 8,
    KEY_INCOMPLETE = 1 << 9,
    KEY_VARIABLE_FLAGS = 1 << 10,
};

/* Where a run of keys lies among the arguments, as in Redis's key specifications. */
struct key_spec {
    unsigned flags;      /* Never zero. */
    int first;           /* The index at which it begins, or from which to seek the keyword. 0: unknown. */
    const char *keyword; /* If set, the run begins after this word. */
    bool counted;        /* It begins with the number of keys. */
    int last;            /* Otherwise its last key: relative to the first, or if negative to argc. */
    int step;
    int share; /* With last == -1: the keys are only 1/share of the remaining arguments. */
};

#define KEY_AT(index, key_flags)                                                                             \
    { .flags = (key_flags), .first = (index), .step = 1 }
#define KEYS_FROM(index, last_key, key_step, key_flags)                                                      \
    { .flags = (key_flags), .first = (index), .last = (last_key), .step = (key_step) }
#define KEYS_COUNTED_AT(index, key_flags)                                                                    \
    { .flags = (key_flags), .first = (index), .counted = true, .step = 1 }

enum { KEY_SPECS_MAX = 3 };

/* Arguments first, first + step, ... are keys. */
struct key_run {
    int first, count, step;
    unsigned flags;
};

/* A look into a value shortly before a command runs on it, to start its cache misses early. */
struct lookahead {
    const void *value; /* Of the command's first key, and of the type that it declared. */
    const struct str *argv;
    int argc;
    int round;         /* 0, then 1, ... Other commands' rounds run in between, but nothing changes. */
    uint64_t luck;     /* What call_luck() will give the handler. */
    uint64_t notes[4]; /* The hook's own, from one round to the next. */
};

struct command_docs {
    const char *group, *since, *complexity;
    /* The arguments after the name. UPPER is a literal word, lower a value, [a] optional, <a|b> a
     * choice, "a..." repeated, "(a b)..." repeated together. A value is a string unless it is named
     * `key` or `pattern`, or is marked :key, :int, :double, :time or :pattern. For example:
     * "key [NX|XX] [EX seconds:int|KEEPTTL] (score:double member)..." */
    const char *args;
    const char *summary;
    const char *deprecated_since, *replaced_by;
};

struct command {
    const char *name;
    void (*handler)(struct call *c);
    int arity; /* Counts the name; -n means at least n. */
    unsigned flags, acl;
    enum span span;
    struct key_spec keys[KEY_SPECS_MAX];

    /* SPAN_SPLIT: does the work for the key at argv[index], and cannot fail. */
    int64_t (*each)(struct call *c, int index);
    enum join join;

    /* Optional, where `keys` cannot say it. Fills runs[KEY_SPECS_MAX] and returns how many. It sees
     * unchecked arguments, and must name every key that the handler would touch given the same. */
    int (*find_keys)(const struct str *argv, int argc, struct key_run *runs);
    /* With KEY_VARIABLE_FLAGS: what these unchecked arguments would do to the key. */
    unsigned (*key_flags)(const struct str *argv, int argc);
    /* Optional: whether these arguments make it SPAN_EVERYTHING. */
    bool (*needs_everything)(const struct str *argv, int argc);
    /* Optional, with SPAN_EVERYTHING: the part of the work that each shard can do by itself, side by side
     * with the others, just before the handler. It sees unchecked arguments, has only c->shard in hand, and
     * neither writes nor replies. The handler takes each result once, with call_surveyed(). */
    void *(*survey)(struct call *c);
    /* Optional: prefetches, and returns true for another round. The arguments are unchecked beyond
     * arity. The first lines of the value itself are on their way before round 0. */
    bool (*prefetch)(struct lookahead *ahead);
    int prefetch_type; /* An enum value_kind. */
    /* Optional, for CMD_BLOCKING: false if with these arguments it never waits, so a pipeline can go on. */
    bool (*may_block)(const struct str *argv, int argc);
    /* Optional: runs on admission, for commands that change how later ones are admitted. */
    enum verdict (*admit)(struct batch *batch, struct step *step);

    /* Optional: whether argv[index] may hold a password. See store/access/redact.h. */
    bool (*is_secret)(const struct str *argv, int index);
    enum channel_args channels;

    const char *tips; /* For COMMAND INFO, separated by spaces. */
    struct command_docs docs;

    /* Set on registration. */
    int id;
    unsigned heeded_rules; /* Those that may object to it. */
    bool has_subcommands;
    bool is_ordinary;      /* Admission has nothing special to do for it. */
    bool has_one_key;      /* argv[1], always, and its shard is all that it needs. */
    bool looks_into_value; /* So that is worth prefetching too. */
    const struct command *parent;
};

void command_register(struct command *command);

#define COMMAND(id, ...)                                                                                     \
    static struct command command_##id;                                                                      \
    AT_START(register_command_##id) { command_register(&command_##id); }                                     \
    static struct command command_##id = {__VA_ARGS__}

enum { COMMANDS_MAX = 1024 };

/* Links subcommands to their containers and builds the index. Before any look-up; again, it does nothing. */
void commands_seal(void);
/* Every command and subcommand, by id, which is alphabetical order. */
int command_count(void);
const struct command *command_by_id(int id);
/* In any letter case. NULL if there is none. */
const struct command *command_find(struct str name);
const struct command *command_find_sub(const struct command *container, struct str name);
/* What argv[0], and under a container argv[1], name. */
const struct command *command_named(const struct str *argv, int argc);
bool command_arity_fits(const struct command *command, int argc);
/* Fills runs[KEY_SPECS_MAX] and returns how many, or -1 if a key count is malformed. Runs found
 * before the malformed one are still filled in, and the others are empty. Arity has been checked. */
int command_keys(const struct command *command, const struct str *argv, int argc, struct key_run *runs);
/* The handler of every "container|help": lists the subcommands from their declarations. */
void command_help(struct call *c);
