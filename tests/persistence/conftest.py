import pytest

pytest.register_assert_rewrite("persistence.ledger", "persistence.servers")
