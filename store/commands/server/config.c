/* CONFIG and its subcommands. */
#include "core/base/glob.h"
#include "core/base/log.h"
#include "core/base/vec.h"
#include "core/config/foreign.h"
#include "core/config/info.h"
#include "core/config/rewrite.h"
#include "core/config/setting.h"
#include "core/config/startup.h"
#include "store/access/redact.h"
#include "store/exec/caller.h"
#include "store/exec/command.h"
#include "store/exec/reply.h"

#define ADMIN .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE
#define CHANGES_THE_SERVER                                                                                   \
    ADMIN, .span = SPAN_ALONE, .tips = "request_policy:all_nodes response_policy:all_succeeded"

enum { ALLOW_NOBODY, ALLOW_ALL, ALLOW_LOCAL };
SETTING(enable_protected_configs, .name = "enable-protected-configs", .type = SETTING_ENUM,
        .choices = (const char *const[]){"no", "yes", "local", NULL}, .initial = "no",
        .doc = "Who may change directories and file names with CONFIG SET.");

COMMAND(config, .name = "config", .arity = -2,
        .docs = {"server", "2.0.0", "Depends on the subcommand", "", "Read and change settings."});
COMMAND(config_help, .name = "config|help", .handler = command_help, .arity = 2,
        .flags = CMD_LOADING | CMD_STALE, .span = SPAN_CALLER,
        .docs = {"server", "5.0.0", "O(1)", "", "List the subcommands of CONFIG."});

/* Returns how many pairs it wrote. A name asked for outright comes back in the client's letter case. */
static size_t reply_if_wanted(struct call *c, struct str name, struct str value) {
    for (int i = 2; i < c->argc; i++) {
        bool outright = str_equal_nocase(c->argv[i], name);
        if (!outright && !glob_match(c->argv[i], name, true)) continue;
        reply_bulk(c, outright ? c->argv[i] : name);
        reply_bulk(c, value);
        return 1;
    }
    return 0;
}

static void cmd_get(struct call *c) {
    size_t mark = reply_mark(c), count = 0;
    for (size_t i = 0; i < setting_count(); i++) {
        const struct setting *setting = setting_at(i);
        count += reply_if_wanted(c, str_of(setting->name), setting->text);
        if (setting->alias) count += reply_if_wanted(c, str_of(setting->alias), setting->text);
    }
    for (size_t i = 0; i < foreign_count(); i++) {
        const struct foreign *foreign = foreign_at(i);
        struct str value;
        if (foreign_value(foreign, &value) && !setting_find(foreign->name))
            count += reply_if_wanted(c, foreign->name, value);
    }
    reply_map_at(c, mark, count);
}
COMMAND(config_get, .name = "config|get", .handler = cmd_get, .arity = -3, ADMIN, .span = SPAN_CALLER,
        .docs = {"server", "2.0.0", "O(N) for N settings", "parameter...",
                 "Read the settings whose names match any of the patterns."});

struct change {
    struct setting *setting;
    struct setting_value value; /* The new one, or while that is swapped in, the old. */
    bool differs;
};

struct changes {
    VEC(struct change) list;
    struct buf why;
};

static bool refuse(struct call *c, struct str name, struct str why) {
    reply_errorf(c, "ERR CONFIG SET failed (possibly related to argument '%.*s') - %.*s", STR_FMT(name),
                 STR_FMT(why));
    return false;
}

static bool may_change_protected(const struct caller *caller) {
    int64_t allowed = setting_enable_protected_configs.number;
    return allowed == ALLOW_ALL || (allowed == ALLOW_LOCAL && caller->local);
}

static bool check_name(struct call *c, int index) {
    struct str name = c->argv[index];
    const struct setting *setting = setting_find(name);
    const struct foreign *foreign = foreign_find(name);
    if (!setting && (!foreign || foreign->kind == FOREIGN_RULE)) {
        reply_errorf(c, "ERR Unknown option or number of arguments for CONFIG SET - '%.*s'", STR_FMT(name));
        return false;
    }
    if (setting && !(setting->flags & SETTING_LIVE))
        return refuse(c, name, STR("can't set immutable config"));
    if (setting && setting->flags & SETTING_PROTECTED && !may_change_protected(c->caller))
        return refuse(c, name, STR("can't set protected config"));
    for (int earlier = 2; earlier < index; earlier += 2)
        if (str_equal_nocase(c->argv[earlier], name)) return refuse(c, name, STR("duplicate parameter"));
    return true;
}

