#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/number.h"
#include "net/cluster/libcurl.h"
#include "net/cluster/tool/tool.h"

enum { LOOK_INTERVAL_MS = 500, ETCD_PATIENCE_US = 10000000, RETRY_PAUSE_US = 200000, ID_PREFIX_MIN = 6 };

struct tool tool;

void tool_fail(const char *format, ...) {
    struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    fflush(stdout);
    fprintf(stderr, "gyre-cluster: %s\n", text.ptr);
    exit(EXIT_FAILURE);
}

void tool_open(const char *name, struct etcd_options options) {
    struct buf why = {0};
    if (!libcurl_load(&why)) tool_fail("%s", why.ptr);
    if (!registry_open(&tool.registry, name, options)) tool_fail("%s", tool.registry.error.ptr);
    view_init(&tool.view);
}

static bool is_past_deadline(void) { return tool.deadline_us && clock_monotonic_us() > tool.deadline_us; }

/* Once etcd has answered, it is given time to elect a leader. */
void tool_read(void) {
    int64_t until_us = tool.view.revision ? clock_monotonic_us() + ETCD_PATIENCE_US : 0;
    while (!registry_read(&tool.registry, &tool.view)) {
        if (clock_monotonic_us() > until_us || is_past_deadline()) tool_fail("%s", tool.registry.error.ptr);
        usleep(RETRY_PAUSE_US);
    }
}

void tool_need_cluster(void) {
    if (!*tool.view.layout.id.text)
        tool_fail("there is no cluster under %s yet; see create", tool.registry.prefix.ptr);
}

void tool_amend(bool (*edit)(void)) {
    enum outcome outcome = OUTCOME_OVERTAKEN;
    for (tool_read(); outcome == OUTCOME_OVERTAKEN && edit(); tool_read()) {
        outcome = registry_commit(&tool.registry, &tool.view, NULL);
        if (outcome == OUTCOME_UNKNOWN)
            tool_fail("the change may or may not have been made: %s", tool.registry.error.ptr);
    }
}

void tool_await(void (*progress)(struct buf *line)) {
    bool overwrites = isatty(STDOUT_FILENO);
    struct buf shown = {0};
    for (;; registry_await_change(&tool.registry, LOOK_INTERVAL_MS)) {
        struct buf line = {0};
        tool_read();
        progress(&line);
        if (!str_equal(buf_str(&line), buf_str(&shown)) && (overwrites || line.len))
            printf(overwrites ? "\r\033[K%s" : "%s\n", buf_str(&line).ptr);
        fflush(stdout);
        buf_free(&shown);
        shown = line;
        if (!line.len) return;
        if (is_past_deadline()) tool_fail("no longer waiting, though the nodes go on. Still: %s", line.ptr);
    }
}

const char *tool_name(const struct node_address *address) {
    static char names[4][NAME_LEN_MAX + sizeof ":65535"];
    static size_t next;
    char *name = names[next++ % ARRAY_LEN(names)];
    snprintf(name, sizeof *names, "%s:%hu", address->ip, (uint16_t)node_address_port(address, false));
    return name;
}

const char *tool_group_name(int group) {
    const struct layout *layout = &tool.view.layout;
    return tool_name(&layout_member(layout, layout->groups.items[group].primary)->address);
}

static bool is_named(const char *name, struct id id, const struct node_address *address) {
    const char *colon = strrchr(name, ':');
    if (!colon) return strlen(name) >= ID_PREFIX_MIN && strncmp(id.text, name, strlen(name)) == 0;
    struct str host = {name, (size_t)(colon - name)};
    if (host.len > 2 && *name == '[') host = (struct str){name + 1, host.len - 2};
    int64_t port;
    return parse_int64(str_of(colon + 1), &port) && port &&
           (port == address->port || port == address->tls_port) &&
           (str_equal(host, str_of(address->ip)) ||
            (host.len && str_equal_nocase(host, str_of(address->hostname))));
}

struct member *tool_member(const char *name) {
    struct member *found = NULL;
    tool_need_cluster();
    VEC_EACH (member, &tool.view.layout.members) {
        if (!is_named(name, member->id, &member->address)) continue;
        if (found) tool_fail("several members answer to %s; give an id from status", name);
        found = member;
    }
    if (!found) tool_fail("%s is not a member; see status", name);
    return found;
}

const struct report *tool_spare(const char *name) {
    const struct report *found = NULL;
    VEC_EACH (report, &tool.view.reports) {
        if (!is_named(name, report->id, &report->address)) continue;
        if (found) tool_fail("several nodes answer to %s; give an id from status", name);
        found = report;
    }
    if (!found) tool_fail("no node %s has reported to this etcd; status lists those that have", name);
    if (layout_member(&tool.view.layout, found->id)) tool_fail("%s is a member already", name);
    return found;
}
