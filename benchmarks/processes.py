"""Run tumorbench and the peer as whole processes, noting when each line of their output appears."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import pandas as pd
import psutil
import torch

from tumorbench import paths
from tumorbench.models.device import half_precision
from tumorbench.scaffold import init
from tumorbench.splitting.split import Split

PEER_SCHEDULE = "--model resnet18.tv_in1k --img-size 128 -b 32 --lr 1e-3 --epochs 4"
# What every run of the peer gets, besides mixed precision: channels-last, a fused optimiser,
# grey JPEG decoding, the cheapest resampling, and one evaluation at the end.
PEER = (
    "--pretrained --num-classes 4 --train-split Training --val-split Testing --val-interval 100 "
    "--channels-last --opt adamw --opt-kwargs fused=True --weight-decay 0.05 "
    "--clip-grad 1 --warmup-epochs 1 --sched-on-updates --in-chans 1 --input-img-mode L --mean 0.449 "
    "--std 0.226 --interpolation bilinear --train-interpolation bilinear --scale 0.7 1.0 --color-jitter 0.2 "
    "--crop-pct 1.0"
)
PEER_ON = {"cpu": "--device cpu --no-prefetcher -j 1", "cuda": "--device cuda -j 14 --pin-mem"}
# What our loop does for itself on a CPU, done for the peer too; and its threads yield to its loader.
TUNING = {
    "TIMM_FUSED_ATTN": "0",
    "GOMP_SPINCOUNT": "3000",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
}


@dataclass(frozen=True)
class Log:
    lines: list[tuple[float, str]]  # each with the seconds since the start
    seconds: float
    memory: float  # the GB that the largest process held when it was stopped, apart from mapped files

    def times(self, pattern: str) -> list[float]:
        return [at for at, line in self.lines if re.search(pattern, line)]

    def stages(self) -> dict[str, float]:
        """The seconds of each DVC stage, with DVC's own work before the first as `start`."""
        found = [(at, re.match(r"Running stage '(.*)'", line)) for at, line in self.lines]
        marks = [(0.0, "start"), *((at, match[1]) for at, match in found if match), (self.seconds, "")]
        return {name: end - start for (start, name), (end, _) in pairwise(marks)}


def _held(family: list[psutil.Process]) -> float:
    sizes = [0]
    for member in family:
        with suppress(psutil.NoSuchProcess):
            memory = member.memory_info()
            sizes.append(memory.rss - memory.shared)
    return max(sizes) / 1e9


def run(command: list[str], folder: Path, until: str | None = None, **variables: str) -> Log:
    """Run `command` to its end, or stop it at the first line that matches `until`."""
    start, lines, memory = time.perf_counter(), [], 0.0
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PYTHONUNBUFFERED": "1", "PATH": path} | variables
    with psutil.Popen(
        command,
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job would ignore it
    ) as process:
        for line in process.stdout:
            lines.append((time.perf_counter() - start, line))
            if until and re.search(until, line):
                family = [process, *process.children(recursive=True)]
                memory = _held(family)
                for member in family:
                    member.send_signal(signal.SIGINT)  # as Ctrl-C does, so that DVC frees its lock
                process.communicate()
                break
        else:
            if process.wait():
                sys.exit("".join(line for _, line in lines))
    return Log(lines, time.perf_counter() - start, memory)


def study(folder: Path, settings: Iterable[str], *targets: str, until: str | None = None) -> Log:
    """`dvc exp run` in `folder`, which becomes a new study with an empty cache unless it is one."""
    if not folder.exists():
        init(folder)
    changes = [part for setting in settings for part in ("-S", setting)]
    return run(["dvc", "exp", "run", *targets, *changes], folder, until)


def epoch_rate(folder: Path, settings: Iterable[str]) -> tuple[float, Log]:
    """Images a second in a study's second epoch, at the full input size, without validation."""
    steady = ["train.epochs=3", "train.start_scale=1", "++train.eval_every=3"]
    shutil.rmtree(folder / ".resume", ignore_errors=True)
    log = study(folder, [*settings, *steady], until=" epoch 2/")
    start, end = log.times(" epoch [12]/")
    images = len(Split.load(folder / paths.SPLIT).rows(0, "train"))
    return images / (end - start), log


def exported_split(folder: Path) -> pd.DataFrame:
    run(["tumorbench", "split", "split.csv"], folder)
    return pd.read_csv(folder / "split.csv")


def link_for_peer(rows: pd.DataFrame, tested: pd.Series, folder: Path) -> Path:
    """Class folders of links, each named after its row. The peer trains on the validation images too."""
    for row, path, label in rows[["path", "label"]].itertuples():
        link = folder / ("Testing" if tested[row] else "Training") / label / f"{row}{Path(path).suffix}"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)
    return folder


def peer(
    train_py: Path,
    data: Path,
    flags: str,
    device: str,
    folder: Path,
    until: str | None = None,
    tuned: bool = True,
    **variables: str,
) -> Log:
    """`data` has the folders Training and Testing."""
    places = ["--data-dir", str(data.resolve()), "--output", str(folder), "--experiment", "peer"]
    options = shlex.split(f"{PEER} {PEER_ON[device]} {flags}")
    if half := half_precision(torch.device(device)):
        options += ["--amp", "--amp-dtype", str(half).removeprefix("torch.")]
    variables |= TUNING if tuned and device == "cpu" else {}
    return run([sys.executable, str(train_py.resolve()), *places, *options], folder, until, **variables)
