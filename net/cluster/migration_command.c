/* CLUSTER MIGRATION: the moves of migration.c, as Redis's clients start, cancel and watch them. */
#include "core/base/clock.h"
#include "net/cluster/commands.h"
#include "net/cluster/petition.h"
#include "net/cluster/record.h"
#include "net/cluster/tasks.h"
#include "store/engine/desk.h"
#include "store/exec/errors.h"
#include "store/keyspace/custody.h"

#define ERR_UNKNOWN_ARGUMENT "ERR unknown argument"
#define ERR_ARITY "ERR " ERR_ARITY_OF, "cluster|migration"

enum { FIRST_OPERAND = 3 };

enum verb { VERB_IMPORT, VERB_CANCEL, VERB_STATUS };

struct wish {
    enum verb verb;
    struct petition petition;
    bool names_no_move; /* Its id is none that a move could have. */
};

static void parse_choice(const struct str *argv, int argc, struct wish *wish, struct buf *why) {
    bool by_id = STR_IS(argv[FIRST_OPERAND], "ID");
    if (argc > FIRST_OPERAND + 2) return buf_printf(why, ERR_ARITY);
    if (!by_id && !STR_IS(argv[FIRST_OPERAND], "ALL")) return buf_printf(why, ERR_UNKNOWN_ARGUMENT);
    if (argc != FIRST_OPERAND + 1 + by_id) return buf_printf(why, ERR_ARITY);
    if (!by_id) return;
    struct str id = argv[FIRST_OPERAND + 1];
    if (id.len == ID_LEN) memcpy(wish->petition.move.text, id.ptr, ID_LEN);
    wish->names_no_move = !*wish->petition.move.text;
}

static void parse_import(const struct str *argv, int argc, struct petition *petition, struct buf *why) {
    size_t bound_count = (size_t)argc - FIRST_OPERAND;
    if (bound_count % 2) return buf_printf(why, ERR_ARITY);
    if (!parse_slot_ranges(argv + FIRST_OPERAND, bound_count / 2, &petition->slots, why)) return;
    if (custody.is_replica) return buf_printf(why, "ERR slot migration not allowed on replica.");
    /* With etcd the coordinator judges, as it may know of a later layout. */
    if (!directory.uses_etcd && !petition_may_import(petition, &directory.view->layout, routes.own_group))
        buf_printf(why, "%s", petition->refusal);
}

static bool parse_wish(const struct str *argv, int argc, struct wish *wish, struct buf *why) {
    struct str verb = argv[FIRST_OPERAND - 1];
    *wish = (struct wish){.petition.cancels = STR_IS(verb, "CANCEL")};
    wish->verb = wish->petition.cancels ? VERB_CANCEL : STR_IS(verb, "STATUS") ? VERB_STATUS : VERB_IMPORT;
    if (wish->verb != VERB_IMPORT)
        parse_choice(argv, argc, wish, why);
    else if (STR_IS(verb, "IMPORT"))
        parse_import(argv, argc, &wish->petition, why);
    else
        buf_printf(why, ERR_UNKNOWN_ARGUMENT);
    return !why->len;
}

static bool needs_etcd(const struct wish *wish) {
    return directory.uses_etcd && wish->verb != VERB_STATUS && !wish->names_no_move;
}

static const char *state_name(const struct move_task *task) {
    switch (task->state) {
    case TASK_WAITING: return "none";
    case TASK_RUNNING: return move_phase_names[task->phase];
    case TASK_COMPLETED: return "completed";
    default: return "canceled";
    }
}

static void reply_text_field(struct call *c, const char *name, const char *text) {
    reply_bulk(c, str_of(name));
    reply_bulk(c, str_of(text));
}

static void reply_int_field(struct call *c, const char *name, int64_t number) {
    reply_bulk(c, str_of(name));
    reply_int(c, number);
}

struct listing {
    struct call *call;
    struct id wanted;
    size_t count;
};

