import os
import time
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import psutil
import pytest
import torch
from toys import CPU, SETS, toy_run

from tumorbench.errors import UserError, refuse
from tumorbench.settings.resolve import resolve
from tumorbench.training.job import Job
from tumorbench.training.runner import Runner
from tumorbench.training.settings import Compute
from tumorbench.training.side_by_side import in_processes, share_cores
from tumorbench.training.train import train


@pytest.mark.parametrize(
    ("cores", "gigabytes", "recipe", "folds", "threads", "due"),
    [
        (2, 24, "fast", 5, "auto", (3, 1)),
        (2, 24, "fast", 4, "auto", (2, 1)),
        (2, 24, "fast", 1, "auto", (1, 2)),
        (2, 24, "fast", 5, 2, (1, 2)),
        (1, 24, "fast", 5, "auto", (1, 1)),
        (16, 64, "fast", 5, "auto", (5, 3)),
        (8, 12, "fast", 5, "auto", (2, 4)),
        (8, 16, "full", 5, "auto", (1, 8)),
    ],
)
def test_folds_share_the_cores_as_far_as_memory_allows(
    monkeypatch, cores, gigabytes, recipe, folds, threads, due
):
    monkeypatch.setattr(torch, "get_num_threads", lambda: cores)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=gigabytes * 1e9))
    assert share_cores(resolve("resnet", recipe), folds, threads) == due


def test_folds_side_by_side_get_the_weights_that_they_get_alone(toy, tmp_path, monkeypatch, capfd):
    jobs = [Job(toy_run("lesion"), fold, fold, SETS, folds=2) for fold in range(2)]
    train(replace(jobs[1], folds=1), toy, CPU, tmp_path / "work", tmp_path / "alone")
    with monkeypatch.context() as patch:
        patch.setattr(torch, "get_num_threads", lambda: 2)
        with Runner(toy, Compute(device="cpu"), tmp_path).results(train, jobs) as results:
            weights = [(folder / "weights.safetensors").read_bytes() for folder in results]
    assert weights[0] != weights[1] == (tmp_path / "alone" / "weights.safetensors").read_bytes()
    output = capfd.readouterr().out
    assert "2 folds at a time" in output and "lesion fold 1 epoch 2/2" in output


@pytest.mark.parametrize(
    ("task", "message"),
    [(partial(refuse, "It diverged", ["x"]), "It diverged"), (partial(os._exit, 9), "compute.threads")],
)
def test_one_failure_stops_the_others(task, message):
    with pytest.raises(UserError, match=message):
        in_processes([partial(time.sleep, 3600), task], 2)
