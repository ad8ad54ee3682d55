#include "store/script/declared.h"

#include <pthread.h>

#include "core/base/hash.h"
#include "core/base/split.h"
#include "store/script/registration.h"
#include "store/script/shebang.h"
#include "store/types/dict.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct dict names[2]; /* Of scripts and of functions, in lower case. */

AT_START(prepare_names) {
    dict_init(&names[false]);
    dict_init(&names[true]);
}

enum name_action { LOOK, ADD, REMOVE };

/* Returns the flags that it had. */
static unsigned look_up(struct str name, bool is_function, enum name_action action, unsigned flags) {
    struct arena arena = {0};
    struct dict *dict = &names[is_function];
    name = text_folded_in(&arena, name);
    uint64_t hash = hash_bytes(name);
    unsigned found = SCRIPT_UNDECLARED;
    pthread_mutex_lock(&lock);
    struct dict_item item = dict_find(dict, name, hash);
    if (item.ref != REF_NONE) memcpy(&found, item.value, sizeof found);
    if (action == ADD)
        memcpy(dict_put(dict, name, hash, sizeof flags, &(bool){false}).value, &flags, sizeof flags);
    if (action == REMOVE && item.ref != REF_NONE) dict_remove(dict, name, hash);
    pthread_mutex_unlock(&lock);
    arena_free(&arena);
    return found;
}

void declared_add(const struct routine *routine) {
    if (!(routine->flags & SCRIPT_UNDECLARED))
        look_up(routine->name, routine->is_function, ADD, routine->flags);
}

void declared_remove(const struct routine *routine) {
    if (!(routine->flags & SCRIPT_UNDECLARED)) look_up(routine->name, routine->is_function, REMOVE, 0);
}

unsigned declared_for(struct str name, bool is_function) { return look_up(name, is_function, LOOK, 0); }

unsigned declared_in_source(struct str source) {
    struct arena arena = {0};
    struct shebang shebang;
    unsigned declared = shebang_read(source, &arena, &shebang) == SHEBANG_FOUND ? 0 : SCRIPT_UNDECLARED;
    for (int i = 0; i < shebang.option_count; i++) {
        struct str flags = shebang.options[i];
        if (!str_equal(str_take_until(&flags, '='), STR("flags"))) continue;
        while (flags.len) {
            struct str word = str_take_until(&flags, ',');
            for (int bit = 0; bit < SCRIPT_FLAG_COUNT; bit++)
                declared |= (unsigned)str_equal(word, str_of(script_flag_names[bit])) << bit;
        }
    }
    arena_free(&arena);
    return declared;
}
