#include "tuning/tool/nic.h"

#include <net/if.h>
#include <stdio.h>
#include <string.h>

#include "core/host/sysfs.h"
#include "tuning/tool/text.h"

enum { STACKED_MAX = 8 };

static const char *on_default_route(void) {
    char name[IF_NAMESIZE], to[33], mask[9];
    for (char *rest = text_of_file("/proc/net/route"), *line; (line = strsep(&rest, "\n"));)
        if (sscanf(line, "%15s %8s %*s %*s %*s %*s %*s %8s", name, to, mask) == 3 &&
            text_is(to, "00000000") && text_is(mask, "00000000"))
            return text("%s", name);
    for (char *rest = text_of_file("/proc/net/ipv6_route"), *line; (line = strsep(&rest, "\n"));)
        if (sscanf(line, "%32s %2s %*s %*s %*s %*s %*s %*s %*s %15s", to, mask, name) == 3 &&
            text_is(mask, "00") && !text_is(name, "lo"))
            return text("%s", name);
    return NULL;
}

static void add_card(struct nic *nic, const char *name) {
    const char *device = text("/sys/class/net/%s/device", name);
    /* A virtio device hangs below the PCI device that has the node and the interrupts. */
    if (!*text_names(device, "numa_node")) device = text("%s/..", device);
    if (nic->node < 0) nic->node = (int)sysfs_number(-1, "%s/numa_node", device);

    for (const char **queue = text_names(text("/sys/class/net/%s/queues", name), "rx-*"); *queue; queue++)
        nic->queues++;
    const char **irq = text_names(text("%s/msi_irqs", device), "*");
    if (!*irq && sysfs_number(0, "%s/irq", device))
        *VEC_PUSH(&nic->irqs) = text_of_file(text("%s/irq", device));
    for (; *irq; irq++) /* A driver may have more vectors than it uses. */
        if (*text_names(text("/proc/irq/%s", *irq), "smp_affinity_list")) *VEC_PUSH(&nic->irqs) = *irq;
}

static void add_cards_under(struct nic *nic, const char *name, int depth) {
    const char *folder = text("/sys/class/net/%s", name), **lower = text_names(folder, "lower_*");
    if (*text_names(folder, "device") || (!*lower && !depth)) add_card(nic, name);
    for (; *lower && depth < STACKED_MAX; lower++) add_cards_under(nic, *lower + strlen("lower_"), depth + 1);
}

struct nic nic_survey(const char *name) {
    if (name && (strchr(name, '/') || !*text_names(text("/sys/class/net/%s", name), "queues")))
        give_up("there is no network interface '%s'", name);
    struct nic nic = {.name = name ? name : on_default_route(), .node = -1};
    if (nic.name) add_cards_under(&nic, nic.name, 0);
    return nic;
}
