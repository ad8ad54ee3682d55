#include "net/cluster/cluster.h"

#include <openssl/crypto.h>

#include "core/base/log.h"
#include "core/config/setting.h"
#include "net/cluster/announce.h"
#include "net/cluster/bus.h"
#include "net/cluster/coordinator.h"
#include "net/cluster/directory.h"
#include "net/cluster/lease.h"
#include "net/cluster/libcurl.h"
#include "net/replication/replication.h"
#include "store/cluster/slot_keys.h"

SETTING(cluster_enabled, .name = "cluster-enabled", .type = SETTING_BOOL, .initial = "no",
        .doc = "Whether to speak the Redis Cluster protocol. Without cluster-etcd-endpoints, this node owns "
               "every slot.");
SETTING(cluster_config_file, .name = "cluster-config-file", .type = SETTING_TEXT, .initial = "nodes.conf",
        .doc = "The file in `dir` where a cluster node keeps its id and the latest layout that it has seen.");
SETTING(cluster_name, .name = "cluster-name", .type = SETTING_TEXT, .initial = "default",
        .doc = "Tells apart clusters that share an etcd. The records are under /gyre/NAME/.");
SETTING(cluster_lease_seconds, .name = "cluster-lease-seconds", .type = SETTING_INT, .min = 1, .max = 3600,
        .initial = "3",
        .doc = "How long a node may go without reaching etcd before it counts as dead. etcd may grant more.");
SETTING(cluster_etcd_endpoints, .name = "cluster-etcd-endpoints", .type = SETTING_WORDS, .initial = "",
        .doc = "The client URLs of the etcd members that coordinate the cluster.");
SETTING(cluster_etcd_user, .name = "cluster-etcd-user", .type = SETTING_TEXT, .initial = "",
        .doc = "The user to log in to etcd as. Empty if etcd asks for none.");
SETTING(cluster_etcd_password, .name = "cluster-etcd-password", .type = SETTING_TEXT, .initial = "",
        .flags = SETTING_SECRET, .doc = "That user's password.");
SETTING(cluster_etcd_ca_cert_file, .name = "cluster-etcd-ca-cert-file", .type = SETTING_TEXT, .initial = "",
        .doc = "The authority that etcd's certificates must come from. Empty for the system's.");
SETTING(cluster_etcd_cert_file, .name = "cluster-etcd-cert-file", .type = SETTING_TEXT, .initial = "",
        .doc = "The certificate to present to etcd, if it asks for one.");
SETTING(cluster_etcd_key_file, .name = "cluster-etcd-key-file", .type = SETTING_TEXT, .initial = "",
        .doc = "That certificate's private key.");

extern struct setting setting_databases, setting_replicaof;

/* A silent member of etcd must leave time to try the others. */
enum { REQUESTS_PER_LEASE = 4 };

static bool uses_etcd(void) {
    return setting_cluster_enabled.number && setting_cluster_etcd_endpoints.text.len;
}

static struct registry open_registry(void) {
    struct registry registry;
    struct etcd_options options = {.endpoints = setting_cluster_etcd_endpoints.text.ptr,
                                   .user = setting_cluster_etcd_user.text.ptr,
                                   .password = setting_cluster_etcd_password.text.ptr,
                                   .ca_file = setting_cluster_etcd_ca_cert_file.text.ptr,
                                   .cert_file = setting_cluster_etcd_cert_file.text.ptr,
                                   .key_file = setting_cluster_etcd_key_file.text.ptr,
                                   .timeout_ms =
                                       (int)setting_cluster_lease_seconds.number * 1000 / REQUESTS_PER_LEASE};
    if (!registry_open(&registry, setting_cluster_name.text.ptr, options))
        log_and_exit("%s", registry.error.ptr);
    return registry;
}

static void prepare_alone(const struct dossier *dossier) {
    if (*dossier->cluster.text)
        log_and_exit("This node is a member of a cluster, and holds only some slots. Give it "
                     "cluster-etcd-endpoints, or delete %s.",
                     setting_cluster_config_file.text.ptr);
    directory_install_alone();
    routes_allow_writes_until(INT64_MAX);
}

static void prepare_for_etcd(const struct dossier *dossier) {
    struct buf why = {0};
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL); /* A thread may be using it while the process ends. */
    if (!libcurl_load(&why)) log_and_exit("%s", why.ptr);
    json_object_seed(0);
    struct view none;
    view_init(&none);
    directory_install(&none, &(struct stance){.standing = STANDING_UNSURE});
    routes.forward = bus_forward;
    coordinator_prepare(open_registry(), dossier);
    lease_prepare(open_registry(), setting_cluster_lease_seconds.number, coordinator_wake);
}

void cluster_prepare(void) {
    if (!setting_cluster_enabled.number) {
        if (setting_cluster_etcd_endpoints.text.len)
            log_and_exit("cluster-etcd-endpoints needs cluster-enabled yes");
        return;
    }
    if (setting_replicaof.text.len)
        log_and_exit("replicaof is not allowed in cluster mode: gyre-cluster adds replicas");
    struct buf unused = {0};
    ASSERT(setting_set(&setting_databases, STR("1"), &unused));
    routes.enabled = slot_keys_are_kept = replication_is_managed = true;
    announce_read_settings();
    struct dossier dossier = dossier_load(setting_cluster_config_file.text.ptr);
    directory.self = dossier.id;
    directory.uses_etcd = uses_etcd();
    log_notice("This cluster node's id is %s", dossier.id.text);
    uses_etcd() ? prepare_for_etcd(&dossier) : prepare_alone(&dossier);
}

void cluster_start(void) {
    if (!directory.uses_etcd) return;
    lease_start();
    coordinator_start();
}

void cluster_stop(void) {
    if (directory.uses_etcd) lease_give_up();
}
