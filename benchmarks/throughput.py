"""Training images a second beside timm's train.py, with the same model, size, batch and optimiser."""

import re
import tempfile
from pathlib import Path
from typing import Annotated

import typer
from processes import epoch_rate, peer

from tumorbench.settings.recipes import resolve

WARM_STEPS = 20  # of the peer, which go untimed


def _theirs(train_py: Path, kaggle: Path, flags: str, batch: int, device: str, folder: Path) -> float:
    log = peer(train_py, kaggle, f"{flags} --log-interval {WARM_STEPS}", device, folder, until=r"\(100%\)")
    steps = [
        (at, int(match[1])) for at, line in log.lines if (match := re.search(r"Train: 0 \[ *(\d+)", line))
    ]
    (start, first), (end, last) = steps[1], steps[-1]
    return (last - first) * batch / (end - start)


def main(
    train_py: Path,
    kaggle: Path,
    model: Annotated[list[str] | None, typer.Option(help="By default, resnet and deit.")] = None,
    recipe: str = "fast",
    size: int = 128,
    batch: int = 32,
    device: str = "cpu",
    peer_flags: str = "",
) -> None:
    data = ["dataset=kaggle", f"source={kaggle.resolve()}", "reference=none", "split=published"]
    same = [f"train.size={size}", f"train.batch_size={batch}", "train.optimizer=adamw", "++train.channels=1"]
    settings = [*data, *same, f"recipe={recipe}", f"compute.device={device}"]
    with tempfile.TemporaryDirectory() as scratch:
        for name in model or ["resnet", "deit"]:
            tag = str(resolve(name, recipe).arch.tag)
            flags = f"--model {tag} --img-size {size} -b {batch} --lr 1e-4 {peer_flags}"
            flags += f" --model-kwargs img_size={size}" * ("patch" in tag)
            (folder := Path(scratch) / name).mkdir()
            theirs = _theirs(train_py, kaggle, flags, batch, device, folder)
            ours, _ = epoch_rate(Path(scratch) / "study", [*settings, f"models=[{name}]"])
            print(
                f"{name}: timm {theirs:.0f}, tumorbench {ours:.0f} images/s: {ours / theirs:.2f}x", flush=True
            )


if __name__ == "__main__":
    typer.run(main)
