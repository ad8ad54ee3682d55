#include "store/script/readers.h"

#include <pthread.h>

#include "core/base/split.h"
#include "store/script/directory.h"
#include "store/script/registration.h"
#include "store/script/shebang.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct dict names[2]; /* Of scripts and of functions, in lower case. */

AT_START(prepare_readers) {
    dict_init(&names[false]);
    dict_init(&names[true]);
}

enum name_action { LOOK, ADD, REMOVE };

/* Returns whether it was there. */
static bool look_up(struct str name, bool is_function, enum name_action action) {
    struct arena arena = {0};
    struct dict *dict = &names[is_function];
    name = text_folded_in(&arena, name);
    pthread_mutex_lock(&lock);
    bool found = directory_find(dict, name);
    if (action == ADD) directory_put(dict, name, dict);
    if (action == REMOVE) directory_remove(dict, name);
    pthread_mutex_unlock(&lock);
    arena_free(&arena);
    return found;
}

void readers_add(const struct routine *routine) {
    if (routine->flags & SCRIPT_NO_WRITES) look_up(routine->name, routine->is_function, ADD);
}

void readers_remove(const struct routine *routine) {
    if (routine->flags & SCRIPT_NO_WRITES) look_up(routine->name, routine->is_function, REMOVE);
}

bool readers_have(struct str name, bool is_function) { return look_up(name, is_function, LOOK); }

bool source_declares_no_writes(struct str source) {
    struct arena arena = {0};
    struct shebang shebang;
    bool declared = false;
    shebang_read(source, &arena, &shebang);
    for (int i = 0; i < shebang.option_count; i++) {
        struct str flags = shebang.options[i];
        if (!str_equal(str_take_until(&flags, '='), STR("flags"))) continue;
        while (flags.len) declared |= str_equal(str_take_until(&flags, ','), STR("no-writes"));
    }
    arena_free(&arena);
    return declared;
}
