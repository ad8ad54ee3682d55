#include "core/config/setting.h"
#include "net/replication/replication.h"
#include "net/tls/context.h"
#include "store/cluster/routes.h"

SETTING(masterauth, .name = "masterauth", .alias = "primaryauth", .type = SETTING_TEXT, .initial = "",
        .flags = SETTING_LIVE | SETTING_SECRET, .doc = "The password that this server gives to its primary.");
SETTING(masteruser, .name = "masteruser", .alias = "primaryuser", .type = SETTING_TEXT, .initial = "",
        .flags = SETTING_LIVE | SETTING_SECRET,
        .doc = "The user that this server logs in to its primary as.");
SETTING(repl_timeout, .name = "repl-timeout", .type = SETTING_INT, .min = 1, .max = INT32_MAX,
        .initial = "60", .flags = SETTING_LIVE,
        .doc = "Give up a primary or a replica that is silent for this many seconds.");
SETTING(replica_announce_ip, .name = "replica-announce-ip", .alias = "slave-announce-ip",
        .type = SETTING_TEXT, .initial = "", .flags = SETTING_LIVE,
        .doc = "The address that a primary should list this replica under, if not the one that it sees.");
SETTING(replica_announce_port, .name = "replica-announce-port", .alias = "slave-announce-port",
        .type = SETTING_INT, .min = 0, .max = UINT16_MAX, .initial = "0", .flags = SETTING_LIVE,
        .doc = "The port that a primary should list this replica under. 0 means its own.");

void link_settings_read(struct link_settings *settings) {
    *settings = (struct link_settings){0};
    buf_append(&settings->user, setting_masteruser.text);
    buf_append(&settings->password, setting_masterauth.text);
    buf_append(&settings->own_address, setting_replica_announce_ip.text);
    if (routes.enabled) buf_append(&settings->group, routes.own_group_id);
    bool secured = tls_for_replication();
    int64_t port = secured && tls_port() ? tls_port() : setting_find(STR("port"))->number;
    settings->own_port =
        (int)(setting_replica_announce_port.number ? setting_replica_announce_port.number : port);
    settings->options =
        (struct peer_options){.tls = secured ? tls_client_context() : NULL,
                              .timeout_ms = (int)MIN(setting_repl_timeout.number * 1000, INT32_MAX),
                              .user = buf_str(&settings->user),
                              .password = buf_str(&settings->password)};
}

void link_settings_free(struct link_settings *settings) {
    SSL_CTX_free(settings->options.tls);
    buf_free(&settings->user);
    buf_free(&settings->password);
    buf_free(&settings->own_address);
    buf_free(&settings->group);
    *settings = (struct link_settings){0};
}
