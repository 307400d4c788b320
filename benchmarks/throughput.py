"""Training images a second beside timm's train.py, with the same model, size, batch and optimiser."""

import tempfile
from pathlib import Path

import typer
from processes import epoch_rate, peer

from tumorbench.settings.resolve import resolve

WARM, TIMED = 1000, 2500  # images of the peer's first epoch


def _theirs(train_py: Path, kaggle: Path, flags: str, batch: int, device: str, tuned: bool) -> float:
    first, last = WARM // batch, (WARM + TIMED) // batch
    at_first, at_last = (rf"Train: 0 \[ *{step}/" for step in (first, last))
    with tempfile.TemporaryDirectory() as folder:
        log = peer(train_py, kaggle, f"{flags} --log-interval 1", device, Path(folder), at_last, tuned)
    return (last - first) * batch / (log.times(at_last)[0] - log.times(at_first)[0])


def main(
    train_py: Path,
    kaggle: Path,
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
        for name in ("resnet", "deit"):  # no recipe freezes or cuts these
            ours, _ = epoch_rate(Path(scratch) / "study", [*settings, f"models=[{name}]"])
            print(f"{name}: tumorbench {ours:.0f} images/s")
            flags = f"--model {resolve(name, recipe).settings['tag']} --img-size {size} -b {batch} --lr 1e-4"
            flags += f" --model-kwargs img_size={size}" * (name == "deit")
            for tuned in (False, True) if device == "cpu" else (False,):
                theirs = _theirs(train_py, kaggle, f"{flags} {peer_flags}", batch, device, tuned)
                title = "timm with our process tuning" if tuned else "timm"
                print(
                    f"  {title} {theirs:.0f} images/s: we are {ours / theirs:.2f} times as fast", flush=True
                )


if __name__ == "__main__":
    typer.run(main)
