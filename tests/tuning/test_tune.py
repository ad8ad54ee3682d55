"""gyre-tune. Every run has a made-up host as its root, but for one that only reads."""
import re
import subprocess

import pytest

from support.server import GYRE, ROOT, Gyre
from tuning import hosts
from tuning.hosts import CLOCKS, CPU, THP

RECORD = "run/gyre-tune/undo"
SWAPPINESS = "proc/sys/vm/swappiness"


@pytest.fixture
def desktop(tmp_path):
    return hosts.desktop(tmp_path / "a host")


@pytest.fixture
def big(tmp_path):
    return hosts.two_sockets(tmp_path / "host")


def governors(cpus):
    return {f"{CPU}/cpu{cpu}/cpufreq/scaling_governor": "performance" for cpu in cpus}


def interrupts(fixes):
    return {int(path.split("/")[2]): int(cpu) for path, cpu in fixes.items() if path.startswith("proc/irq")}


def test_the_desktop(desktop):
    report = desktop.tune()
    for fact in ["i3-4160", "0-3: 2 cores, 4 threads", "enp3s0: 1 queue, 1 interrupt\n", "with io_uring",
                 "sda: SSD, scheduler bfq", "8.0 GB, swap 1.0 GB", "The scheduler of sda is bfq"]:
        assert fact in report
    median, worst = map(float, re.search(r"sync +([\d.]+) ms, at worst ([\d.]+) ms", report).groups())
    assert median <= worst
    assert desktop.config().items() >= {"server-cpulist": "0-2", "bio-cpulist": "3", "maxmemory": "6553mb",
                                        "appendonly": "yes"}.items()
    assert desktop.fixes() == {**governors(range(4)), f"{THP}/enabled": "madvise", SWAPPINESS: "1",
                               "proc/irq/27/smp_affinity_list": "3",
                               "sys/block/sda/queue/scheduler": "mq-deadline"}


def test_two_sockets(big):
    report = big.tune()
    for fact in ["32 cores, 64 threads", "CPUs 16-31,48-63, 128.0 GB", "16 queues, 16 interrupts, node 1",
                 "on xfs", "irqbalance is running"]:
        assert fact in report
    assert big.config().items() >= {"server-cpulist": "0-27,32-59", "bio-cpulist": "28-31,60-63"}.items()
    spare = [28, 29, 30, 31, 60, 61, 62, 63]
    assert big.fixes() == {**governors(range(64)), f"{THP}/enabled": "madvise",
                           "proc/sys/kernel/numa_balancing": "0",
                           **{f"proc/irq/{92 + i}/smp_affinity_list": str(spare[i % 8]) for i in range(16)},
                           **{f"sys/block/nvme{i}n1/queue/scheduler": "none" for i in range(2)}}


def test_a_server_on_one_node(big):
    assert big.config("--node", 0).items() >= {"server-cpulist": "0-13,32-45", "bio-cpulist": "14-15,46-47",
                                               "maxmemory": "104857mb"}.items()
    assert "ens5f0 is on node 1, not 0" in big.tune("--node", 0)
    assert interrupts(big.fixes("--node", 0)) == {}
    assert interrupts(big.fixes("--node", 0, "--nic", "eno1")) == {40: 14, 41: 15, 42: 46, 43: 47}


def test_shards_take_whole_cores_first_and_one_node_before_the_next(tmp_path):
    host = hosts.two_sockets(tmp_path, adjacent_siblings=True)
    host.write({"proc/self/status": "Cpus_allowed_list:\t0-3,32-36",
                "sys/devices/system/node/node0/cpulist": "32-63", "sys/devices/system/node/node1/cpulist": "0-31"})
    assert "8, on CPUs 32,34,36,0,2,33,35,1\n" in host.tune()


def test_the_guide_shows_what_it_prints(desktop, big):
    guide = (ROOT / "docs/tuning.md").read_text()
    for config in desktop.config(), big.config():
        names = "server-cpulist", "bio-cpulist", "maxmemory", "appendfsync"
        assert "".join(f"{name} {config[name]}\n" for name in names) in guide


def test_a_container_gets_a_count_of_shards_and_no_pinning(big):
    big.write({"proc/self/cgroup": "0::/pods/one", "sys/fs/cgroup/pods/cpu.max": "300000 100000",
               "sys/fs/cgroup/pods/one/cpu.max": "max 100000", "sys/fs/cgroup/pods/one/memory.max": 1000 << 20})
    config = big.config()
    assert (config["shards"], config["maxmemory"]) == ("3", "800mb")
    assert "server-cpulist" not in config and "bio-cpulist" not in config


def test_a_bond_stands_for_its_cards(big):
    big.write({"sys/class/net/bond0/queues/rx-0/timeout": 0})
    for card in "ens5f0", "eno1":
        big.link(f"sys/class/net/bond0/lower_{card}", f"sys/class/net/{card}")
    big.route("bond0")
    assert set(interrupts(big.fixes())) == {*range(40, 44), *range(92, 108)}


def test_a_mount_point_with_a_space_on_btrfs(big):
    big.write({"dev/sda1": "", "my data/file": ""})
    big.mounts(("9:0", "/", "xfs /dev/md0 rw"), ("0:33", r"/my\040data", "btrfs /dev/sda1 rw,nobarrier"))
    report = big.tune("--dir", "/my data")
    assert "sda: SSD" in report and "nvme" not in report and "/my data is mounted without barriers" in report


def test_a_line_break_in_a_name_adds_no_command(desktop):
    fixes = desktop.fixes()
    desktop.write({"two\nlines/file": ""})
    desktop.mounts(("8:2", r"/two\012lines", "ext4 /dev/sda2 rw,nobarrier"))
    assert desktop.fixes("--dir", "/two\nlines") == fixes


