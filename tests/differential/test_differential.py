import pytest

from differential.campaign import Campaign, compare_declarations
from support.server import Gyre, redis_is_current

CALLS_PER_COMMAND = 100


@pytest.fixture(autouse=True)
def current_redis():
    if not redis_is_current():
        pytest.skip("needs Redis 8.8: older ones spell numbers and errors otherwise")


@pytest.mark.parametrize("shards", [1, 4])
def test_replies_keyspace_and_journal_match_redis(shards, seed, effort):
    with Campaign(Gyre(shards=shards)) as campaign:
        count = int(CALLS_PER_COMMAND * len(campaign.commands) * effort)
        problems = list(campaign.run(seed + shards * 10**6, count))
        assert not problems, "\n\n".join(problems)


def test_keyspace_events_and_invalidations_match_redis(seed, effort):
    with Campaign(Gyre(shards=4), replay=False, events=True) as campaign:
        count = int(CALLS_PER_COMMAND * len(campaign.commands) * effort)
        problems = list(campaign.run(seed, count))
        assert not problems, "\n\n".join(problems)


def test_redis_has_every_command_under_test():
    with Campaign(Gyre(), replay=False) as campaign:
        assert not campaign.skipped


def test_command_info_matches_redis():
    with Campaign(Gyre(), replay=False) as campaign:
        problems = compare_declarations(campaign.ours, campaign.theirs)
    assert not problems, "\n".join(problems)
