"""The Debian package and a fresh clone each serve an ordinary user, from outside the checkout."""
import contextlib
import os
import re
import shutil
import socket
import ssl
import subprocess
from http.client import HTTPConnection
from pathlib import Path

import pytest

from support.client import PATIENCE_S, Client, eventually
from support.programs import output_of, running
from support.server import GYRE, ROOT, io_uring_is_allowed, reserve_port

BUILD_PATIENCE_S = 900
UNITS = "lib/systemd/system"


@contextlib.contextmanager
def serving(user, folder, *argv):
    """Yields a client once the server has told its supervisor that it is ready. Ends with SIGTERM."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, reserve_port() as holder:
        address, notify, output = holder.getsockname(), folder / "notify", folder / "output"
        notify.unlink(missing_ok=True)
        manager.bind(str(notify))
        manager.setblocking(False)
        user.own(folder)
        environment = {"NOTIFY_SOCKET": notify, "HOME": user.home, "XDG_CACHE_HOME": user.home / "cache"}
        with open(output, "w") as log, running(*argv, "--port", address[1], cwd=folder, env=environment,
                                               stdout=log, stderr=log, **user.options) as process:
            def is_ready():
                assert process.poll() is None, output.read_text()[-4000:]
                with contextlib.suppress(BlockingIOError):
                    return b"READY=1" in manager.recv(1000)

            eventually(is_ready, BUILD_PATIENCE_S)
            with Client(address) as client:
                pid = client.info("server")["process_id"]
                assert re.search(r"^Uid:\s+[1-9]", Path(f"/proc/{pid}/status").read_text(), re.M)
                yield client
            process.terminate()
            assert process.wait(PATIENCE_S) == 0, output.read_text()[-4000:]


@pytest.fixture(scope="module")
def package(user):
    built = subprocess.check_output([ROOT / "packaging/build-deb", GYRE.parent, user.home], text=True)
    return Path(built.strip())


def dpkg(root, *arguments):
    """In a scratch root. The libraries that the package depends on are the host's."""
    as_root = ["unshare", "--map-root-user"] if os.geteuid() else []
    return output_of(*as_root, "dpkg", f"--root={root}", f"--log={root}/dpkg.log", "--force-depends",
                     "--force-script-chrootless", *arguments, env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})


def install(package, root):
    for folder in "var/lib/dpkg/info", "var/lib/dpkg/updates":
        (root / folder).mkdir(parents=True)
    if os.geteuid():  # Configuring gives files to a new user, which only root can do.
        dpkg(root, "--unpack", package)
        (root / "etc/gyre/main.conf.dpkg-new").rename(root / "etc/gyre/main.conf")
    else:
        dpkg(root, "--install", package)
    return root


@pytest.fixture(scope="module")
def root(package, user):
    return install(package, user.home / "root")


def test_the_package_names_every_library_that_its_programs_load(package, root):
    depends = output_of("dpkg-deb", "--field", package, "Depends")
    for library in "liburing", "libmimalloc", "libnuma", "libluajit", "libssl", "libsystemd":
        assert library in depends
    for program in (root / "usr/bin").iterdir():
        assert not re.search("RPATH|RUNPATH", output_of("readelf", "--dynamic", program))


def test_each_program_has_a_man_page_with_its_options(root):
    programs = sorted((root / "usr/bin").iterdir())
    assert [program.name for program in programs] == ["gyre-cluster", "gyre-server", "gyre-tune"]
    for program in programs:
        page = output_of("man", "--warnings", "--nh", "-M", root / "usr/share/man", program.name,
                         env={"LC_ALL": "C.UTF-8"})
        assert "warning:" not in page
        usage = output_of(program, "--help").partition("Example:")[0]
        assert [option for option in re.findall(r"--[a-z][a-z-]*", usage) if option not in page] == []


def test_systemd_accepts_the_units_and_finds_the_server_well_confined(root, tmp_path):
    for unit in (root / UNITS).iterdir():
        located = re.sub(r"(?m)^(Exec\w+=-?)", rf"\1{root}/usr/bin/", unit.read_text())
        (tmp_path / unit.name).write_text(located)
    server = tmp_path / "gyre@main.service"
    assert output_of("systemd-analyze", "verify", "--man=no", server, tmp_path / "gyre-tune.service") == ""
    assert "OK" in output_of("systemd-analyze", "security", "--offline=yes", "--threshold=20", server)


