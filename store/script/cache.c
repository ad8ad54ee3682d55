#include "store/script/cache.h"

#include "core/config/info.h"
#include "store/exec/reply.h"
#include "store/script/api.h"
#include "store/script/declared.h"
#include "store/script/dialect.h"
#include "store/script/directory.h"
#include "store/script/sha1.h"
#include "store/script/shebang.h"

enum { PASSING_MAX = 500, PASSING_BYTES_MAX = 64 << 20 };

struct script {
    struct routine routine;
    struct link link; /* In `kept` or `passing`. */
    bool is_kept;
    char sha1[SHA1_HEX_LEN];
    /* A much quicker hash than SHA-1, for clients that send the source every time. It is only a hint. */
    uint64_t fingerprint;
    size_t len;
    char source[];
};

static struct vm vm;
static struct dict by_sha1, by_fingerprint;
static struct link kept, passing; /* The least recently used first. */
static size_t passing_count, passing_bytes;
static struct counter script_count, source_bytes, evicted;

static struct str bytes_of(const uint64_t *fingerprint) {
    return (struct str){(const char *)fingerprint, sizeof *fingerprint};
}

static void open_cache(void) {
    vm_open(&vm, api_add_for_eval);
    dict_init(&by_sha1);
    dict_init(&by_fingerprint);
    link_init(&kept);
    link_init(&passing);
}

static void unlist(struct script *script) {
    link_remove(&script->link);
    passing_count -= !script->is_kept;
    passing_bytes -= script->is_kept ? 0 : script->len;
}

static void enlist(struct script *script) {
    link_append(script->is_kept ? &kept : &passing, &script->link);
    passing_count += !script->is_kept;
    passing_bytes += script->is_kept ? 0 : script->len;
}

static const struct routine *use(struct script *script, bool keep) {
    if (!script->is_kept) {
        unlist(script);
        script->is_kept = keep;
        enlist(script);
    }
    return &script->routine;
}

static void forget(struct link *link) {
    struct script *script = CONTAINER_OF(link, struct script, link);
    unlist(script);
    declared_remove(&script->routine);
    directory_remove(&by_sha1, script->routine.name);
    directory_remove(&by_fingerprint, bytes_of(&script->fingerprint));
    luaL_unref(vm.L, LUA_REGISTRYINDEX, script->routine.ref);
    script_usage_free(script->routine.usage);
    counter_add(&script_count, -1);
    counter_add(&source_bytes, -(int64_t)mem_size(script));
    mem_free(script);
}

void cache_flush(void) {
    if (!vm.L) return;
    LINK_EACH (link, &kept) forget(link);
    LINK_EACH (link, &passing) forget(link);
    directory_free(&by_sha1);
    directory_free(&by_fingerprint);
    vm_close(&vm);
}

const struct routine *cache_find(struct str sha1_hex) {
    if (!vm.L || sha1_hex.len != SHA1_HEX_LEN) return NULL;
    struct script *script = directory_find(&by_sha1, sha1_hex);
    if (UNLIKELY(!script)) {
        char lower[SHA1_HEX_LEN];
        for (size_t i = 0; i < sizeof lower; i++) lower[i] = ascii_lower(sha1_hex.ptr[i]);
        script = directory_find(&by_sha1, (struct str){lower, sizeof lower});
    }
    return script ? use(script, false) : NULL;
}

struct str cache_source(const struct routine *routine) {
    const struct script *script = CONTAINER_OF(routine, struct script, routine);
    return (struct str){script->source, script->len};
}

static bool read_flags(struct call *c, struct str list, unsigned *flags) {
    for (const char *at = list.ptr, *end = at + list.len; list.len && at <= end;) {
        const char *comma = memchr(at, ',', (size_t)(end - at));
        struct str word = {at, (size_t)((comma ? comma : end) - at)};
        int bit = 0;
        while (bit < SCRIPT_FLAG_COUNT && !str_equal(word, str_of(script_flag_names[bit]))) bit++;
        if (bit == SCRIPT_FLAG_COUNT) {
            reply_errorf(c, "ERR Unexpected flag in script shebang: %.*s", STR_FMT(word));
            return false;
        }
        *flags |= 1U << bit;
        at += word.len + 1;
    }
    return true;
}

