"""Train with timm on a study's exported split, and score that both here and by timm's own validate.py."""

import json
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from processes import exported_split, link_for_peer, run, study

NETWORK = "--model resnet18.tv_in1k --img-size 64 --device cpu -j 0 -b 64"
TRAINING = "--pretrained --epochs 1 --warmup-epochs 0 --opt adamw --lr 5e-4 --scale 0.7 1 --no-prefetcher"
SCORES = "--topk 0 --results-separate-col --label-type none --no-console-results"


def main(
    timm: Annotated[Path, typer.Argument(help="A clone of timm.")],
    data: Annotated[Path, typer.Argument(help="A folder or manifest of labelled pictures.")],
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, links = Path(scratch) / "study", Path(scratch) / "links"
        study(folder, ["dataset=own", f"source={data.resolve()}", "models=[mynet]"], "split")
        rows = exported_split(folder)
        link_for_peer(rows, rows["split"] == "test", links)
        classes = sorted(set(rows["label"]))

        def script(name: str, flags: str) -> None:
            options = shlex.split(f"{NETWORK} --num-classes {len(classes)} {flags}")
            run([sys.executable, str(timm.resolve() / name), *options], links)

        script(
            "train.py",
            f"--data-dir . --train-split Training --val-split Testing --output . --experiment run {TRAINING}",
        )
        tested = "--data-dir Testing --checkpoint run/last.pth.tar"
        script("validate.py", f"{tested} --no-prefetcher --results-file validated.csv")
        script("inference.py", f"{tested} --results-file answers.csv {SCORES}")

        answers = pd.read_csv(links / "answers.csv")
        answers["path"] = [rows["path"][int(Path(name).stem)] for name in answers.pop("filename")]
        answers = answers.rename(columns={f"prob_{index}": f"p_{name}" for index, name in enumerate(classes)})
        answers.to_csv(folder / "custom" / "peer.csv", index=False)
        study(folder, ["models=[peer]"])
        ours = json.loads((folder / "metrics" / "summary.json").read_text())["accuracy"]
        theirs = pd.read_csv(links / "validated.csv")["top1"].item() / 100
    print(f"{len(answers):,} test images: {ours:.2%} here, and {theirs:.2%} by validate.py")
    if round(ours * len(answers)) != round(theirs * len(answers)):
        sys.exit("They differ.")


if __name__ == "__main__":
    typer.run(main)
