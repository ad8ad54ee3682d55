/* MODULE. Everything is built in, so the answers are those of a Redis with enable-module-command off. */
#include "store/exec/command.h"
#include "store/exec/reply.h"

COMMAND(module, .name = "module", .arity = -2, .span = SPAN_CALLER,
        .docs = {"server", "4.0.0", "O(1)", "", "Ask about loadable modules, which Gyre does not have."});
COMMAND(module_help, .name = "module|help", .handler = command_help, .arity = 2, .span = SPAN_CALLER,
        .flags = CMD_LOADING | CMD_STALE, .docs = {"server", "5.0.0", "O(1)", "", "List the subcommands."});

static void cmd_list(struct call *c) { reply_array(c, 0); }
COMMAND(module_list, .name = "module|list", .handler = cmd_list, .arity = 2, .span = SPAN_CALLER,
        .flags = CMD_ADMIN | CMD_NOSCRIPT, .tips = "nondeterministic_output_order",
        .docs = {"server", "4.0.0", "O(1)", "", "List the loaded modules: there are none."});

static void refuse(struct call *c) {
    reply_error(c, "ERR MODULE command not allowed. Gyre cannot load or unload modules.");
}

#define REFUSED(id, count, since, syntax)                                                                    \
    COMMAND(module_##id, .name = "module|" #id, .handler = refuse, .arity = (count), .span = SPAN_CALLER,    \
            .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_NO_ASYNC_LOADING,                                        \
            .docs = {"server", since, "O(1)", syntax, "Always refused."})
REFUSED(load, -3, "4.0.0", "path [arg...]");
REFUSED(loadex, -3, "7.0.0", "path [arg...]");
REFUSED(unload, 3, "4.0.0", "name");
