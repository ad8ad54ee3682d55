#include "store/access/roster.h"

#include "core/config/setting.h"
#include "store/access/auth.h"
#include "store/access/permit.h"
#include "store/access/user_rules.h"
#include "store/pubsub/topic.h"

struct roster users;
struct user default_user = {.name = STR_INIT("default")};
/* Stands in for a connection's user from when that is gone until it has closed. It may do nothing. */
static struct user nobody = {.name = STR_INIT("(removed)"), .restricted = true};

static atomic_bool default_is_closed;

bool auth_is_required(void) { return atomic_load(&default_is_closed); }

static void note_default_user(void) {
    atomic_store(&default_is_closed, !default_user.enabled || !default_user.needs_no_password);
}

static bool apply_requirepass(struct buf *why);
SETTING(requirepass, .name = "requirepass", .type = SETTING_TEXT, .initial = "",
        .flags = SETTING_LIVE | SETTING_SECRET | SETTING_APPLIED_LAST, .apply = apply_requirepass,
        .doc = "The password of the default user. Empty for none.");

static bool apply_requirepass(struct buf *why) {
    (void)why;
    user_set_only_password(&default_user, setting_requirepass.text);
    note_default_user();
    return true;
}

struct user *default_user_new(void) {
    static const struct str rules[] = {STR_INIT("on"), STR_INIT("~*"), STR_INIT("&*"), STR_INIT("+@all")};
    struct user *user = user_new(DEFAULT_USER_NAME);
    ASSERT(user_apply(user, rules, ARRAY_LEN(rules), &(struct rule_error){0}));
    user_set_only_password(user, setting_requirepass.text);
    return user;
}

/* Of the first user whose name is not before this one. */
static size_t place_of(const struct roster *roster, struct str name) {
    size_t low = 0, high = roster->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (str_compare(roster->items[middle]->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct user *roster_find(const struct roster *roster, struct str name) {
    size_t at = place_of(roster, name);
    return at < roster->count && str_equal(roster->items[at]->name, name) ? roster->items[at] : NULL;
}

static void insert(struct roster *roster, struct user *user) {
    size_t at = place_of(roster, user->name);
    (void)VEC_PUSH(roster);
    memmove(&roster->items[at + 1], &roster->items[at], (roster->count - 1 - at) * sizeof(void *));
    roster->items[at] = user;
}

void roster_put(struct roster *roster, struct user *user) {
    struct user *known = roster_find(roster, user->name);
    if (!known) return insert(roster, user);
    struct user old = *known;
    *known = *user;
    known->name = old.name;
    old.name = user->name;
    *user = old;
    user_free(user);
}

void roster_free(struct roster *roster) {
    VEC_EACH (user, roster) user_free(*user);
    VEC_FREE(roster);
}

static bool may_go_on_listening(const struct caller *caller) {
    for (enum topic_kind kind = TOPIC_CHANNEL; caller->listener && kind <= TOPIC_SHARD_CHANNEL; kind++)
        LINK_EACH (link, &caller->listener->subscriptions[kind])
            if (!user_may_hear(caller->user, topic_name(subscribed_topic(link)), kind == TOPIC_PATTERN))
                return false;
    return true;
}

static void review(struct caller *caller, void *by) {
    caller->unrestricted = false;
    if (roster_find(&users, caller->user->name) == caller->user && may_go_on_listening(caller)) return;
    caller->user = &nobody;
    if (caller == by)
        caller->quitting = true;
    else
        caller->hooks->drop(caller);
}

static void review_connections(struct caller *by) {
    note_default_user();
    if (by && by->hooks->each_peer) by->hooks->each_peer(review, by);
}

static void put(struct user *user) {
    if (!users.count) insert(&users, &default_user);
    roster_put(&users, user);
}

void users_put(struct user *user, struct caller *by) {
    bool is_new = !roster_find(&users, user->name);
    put(user);
    review_connections(is_new ? NULL : by);
}

static struct user *take_out(size_t at) {
    struct user *user = users.items[at];
    memmove(&users.items[at], &users.items[at + 1], (--users.count - at) * sizeof(void *));
    return user;
}

bool users_remove(struct str name, struct caller *by) {
    if (!roster_find(&users, name)) return false;
    struct user *user = take_out(place_of(&users, name));
    review_connections(by);
    user_free(user);
    return true;
}

void users_replace(struct roster *fresh, struct caller *by) {
    if (!roster_find(fresh, DEFAULT_USER_NAME)) insert(fresh, default_user_new());
    struct roster removed = {0};
    for (size_t at = users.count; at-- > 0;)
        if (!roster_find(fresh, users.items[at]->name)) *VEC_PUSH(&removed) = take_out(at);
    VEC_EACH (user, fresh) put(*user);
    VEC_FREE(fresh);
    review_connections(by);
    roster_free(&removed);
}
