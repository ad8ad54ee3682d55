/* One run of a script or a function. */
#pragma once

#include "store/engine/batch.h"
#include "store/script/usage.h"
#include "store/script/vm.h"

enum {
    SCRIPT_NO_WRITES = 1 << 0,
    SCRIPT_ALLOW_OOM = 1 << 1,
    SCRIPT_ALLOW_STALE = 1 << 2,
    SCRIPT_NO_CLUSTER = 1 << 3,
    SCRIPT_ALLOW_CROSS_SLOT = 1 << 4,
    SCRIPT_FLAG_COUNT = 5,
    SCRIPT_UNDECLARED = 1 << 8, /* It has no shebang, so it is judged only when it first writes. */
};

/* By bit. */
extern const char *const script_flag_names[SCRIPT_FLAG_COUNT];

struct routine {
    struct vm *vm;
    int ref; /* In the registry. */
    unsigned flags;
    bool is_function;
    bool is_valkeys; /* A function that was registered through `server`. See wording.h. */
    struct str name;
    struct script_usage *usage;
};

struct run {
    const struct routine *routine;
    struct call *outer;
    struct call call; /* What its commands run inside. */
    struct step step; /* The next of them. */
    bool read_only, wrote;
    int slot; /* On a cluster node: the one that it has used, or -1. */
};

/* Runs it with the keys and arguments from argv[3] on, and replies. */
void routine_run(struct call *c, const struct routine *routine, int key_count);
/* Raises an error if there is none, as while a library loads. */
struct run *run_in_progress(lua_State *L);
/* Appends the text of the error on top of the stack. */
void run_describe_error(lua_State *L, struct buf *text);
