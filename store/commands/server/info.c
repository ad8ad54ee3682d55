/* INFO and TIME, and the fields that describe the process as a whole. */
#include "core/config/info.h"

#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/hash.h"
#include "core/config/startup.h"
#include "store/cluster/routes.h"
#include "store/engine/moment.h"
#include "store/exec/command.h"
#include "store/exec/reply.h"

enum { US_PER_SECOND = 1000000, SECONDS_PER_DAY = 86400, ID_DIGITS = 40 };

static void cmd_info(struct call *c) {
    unsigned sections = c->argc == 1 ? info_sections_named(STR("default")) : 0;
    for (int i = 1; i < c->argc; i++) sections |= info_sections_named(c->argv[i]);
    struct buf text = {0};
    info_write(&text, sections);
    reply_verbatim(c, buf_str(&text));
    buf_free(&text);
}
COMMAND(info, .name = "info", .handler = cmd_info, .arity = -1,
        .flags = CMD_LOADING | CMD_STALE | CMD_AFTER_EARLIER, .acl = ACL_DANGEROUS, .span = SPAN_CALLER,
        .tips = "nondeterministic_output request_policy:all_shards response_policy:special",
        .docs = {"server", "1.0.0", "O(1)", "[section...]", "Report the server's state and counters."});

/* In a script or transaction it stands still, and agrees with deadlines and stream IDs. */
static int64_t told_time_us(const struct call *c) {
    if (clock_frozen_ms()) return clock_frozen_ms() * 1000;
    return c->nested ? moment_tell_us() : clock_unix_us();
}

static void cmd_time(struct call *c) {
    int64_t now_us = told_time_us(c);
    reply_array(c, 2);
    reply_bulk_int(c, now_us / US_PER_SECOND);
    reply_bulk_int(c, now_us % US_PER_SECOND);
}
COMMAND(time, .name = "time", .handler = cmd_time, .arity = 1,
        .flags = CMD_LOADING | CMD_STALE | CMD_FAST | CMD_AFTER_EARLIER, .span = SPAN_CALLER,
        .tips = "nondeterministic_output",
        .docs = {"server", "2.6.0", "O(1)", "",
                 "Read the server's clock, as Unix seconds and microseconds."});

static int64_t started_us;
static uint64_t build_id;
static char run_id[ID_DIGITS + 1];

/* The program is the first object, and its notes hold the linker's hash of it. */
static int hash_notes(struct dl_phdr_info *program, size_t size, void *unused) {
    (void)size, (void)unused;
    for (const ElfW(Phdr) *part = program->dlpi_phdr; part < program->dlpi_phdr + program->dlpi_phnum; part++)
        if (part->p_type == PT_NOTE)
            build_id = XXH3_64bits_withSeed((const void *)(program->dlpi_addr + part->p_vaddr), part->p_memsz,
                                            build_id);
    return 1;
}

AT_START(note_start) {
    dl_iterate_phdr(hash_notes, NULL);
    started_us = clock_monotonic_us();
    random_hex(run_id, ID_DIGITS);
}

INFO_FIELDS(process, INFO_SERVER) {
    /* Clients choose features by this number and parse it strictly. */
    info_text(out, "redis_version", "8.8.0");
    info_text(out, "redis_git_sha1", "00000000"); /* As in a Redis that was built from no commit. */
    info_int(out, "redis_git_dirty", 0);
    info_text(out, "redis_build_id", "%016" PRIx64, build_id);
    info_text(out, "gyre_version", GYRE_VERSION);
    info_text(out, "redis_mode", "%s", routes.enabled ? "cluster" : "standalone");
    struct utsname host;
    if (uname(&host) == 0) info_text(out, "os", "%s %s %s", host.sysname, host.release, host.machine);
    info_int(out, "arch_bits", sizeof(void *) * CHAR_BIT);
    info_text(out, "gcc_version", "%d.%d.%d", __GNUC__, __GNUC_MINOR__, __GNUC_PATCHLEVEL__);
    info_int(out, "process_id", getpid());
    info_text(out, "run_id", "%s", run_id);
    info_int(out, "server_time_usec", clock_unix_us());
    int64_t uptime = (clock_monotonic_us() - started_us) / US_PER_SECOND;
    info_int(out, "uptime_in_seconds", uptime);
    info_int(out, "uptime_in_days", uptime / SECONDS_PER_DAY);
    char path[PATH_MAX];
    ssize_t len = readlink("/proc/self/exe", path, sizeof path);
    info_text(out, "executable", "%.*s", (int)MAX(len, 0), path);
    info_text(out, "config_file", "%s", config_file_path() ? config_file_path() : "");
}

/* Dashboards plot these, and nothing here forks. */
INFO_FIELDS(forks, INFO_STATS) {
    info_int(out, "latest_fork_usec", 0);
    info_int(out, "total_forks", 0);
}

static void write_seconds(struct buf *out, const char *name, struct timeval time) {
    info_text(out, name, "%ld.%06ld", (long)time.tv_sec, (long)time.tv_usec);
}

INFO_FIELDS(cpu, INFO_CPU) {
    struct rusage own, children;
    if (getrusage(RUSAGE_SELF, &own) != 0 || getrusage(RUSAGE_CHILDREN, &children) != 0) return;
    write_seconds(out, "used_cpu_sys", own.ru_stime);
    write_seconds(out, "used_cpu_user", own.ru_utime);
    write_seconds(out, "used_cpu_sys_children", children.ru_stime);
    write_seconds(out, "used_cpu_user_children", children.ru_utime);
}

INFO_FIELDS(cluster, INFO_CLUSTER) { info_int(out, "cluster_enabled", routes.enabled); }
