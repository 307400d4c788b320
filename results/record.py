"""Record a finished study's settings, commit, hardware and aggregate metrics in results/runs."""

import json
import os
import platform
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
import yaml

from results import FORMAT, ROOT, RUNS

Tree = dict[str, Any]

# The keys that are copied from metrics/details.json as they are.
STUDY = "best_model synthetic test_images test_groups test_leaked leaked_share patient_known_share patients"
MODEL = """architecture changes weights input_size gflops used_masks val_accuracy accuracy_by_seed
    patient_accuracy patient_accuracy_low patient_accuracy_high"""
TEST = """accuracy accuracy_low accuracy_high macro_f1 macro_auroc sensitivity specificity ece ece_calibrated
    unfamiliar_share close_call_share accuracy_unreferred evidence_magnitude evidence_outside"""
LOCATED = "pointing pointing_low pointing_high inside dice dice_low dice_high"
EXTERNAL = "images accuracy detection_auroc detection_auroc_low detection_auroc_high"
PAIR = "first second difference difference_low difference_high sign_flip_p_holm distinct"


def pick(figures: Tree, keys: str) -> Tree:
    return {key: figures[key] for key in keys.split() if figures[key] is not None}


def heat_map(found: Tree) -> Tree:
    figures = pick(found, "method beats_controls cropped_lesions") | {
        "masks": found["masked_images"],
        "removal_top": found["faithfulness"]["top"],
        "removal_random": found["faithfulness"]["random"],
        "random_weights_correlation": found["randomised_correlation"],
    }
    if maps := found["localisation"]:
        by_class = {name: pick(part, LOCATED) for name, part in maps["chosen"].items()}
        figures |= by_class.pop("all") | {
            "by_class": by_class,
            "gradcam_pointing": maps["gradcam"]["all"]["pointing"],
            "controls": {name: pick(maps[name]["all"], LOCATED) for name in ("bright", "fixed", "chance")},
        }
    return figures


def external(found: Tree) -> Tree:
    recall = {name: pick(part, "recall recall_low recall_high") for name, part in found["classes"].items()}
    return pick(found, EXTERNAL) | {"classes": {name: part for name, part in recall.items() if part}}


def model(found: Tree) -> Tree:
    parts = {"leaked": found["leaked"], "clean": found["clean"], **found["by_source"]}
    return {
        **pick(found, MODEL),
        "million_parameters": found["parameters"] / 1e6,
        **pick(found["test"], TEST),
        **{
            f"accuracy_{name}": part["accuracy"]
            for name, part in parts.items()
            if part["accuracy"] is not None
        },
        **({"subgroups": found["subgroups"]} if found["subgroups"] else {}),
        **({"erasure": found["erasure"]} if found["erasure"] else {}),
        **{key: external(found[key]) for key in ("external_test", "external_by_patient") if found[key]},
        **({"heat_map": heat_map(found["explanation"])} if found["explanation"] else {}),
    }


def portable(value: Any) -> Any:
    """Settings without a cluster's address, and with each path of this machine as one under data/."""
    if isinstance(value, dict):
        return {key: portable(part) for key, part in value.items() if key != "ray"}
    if isinstance(value, str) and value.startswith(("/", "~", "..")):
        return f"data/{Path(value).name}"
    return value


def overrides(settings: Tree, defaults: Tree, prefix: str = "") -> Iterator[str]:
    """The `-S` options that turn `defaults` into `settings`."""
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from overrides(value, defaults.get(key) or {}, f"{prefix}{key}.")
        elif key not in defaults or value != defaults[key]:
            text = json.dumps(value, separators=(",", ":")).replace('"', "")
            yield "-S " + shlex.quote(f"{'' if key in defaults else '++'}{prefix}{key}={text}")


def hardware(timings: Tree) -> Tree:
    """This machine's CPU, with the device and the threads that the study's `profile` stage had."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    cpu = named[1] if named else platform.machine()
    return {"cpu": cpu, "cores": os.cpu_count(), **pick(timings, "device threads")}


def git(study: Path, *arguments: str) -> str:
    done = subprocess.run(["git", "-C", study, *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{study} must be a clone of this repository: {done.stderr.strip()}")
    return done.stdout.rstrip()


def read(file: Path) -> Tree:
    if not file.exists():
        sys.exit(f"{file} is missing. Finish the study first.")
    return json.loads(file.read_text("utf-8"))


def main(
    name: Annotated[str, typer.Argument(help="The record's name, such as kaggle-default.")],
    study: Annotated[Path, typer.Argument(help="The clone in which the study ran, on this machine.")],
    minutes: Annotated[float, typer.Option(min=0, help="The wall time of the whole command.")],
) -> None:
    if not re.fullmatch(r"[a-z0-9-]+", name):
        sys.exit("A record's name takes lower-case letters, digits and hyphens.")
    if changes := git(study, "status", "--porcelain", "src", "stages"):
        sys.exit(f"No commit describes this study's code, which has uncommitted changes:\n{changes}")
    settings = portable(yaml.safe_load((study / "params.yaml").read_text("utf-8")))
    details = read(study / "metrics" / "details.json")
    # A clone comes with the phantoms' metrics, and keeps them until its own run ends.
    expected = settings["models"] if settings["model"] == "all" else [settings["model"]]
    if details["synthetic"] != (settings["dataset"] == "phantom") or set(details["by_model"]) != set(
        expected
    ):
        sys.exit("The metrics are not those of the settings in params.yaml. Finish the study first.")
    timed = next(name for name in expected if name != "ensemble")
    defaults = yaml.safe_load(git(study, "show", "HEAD:params.yaml"))
    record = {
        "format": FORMAT,
        "origin": "recorded",
        "commit": git(study, "rev-parse", "HEAD"),
        "command": " ".join(["dvc exp run", *overrides(settings, defaults)]),
        "settings": settings,
        "hardware": hardware(read(study / "artifacts" / "timings" / f"{timed}.json")),
        "metrics": {
            "minutes": minutes,
            **pick(details, STUDY),
            "models": {key: model(found) for key, found in details["by_model"].items()},
            "pairs": [pick(pair, PAIR) for pair in details["pairs"]],
        },
    }
    if subprocess.run(
        ["git", "-C", ROOT, "cat-file", "-e", record["commit"]], capture_output=True
    ).returncode:
        print(f"The study's commit {record['commit']} is not in this repository.", file=sys.stderr)
    (RUNS / f"{name}.json").write_text(json.dumps(record, indent=2) + "\n", "utf-8")
    print(f"Wrote results/runs/{name}.json for\n  {record['command']}\nNow run `python -m results.tables`.")


if __name__ == "__main__":
    typer.run(main)
