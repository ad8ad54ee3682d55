#include "core/config/foreign.h"

#include "core/base/split.h"
#include "core/base/vec.h"
#include "core/config/setting.h"
#include "core/resp/words.h"

/* Each word is a name, or name=inert. */
static const char *const lists[FOREIGN_KINDS] = {
    [FOREIGN_TUNING] =
        "active-defrag-cycle-max active-defrag-cycle-min active-defrag-cycle-us active-defrag-ignore-bytes "
        "active-defrag-max-scan-fields active-defrag-threshold-lower active-defrag-threshold-upper "
        "active-expire-effort activerehashing always-show-logo aof-rewrite-incremental-fsync "
        "array-slice-size array-sparse-kmax array-sparse-kmin crash-memcheck-enabled debug-context "
        "dynamic-hz enable-debug-assert hz ignore-warnings io-threads io-threads-always-active "
        "io-threads-do-reads events-per-io-thread jemalloc-bg-thread key-load-delay lazyfree-lazy-eviction "
        "lazyfree-lazy-expire lazyfree-lazy-server-del lazyfree-lazy-user-del lazyfree-lazy-user-flush "
        "list-max-ziplist-entries list-max-ziplist-value loading-process-events-interval-bytes lookahead "
        "lua-replicate-commands max-new-connections-per-cycle max-new-tls-connections-per-cycle "
        "maxmemory-eviction-tenacity min-io-threads-avoid-copy-reply min-string-size-avoid-copy-reply "
        "min-string-size-avoid-copy-reply-threaded prefetch-batch-max-size rdb-key-save-delay "
        "rdb-save-incremental-fsync replica-lazy-flush slave-lazy-flush "
        "vset-force-single-threaded-execution",

    [FOREIGN_HARMLESS] =
        /* The process */
    "activedefrag=no aof-rewrite-cpulist aof_rewrite_cpulist availability-zone= bgsave-cpulist "
    "bgsave_cpulist crash-log-enabled=yes enable-module-command=no "
    "extended-redis-compatibility hash-seed= hide-user-data-from-log log-format=legacy "
    "log-timestamp-format=legacy oom-score-adj=no oom-score-adj-values proc-title-template "
    "set-proc-title=no shutdown-on-sigint=default "
    "shutdown-on-sigterm=default use-exit-on-panic=no "
    /* Clients */
    "bind-source-addr= client-default-resp=2 "
    "mptcp=no rdma-bind rdma-completion-vector rdma-rx-size socket-mark-id=0 "
    /* Keys and scripts */

    "import-mode=no lazyexpire-nested-arbitrary-keys lfu-decay-time list-compress-depth=0 "
    "lua-enable-deprecated-api lua-enable-insecure-api "
    "sanitize-dump-payload "
    /* Diagnostics */
    "commandlog-execution-slower-than commandlog-large-reply-max-len commandlog-large-request-max-len "
    "commandlog-reply-larger-than commandlog-request-larger-than commandlog-slow-execution-max-len "
    "key-memory-histograms=no "
    /* Persistence */
    "aof-disable-auto-gc aof-load-corrupt-tail-max-size aof-timestamp-enabled "
    "aof-use-rdb-preamble=yes "
    "no-appendfsync-on-rewrite rdb-del-sync-files "
    "rdb-version-check "
    /* Replication */
    "dual-channel-replication-enabled propagation-error-behavior repl-disable-tcp-nodelay repl-diskless-load "
    "repl-diskless-sync repl-diskless-sync-delay repl-diskless-sync-max-replicas repl-mptcp repl-rdb-channel "
    "replica-full-sync-buffer-limit replica-ignore-disk-write-errors "
    /* Cluster */
    "cluster-allow-pubsubshard-when-down cluster-allow-reads-when-down cluster-allow-replica-migration "
    "cluster-announce-bus-port cluster-announce-client-ipv4 cluster-announce-client-ipv6 "
    "cluster-announce-client-port cluster-announce-client-tls-port "
    "cluster-announce-human-nodename "
    "cluster-blacklist-ttl cluster-compatibility-sample-ratio "
    "cluster-config-save-behavior cluster-databases cluster-link-sendbuf-limit "
    "cluster-manual-failover-timeout cluster-message-gossip-perc cluster-migration-barrier "
    "cluster-node-timeout cluster-ping-interval cluster-port "
    "cluster-replica-no-failover cluster-replica-validity-factor cluster-require-full-coverage "
    "cluster-slave-no-failover cluster-slave-validity-factor cluster-slot-migration-handoff-max-lag-bytes "
    "cluster-slot-migration-log-max-len cluster-slot-migration-max-archived-tasks "
    "cluster-slot-migration-sync-buffer-drain-timeout cluster-slot-migration-write-pause-timeout "
    "cluster-slot-stats-enabled slot-migration-max-failover-repl-bytes "
    /* TLS */
    "tls-auto-reload-interval=0",

    [FOREIGN_VITAL] = "rdma-port=0 unixsocketgroup=",

    [FOREIGN_RULE] = "loadmodule rename-command sentinel",
};

static VEC(struct foreign) foreigners;

AT_START(split_lists) {
    static struct arena arena;
    for (enum foreign_kind kind = 0; kind < FOREIGN_KINDS; kind++) {
        struct str *words;
        int count;
        ASSERT(words_split(str_of(lists[kind]), &arena, &words, &count));
        for (int i = 0; i < count; i++) {
            struct str name = str_take_until(&words[i], '=');
            *VEC_PUSH(&foreigners) = (struct foreign){name, kind, words[i]};
        }
    }
}

size_t foreign_count(void) { return foreigners.count; }
const struct foreign *foreign_at(size_t index) { return &foreigners.items[index]; }

const struct foreign *foreign_find(struct str name) {
    VEC_EACH (foreign, &foreigners)
        if (str_equal_nocase(name, foreign->name)) return foreign;
    return NULL;
}

bool foreign_is_inert(const struct foreign *foreign, struct str value) {
    int64_t bytes;
    if (parse_byte_size(value, &bytes) && bytes == 0) value = STR("0");
    for (struct str rest = foreign->inert; rest.ptr;)
        if (str_equal_nocase(value, str_take_until(&rest, '|'))) return true;
    return false;
}

bool foreign_value(const struct foreign *foreign, struct str *value) {
    struct str rest = foreign->inert;
    if (!rest.ptr || foreign->kind == FOREIGN_RULE) return false;
    *value = str_take_until(&rest, '|');
    return true;
}
