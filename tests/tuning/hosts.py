"""Made-up hosts: the files of /sys and /proc that gyre-tune reads, as a distribution would leave them."""
import os
import subprocess

from support.client import PATIENCE_S
from support.server import GYRE, SANITIZER_OPTIONS, SANITIZER_REPORT

CPU = "sys/devices/system/cpu"
THP = "sys/kernel/mm/transparent_hugepage"
CLOCKS = "sys/devices/system/clocksource/clocksource0"
GB_IN_KB = 1 << 20
# A file's mode then binds root too.
TUNE = [*["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0), GYRE.with_name("gyre-tune")]


class Host:
    def __init__(self, root):
        self.root = root
        for folder in "run", "var/lib/gyre":
            (root / folder).mkdir(parents=True)
        self.write({
            "proc/sys/kernel/osrelease": "6.1.0-28-amd64",
            "proc/sys/net/core/somaxconn": 4096,
            "proc/sys/vm/swappiness": 60,
            "proc/sys/vm/nr_hugepages": 0,
            "proc/sys/vm/zone_reclaim_mode": 0,
            "proc/1/comm": "systemd",
            f"{THP}/enabled": "[always] madvise never",
            f"{THP}/defrag": "always defer defer+madvise [madvise] never",
            f"{CLOCKS}/current_clocksource": "tsc",
            f"{CLOCKS}/available_clocksource": "tsc hpet acpi_pm ",
        })
        self.limits(files=524288, locked=8 << 20)

    def write(self, files):
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(f"{text}\n")

    def read(self, path):
        return (self.root / path).read_text().strip()

    def link(self, path, target):
        link = self.root / path
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(self.root / target, link.parent.resolve()))

    def limits(self, files, locked):
        self.write({"proc/self/limits": "Limit                     Soft Limit           Hard Limit\n"
                                        f"Max open files            1024                 {files}   files\n"
                                        f"Max locked memory         {locked}             {locked}  bytes"})

    def processors(self, model, nodes, cores_per_node, gb_per_node, swap_gb=0, adjacent_siblings=False):
        cores = nodes * cores_per_node
        self.all_cpus = f"0-{2 * cores - 1}"
        self.write({f"{CPU}/online": self.all_cpus, "sys/devices/system/node/online": f"0-{nodes - 1}",
                    "proc/cpuinfo": f"processor\t: 0\nmodel name\t: {model}",
                    "proc/self/status": f"Cpus_allowed:\tf\nCpus_allowed_list:\t{self.all_cpus}",
                    "proc/sys/kernel/numa_balancing": int(nodes > 1),
                    "proc/meminfo": f"MemTotal:  {nodes * gb_per_node * GB_IN_KB} kB\n"
                                    f"SwapTotal:  {swap_gb * GB_IN_KB} kB"})
        threads = [(2 * core, 2 * core + 1) if adjacent_siblings else (core, core + cores)
                   for core in range(cores)]
        for pair in threads:
            for cpu in pair:
                self.write({f"{CPU}/cpu{cpu}/topology/thread_siblings_list": "%d,%d" % pair,
                            f"{CPU}/cpu{cpu}/cpufreq/scaling_governor": "powersave",
                            f"{CPU}/cpu{cpu}/cpufreq/scaling_available_governors": "performance powersave"})
        for node in range(nodes):
            own = sorted(sum(threads[node * cores_per_node:][:cores_per_node], ()))
            self.write({f"sys/devices/system/node/node{node}/cpulist": ",".join(map(str, own)),
                        f"sys/devices/system/node/node{node}/meminfo":
                            f"Node {node} MemTotal:       {gb_per_node * GB_IN_KB} kB"})

    def nic(self, name, node, queues, irqs):
        device = f"sys/devices/pci0000:00/{name}-slot"
        self.write({f"{device}/numa_node": node})
        for queue in range(queues):
            self.write({f"{device}/net/{name}/queues/{way}-{queue}/timeout": 0 for way in ("rx", "tx")})
        for irq in irqs:
            self.write({f"{device}/msi_irqs/{irq}": "msix", f"proc/irq/{irq}/smp_affinity_list": self.all_cpus})
        self.link(f"{device}/net/{name}/device", device)
        self.link(f"sys/class/net/{name}", f"{device}/net/{name}")

    def route(self, name):
        self.write({"proc/net/route": "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\n"
                                      "docker0\t000011AC\t00000000\t0001\t0\t0\t0\t0000FFFF\n"
                                      f"{name}\t00000000\t010200C0\t0003\t0\t0\t0\t00000000"})

    def drive(self, name, partition, number, scheduler):
        device = f"sys/devices/pci0000:00/{name}-slot/{name}"
        self.write({f"{device}/queue/scheduler": scheduler, f"{device}/queue/rotational": 0,
                    f"{device}/{partition}/partition": 1})
        self.link(f"sys/block/{name}", device)
        self.link(f"sys/class/block/{partition}", f"{device}/{partition}")
        self.link(f"sys/dev/block/{number}", f"{device}/{partition}")

    def mounts(self, *mounts):
        self.write({"proc/self/mountinfo": "\n".join(
            f"{30 + i} 1 {number} / {point} rw,relatime shared:1 - {rest}"
            for i, (number, point, rest) in enumerate(mounts))})

    def files(self):
        """Each file's value. The kernel shows a choice in brackets, and takes it without."""
        texts = {str(path.relative_to(self.root)): path.read_text().strip()
                 for path in self.root.rglob("*") if path.is_file()}
        return {path: text.partition("[")[2].partition("]")[0] or text for path, text in texts.items()}

    def tune(self, *arguments, status=0):
        result = subprocess.run([*TUNE, "--root", self.root, "--dir", "/var/lib/gyre", *map(str, arguments)],
                                env={**SANITIZER_OPTIONS, **os.environ}, capture_output=True, text=True,
                                timeout=PATIENCE_S)
        assert result.returncode == status and not SANITIZER_REPORT.search(result.stderr), result.stderr
        return result.stderr if status else result.stdout

    def config(self, *arguments):
        lines = self.tune("config", *arguments).splitlines()
        return dict(line.split(" ", 1) for line in lines if line and not line.startswith("#"))

    def fixes(self, *arguments):
        lines = self.tune("commands", *arguments).splitlines()
        return {words[3][1:]: words[1] for words in map(str.split, lines) if words[0] != "#"}


def desktop(root):
    """Two cores of two threads, a NIC with one queue and a SATA SSD."""
    host = Host(root)
    host.processors("Intel(R) Core(TM) i3-4160 CPU @ 3.60GHz", 1, 2, gb_per_node=8, swap_gb=1)
    host.nic("enp3s0", node=-1, queues=1, irqs=[27])
    host.route("enp3s0")
    host.drive("sda", "sda2", "8:2", "mq-deadline kyber [bfq] none")
    host.mounts(("8:2", "/", "ext4 /dev/sda2 rw,errors=remount-ro"))
    return host


def two_sockets(root, **options):
    """The NIC is on the second node. The data is on a mirror of two NVMe drives, and the system is not."""
    host = Host(root)
    host.processors("Intel(R) Xeon(R) Gold 6326 CPU @ 2.90GHz", 2, 16, gb_per_node=128, **options)
    host.nic("eno1", node=0, queues=4, irqs=range(40, 44))
    host.nic("ens5f0", node=1, queues=16, irqs=range(92, 108))
    host.route("ens5f0")
    host.drive("sda", "sda1", "8:1", "mq-deadline [bfq] none")
    for i in range(2):
        host.drive(f"nvme{i}n1", f"nvme{i}n1p1", f"259:{i}", "[mq-deadline] none")
        host.link(f"sys/devices/virtual/block/md0/slaves/nvme{i}n1p1", f"sys/class/block/nvme{i}n1p1")
    host.link("sys/dev/block/9:0", "sys/devices/virtual/block/md0")
    host.mounts(("8:1", "/", "ext4 /dev/sda1 rw"), ("9:0", "/var/lib/gyre", "xfs /dev/md0 rw,noquota"),
                ("0:40", "/var/lib/gy", "tmpfs tmpfs rw"))
    host.write({"proc/812/comm": "irqbalance"})
    return host
