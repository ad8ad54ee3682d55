import contextlib

import pytest

pytest.register_assert_rewrite("replication.group")


@pytest.fixture
def up():
    """up(server) starts it, and it lasts until the end of the test."""
    with contextlib.ExitStack() as servers:
        yield servers.enter_context
