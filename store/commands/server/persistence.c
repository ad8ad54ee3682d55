/* The commands that ask for snapshots and rewrites. */
#include "store/exec/args.h"
#include "store/exec/command.h"
#include "store/exec/reply.h"
#include "store/persist/steward.h"

#define JOB_FLAGS (CMD_ADMIN | CMD_NOSCRIPT | CMD_NO_ASYNC_LOADING)
#define ERR_SAVING "ERR Background save already in progress"

static void cmd_save(struct call *c) {
    if (steward_job() == JOB_SAVE)
        reply_error(c, ERR_SAVING);
    else
        steward_save_now() ? reply_error(c, "ERR") : reply_ok(c);
}
COMMAND(save, .name = "save", .handler = cmd_save, .arity = 1, .span = SPAN_ALONE,
        .flags = JOB_FLAGS | CMD_NO_MULTI,
        .docs = {"server", "1.0.0", "O(N) in the data", "", "Write a snapshot while everyone waits."});

static void cmd_bgsave(struct call *c) {
    bool may_wait = c->argc == 2 && STR_IS(c->argv[1], "SCHEDULE");
    if (c->argc > 1 && !may_wait) {
        reply_error(c, ERR_SYNTAX);
    } else if (steward_job() == JOB_SAVE) {
        reply_error(c, ERR_SAVING);
    } else if (!c->nested && steward_begin(JOB_SAVE)) {
        reply_status(c, "Background saving started");
    } else if (c->nested || may_wait) {
        steward_schedule(JOB_SAVE);
        reply_status(c, "Background saving scheduled");
    } else {
        reply_error(c, "ERR Another child process is active (AOF?): can't BGSAVE right now. Use BGSAVE "
                       "SCHEDULE in order to schedule a BGSAVE whenever possible.");
    }
}
COMMAND(bgsave, .name = "bgsave", .handler = cmd_bgsave, .arity = -1, .span = SPAN_ALONE, .flags = JOB_FLAGS,
        .docs = {"server", "1.0.0", "O(1)", "[SCHEDULE]",
                 "Write a snapshot of this moment while serving goes on."});

static void cmd_bgrewriteaof(struct call *c) {
    if (steward_job() == JOB_REWRITE) {
        reply_error(c, "ERR Background append only file rewriting already in progress");
    } else if (!c->nested && steward_begin(JOB_REWRITE)) {
        reply_status(c, "Background append only file rewriting started");
    } else {
        steward_schedule(JOB_REWRITE);
        reply_status(c, "Background append only file rewriting scheduled");
    }
}
COMMAND(bgrewriteaof, .name = "bgrewriteaof", .handler = cmd_bgrewriteaof, .arity = 1, .span = SPAN_ALONE,
        .flags = JOB_FLAGS,
        .docs = {"server", "1.0.0", "O(1)", "", "Replace the log with a snapshot and what follows it."});

static void cmd_lastsave(struct call *c) { reply_int(c, steward_last_save_s()); }
COMMAND(lastsave, .name = "lastsave", .handler = cmd_lastsave, .arity = 1, .span = SPAN_CALLER,
        .flags = CMD_LOADING | CMD_STALE | CMD_FAST, .acl = ACL_ADMIN | ACL_DANGEROUS,
        .tips = "nondeterministic_output",
        .docs = {"server", "1.0.0", "O(1)", "", "When the latest snapshot was finished, in Unix seconds."});
