/* TRIMSLOTS. A primary empties, in the background, every slot that is neither its own nor on its way to it
 * (store/cluster/trim.h). So this has only to find out whether that covers the slots asked for. */
#include "store/cluster/routes.h"
#include "store/exec/args.h"
#include "store/exec/reply.h"
#include "store/keyspace/custody.h"

enum { FIRST_RANGE_ARG = 3 };

static bool arg_range(struct call *c, int index, struct slot_set *slots) {
    int64_t first, last;
    if (!arg_int64_in(c, index, 0, SLOT_COUNT - 1, ERR_BAD_SLOT, &first) ||
        !arg_int64_in(c, index + 1, 0, SLOT_COUNT - 1, ERR_BAD_SLOT, &last))
        return false;
    if (first > last) {
        reply_errorf(c, "ERR start slot number %ld is greater than end slot number %ld", first, last);
        return false;
    }
    for (int slot = (int)first; slot <= last; slot++) {
        if (slot_set_has(slots, slot)) {
            reply_errorf(c, "ERR Slot %d specified multiple times", slot);
            return false;
        }
        slot_set_add(slots, slot);
    }
    return true;
}

static void cmd_trimslots(struct call *c) {
    if (!routes.enabled) return reply_error(c, ERR_CLUSTER_DISABLED);
    if (!STR_IS(c->argv[1], "RANGES")) return reply_error(c, "ERR missing ranges argument");
    int64_t range_count, bound_count = c->argc - FIRST_RANGE_ARG;
    if (!arg_int64(c, 2, &range_count)) return;
    if (bound_count % 2 || range_count != bound_count / 2)
        return reply_error(c, "ERR invalid number of ranges");
    struct slot_set slots = {0};
    for (int i = FIRST_RANGE_ARG; i < c->argc; i += 2)
        if (!arg_range(c, i, &slots)) return;

    if (routes.standing != STANDING_PRIMARY) return reply_error(c, "ERR only a primary trims slots");
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        bool is_kept = routes_own(slot) || (custody.import_count && slot_set_has(&custody.importing, slot));
        if (is_kept && slot_set_has(&slots, slot))
            return reply_errorf(c, "ERR the slot %d is served by this node", slot);
    }
    reply_ok(c);
}
COMMAND(trimslots, .name = "trimslots", .handler = cmd_trimslots, .arity = -5, .flags = CMD_WRITE,
        .acl = ACL_KEYSPACE | ACL_DANGEROUS,
        .docs = {"server", "8.4.0", "O(1)", "RANGES numranges:int (start:int end:int)...",
                 "Confirm that these slots of other nodes are emptied here, which a primary does unasked."});