static bool read_shebang(struct call *c, struct str *source, unsigned *flags) {
    struct shebang shebang;
    switch (shebang_read(*source, call_arena(c), &shebang)) {
    case SHEBANG_ABSENT: *flags = SCRIPT_UNDECLARED; return true;
    case SHEBANG_UNENDED: reply_error(c, "ERR Invalid script shebang"); return false;
    case SHEBANG_MALFORMED: reply_error(c, "ERR Invalid engine in script shebang"); return false;
    case SHEBANG_FOUND: break;
    }
    if (!str_equal(shebang.engine, STR("lua"))) {
        reply_errorf(c, "ERR Unexpected engine in script shebang: #!%.*s", STR_FMT(shebang.engine));
        return false;
    }
    const struct str prefix = STR("flags=");
    for (int i = 0; i < shebang.option_count; i++) {
        struct str option = shebang.options[i];
        if (!str_equal(str_head(option, prefix.len), prefix)) {
            reply_errorf(c, "ERR Unknown lua shebang option: %.*s", STR_FMT(option));
            return false;
        }
        if (!read_flags(c, (struct str){option.ptr + prefix.len, option.len - prefix.len}, flags))
            return false;
    }
    *source = shebang.code;
    return true;
}

static bool compile(struct call *c, struct str source, struct routine *routine) {
    *routine = (struct routine){.vm = &vm};
    if (!read_shebang(c, &source, &routine->flags)) return false;
    bool compiled = dialect_load(vm.L, source, CHUNK_OF_SCRIPT);
    if (compiled)
        routine->ref = luaL_ref(vm.L, LUA_REGISTRYINDEX);
    else
        reply_errorf(c, "ERR Error compiling script (new function): %s", lua_tostring(vm.L, -1));
    vm_settle(&vm);
    return compiled;
}

static NOINLINE struct script *add(struct call *c, struct str source, uint64_t fingerprint, bool keep) {
    char sha1[SHA1_HEX_LEN];
    sha1_hex(source, sha1);
    struct script *script = directory_find(&by_sha1, (struct str){sha1, sizeof sha1});
    struct routine routine;
    if (script || !compile(c, source, &routine)) return script;

    while (!keep && passing_count &&
           (passing_count >= PASSING_MAX || passing_bytes + source.len > PASSING_BYTES_MAX)) {
        forget(passing.next);
        counter_add(&evicted, 1);
    }
    script = mem_alloc(sizeof *script + source.len);
    *script = (struct script){routine, .is_kept = keep, .fingerprint = fingerprint, .len = source.len};
    memcpy(script->sha1, sha1, sizeof sha1);
    copy_bytes(script->source, source.ptr, source.len);
    script->routine.name = (struct str){script->sha1, sizeof sha1};
    script->routine.usage = script_usage_new(script->routine.name, false);
    enlist(script);
    declared_add(&script->routine);
    directory_put(&by_sha1, script->routine.name, script);
    directory_put(&by_fingerprint, bytes_of(&fingerprint), script);
    counter_add(&script_count, 1);
    counter_add(&source_bytes, (int64_t)mem_size(script));
    return script;
}

const struct routine *cache_load(struct call *c, struct str source, bool keep) {
    if (UNLIKELY(!vm.L)) open_cache();
    uint64_t fingerprint = hash_bytes(source);
    struct script *script = directory_find(&by_fingerprint, bytes_of(&fingerprint));
    if (!script || !str_equal(source, (struct str){script->source, script->len}))
        script = add(c, source, fingerprint, keep);
    return script ? use(script, keep) : NULL;
}

struct cache_sizes cache_sizes(void) {
    return (struct cache_sizes){counter_get(&script_count), counter_get(&source_bytes),
                                counter_get(&vm.shown_bytes)};
}

INFO_FIELDS(script_cache, INFO_STATS) { info_int(out, "evicted_scripts", counter_get(&evicted)); }
INFO_RESET(script_cache) { counter_set(&evicted, 0); }
