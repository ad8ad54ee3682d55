"""TLS: records, handshakes, certificates, and changing them and the ports while serving."""
import contextlib
import random
import shutil
import socket
import ssl
import subprocess

import pytest

from blackbox.process import MB, await_quiet, descriptors, memory, unsanitized
from support.client import PATIENCE_S, Client, eventually
from support.programs import output_of
from support.server import GYRE, Gyre, Redis, reserve_port
from support.tls import Authority, authority

RELOAD_FAILED = "Unable to update TLS configuration. Check server logs."


@pytest.fixture
def server(launch):
    return launch(tls=True)


@pytest.fixture
def one(request):
    """For what depends on neither shards nor the back end."""
    with Redis(tls=True) if request.config.getoption("redis") else Gyre(shards=2, tls=True) as server:
        yield server


def serves(server, context=None, **options):
    try:
        return server.connect_tls(context, **options)("PING") == "PONG"
    except (OSError, EOFError):
        return False


def name_of(client):
    return client.socket.getpeercert()["subject"][0][0][1]


def limited_to(version, name="client"):
    context = authority().client_context(name)
    context.minimum_version = context.maximum_version = version
    return context


class Records:
    """A client that decides for itself when, and in what pieces, its records are sent."""

    def __init__(self, server):
        self.socket = server.connect(("127.0.0.1", server.tls_port)).socket
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        context = authority().client_context()
        context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        self.tls = context.wrap_bio(self.incoming, self.outgoing, False, "127.0.0.1")
        self.retry(self.tls.do_handshake)  # Its last flight is still unsent.

    def retry(self, action):
        while True:
            with contextlib.suppress(ssl.SSLWantReadError):
                return action()
            if self.outgoing.pending:
                self.socket.sendall(self.outgoing.read())
            received = self.socket.recv(MB)
            self.incoming.write(received) if received else self.incoming.write_eof()

    def sealed(self, plain):
        self.tls.write(plain)
        return self.outgoing.read()

    def read_to_end(self):
        """Fails unless the server ends with TLS's own notice."""
        pieces = []
        with contextlib.suppress(ssl.SSLZeroReturnError):
            while piece := self.retry(lambda: self.tls.read(MB)):
                pieces.append(piece)
        return b"".join(pieces)


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=["1.2", "1.3"])
def test_values_of_every_size_come_back(server, version):
    client, draw = server.connect_tls(limited_to(version)), random.Random(1)
    sizes = [0, 1, 1500, *range(16370, 16390, 3), 40000, 131072, 5 * MB]
    values = {f"k{size}": draw.randbytes(size) for size in sizes}
    assert client.pipeline(("SET", *pair) for pair in values.items()) == ["OK"] * len(values)
    assert server.control("MGET", *values) == list(values.values())
    assert [client("GET", key) for key in values] == list(values.values())
    keys = draw.choices(list(values)[:-1], k=400)
    assert client("MGET", *keys) == [values[key] for key in keys]


def test_a_whole_pipeline_may_be_written_before_reading(server):
    client, value = server.connect_tls(), bytes(1000)
    assert client.pipeline([("ECHO", value)] * 12000) == [value] * 12000


def test_records_may_arrive_in_any_pieces(server):
    client = Records(server)
    records = client.sealed(b"SET k v\r\nGET") + client.sealed(b" k\r\nQUIT\r\n")
    for at in range(len(records)):
        client.socket.sendall(records[at:at + 1])
        server.control("PING")
    assert client.read_to_end() == b"+OK\r\n$1\r\nv\r\n+OK\r\n"


@pytest.mark.gyre_only
@pytest.mark.parametrize("how", ["notice", "shutdown", "both"])
def test_a_client_that_half_closes_gets_every_reply(server, how):
    value = bytes(2 * MB)
    server.control("SET", "k", value)
    client = Records(server)
    client.socket.sendall(client.sealed(b"GET k\r\n" * 4 + b"SET cut sho"))
    if how != "shutdown":
        with contextlib.suppress(ssl.SSLWantReadError):
            client.tls.unwrap()
        client.socket.sendall(client.outgoing.read())
    if how != "notice":
        client.socket.shutdown(socket.SHUT_WR)
    assert client.read_to_end() == b"$%d\r\n%s\r\n" % (len(value), value) * 4
    assert server.control("EXISTS", "cut") == 0


