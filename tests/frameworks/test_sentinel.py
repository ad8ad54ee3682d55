"""The set-up of docs/replication.md fails over, and Sentinel-aware clients follow."""
import contextlib
import os
import signal
import subprocess
from pathlib import Path

import redis
from redis.sentinel import Sentinel

from support.client import PATIENCE_S, eventually
from support.programs import running
from support.server import GYRE, ROOT, free_ports

HERE = Path(__file__).parent


def test_clients_follow_a_failover(tmp_path):
    ports = free_ports(6)
    with running(ROOT / "docs/examples/sentinel/run", ports[0], PATIENCE_S * 1000, stdout=subprocess.PIPE,
                 env={"GYRE_SERVER": GYRE, "TMPDIR": tmp_path}) as group:
        assert group.stdout.readline().startswith("Ready")
        primary_pid = int(group.stdout.readline().split()[-1])
        sentinels = Sentinel([("127.0.0.1", port) for port in ports[3:]], socket_timeout=PATIENCE_S)
        primary = sentinels.master_for("gyre")

        def count():
            with contextlib.suppress(redis.RedisError):
                return primary.incr("python")

        with running("node", HERE / "sentinel_counter.js", *ports[3:], stdout=subprocess.PIPE) as node:
            assert int(node.stdout.readline()) == ports[0]
            assert primary.pipeline(transaction=False).incr("python").wait(2, 0).execute() == [1, 2]
            os.kill(primary_pid, signal.SIGKILL)
            for sentinel in sentinels.sentinels:  # Not before, or a stall of the machine would be a failure too.
                sentinel.sentinel_set("gyre", "down-after-milliseconds", 1000)
            assert eventually(count, within_s=90) == 2
            assert int(node.stdout.readline()) in ports[1:3]
        eventually(lambda: sentinels.slave_for("gyre").get("python") == b"2")