static void reply_task(const struct move_task *task, void *context) {
    struct listing *listing = context;
    struct call *c = listing->call;
    if (*listing->wanted.text && !id_equal(listing->wanted, task->id)) return;
    listing->count++;
    struct buf ranges = {0};
    for (int first = 0, last; slots_next_run(&task->slots, &first, &last); first = last + 1)
        buf_printf(&ranges, "%s%d-%d", ranges.len ? " " : "", first, last);
    reply_map(c, 12);
    reply_text_field(c, "id", task->id.text);
    reply_text_field(c, "slots", buf_str(&ranges).ptr);
    reply_text_field(c, "source", task->source.text);
    reply_text_field(c, "dest", task->target.text);
    reply_text_field(c, "operation", task->is_import ? "import" : "migrate");
    reply_text_field(c, "state", state_name(task));
    reply_text_field(c, "last_error", task->last_error);
    reply_int_field(c, "retries", task->retries);
    reply_int_field(c, "create_time", task->created_at_ms);
    reply_int_field(c, "start_time", task->started_at_ms);
    reply_int_field(c, "end_time", task->ended_at_ms);
    reply_int_field(c, "write_pause_ms", task->is_import ? 0 : task->held_us / 1000);
    buf_free(&ranges);
}

static void reply_status_of(struct call *c, const struct wish *wish) {
    struct listing listing = {c, wish->petition.move};
    size_t mark = reply_mark(c);
    if (!wish->names_no_move) tasks_each(reply_task, &listing);
    reply_array_at(c, mark, listing.count);
}

/* All that needs no amendment of the layout. */
static void cmd_migration(struct call *c) {
    struct wish wish;
    struct buf why = {0};
    if (!parse_wish(c->argv, c->argc, &wish, &why))
        reply_error(c, why.ptr);
    else if (needs_etcd(&wish))
        reply_error(c, "ERR This waits for etcd, which a transaction or a script cannot");
    else
        wish.verb == VERB_STATUS ? reply_status_of(c, &wish) : reply_int(c, 0);
    buf_free(&why);
}

static void reply_decision(struct call *c) {
    struct petition petition = petition_collect(c->caller);
    if (*petition.refusal)
        reply_error(c, petition.refusal);
    else
        petition.cancels ? reply_int(c, petition.cancelled_count) : reply_bulk(c, str_of(petition.move.text));
}

static bool file_petition(const struct step *step) {
    struct wish wish;
    struct buf why = {0};
    bool is_needed =
        directory.uses_etcd && parse_wish(step->argv, step->argc, &wish, &why) && needs_etcd(&wish);
    buf_free(&why);
    if (!is_needed) return false;
    if (wish.verb == VERB_IMPORT) wish.petition.move = id_random();
    petition_file(step->caller, &wish.petition);
    return true;
}

static enum verdict admit_migration(struct batch *batch, struct step *step) {
    enum { LOOK_AGAIN_US = 100000 };
    if (!step_opens_share(batch)) return NOT_YET;
    enum petition_state state = petition_state(step->caller);
    if (state == PETITION_PENDING || (state == PETITION_NONE && file_petition(step))) {
        desk_sleep(step->caller, clock_monotonic_us() + LOOK_AGAIN_US);
        return NOT_YET;
    }
    step_answer(batch, step, state == PETITION_DECIDED ? reply_decision : step->command->handler);
    return ADMITTED;
}
CLUSTER_COMMAND(
    migration, "migration", .admit = admit_migration, .arity = -4, .span = SPAN_CALLER,
    .flags = CLUSTER_CHANGES,
    .docs = {"cluster", "8.4.0", "O(N) in the slots",
             "<IMPORT (start-slot:int end-slot:int)...|CANCEL <ID task-id|ALL>|STATUS <ID task-id|ALL>>",
             "Move slots to this node, cancel such a move, or report on moves."});
