"""Config files, the command line, the log, and running as a service."""
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from blackbox.process import unsanitized
from blackbox.test_server import refusal
from support.client import PATIENCE_S, Client, eventually
from support.resp import as_dict
from support.server import GYRE, REDIS, ROOT, Gyre, Redis, reserve_port


def setting(client, name):
    return client("CONFIG", "GET", name)[1].decode()


def settings(client, *names):
    return [setting(client, name) for name in names]


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize("config", [REDIS.parents[1] / "etc/redis.conf", ROOT / "tuning/gyre.conf"],
                         ids=os.path.basename)
def test_shipped_files_start_it(config):
    if not config.exists():
        pytest.skip("this Redis came without a redis.conf")
    with Gyre("--pidfile", "", config=config) as server:
        assert server.control.info("server")["config_file"] == str(config.resolve())
        assert server.log().count("have no effect") == (config.name == "redis.conf")


def test_it_starts_with_every_setting_that_redis_has(tmp_path):
    with Redis() as redis:
        values = as_dict(redis.control("CONFIG", "GET", "*"))
    text = "".join(f'{name} "{value.decode()}"\n' for name, value in values.items())
    with Gyre(config=write(tmp_path / "all.conf", text)) as server:
        assert server.log().count("jemalloc-bg-thread") == 1
        assert setting(server.control, "syslog-ident") == "redis"


@pytest.mark.parametrize("line", ["rename-command FLUSHALL ''",
                                  "loadmodule x.so"])
def test_a_setting_that_must_not_be_ignored_stops_start_up(line, tmp_path):
    config = write(tmp_path / "gyre.conf", f"hz 10\n{line}\nuser default on nopass ~* &* +@all\n")
    assert f"gyre.conf:2: Gyre does not do what this '{line.split()[0]}'" in refusal(Gyre(config=config))


def test_an_option_can_take_back_what_the_file_asks(tmp_path):
    config = write(tmp_path / "gyre.conf", "cluster-enabled yes\n")
    with Gyre("--cluster-enabled", "no", config=config) as server:
        assert server.control.info("cluster")["cluster_enabled"] == "0"


@pytest.mark.parametrize("flags", [["--syslog-ident", "--a b"], ["--syslog-ident=--a b"],
                                   ["--SYSLOG-IDENT '--a b'"],
                                   ["--save", "--syslog-ident", "--a b", "--save"]])
def test_forms_of_an_option(flags):
    with Gyre(*flags) as server:
        assert setting(server.control, "syslog-ident") == "--a b"


def test_standard_input_comes_between_the_file_and_the_options(tmp_path):
    config = write(tmp_path / "gyre.conf", "timeout 101\ndatabases 1\nmaxclients 101\n")
    piped = ["bash", "-c", r'exec "$@" <<< $' + r"'databases 2\nmaxclients 102'", "bash"]
    with Gyre("--maxclients", 103, "-", config=config, wrapper=piped) as server:
        assert settings(server.control, "timeout", "databases", "maxclients") == ["101", "2", "103"]


def test_includes(tmp_path):
    write(tmp_path / "conf.d/2.conf", "databases 2\n")
    write(tmp_path / "conf.d/1.conf", "databases 1\ntimeout 100\n")
    config = write(tmp_path / "gyre.conf", f"dir {tmp_path}\ninclude conf.d/*.conf\ninclude none/*.conf\n")
    with Gyre(config=config) as server:
        assert settings(server.control, "databases", "timeout") == ["2", "100"]
    assert "include itself" in refusal(Gyre(config=write(config, f"include {config}\n")))
    assert "gyre.conf:1: cannot read none.conf" in refusal(Gyre(config=write(config, "include none.conf\n")))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf_16_is_named_as_the_cause(encoding, tmp_path):
    (tmp_path / "gyre.conf").write_text("timeout 5\n", encoding=encoding)
    assert "UTF-16" in refusal(Gyre(config=tmp_path / "gyre.conf"))


def test_a_rewritten_file_restores_the_settings(tmp_path):
    included = write(tmp_path / "more.conf", "timeout 200\ndatabases 3\n")
    real = write(tmp_path / "real.conf",
                 f"# Mine.\nPROTO-MAX-BULK-LEN 2mb\ntimeout 100\ninclude {included}\n")
    real.chmod(0o640)
    config = tmp_path / "link.conf"
    config.symlink_to(real)
    password = b'a "b"\nport 1\\\xff\x00z'
    with Gyre(config=config) as server:
        assert server.control("CONFIG", "SET", "timeout", 100, "requirepass", password) == "OK"
        assert server.control("CONFIG", "REWRITE") == "OK"
        first = real.read_bytes()
        assert server.control("CONFIG", "REWRITE") == "OK"
    assert real.read_bytes() == first and first.startswith(b"# Mine.\nPROTO-MAX-BULK-LEN 2mb\ninclude ")
    assert b"databases" not in first and config.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert len(list(tmp_path.iterdir())) == 3
    with Gyre(config=config) as server:
        assert server.control("AUTH", password) == "OK"
        assert settings(server.control, "timeout", "databases") == ["100", "3"]


