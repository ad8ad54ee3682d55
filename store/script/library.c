#include "store/script/library.h"

#include "store/exec/reply.h"
#include "store/persist/capture.h"
#include "store/persist/feed.h"
#include "store/script/declared.h"
#include "store/script/directory.h"
#include "store/script/registration.h"
#include "store/script/shebang.h"

static struct vm vm;
static struct dict libraries_by_name, functions_by_name; /* Ready whenever the interpreter is. */
static struct link installed = {&installed, &installed};
static struct counter library_count, function_count, source_bytes;

static struct library *library_of(struct link *link) { return CONTAINER_OF(link, struct library, link); }
struct link *libraries_installed(void) {
    return &installed;
}
struct library *library_find(struct str name) {
    return vm.L ? directory_find(&libraries_by_name, name) : NULL;
}

const struct routine *function_find(struct call *c, struct str name) {
    if (!vm.L) return NULL;
    struct function *function = directory_find(&functions_by_name, name);
    if (!function) function = directory_find(&functions_by_name, text_folded_in(call_arena(c), name));
    return function ? &function->routine : NULL;
}

static void library_free(struct library *library) {
    link_remove(&library->link);
    VEC_EACH (function, &library->functions) {
        luaL_unref(vm.L, LUA_REGISTRYINDEX, function->routine.ref);
        script_usage_free(function->routine.usage);
    }
    VEC_FREE(&library->functions);
    arena_free(&library->texts);
    mem_free(library);
}

static void count(const struct library *library, int64_t sign) {
    counter_add(&library_count, sign);
    counter_add(&function_count, sign * (int64_t)library->functions.count);
    counter_add(&source_bytes, sign * (int64_t)library->source.len);
}

void library_delete(struct library *library) {
    directory_remove(&libraries_by_name, library->name);
    VEC_EACH (function, &library->functions) {
        directory_remove(&functions_by_name, function->folded_name);
        declared_remove(&function->routine);
    }
    count(library, -1);
    library_free(library);
}

static void install(struct library *library) {
    directory_put(&libraries_by_name, library->name, library);
    VEC_EACH (function, &library->functions) {
        directory_put(&functions_by_name, function->folded_name, function);
        declared_add(&function->routine);
    }
    count(library, 1);
    link_remove(&library->link);
    link_append(&installed, &library->link);
}

void libraries_discard(struct link *fresh) {
    LINK_EACH (link, fresh) library_free(library_of(link));
}

void libraries_flush(void) {
    if (!vm.L) return;
    LINK_EACH (link, &installed) library_delete(library_of(link));
    directory_free(&libraries_by_name);
    directory_free(&functions_by_name);
    vm_close(&vm);
}

static bool read_name(struct call *c, const struct shebang *shebang, struct str *name) {
    const struct str prefix = STR("name=");
    *name = (struct str){0};
    for (const struct str *option = shebang->options; option < shebang->options + shebang->option_count;
         option++) {
        if (!str_equal_nocase(str_head(*option, prefix.len), prefix)) {
            reply_errorf(c, "ERR Invalid metadata value given: %.*s", STR_FMT(*option));
            return false;
        }
        if (name->ptr) {
            reply_error(c, "ERR Invalid metadata value, name argument was given multiple times");
            return false;
        }
        *name = (struct str){option->ptr + prefix.len, option->len - prefix.len};
    }
    if (library_name_is_valid(*name)) return true;
    reply_error(c, name->ptr ? ERR_LIBRARY_NAME : "ERR Library name was not given");
    return false;
}

static bool read_header(struct call *c, struct str source, struct str *name, struct str *code) {
    struct shebang shebang;
    enum shebang_status status = shebang_read(source, call_arena(c), &shebang);
    if (status != SHEBANG_FOUND) {
        reply_error(c, status == SHEBANG_ABSENT ? "ERR Missing library metadata"
                                                : "ERR Invalid library metadata");
        return false;
    }
    if (!read_name(c, &shebang, name)) return false;
    *code = shebang.code;
    if (STR_IS(shebang.engine, "lua")) return true;
    reply_errorf(c, "ERR Engine '%.*s' not found", STR_FMT(shebang.engine));
    return false;
}

struct library *library_build(struct call *c, struct str source, enum install_policy policy,
                              struct link *fresh) {
    struct str name, code;
    if (!read_header(c, source, &name, &code)) return NULL;
    if (policy == INSTALL_APPEND && library_find(name)) {
        reply_errorf(c, "ERR Library '%.*s' already exists", STR_FMT(name));
        return NULL;
    }
    if (!vm.L) {
        registration_open_vm(&vm);
        dict_init(&libraries_by_name);
        dict_init(&functions_by_name);
    }
    struct library *library = mem_zalloc(sizeof *library);
    library->source = text_kept_in(&library->texts, source);
    library->name = text_kept_in(&library->texts, name);
    link_append(fresh, &library->link);
    if (registration_run(c, &vm, library, code)) return library;
    library_free(library);
    return NULL;
}

static bool library_names_are_free(struct call *c, struct link *fresh, enum install_policy policy,
                                   struct dict *arriving) {
    LINK_EACH (link, fresh) {
        struct library *library = library_of(link);
        if (directory_find(arriving, library->name) ||
            (policy == INSTALL_APPEND && library_find(library->name))) {
            reply_errorf(c, "ERR Library %.*s already exists", STR_FMT(library->name));
            return false;
        }
        directory_put(arriving, library->name, library);
    }
    return true;
}

static bool function_names_are_free(struct call *c, struct link *fresh, enum install_policy policy,
                                    const struct dict *arriving_libraries, struct dict *arriving) {
    LINK_EACH (link, fresh) {
        VEC_EACH (function, &library_of(link)->functions) {
            const struct function *old = directory_find(&functions_by_name, function->folded_name);
            bool old_stays =
                old && policy != INSTALL_FLUSH && !directory_find(arriving_libraries, old->library->name);
            if (old_stays || directory_find(arriving, function->folded_name)) {
                reply_errorf(c, "ERR Function %.*s already exists", STR_FMT(function->routine.name));
                return false;
            }
            directory_put(arriving, function->folded_name, function);
        }
    }
    return true;
}

bool libraries_install(struct call *c, struct link *fresh, enum install_policy policy) {
    struct dict libraries, functions;
    dict_init(&libraries);
    dict_init(&functions);
    bool fits = library_names_are_free(c, fresh, policy, &libraries) &&
                function_names_are_free(c, fresh, policy, &libraries, &functions);
    directory_free(&libraries);
    directory_free(&functions);
    if (!fits) {
        libraries_discard(fresh);
        return false;
    }
    if (policy == INSTALL_FLUSH)
        LINK_EACH (link, &installed) library_delete(library_of(link));
    LINK_EACH (link, fresh) {
        struct library *old = library_find(library_of(link)->name);
        if (old) library_delete(old);
    }
    LINK_EACH (link, fresh) install(library_of(link));
    return true;
}

void libraries_save(struct rdb_writer *writer) {
    LINK_EACH (link, &installed) rdb_put_function(writer, library_of(link)->source);
}

static void clear_libraries(struct call *c) {
    (void)c;
    libraries_flush();
}

AT_START(register_libraries_as_data) {
    capture_register_preamble(libraries_save);
    feed_register_clearing(clear_libraries);
}

struct library_sizes library_sizes(void) {
    return (struct library_sizes){counter_get(&library_count), counter_get(&function_count),
                                  counter_get(&source_bytes), counter_get(&vm.shown_bytes)};
}
