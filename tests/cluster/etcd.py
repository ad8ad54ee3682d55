"""An etcd of the test's own."""
import base64
import contextlib
import json
import shutil
import subprocess
import tempfile
import urllib.request
from pathlib import Path

from support.client import eventually
from support.server import reserve_port
from support.tls import authority


def coded(text):
    return base64.b64encode(text.encode()).decode()


class Member:
    def __init__(self, name, directory, host, tls):
        self.name, self.directory, self.tls = name, directory, tls
        self.holders = [reserve_port(), reserve_port()]
        client_port, peer_port = (holder.getsockname()[1] for holder in self.holders)
        self.url = f"{'https' if tls else 'http'}://{host}:{client_port}"
        self.peer_url = f"http://127.0.0.1:{peer_port}"
        self.process = None

    def start(self, members):
        argv = ["setpriv", "--pdeathsig", "KILL", "etcd", "--name", self.name, "--data-dir", self.directory / self.name,
                "--listen-client-urls", self.url, "--advertise-client-urls", self.url,
                "--listen-peer-urls", self.peer_url, "--initial-advertise-peer-urls", self.peer_url,
                "--initial-cluster", ",".join(f"{member.name}={member.peer_url}" for member in members),
                "--bcrypt-cost", "4"]
        if self.tls:
            certificate, key = authority().issue("server")
            argv += ["--cert-file", certificate, "--key-file", key]
        if self.tls == "mutual":
            argv += ["--client-cert-auth", "--trusted-ca-file", authority().own.certificate]
        with open(self.directory / f"{self.name}.log", "ab") as log:
            self.process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = None

    def call(self, method, **request):
        handler = urllib.request.HTTPSHandler(context=authority().client_context() if self.tls else None)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), handler)
        with opener.open(f"{self.url}/v3/{method}", json.dumps(request).encode(), timeout=20) as reply:
            return json.load(reply)

    def leads(self):
        with contextlib.suppress(OSError):
            status = self.call("maintenance/status")
            return status.get("leader") == status["header"]["member_id"]
        return False


class Etcd:
    """`tls` is False, True or "mutual"."""

    def __init__(self, size=1, host="127.0.0.1", tls=False):
        self.directory = Path(tempfile.mkdtemp(prefix="gyre-etcd-"))
        self.members = [Member(f"member{i}", self.directory, host, tls) for i in range(size)]
        self.endpoints = ",".join(member.url for member in self.members)

    def start(self):
        for member in self.members:
            member.start(self.members)
        eventually(self.leader)

    def kill(self):
        for member in self.members:
            member.kill()

    def wipe(self):
        for member in self.members:
            shutil.rmtree(self.directory / member.name)

    def leader(self):
        return next((member for member in self.members if member.leads()), None)

    def call(self, method, **request):
        return eventually(self.leader).call(method, **request)

    def record(self, name):
        """Empty if there is none."""
        pairs = self.call("kv/range", key=coded(f"/gyre/default/{name}")).get("kvs")
        return json.loads(base64.b64decode(pairs[0]["value"])) if pairs else {}

    def layout(self):
        return self.record("layout")

    def revoke_lease_of(self, node_id):
        member = self.members[0]
        for pair in member.call("kv/range", key=coded(f"/gyre/default/nodes/{node_id}")).get("kvs", []):
            member.call("lease/revoke", ID=pair["lease"])

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        for member in self.members:
            for holder in member.holders:
                holder.close()
        shutil.rmtree(self.directory)