def test_a_rewrite_that_fails_says_why(tmp_path):
    config = write(tmp_path / "etc/gyre.conf", "")
    with Gyre(config=config) as server:
        config.parent.rename(tmp_path / "moved")
        assert server.control("CONFIG", "REWRITE") == "ERR Rewriting config file: No such file or directory"


def test_a_change_that_cannot_be_applied_is_rolled_back(tmp_path):
    with Gyre("--enable-protected-configs", "local") as server:
        client, cwd = server.control, Path(f"/proc/{server.process.pid}/cwd")
        error = client("CONFIG", "SET", "timeout", 100, "dir", tmp_path / "none")
        assert error.endswith("No such file or directory")
        assert settings(client, "timeout", "dir") == ["0", str(server.directory.resolve())]
        assert client("CONFIG", "SET", "dir", f"{tmp_path}/.") == "OK"
        assert setting(client, "dir") == str(cwd.resolve()) == str(tmp_path.resolve())


def test_the_log_has_one_line_per_message_and_can_be_rotated(tmp_path):
    config, log = write(tmp_path / "two\nlines.conf", ""), tmp_path / "gyre.log"
    with Gyre("--logfile", log, config=config) as server:
        eventually(lambda: "Ready to accept" in log.read_text())
        log.rename(tmp_path / "old.log")
        assert server.control.pipeline([["CONFIG", "REWRITE"], ["CONFIG", "SET", "loglevel", "warning"],
                                        ["CONFIG", "REWRITE"]]) == ["OK"] * 3
        prefix = rf"{server.process.pid}:M \d\d \w+ \d+ [\d:]{{8}}\.\d{{3}} \* "
        assert re.fullmatch(prefix + r"Rewrote .*two\\x0alines.conf\n", log.read_text())
        assert server.log() == ""


def test_a_missing_directory_or_log_stops_start_up(tmp_path):
    assert "Cannot enter dir" in refusal(Gyre("--dir", tmp_path / "none"))
    assert "Cannot open logfile" in refusal(Gyre("--logfile", tmp_path / "none/log"))


def test_a_daemon_is_ready_when_its_command_returns(tmp_path):
    pidfile = tmp_path / "gyre.pid"
    with reserve_port() as holder:
        host, port = holder.getsockname()
        argv = [GYRE, "--bind", host, "--port", str(port), "--dir", tmp_path,
                "--daemonize", "yes", "--pidfile", pidfile.name]
        subprocess.run(argv, capture_output=True, timeout=PATIENCE_S, check=True)
        pid = int(pidfile.read_text())
        try:
            with Client((host, port)) as client:
                assert client.info("server")["process_id"] == str(pid)
            second = subprocess.run(argv, capture_output=True, timeout=PATIENCE_S)
            assert second.returncode == 1 and int(pidfile.read_text()) == pid
        finally:
            os.kill(pid, signal.SIGTERM)
    eventually(lambda: not pidfile.exists())


def test_systemd_hears_of_readiness_and_stopping(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(PATIENCE_S)
        server = Gyre("--supervised", "auto", "--daemonize", "yes")
        server.environment["NOTIFY_SOCKET"] = manager.getsockname()
        with server:
            assert b"READY=1" in manager.recv(1000)
            assert server.control.info("server")["process_supervised"] == "systemd"
        assert manager.recv(1000) == b"STOPPING=1"


@unsanitized
def test_a_crash_logs_a_stack_trace():
    with Gyre(wrapper=["prlimit", "--core=0"]) as server:
        process, server.process = server.process, None
        process.send_signal(signal.SIGSEGV)
        assert process.wait(PATIENCE_S) == -signal.SIGSEGV
        assert re.search(r"crashed with SIGSEGV.*gyre-server\(\+0x", server.log(), re.DOTALL)


def test_info_has_what_client_libraries_read():
    with Gyre() as server:
        client = server.control
        info = client.info()
        assert info.items() >= {"redis_version": "8.8.0", "loading": "0", "role": "master",
                                "uptime_in_days": "0", "maxmemory_policy": "noeviction",
                                "cluster_enabled": "0"}.items()
        assert re.fullmatch(r"\d+\.\d\d[KM]", info["used_memory_human"])
        assert re.fullmatch("[0-9a-f]{40}", info["run_id"])
        assert not any(name.startswith("cmdstat_") for name in info)
        client.pipeline([["SETRANGE", "k", 50 << 20, "x"], ["INFO"], ["FLUSHALL", "SYNC"]])
        eventually(lambda: int(client.info("memory")["used_memory"]) < 50 << 20)
        assert int(client.info("memory")["used_memory_peak"]) > 50 << 20


def test_redis_cli_shows_help_and_every_container_lists_its_subcommands():
    with Gyre("--cluster-enabled", "yes") as server:
        cli = [REDIS.with_name("redis-cli"), "-p", str(server.port)]
        text = subprocess.check_output([*cli, "help", "@string"], text=True)
        assert "key value [key value ...]" in text
        names = [name.decode().upper().split("|") for name in server.control("COMMAND", "LIST")]
        for container in (name[0] for name in names if name[1:] == ["HELP"]):
            listed = [line.split()[0] for line in server.control(container, "HELP")[1::2]]
            assert listed == [name[1] for name in names if name[0] == container and name[1:]]
