import pytest

from cluster.etcd import Etcd
from cluster.rig import Cluster


@pytest.fixture
def etcd():
    with Etcd() as etcd:
        yield etcd


@pytest.fixture
def cluster(etcd):
    with Cluster(etcd) as cluster:
        yield cluster
        cluster.explain()  # pytest shows it only after a failure.


@pytest.fixture
def stalled(cluster):
    return cluster.stall_a_move()
