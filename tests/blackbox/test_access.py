"""Users in files, MONITOR under load, and hot keys."""
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from blackbox.test_server import refusal
from support.resp import Error, as_dict
from support.server import REDIS, Gyre

USERS = ("user ann on >secret ~app:* +@read (+set %W~log:*)\n"
         "user bob on nopass resetchannels &news +subscribe\n")
AWKWARD_RULES = ["on", "~a\"b", "~c'd", "~e\\f", "~\xe9\xa0", "%R~*", "%W~*", "~g", "(\"~h)\" \"~i\\\"\" +get)", "()"]


def write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.fixture
def acl_file(tmp_path):
    return write(tmp_path / "users.acl", USERS)


def test_the_acl_file_is_read_however_it_was_saved(acl_file):
    forms = [USERS.replace("\n", "\r\n"), USERS.replace("\n", "\r"), "\ufeff" + USERS, USERS.rstrip(),
             USERS.replace(" ", "\t"), USERS.replace(" ", "  "), "# Who is who\n\n  " + USERS]
    with Gyre("--aclfile", acl_file) as server:
        expected = server.control("ACL", "LIST")
        assert len(expected) == 3 and server.connect()("AUTH", "ann", "secret") == "OK"
        for form in forms:
            write(acl_file, form)
            assert server.control("ACL", "LOAD") == "OK"
            assert server.control("ACL", "LIST") == expected, form


def test_a_bad_acl_file_changes_nothing_and_gives_no_password_away(acl_file):
    faults = {"user eve on hunter2": ":3: Syntax error",
              "user eve on <hunter2": ":3: The password you are trying to remove",
              "user eve on (>hunter2": ":3: Unmatched parenthesis",
              "user eve on >hunter2 +gett": ":3: Error in applying operation '+gett'",
              "user eve on >hunter2\xa0-@all": ":3: put a plain space",
              "user\xa0eve on >hunter2": ":3: put a plain space",
              "user eve on\xa0>hunter2": ":3: put a plain space",
              ">hunter2": ":3 should start with user keyword",
              "user ann on >hunter2": "Duplicate user 'ann' found on line 3",
              "user eve on >hunter2\0": "holds NUL bytes"}
    with Gyre("--aclfile", acl_file) as server:
        before = server.control("ACL", "LIST")
        for line, message in faults.items():
            write(acl_file, USERS.replace("+@read", "+@all") + line)
            error = server.control("ACL", "LOAD")
            assert isinstance(error, Error) and message in error and "hunter2" not in error
        assert server.control("ACL", "LIST") == before
    write(acl_file, "user eve on hunter2")
    message = refusal(Gyre("--aclfile", acl_file))
    assert "users.acl:1: Syntax error" in message and "hunter2" not in message
    assert "opening file" in refusal(Gyre("--aclfile", acl_file.with_name("missing")))


def test_loading_closes_only_the_connections_that_lose_their_user_or_channel(acl_file):
    with Gyre("--aclfile", acl_file) as server:
        server.control("ACL", "SETUSER", "eve", "on", "nopass")
        ann, bob, eve = (server.connect() for _ in range(3))
        assert [ann("AUTH", "ann", "secret"), bob("AUTH", "bob", ""), eve("AUTH", "eve", "")] == ["OK"] * 3
        assert bob("SUBSCRIBE", "news")[2] == 1
        write(acl_file, USERS.replace("&news", "&sport").replace("app:", "web:"))
        assert server.control("ACL", "LOAD") == "OK"
        assert bob.read_to_end() == eve.read_to_end() == b""
        assert ann("STRLEN", "web:1") == 0 and ann("STRLEN", "app:1").startswith("NOPERM")


def test_saved_users_load_as_themselves(acl_file):
    with Gyre("--aclfile", acl_file) as server:
        for name in "odd", "":
            assert server.control("ACL", "SETUSER", name, *AWKWARD_RULES) == "OK"
        before = server.control("ACL", "LIST")
        assert server.control("ACL", "SAVE") == server.control("ACL", "LOAD") == "OK"
        assert server.control("ACL", "LIST") == before
        assert b"secret" not in acl_file.read_bytes()


def test_requirepass_holds_beside_an_acl_file_that_has_no_default_user(acl_file):
    with Gyre("--aclfile", acl_file, "--requirepass", "sesame") as server:
        assert server.connect().pipeline([["PING"], ["AUTH", "sesame"]]) == ["NOAUTH Authentication required.", "OK"]


def test_a_config_set_that_fails_leaves_the_default_users_passwords():
    with Gyre("--user", "default", "on", ">secret", "+@all") as server, socket.create_server(("127.0.0.1", 0)) as taken:
        admin = server.connect()
        admin("AUTH", "secret")
        before = admin("ACL", "LIST")
        assert "Unable to listen" in admin("CONFIG", "SET", "requirepass", "new", "port", taken.getsockname()[1])
        assert admin("ACL", "LIST") == before
        assert server.connect()("PING") == "NOAUTH Authentication required."


