"""How a study's time and memory change on a busy machine, and with more images."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import typer
from processes import epoch_rate, study

from tumorbench.datasets.layout import open_dataset

app = typer.Typer(help=__doc__)


def _measure(title: str, data: Path, model: str, folder: Path) -> float:
    rate, log = epoch_rate(folder, ["dataset=own", f"source={data.resolve()}", f"models=[{model}]"])
    *finished, _ = log.stages().items()
    print(f"{title}: {rate:.0f} images/s in {log.memory:.2f} GB, apart from mapped files")
    print("  " + ", ".join(f"{stage} {seconds:.0f} s" for stage, seconds in finished), flush=True)
    return rate


@app.command()
def busy(data: Path, model: str = "lesion_lite") -> None:
    """Run a five-fold study up to its scores alone, and then beside a process that never waits."""
    settings = ["dataset=own", f"source={data.resolve()}", f"models=[{model}]", "folds=5"]
    with tempfile.TemporaryDirectory() as scratch:
        alone = study(Path(scratch) / "alone", settings, f"evaluate@{model}-42").seconds
        rival = subprocess.Popen([sys.executable, "-c", "while True: pass"])
        try:
            beside = study(Path(scratch) / "beside", settings, f"evaluate@{model}-42").seconds
        finally:
            rival.kill()
    print(f"{alone:.0f} s alone and {beside:.0f} s beside it: {beside / alone:.2f} times slower")


@app.command()
def larger(data: Path, model: str = "lesion_lite", times: int = 10) -> None:
    """Train on a folder of images, and then on several copies of each."""
    dataset = open_dataset(data)
    with tempfile.TemporaryDirectory() as scratch:
        copies = Path(scratch) / "copies"
        for row, (path, label) in enumerate(dataset.table[["path", "label"]].to_numpy()):
            (copies / label).mkdir(parents=True, exist_ok=True)
            for number in range(times):
                shutil.copyfile(data / path, copies / label / f"{row}-{number}{Path(path).suffix}")
        usual = _measure("As it is", data, model, Path(scratch) / "usual")
        large = _measure(f"{times} times the images", copies, model, Path(scratch) / "large")
    print(f"{times * usual / large:.1f} times the time for an epoch")


if __name__ == "__main__":
    app()