@pytest.fixture
def instance(root, user):
    """instance(name, *flags) serves as the unit would, from a copy of the sample config."""
    unit = root / UNITS / "gyre@.service"
    confine = ["/usr/bin/python3", shutil.copy(Path(__file__).with_name("confine.py"), user.home), unit]

    def start(name, *flags):
        if not (config := root / f"etc/gyre/{name}.conf").exists():
            shutil.copy(root / "usr/share/doc/gyre/examples/gyre.conf", config)
        user.own(config.parent)
        command = re.search(r"^ExecStart=(.*)", unit.read_text(), re.M)[1].replace("%i", name)
        program, *arguments = command.replace("/etc/", f"{root}/etc/").split()
        return serving(user, user.own(user.home / name), *confine, root / "usr/bin" / program, *arguments,
                       *flags)

    return start


def test_the_unit_leaves_room_for_tls_and_http(instance, user):
    key, certificate = user.home / "tls/key.pem", user.own(user.home / "tls") / "certificate.pem"
    output_of("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=gyre",
              "-keyout", key, "-out", certificate)
    trust = ssl.create_default_context(cafile=certificate)
    with reserve_port() as tls, reserve_port() as http, \
            instance("tls", "--tls-port", tls.getsockname()[1], "--tls-cert-file", certificate, "--tls-key-file",
                     key, "--tls-auth-clients", "no", "--http-port", http.getsockname()[1]):
        with trust.wrap_socket(socket.create_connection(tls.getsockname(), PATIENCE_S),
                               server_hostname="gyre") as secure:
            secure.sendall(b"PING\r\n")
            assert secure.recv(100) == b"+PONG\r\n"
        with contextlib.closing(HTTPConnection(*http.getsockname(), timeout=PATIENCE_S)) as scraper:
            scraper.request("GET", "/metrics")
            assert scraper.getresponse().status == 200


def test_two_instances_serve_as_the_unit_starts_them(instance):
    with instance("main") as main, instance("other") as other:
        assert main.info("server")["multiplexing_api"] == ("io_uring" if io_uring_is_allowed() else "epoll")
        assert main("EVAL", "for i = 1, 1000 do redis.call('INCR', 'n') end return 1", 0) == 1
        assert other("GET", "n") is None
        assert main("SAVE") == "OK"
        assert main("CONFIG", "SET", "timeout", 1234) == "OK" and main("CONFIG", "REWRITE") == "OK"
    with instance("main") as main:
        assert main("GET", "n") == b"1000"
        assert main("CONFIG", "GET", "timeout") == [b"timeout", b"1234"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to a new user")
def test_installing_makes_a_user_and_purging_keeps_the_data(package, tmp_path):
    root = install(package, tmp_path)
    uid, gid = map(int, re.search(r"^gyre:x:(\d+):(\d+):", (root / "etc/passwd").read_text(), re.M).groups())
    data, configs = (root / "var/lib/gyre").stat(), (root / "etc/gyre").stat()
    assert (data.st_uid, data.st_mode & 0o777) == (uid, 0o750)
    assert (configs.st_gid, configs.st_mode & 0o777) == (gid, 0o770)
    (root / "var/lib/gyre/dump.rdb").touch()
    dpkg(root, "--purge", "gyre")
    assert (root / "var/lib/gyre/dump.rdb").exists()
    assert not (root / "usr/bin/gyre-server").exists() and not (root / "etc/gyre/main.conf").exists()


def test_a_fresh_clone_builds_and_serves(user):
    clone = user.home / "a clone"
    output_of("git", "clone", "--quiet", ROOT.as_uri(), clone)
    data = user.own(user.home / "data")
    with serving(user, data, user.own(clone) / "run", "--bind", "127.0.0.1", "--supervised", "auto") as client:
        assert client("SET", "k", "v") == "OK" and client("GET", "k") == b"v"
    assert (data / "appendonlydir").is_dir()
    assert output_of("git", "status", "--porcelain", cwd=clone, env={"HOME": user.home}, **user.options) == ""
