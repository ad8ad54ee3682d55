#include "net/cluster/announce.h"

#include <ctype.h>
#include <pthread.h>
#include <stdio.h>

#include "core/config/setting.h"
#include "net/cluster/directory.h"
#include "net/connection/connection.h"
#include "net/tls/context.h"

enum { ENDPOINT_IP, ENDPOINT_HOSTNAME, ENDPOINT_UNKNOWN };

static bool parse_host(struct str given, struct setting_value *value, struct buf *why) {
    bool plain = given.len <= NAME_LEN_MAX;
    for (size_t i = 0; plain && i < given.len; i++)
        plain = isalnum((unsigned char)given.ptr[i]) || memchr(".-_:%", given.ptr[i], 5);
    if (plain)
        buf_printf(&value->text, "%.*s", STR_FMT(given));
    else
        buf_printf(why, "argument must be a host name or an IP address");
    return plain;
}

void announce_follow_settings(void) {
    if (!routes.enabled) return;
    announce_read_settings();
    if (!directory.uses_etcd) directory_install_alone();
}

static bool apply_address(struct buf *why) {
    (void)why;
    announce_follow_settings();
    return true;
}

#define ANNOUNCED .flags = SETTING_LIVE, .apply = apply_address

SETTING(
    cluster_announce_ip, .name = "cluster-announce-ip", .type = SETTING_TEXT, .initial = "", ANNOUNCED,
    .parse = parse_host,
    .doc =
        "The address at which clients and other nodes reach this one. If empty: the first in `bind`, or if "
        "that is a wildcard, the one from which etcd is reached.");
SETTING(cluster_announce_hostname, .name = "cluster-announce-hostname", .type = SETTING_TEXT, .initial = "",
        ANNOUNCED, .parse = parse_host, .doc = "A name to announce beside the address.");
SETTING(cluster_announce_port, .name = "cluster-announce-port", .type = SETTING_INT, .min = 0,
        .max = UINT16_MAX, .initial = "0", ANNOUNCED,
        .doc = "The port to announce in place of `port`, unless it is 0.");
SETTING(cluster_announce_tls_port, .name = "cluster-announce-tls-port", .type = SETTING_INT, .min = 0,
        .max = UINT16_MAX, .initial = "0", ANNOUNCED,
        .doc = "The port to announce in place of tls-port, unless it is 0.");
SETTING(cluster_preferred_endpoint_type, .name = "cluster-preferred-endpoint-type", .type = SETTING_ENUM,
        .choices = (const char *const[]){"ip", "hostname", "unknown-endpoint", NULL}, .initial = "ip",
        .flags = SETTING_LIVE, .doc = "How redirections and CLUSTER SLOTS name a node.");

extern struct setting setting_port, setting_bind;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct node_address announced;

static struct str first_bound_address(void) {
    const char *first = setting_bind.text.ptr + (*setting_bind.text.ptr == '-');
    struct str word = {first, strcspn(first, " ")};
    bool wildcard = STR_IS(word, "*") || STR_IS(word, "::*") || STR_IS(word, "0.0.0.0") || STR_IS(word, "::");
    return wildcard ? STR("") : word;
}

void announce_read_settings(void) {
    struct str ip =
        setting_cluster_announce_ip.text.len ? setting_cluster_announce_ip.text : first_bound_address();
    pthread_mutex_lock(&lock);
    snprintf(announced.ip, sizeof announced.ip, "%.*s", STR_FMT(ip));
    snprintf(announced.hostname, sizeof announced.hostname, "%s", setting_cluster_announce_hostname.text.ptr);
    announced.port = (int)(setting_cluster_announce_port.number ?: setting_port.number);
    announced.tls_port = (int)(setting_cluster_announce_tls_port.number ?: tls_port());
    pthread_mutex_unlock(&lock);
}

struct node_address announce_address(void) {
    pthread_mutex_lock(&lock);
    struct node_address address = announced;
    pthread_mutex_unlock(&lock);
    return address;
}

const char *announce_endpoint(const struct node_address *address) {
    switch (setting_cluster_preferred_endpoint_type.number) {
    case ENDPOINT_IP: return address->ip;
    case ENDPOINT_HOSTNAME: return *address->hostname ? address->hostname : "?";
    default: return NULL;
    }
}

int announce_port(const struct node_address *address) {
    return node_address_port(address, tls_for_cluster());
}

int announce_port_for(const struct node_address *address, struct caller *caller) {
    bool is_connection = caller->hooks->print_address;
    return is_connection ? node_address_port(address, connection_of(caller)->tls) : announce_port(address);
}
