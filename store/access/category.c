#include "store/access/category.h"

/* The categories that flags imply, in bits that no declared category uses. */
enum {
    IMPLIED_READ = 1 << 24,
    IMPLIED_WRITE = 1 << 25,
    IMPLIED_PUBSUB = 1 << 26,
    IMPLIED_FAST = 1 << 28,
    IMPLIED_SLOW = 1 << 29,
    IMPLIED_BLOCKING = 1 << 30,
};

const struct category categories[] = {
    {"keyspace", ACL_KEYSPACE},
    {"read", IMPLIED_READ},
    {"write", IMPLIED_WRITE},
    {"set", ACL_SET},
    {"sortedset", ACL_SORTEDSET},
    {"list", ACL_LIST},
    {"hash", ACL_HASH},
    {"string", ACL_STRING},
    {"array", 0},
    {"bitmap", ACL_BITMAP},
    {"hyperloglog", ACL_HYPERLOGLOG},
    {"geo", ACL_GEO},
    {"stream", ACL_STREAM},
    {"pubsub", IMPLIED_PUBSUB},
    {"admin", ACL_ADMIN},
    {"fast", IMPLIED_FAST},
    {"slow", IMPLIED_SLOW},
    {"blocking", IMPLIED_BLOCKING},
    {"dangerous", ACL_DANGEROUS},
    {"connection", ACL_CONNECTION},
    {"transaction", ACL_TRANSACTION},
    {"scripting", ACL_SCRIPTING},
    {"bloom", ACL_BLOOM},
    {"search", ACL_SEARCH},
    {0},
};

const struct category *category_find(struct str name) {
    for (const struct category *category = categories; category->name; category++)
        if (str_equal_nocase(name, str_of(category->name))) return category;
    return NULL;
}

unsigned categories_of(const struct command *command) {
    unsigned flags = command->flags, bits = command->acl;
    if (flags & CMD_READONLY && !(bits & ACL_SCRIPTING)) bits |= IMPLIED_READ;
    if (flags & CMD_WRITE) bits |= IMPLIED_WRITE;
    if (flags & CMD_PUBSUB) bits |= IMPLIED_PUBSUB;
    if (flags & CMD_ADMIN) bits |= ACL_ADMIN | ACL_DANGEROUS;
    if (flags & CMD_BLOCKING) bits |= IMPLIED_BLOCKING;
    return bits | (flags & CMD_FAST ? IMPLIED_FAST : IMPLIED_SLOW);
}

bool command_in_category(const struct command *command, struct str name) {
    const struct category *category = category_find(name);
    return category && categories_of(command) & category->bit;
}