@pytest.mark.parametrize("files, complaint", [
    ({"proc/sys/kernel/osrelease": "5.15.0-91-generic"}, "Linux 5.15.0-91-generic is older than 6.1"),
    ({"proc/sys/kernel/osrelease": "6.12.1", "proc/sys/kernel/io_uring_disabled": 2}, "io_uring_disabled is 2"),
    ({"proc/sys/net/core/somaxconn": 128}, "echo 4096 > /proc/sys/net/core/somaxconn"),
    ({"proc/sys/vm/nr_hugepages": 512}, "512 huge pages are reserved"),
    ({f"{THP}/defrag": "[always] defer madvise never"}, f"echo madvise > /{THP}/defrag"),
    ({f"{CLOCKS}/current_clocksource": "hpet"}, f"echo tsc > /{CLOCKS}/current_clocksource"),
    ({"sys/block/sda/queue/rotational": 1}, "sda is a spinning disk"),
    ({"proc/self/limits": "Max open files     1024     4096     files"}, "may open 4096 files"),
    ({"proc/self/limits": "Max locked memory  65536    65536    bytes"}, "may lock 65536 bytes"),
    ({"proc/self/mountinfo": "30 1 0:40 / / rw - tmpfs tmpfs rw"}, "/var/lib/gyre is in memory"),
])
def test_a_fault_is_named_only_where_it_is_present(desktop, files, complaint):
    assert complaint not in desktop.tune()
    desktop.write(files)
    assert complaint in desktop.tune()


def test_only_apply_changes_anything(desktop):
    before = desktop.files()
    for command in "report", "config", "commands", "undo":
        desktop.tune(command)
    assert desktop.files() == before


@pytest.mark.parametrize("kind", [hosts.desktop, hosts.two_sockets])
def test_apply_makes_the_printed_fixes_and_undo_takes_them_back(kind, tmp_path):
    host = kind(tmp_path)
    before, fixes = host.files(), host.fixes()
    host.tune("apply")
    assert {path: host.read(path) for path in fixes} == fixes
    assert len(host.files().items() - before.items()) == len(fixes) + len([RECORD])
    assert host.fixes() == {} and "nothing to change" in host.tune("apply")
    host.tune("undo")
    assert host.files() == before and "nothing to undo" in host.tune("undo")


def test_undo_goes_back_to_before_the_first_apply(big):
    before = big.files()
    big.tune("apply")
    big.tune("apply", "--node", 1)
    assert big.read("proc/irq/92/smp_affinity_list") == "30"
    big.tune("undo")
    assert big.files() == before


def test_undo_leaves_what_another_has_changed_since(desktop):
    desktop.tune("apply")
    desktop.write({SWAPPINESS: 10})
    assert "swappiness: left alone" in desktop.tune("undo")
    assert (desktop.read(SWAPPINESS), desktop.read(f"{THP}/enabled")) == ("10", "always")


def test_a_refused_change_is_reported_and_the_others_are_made(desktop):
    (desktop.root / "proc/irq/27/smp_affinity_list").chmod(0o444)
    before = desktop.files()
    assert "cannot set /proc/irq/27/smp_affinity_list to 3" in desktop.tune("apply", status=1)
    assert desktop.read("sys/block/sda/queue/scheduler") == "mq-deadline"
    desktop.tune("undo")
    assert desktop.files() == before


def test_nothing_is_changed_unless_it_can_be_recorded(desktop):
    desktop.write({"run/gyre-tune": "in the way"})
    before = desktop.files()
    assert "gyre-tune/undo" in desktop.tune("apply", status=1)
    assert desktop.files() == before


@pytest.mark.parametrize("line", ["/proc/sys/vm/swappiness", "/var/lib/gyre/file\t1\t2",
                                  "/sys/../var/lib/gyre/file\t1\t2"])
def test_a_damaged_record_changes_nothing(desktop, line):
    desktop.write({RECORD: f"/{SWAPPINESS}\t5\t60\n{line}", "var/lib/gyre/file": 2})
    before = desktop.files()
    assert "line 2" in desktop.tune("undo", status=1)
    assert desktop.files() == before


@pytest.mark.parametrize("arguments, complaint", [
    (["aply"], "unknown command"), ([""], "unknown command"), (["report", "more"], "unexpected argument"),
    (["--frobnicate"], "--help"), (["--node", "x"], "node's number"), (["--node", 1], "no usable CPU"),
    (["--nic", "eth9"], "no network interface"), (["--dir", "/absent"], "no directory"),
    (["--dir", "/.."], "no directory"), (["--dir", "/proc/meminfo"], "no directory"),
    (["--root", ""], "--root"),
])
def test_bad_arguments(desktop, arguments, complaint):
    assert complaint in desktop.tune(*arguments, status=1)


def test_a_root_that_is_no_host(tmp_path):
    assert "cannot find the CPUs" in hosts.Host(tmp_path).tune(status=1)


@pytest.mark.parametrize("options", [[], ["--cache"]])
def test_the_server_runs_on_the_config_for_this_host(options, tmp_path):
    text = subprocess.check_output([GYRE.with_name("gyre-tune"), "config", *options], cwd=tmp_path, text=True)
    (tmp_path / "gyre.conf").write_text(text)
    with Gyre(config=tmp_path / "gyre.conf", shards=None) as server:
        info = server.control.info()
        assert (info["aof_enabled"], info["maxmemory_policy"]) == \
            (("0", "allkeys-lfu") if options else ("1", "noeviction"))
        assert "no effect" not in server.log()
