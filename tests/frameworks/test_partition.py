from support.network import run_as_router


def test_confirmed_writes_survive_a_partition_and_the_old_primary_rejoins():
    assert not run_as_router("replication.partition")