def test_a_damaged_record_ends_the_connection_and_runs_nothing(server):
    client = Records(server)
    records = bytearray(client.sealed(b"SET k v\r\n"))
    records[-1] ^= 1
    client.socket.sendall(records)
    with pytest.raises(OSError):
        client.read_to_end()
    assert server.control("EXISTS", "k") == 0
    assert serves(server)


def test_waiters_and_subscribers_are_served_and_their_hang_ups_noticed(server):
    gone, waiter, subscriber = (server.connect_tls() for _ in range(3))
    gone.send("BLPOP", "q", 0)
    eventually(lambda: server.control.info("clients")["blocked_clients"] == "1")
    gone.close()
    eventually(lambda: server.control.info("clients")["blocked_clients"] == "0")
    waiter.send("BLPOP", "q", 0)
    subscriber("SUBSCRIBE", "news")
    server.control.pipeline([("RPUSH", "q", "x"), ("PUBLISH", "news", "y")])
    assert waiter.read() == [b"q", b"x"]
    assert subscriber.read() == [b"message", b"news", b"y"]


def test_a_subscriber_that_does_not_read_passes_its_output_limit(server):
    assert server.control("CONFIG", "SET", "client-output-buffer-limit", "pubsub 1mb 0 0") == "OK"
    server.connect_tls()("SUBSCRIBE", "news")
    eventually(lambda: server.control("PUBLISH", "news", bytes(MB // 2)) == 0)


@unsanitized
@pytest.mark.gyre_only
def test_unread_replies_are_not_all_encrypted(one):
    one.control("SET", "k", bytes(4 * MB))
    client = one.connect_tls()
    before = memory(one)
    client.write(b"GET k\r\n" * 1000)
    await_quiet(one)
    assert memory(one) - before < 8 * MB
    assert client.read() == bytes(4 * MB)


@unsanitized
@pytest.mark.gyre_only
def test_idle_connections_and_strangers_stay_small(one):
    context = authority().client_context()
    assert all(serves(one, context) for _ in range(20))
    before = memory(one)
    assert all(serves(one, context) for _ in range(300))
    assert (memory(one) - before) / 300 < 40 << 10
    before = memory(one)
    for _ in range(300):
        one.connect(("127.0.0.1", one.tls_port))
    assert serves(one, context)
    assert (memory(one) - before) / 300 < 4 << 10


@pytest.mark.gyre_only
def test_stalled_handshakes_make_way(one):
    assert all(serves(one) for _ in range(4))
    before = descriptors(one)
    stalled = [one.connect(("127.0.0.1", one.tls_port)) for _ in range(600)]
    for client in stalled:
        client.write(b"\x16")
    assert serves(one)
    eventually(lambda: "it took too long" in one.log())
    for client in stalled:
        client.close()
    eventually(lambda: descriptors(one) <= before + 1)


def test_plain_text_on_the_tls_port_runs_nothing(one):
    client = one.connect(("127.0.0.1", one.tls_port))
    client.send("SET", "k", "v")
    assert b"OK" not in client.read_to_end()
    assert one.control("EXISTS", "k") == 0


@pytest.mark.gyre_only
def test_a_client_beyond_maxclients_is_told_so(one):
    assert one.control("CONFIG", "SET", "maxclients", 1) == "OK"
    assert one.connect_tls().read() == "ERR max number of clients reached"


def test_a_change_of_keys_is_followed(one):
    certificate, key = authority().issue("client")
    with subprocess.Popen(["timeout", str(PATIENCE_S), "openssl", "s_client", "-tls1_3", "-connect",
                           f"127.0.0.1:{one.tls_port}", "-cert", certificate, "-key", key], bufsize=0,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as client:
        for line, answer in [(b"K\n", b"KEYUPDATE"), (b"incr n\n", b":1\r"), (b"incr n\n", b":2\r")]:
            client.stdin.write(line)
            assert any(answer in printed for printed in client.stdout)


def test_client_certificates_are_required_as_configured(one):
    foreign = authority().client_context(None)
    foreign.load_cert_chain(*Authority("Another authority").issue("client"))
    clients = [authority().client_context(), authority().client_context(None), foreign]
    for mode, expected in [("yes", [True, False, False]), ("optional", [True, True, False]), ("no", [True] * 3)]:
        assert one.control("CONFIG", "SET", "tls-auth-clients", mode) == "OK"
        assert [serves(one, context) for context in clients] == expected, mode


def test_a_certificate_may_name_the_user(one):
    def user_of(name):
        return one.connect_tls(authority().client_context(name))("ACL", "WHOAMI")

    assert one.control("ACL", "SETUSER", "client", "on", ">secret", "+@all") == "OK"
    assert one.control("ACL", "SETUSER", "first", "off", "+@all") == "OK"
    assert user_of("client") == b"default"
    assert one.control("CONFIG", "SET", "tls-auth-clients-user", "cn", "tls-auth-clients", "optional") == "OK"
    assert [user_of(name) for name in ["client", "first", "second", None]] == [b"client", *[b"default"] * 3]
    assert one.control.info("everything")["acl_access_denied_tls_cert"] == "2"
    entry = one.control("ACL", "LOG", 1)[0]
    assert entry[2:10] == [b"reason", b"tls-cert", b"context", b"toplevel", b"object", b"", b"username", b"second"]
    assert one.control("CONFIG", "SET", "requirepass", "secret") == "OK"
    assert user_of("client") == b"client"
    assert user_of("second").startswith("NOAUTH")


@pytest.mark.gyre_only
@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=["1.2", "1.3"])
def test_sessions_resume_only_as_configured(one, version):
    context = limited_to(version, None)

    def resumes_after(*change):
        assert one.control("CONFIG", "SET", "tls-auth-clients", "no") == "OK"
        assert serves(one, context)
        session = one.clients[-1].socket.session
        assert one.control("CONFIG", "SET", *change) == "OK"
        return serves(one, context, session=session) and one.clients[-1].socket.session_reused

    assert resumes_after("tls-auth-clients", "no")
    assert not resumes_after("tls-auth-clients", "yes")
    assert not resumes_after("tls-session-caching", "no")
    assert not resumes_after("tls-auth-clients", "no")


def test_protocols_and_ciphers_follow_the_settings(one):
    old, new = limited_to(ssl.TLSVersion.TLSv1_2), limited_to(ssl.TLSVersion.TLSv1_3)
    assert one.control("CONFIG", "SET", "tls-protocols", "TLSv1.3",
                       "tls-ciphersuites", "TLS_CHACHA20_POLY1305_SHA256") == "OK"
    assert not serves(one, old)
    assert one.connect_tls(new).socket.cipher()[0] == "TLS_CHACHA20_POLY1305_SHA256"

    weaker, stronger = "ECDHE-ECDSA-AES128-SHA256", "ECDHE-ECDSA-AES256-GCM-SHA384"
    assert one.control("CONFIG", "SET", "tls-protocols", "tlsv1.2", "tls-ciphers", f"{weaker}:{stronger}") == "OK"
    assert not serves(one, new)
    for preferred, expected in [("no", stronger), ("yes", weaker)]:
        assert one.control("CONFIG", "SET", "tls-prefer-server-ciphers", preferred) == "OK"
        client = one.connect_tls(old)
        assert client.socket.cipher()[0] == expected
        assert client("ECHO", bytes(200000)) == bytes(200000)


def test_setting_the_same_name_reads_the_file_again(one):
    files = one.directory / "certificate", one.directory / "key"
    clients = []
    for name in "first", "second":
        for source, target in zip(authority().issue(name), files):
            shutil.copy(source, target)
        assert one.control("CONFIG", "SET", "tls-cert-file", files[0], "tls-key-file", files[1]) == "OK"
        clients.append(one.connect_tls())
    files[0].write_text("damaged")
    assert RELOAD_FAILED in one.control("CONFIG", "SET", "tls-cert-file", files[0])
    clients.append(one.connect_tls())
    assert [(name_of(client), client("PING")) for client in clients] == [
        ("first", "PONG"), ("second", "PONG"), ("second", "PONG")]


def test_a_failed_reload_changes_nothing(one):
    before = one.control("CONFIG", "GET", "tls-*")
    for name, value in [("tls-cert-file", "absent"), ("tls-cert-file", ""), ("tls-ca-cert-file", ""),
                        ("tls-key-file", authority().issue("client").key), ("tls-ca-cert-file", "absent"),
                        ("tls-protocols", "SSLv3"), ("tls-ciphers", "none"), ("tls-ciphersuites", "none"),
                        ("tls-dh-params-file", authority().own.certificate)]:
        assert one.control("CONFIG", "SET", name, value) == (
            f"ERR CONFIG SET failed (possibly related to argument '{name}') - {RELOAD_FAILED}")
        assert one.control("CONFIG", "GET", "tls-*") == before
        assert serves(one)


def test_an_encrypted_key_and_a_directory_of_authorities(one):
    certificate, key = authority().issue("locked", password="sesame")
    shutil.copy(authority().own.certificate, one.directory)
    output_of("openssl", "rehash", one.directory)
    change = ["CONFIG", "SET", "tls-cert-file", certificate, "tls-key-file", key, "tls-ca-cert-file", "",
              "tls-ca-cert-dir", one.directory]
    assert RELOAD_FAILED in one.control(*change)
    assert one.control(*change, "tls-key-file-pass", "sesame") == "OK"
    assert serves(one) and name_of(one.clients[-1]) == "locked"
    assert "sesame" not in one.log()


def test_ports_and_addresses_change_while_serving(server):
    client, old_tls_port = server.connect_tls(), server.tls_port
    with reserve_port() as free, socket.create_server(("127.0.0.1", 0)) as taken:
        for name in "port", "tls-port":
            assert "Unable to listen on this port" in client("CONFIG", "SET", name, taken.getsockname()[1])
        assert "Failed to bind" in client("CONFIG", "SET", "bind", "127.0.0.1 127.0.0.1")
        assert serves(server) and server.connect()("PING") == "PONG"

        server.tls_port = free.getsockname()[1]
        assert client("CONFIG", "SET", "tls-port", server.tls_port, "port", 0) == "OK"
        assert serves(server)
        assert client.info("server")["tcp_port"] == str(server.tls_port)
        for port in server.port, old_tls_port:
            with pytest.raises(ConnectionRefusedError):
                Client(("127.0.0.1", port))

        assert client("CONFIG", "SET", "port", server.port, "bind", "127.0.0.2") == "OK"
        assert server.connect(("127.0.0.2", server.port))("PING") == "PONG"
        assert not serves(server)
        assert client("CONFIG", "SET", "bind", "127.0.0.1") == "OK"
        assert serves(server)


def test_tls_can_be_turned_on_while_serving():
    with Gyre(shards=1) as server, reserve_port() as free:
        server.tls_port = free.getsockname()[1]
        assert RELOAD_FAILED in server.control("CONFIG", "SET", "tls-port", server.tls_port)
        files = [str(word).removeprefix("--") for word in authority().server_flags()]
        assert server.control("CONFIG", "SET", "tls-port", server.tls_port, *files) == "OK"
        assert serves(server)


def test_a_server_without_its_certificate_does_not_start(tmp_path):
    with reserve_port() as free:
        assert "TLS needs a tls-cert-file" in output_of(
            GYRE, "--port", 0, "--bind", "127.0.0.1", "--tls-port", free.getsockname()[1], cwd=tmp_path, status=1)
