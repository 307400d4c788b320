"""Runs on a real two-node Ray cluster on loopback."""

import contextlib
import os
import signal
import threading
import time

import psutil
import pytest
from toys import SETS, toy_run

from tumorbench.errors import UserError
from tumorbench.settings.run import Compute
from tumorbench.training.job import Job
from tumorbench.training.runner import Runner


@pytest.fixture(scope="module")
def cluster():
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100_000_000}
    nodes = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    nodes.add_node(**node)
    yield nodes
    nodes.shutdown()


def busy_workers(cluster):
    raylets = [
        psutil.Process(node.all_processes["raylet"][0].process.pid) for node in cluster.list_all_nodes()
    ]
    return [
        child
        for raylet in raylets
        for child in raylet.children()
        if "ray::_work" in " ".join(child.cmdline())
    ]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_runs_overlap_survive_a_killed_worker_and_equal_serial_runs(cluster, toy, tmp_path):
    jobs = [
        Job(toy_run(model, epochs=4), seed, 0, SETS)
        for model, seed in (("vit", 0), ("hybrid", 0), ("vit", 1))
    ]
    failing = Job(toy_run("vit", optimizer="sgd", lr=1e30, clip=0), 0, 0, SETS)
    killed = []

    def kill_one_of_two():
        for _ in range(600):
            time.sleep(0.2)
            with contextlib.suppress(psutil.NoSuchProcess):
                if len(workers := busy_workers(cluster)) == 2:
                    workers[0].send_signal(signal.SIGKILL)
                    return killed.append(workers[0].pid)

    killer = threading.Thread(target=kill_one_of_two, daemon=True)
    killer.start()
    runner = Runner(toy, Compute(device="cpu", ray=cluster.address), tmp_path / "ray")
    runner.obtain(jobs[:1], lambda: [*jobs, failing])
    assert killed

    # The others were run ahead, so collecting them needs no cluster.
    ahead = Runner(toy, Compute(device="cpu", ray="127.0.0.1:1"), tmp_path / "ray").obtain(jobs)
    serial = Runner(toy, Compute(device="cpu"), tmp_path / "serial").obtain(jobs)
    assert [contents(folder) for folder in ahead] == [contents(folder) for folder in serial]
    with pytest.raises(UserError, match="diverged"):
        runner.obtain([failing])
