import contextlib
import os
import random

import pytest

from support.server import GYRE, Gyre, Redis, io_uring_is_allowed, redis_is_current

LAYOUTS = [(1, "io_uring"), (4, "io_uring"), (1, "epoll"), (4, "epoll")]


def pytest_addoption(parser):
    parser.addoption("--redis", action="store_true", help="check the tests themselves, against Redis")
    parser.addoption("--one-layout", action="store_true", help="only four shards, on the default back end")
    parser.addoption("--effort", type=float, default=1, help="scales the length of the random tests")


def pytest_configure(config):
    if not GYRE.exists() and not config.getoption("redis"):
        raise pytest.UsageError(f"there is no {GYRE}: use tests/run, or set GYRE_SERVER")
    config.addinivalue_line("markers", "sharded: says nothing with one shard")
    config.addinivalue_line("markers", "gyre_only: Redis behaves otherwise")


def pytest_generate_tests(metafunc):
    if "layout" not in metafunc.fixturenames:
        return
    layouts = LAYOUTS
    if metafunc.config.getoption("redis") or metafunc.config.getoption("one_layout"):
        layouts = [(4, None)]
    elif metafunc.definition.get_closest_marker("sharded"):
        layouts = [layout for layout in LAYOUTS if layout[0] > 1]
    metafunc.parametrize("layout", layouts, ids=lambda layout: f"{layout[0]}-{layout[1] or 'default'}")


@pytest.fixture
def effort(request):
    return request.config.getoption("effort")


@pytest.fixture
def seed():
    """Fixed, so that a run can be repeated but for the server's own timing, unless GYRE_SEED is "random"."""
    text = os.environ.get("GYRE_SEED", "1")
    seed = random.randrange(10**9) if text == "random" else int(text)
    print("GYRE_SEED", seed)
    return seed


@pytest.fixture
def dice(request, seed):
    return random.Random(f"{seed} {request.node.name}")


@pytest.fixture
def launch(request, layout):
    """launch(*flags) starts a server that lasts until the end of the test. Runs once in each layout."""
    shards, backend = layout
    against_redis = request.config.getoption("redis")
    if against_redis and request.node.get_closest_marker("gyre_only"):
        pytest.skip("Redis behaves otherwise")
    if against_redis and not redis_is_current():
        pytest.skip("needs Redis 8.8")
    if backend == "io_uring" and not io_uring_is_allowed():
        pytest.skip("this host refuses io_uring")
    with contextlib.ExitStack() as servers:
        yield lambda *flags, **options: servers.enter_context(
            Redis(*flags, **options) if against_redis
            else Gyre(*flags, **{"shards": shards, "backend": backend, **options}))


@pytest.fixture
def server(launch):
    return launch()


@pytest.fixture
def client(server):
    return server.connect()
