"""Run in a new network namespace, which becomes the network between two hosts, etcd and the clients.
Cuts the primary off from all but its clients, twice, and checks what they recorded."""
import contextlib
import os

from cluster.etcd import Etcd
from cluster.rig import SHORT_LEASE_S, Cluster, Node, Writer, check_one_writer_at_a_time, in_background
from support.client import eventually
from support.network import ip
from support.programs import running

# Reserved for documentation, and here they exist only in these namespaces.
CLIENTS, ETCD, HOSTS = "192.0.2.1", "192.0.2.2", ["192.0.2.11", "192.0.2.12"]
NOBODY = "02:00:00:00:00:01"


class Host:
    def __init__(self, stack, address):
        self.address = address
        holder = stack.enter_context(running("setpriv", "--pdeathsig", "KILL", "unshare", "--net", "sleep", "infinity"))
        namespace = f"/proc/{holder.pid}/ns/net"
        eventually(lambda: os.readlink(namespace) != os.readlink("/proc/self/ns/net"))
        self.enter = ["nsenter", f"--net={namespace}"]
        ip(f"link add to{holder.pid} type veth peer name wire netns {holder.pid}",
           f"link set to{holder.pid} master switch up")
        ip("link set lo up", f"address add {address}/24 dev wire", "link set wire up", inside=self.enter)

    def others(self):
        return {ETCD, *HOSTS} - {self.address}

    def cut_off(self):
        """Its packets vanish, with no error to tell it so."""
        ip(*(f"neighbour replace {other} lladdr {NOBODY} dev wire nud permanent" for other in self.others()),
           inside=self.enter)

    def reconnect(self):
        ip(*(f"neighbour delete {other} dev wire" for other in self.others()), inside=self.enter)


def depose(cluster, host, primary, replica):
    old, new = Writer(primary, "counter"), Writer(replica, "counter")
    with in_background(old, new):
        eventually(lambda: old.accepted)
        host.cut_off()
        eventually(lambda: len(new.accepted) > 50)
        assert primary("GET", "counter").isdigit(), "reads go on"
        host.reconnect()
        cluster.settle()
        refused = old.refused
        eventually(lambda: old.refused > refused + 10)
    check_one_writer_at_a_time(old, new)
    assert cluster.primaries() == [replica]


ip("link set lo up", "link add switch type bridge", f"address add {CLIENTS}/24 dev switch",
   f"address add {ETCD}/24 dev switch", "link set switch up")
with contextlib.ExitStack() as stack:
    hosts = [Host(stack, address) for address in HOSTS]
    cluster = stack.enter_context(Cluster(stack.enter_context(Etcd(host=ETCD))))
    for host in hosts:
        node = Node(cluster.etcd, "--bind", "*", "--protected-mode", "no", wrapper=host.enter, lease_s=SHORT_LEASE_S)
        node.address = (host.address, node.port)
        cluster.adopt(node)
    first, second = cluster.nodes
    cluster.tool("create", "--replicas", 1, first.name, second.name)
    depose(cluster, hosts[0], first, second)
    depose(cluster, hosts[1], second, first)