def test_config_rewrite_keeps_users_across_a_restart(tmp_path):
    included = write(tmp_path / "more.conf", "user kept on nopass\nuser changed on\nuser gone on nopass +@all\n")
    config = write(tmp_path / "gyre.conf", f"{USERS}include {included}\nacl-pubsub-default allchannels\n")
    with Gyre(config=config) as server:
        assert b"&*" in server.control("ACL", "GETUSER", "ann")
        assert server.control.pipeline([["ACL", "SETUSER", "odd", *AWKWARD_RULES], ["ACL", "DELUSER", "bob", "gone"],
                                        ["ACL", "SETUSER", "changed", "+get"], ["CONFIG", "REWRITE"]]) \
            == ["OK", 2, "OK", "OK"]
        before = server.control("ACL", "LIST")
    assert not re.search("secret|user default|user kept", config.read_text())
    with Gyre(config=config) as server:
        assert server.connect()("AUTH", "gone", "").startswith("WRONGPASS")
        server.control("ACL", "DELUSER", "gone")
        assert server.control("ACL", "LIST") == before


def test_bad_user_lines_stop_start_up(tmp_path, acl_file):
    for lines, message in {"user ann\nuser ann": ":2: Duplicate user", "user ann hunter2": ":1: Syntax error",
                           f"user ann\naclfile {acl_file}": "not in both"}.items():
        log = refusal(Gyre(config=write(tmp_path / "gyre.conf", lines)))
        assert message in log and "hunter2" not in log


def test_a_revoked_right_is_gone_for_every_thread_once_acknowledged(server):
    admin = server.control
    admin("ACL", "SETUSER", "ann", "on", "nopass", "+@all", "~n:*")
    increments = [["INCR", "n:1"], ["EVAL", "return redis.call('INCR', 'n:1')", 0]] * 9

    def work(client):
        client("AUTH", "ann", "")
        while not all(isinstance(reply, Error) for reply in client.pipeline(increments)):
            pass

    with ThreadPoolExecutor() as pool:
        workers = [pool.submit(work, server.connect()) for _ in range(4)]
        while int(admin("GET", "n:1") or 0) < 500:
            admin("ACL", "SETUSER", "ann", "~n:*")
        _, last = admin.pipeline([["ACL", "SETUSER", "ann", "resetkeys"], ["GET", "n:1"]])
        for worker in workers:
            worker.result()
    assert admin("GET", "n:1") == last


def test_monitors_see_the_order_in_which_commands_took_effect(server):
    monitors = [server.connect(), server.connect()]
    monitors[1]("HELLO", 3)
    assert [monitor("MONITOR") for monitor in monitors] == ["OK", "OK"]

    def work(client, name):
        for i in range(30):
            client.pipeline([["RPUSH", f"list{i % 3}", f"{name}.{i}"], ["MULTI"], ["RPUSH", "list0", f"{name}.m{i}"],
                             ["EXEC"], ["EVAL", "redis.call('RPUSH', 'list1', ARGV[1])", 0, f"{name}.s{i}"]])

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, [server.connect() for _ in range(4)], range(4)))
    server.control("ECHO", "done")
    seen = [[], []]
    for monitor, lines in zip(monitors, seen):
        while not (line := monitor.read()).endswith('"done"'):
            lines.append(line)
    assert seen[0] == seen[1] and len(seen[0]) == 4 * 30 * 6
    for key in "list0", "list1", "list2":
        shown = re.findall(f'"RPUSH" "{key}" "(.*)"', "\n".join(seen[0]))
        assert [value.encode() for value in shown] == server.control("LRANGE", key, 0, -1)


def test_hotkeys_finds_the_few_among_many(client):
    client("HOTKEYS", "START", "METRICS", 2, "CPU", "NET", "COUNT", 3)
    for start in range(0, 30000, 500):
        client.pipeline([["MGET", *range(start, start + 500)], *[["GET", "first"]] * 3, *[["GET", "second"]] * 2,
                         ["SUNION", "third", start]])
    ranking = as_dict(client("HOTKEYS", "GET")[0])["by-net-bytes"]
    assert ranking[::2] == [b"first", b"second", b"third"] and ranking[1] == 60 * 3 * 29


def test_redis_cli_finds_hot_keys():
    program = REDIS.with_name("redis-cli")
    if not program.exists():
        pytest.skip("needs redis-cli")
    with Gyre("--maxmemory-policy", "allkeys-lfu", "--lfu-log-factor", 0) as server:
        server.control.pipeline([["SET", i, i] for i in range(100)] + [["GET", 7]] * 50)
        report = subprocess.run([program, "-p", str(server.port), "--hotkeys"], capture_output=True, text=True,
                                timeout=60, check=True).stdout
    assert re.search(r'hot key found with counter: \d+\s+keyname: "?(\d+)', report)[1] == "7"