static bool parse_value(struct call *c, int index, struct changes *changes) {
    struct str name = c->argv[index], given = c->argv[index + 1];
    struct change change = {.setting = setting_find(name)};
    if (!change.setting) {
        const struct foreign *foreign = foreign_find(name);
        return foreign->kind == FOREIGN_TUNING || foreign_is_inert(foreign, given) ||
               refuse(c, foreign->name, STR("Gyre does not implement this"));
    }
    if (!setting_parse(change.setting, given, &change.value, &changes->why)) {
        bool by_name = str_equal_nocase(name, str_of(change.setting->name));
        return refuse(c, str_of(by_name ? change.setting->name : change.setting->alias),
                      buf_str(&changes->why));
    }
    change.differs = change.setting->flags & SETTING_ALWAYS_APPLIED ||
                     !str_equal(buf_str(&change.value.text), change.setting->text);
    *VEC_PUSH(&changes->list) = change;
    return true;
}

static bool comes_last(const struct change *change) { return change->setting->flags & SETTING_APPLIED_LAST; }

static bool apply(const struct change *change, struct buf *why) {
    return !change->differs || !change->setting->apply || comes_last(change) || change->setting->apply(why);
}

static void roll_back(struct changes *changes, const struct change *last_applied) {
    for (size_t i = changes->list.count; i-- > 0;)
        setting_swap(changes->list.items[i].setting, &changes->list.items[i].value);
    for (const struct change *change = changes->list.items; change <= last_applied; change++) {
        changes->why.len = 0;
        if (!apply(change, &changes->why))
            log_warning("Could not restore %s after a failed CONFIG SET: %.*s", change->setting->name,
                        STR_FMT(buf_str(&changes->why)));
    }
}

/* All values are stored before any is applied, since some make sense only together. */
static bool commit(struct call *c, struct changes *changes) {
    VEC_EACH (change, &changes->list) setting_swap(change->setting, &change->value);
    VEC_EACH (change, &changes->list) {
        if (apply(change, &changes->why)) continue;
        refuse(c, str_of(change->setting->name), buf_str(&changes->why));
        roll_back(changes, change);
        return false;
    }
    VEC_EACH (change, &changes->list) {
        if (change->differs && comes_last(change)) change->setting->apply(&changes->why);
        change->setting->source = SETTING_FROM_USER;
    }
    return true;
}

static void cmd_set(struct call *c) {
    if (c->argc % 2) {
        reply_error(c, ERR_SYNTAX);
        return;
    }
    for (int i = 2; i < c->argc; i += 2)
        if (!check_name(c, i)) return;

    struct changes changes = {0};
    bool valid = true;
    for (int i = 2; valid && i < c->argc; i += 2) valid = parse_value(c, i, &changes);
    if (valid && commit(c, &changes)) reply_ok(c);
    VEC_EACH (change, &changes.list) buf_free(&change->value.text);
    VEC_FREE(&changes.list);
    buf_free(&changes.why);
}
COMMAND(config_set, .name = "config|set", .handler = cmd_set, .arity = -4, CHANGES_THE_SERVER,
        .is_secret = secret_setting_value,
        .docs = {"server", "2.0.0", "O(N) for N settings", "(parameter value)...",
                 "Change settings: all of them, or on any error none."});

static void cmd_resetstat(struct call *c) {
    info_reset();
    reply_ok(c);
}
COMMAND(config_resetstat, .name = "config|resetstat", .handler = cmd_resetstat, .arity = 2,
        CHANGES_THE_SERVER,
        .docs = {"server", "2.0.0", "O(1)", "", "Set the counters of INFO back to zero."});

static void cmd_rewrite(struct call *c) {
    const char *path = config_file_path();
    if (!path) {
        reply_error(c, "ERR The server is running without a config file");
    } else if (config_rewrite_file(path)) {
        log_notice("Rewrote %s", path);
        reply_ok(c);
    } else {
        log_warning("Could not rewrite %s: %m", path);
        reply_errorf(c, "ERR Rewriting config file: %m");
    }
}
COMMAND(config_rewrite, .name = "config|rewrite", .handler = cmd_rewrite, .arity = 2, CHANGES_THE_SERVER,
        .docs = {"server", "2.8.0", "O(N) for N lines", "",
                 "Save the settings in force to the config file."});
