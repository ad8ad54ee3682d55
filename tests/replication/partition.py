"""Run as a router: three hosts, each with a server and a Sentinel. The primary's is cut off, and comes back."""
import contextlib
import itertools
import subprocess

from persistence.servers import LOG, Keeper
from replication.group import assert_equal, await_link, state
from support.client import Client, eventually
from support.network import Network
from support.programs import running
from support.server import REDIS

SENTINEL_PORT = 26379


def start_server(stack, host, *flags):
    server = Keeper(*LOG, "--bind", host.ip, "--protected-mode", "no", *flags, shards=2, wrapper=host.wrapper)
    server.address = (host.ip, server.port)
    return stack.enter_context(server)


def start_sentinel(stack, host, directory, primary):
    config = directory / "sentinel.conf"
    config.write_text(f"bind {host.ip}\nprotected-mode no\n"
                      f"sentinel monitor gyre {primary.address[0]} {primary.port} 2\n"
                      "sentinel down-after-milliseconds gyre 4000\nsentinel failover-timeout gyre 6000\n")
    stack.enter_context(running(*host.wrapper, REDIS, config, "--sentinel", cwd=directory, stdout=subprocess.DEVNULL))


def knows_everyone(host):
    with contextlib.suppress(ConnectionError), Client((host.ip, SENTINEL_PORT)) as sentinel:
        return "slaves=2,sentinels=3" in sentinel.info("sentinel")["master0"]


def main(stack):
    network = stack.enter_context(Network(3))
    old = start_server(stack, network.hosts[0])
    others = [start_server(stack, host, "--replicaof", *old.address) for host in network.hosts[1:]]
    for server in others:
        await_link(server)
    sentinels = stack.enter_context(contextlib.ExitStack())
    for host, server in zip(network.hosts, [old, *others]):
        start_sentinel(sentinels, host, server.directory, old)
    eventually(lambda: all(map(knows_everyone, network.hosts)))

    numbers, confirmed, unconfirmed = itertools.count(), set(), set()

    def write(client, patience_ms):
        number = b"%d" % next(numbers)
        added, copies = client.pipeline([["SADD", "written", number], ["WAIT", 2, patience_ms]])
        if added == 1:
            (confirmed if copies == 2 else unconfirmed).add(number)

    def promoted():
        write(writer, 20)
        with contextlib.suppress(ConnectionError, EOFError):  # Sentinel closes the clients of what it changes.
            return next((server for server in others if server.connect()("ROLE")[0] == b"master"), None)

    writer = old.connect()
    for _ in range(200):
        write(writer, 0)
    with network.partition(network.hosts[0]):
        new = eventually(promoted, within_s=90)

    def has_rejoined(server):
        with contextlib.suppress(ConnectionError, EOFError):
            vars(server).pop("control", None)
            return state(server).get("master_host") == new.address[0] and state(server)["master_link_status"] == "up"

    followers = [server for server in (old, *others) if server is not new]
    eventually(lambda: all(map(has_rejoined, followers)), within_s=90)
    sentinels.close()  # One that is late would repeat another's orders, and close the clients again.
    for server in old, *others:
        vars(server).pop("control", None)
    write(new.control, 0)
    assert_equal(new, *followers)
    kept = set(old.control("SMEMBERS", "written"))
    assert len(confirmed) == 201 and confirmed <= kept and unconfirmed and not unconfirmed & kept


with contextlib.ExitStack() as everything:
    main(everything)
