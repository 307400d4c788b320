"""Runs on a real two-node Ray cluster on loopback."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
import torch
from studies import FRESH
from toys import SETS, toy_run

from tumorbench.errors import UserError
from tumorbench.training.job import Job
from tumorbench.training.runner import Runner
from tumorbench.training.settings import Compute
from tumorbench.training.train import train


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


def results(runner, jobs, upcoming=()):
    with runner.results(train, jobs, upcoming) as folders:
        return [{file.name: file.read_bytes() for file in folder.iterdir()} for folder in folders]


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
    results(runner, jobs[:1], [*jobs, failing])
    assert killed

    # The others were run ahead, so collecting them needs no cluster.
    ahead = results(Runner(toy, Compute(device="cpu", ray="127.0.0.1:1"), tmp_path / "ray"), jobs[1:])
    assert ahead == results(Runner(toy, Compute(device="cpu"), tmp_path / "serial"), jobs[1:])
    with pytest.raises(UserError, match="diverged"):
        results(runner, [failing])


def test_cuda_is_refused_on_a_cluster_without_it_and_auto_uses_its_cpus(cluster, toy, tmp_path):
    def runner(device):
        return Runner(toy, Compute(device=device, ray=cluster.address), tmp_path)

    jobs = [Job(toy_run("notumor"), 0, 0, SETS)]
    with pytest.raises(UserError, match=r"(?s)has no GPU.*compute\.device=cpu"):
        results(runner("cuda"), jobs)
    # Ray sees an Apple GPU in just this way.
    cluster.add_node(num_cpus=1, num_gpus=1, node_ip_address="127.0.0.1", object_store_memory=100_000_000)
    if not torch.cuda.is_available():
        with pytest.raises(UserError, match="cuda is not available"):
            results(runner("cuda"), jobs)
    assert "card.json" in results(runner("auto"), jobs)[0]


LISTENERS = """
import psutil
from tumorbench.training.cluster import connect
ray = connect("local")
ray.get(ray.remote(lambda: 1).remote())
family = [psutil.Process(), *psutil.Process().children(recursive=True)]
print("LISTEN", *{c.laddr.ip for p in family for c in p.net_connections() if c.status == psutil.CONN_LISTEN})
"""


def test_a_local_cluster_listens_on_loopback_alone():
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    output = subprocess.check_output([sys.executable, "-c", LISTENERS], env=environment, text=True)
    addresses = output.partition("LISTEN")[2].splitlines()[0].split()
    assert addresses and set(addresses) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_the_documented_launch_starts_a_cluster_that_a_study_can_join(tmp_path):
    script = (Path(__file__).parents[2] / "docs/pipeline.md").read_text()
    token, head = re.search(
        r"^(ray get-auth-token .*?)#.*(ray start --head .*?) &", script, re.M | re.S
    ).groups()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    environment |= FRESH | {"HOME": str(tmp_path), "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    subprocess.run(token, shell=True, env=environment, check=True)
    command = [*head.replace("6379", str(port)).split(), "--include-dashboard=false", "--num-cpus=1"]
    join = "from tumorbench.training.cluster import connect\n"
    join += f"print(connect('127.0.0.1:{port}').cluster_resources())"
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as node:
        try:
            assert any("Ray runtime started" in line for line in node.stdout)
            assert "'CPU': 1" in subprocess.check_output(
                [sys.executable, "-c", join], env=environment, text=True
            )
        finally:
            node.terminate()
