"""Where everything in a study lies, relative to its folder. dvc.yaml declares the same paths to DVC."""

import os
from pathlib import Path

# The user's own folder. A temporary or queued experiment runs in a copy, which lacks the ignored files.
WORKSPACE = Path(os.environ.get("DVC_ROOT", ".")).resolve()
RESUME = WORKSPACE / ".resume"
FEATURES = RESUME / "features"  # of frozen trunks
OWN_CODE = Path(".resume/own-code")  # a file for each version of a network in custom/ that has run here
PARAMS = Path("params.yaml")
STAGES = Path("stages")
CUSTOM = Path("custom")

ARTIFACTS = Path("artifacts")
PLANS = Path("artifacts/plan")
SELECTED = Path("artifacts/selected")
CHECKED = Path("artifacts/checked")
BUNDLE = Path("artifacts/data/dataset.zip")
ABOUT = Path("artifacts/data/about.json")
LOCATIONS = Path("artifacts/data/locations.json")
READING = Path("artifacts/data/reading.json")
SUBGROUPS = Path("artifacts/data/subgroups.json")
AUDIT = Path("artifacts/audit")
REFERENCE = AUDIT / "reference.json"  # what it is, if there is one
SPLIT = Path("artifacts/split")
CORRECTIONS = Path("artifacts/corrections/all.json")
SEEN_CORRECTIONS = Path("artifacts/corrections/seen.json")  # those of training and validation images
STORE = Path("artifacts/store")
EXTERNAL = Path("artifacts/external")

ENSEMBLE = "ensemble"  # the model
ENSEMBLE_OUTPUTS = Path("artifacts/ensemble")

REVIEW = Path("artifacts/review")
METRICS = Path("metrics")
CHARTS = Path("plots/charts")
PANELS = Path("plots/panels")
FIGURES = Path("plots/figures")
PAPER = Path("paper")
REPORT = Path("plots/report.html")


def enclosing_study() -> Path | None:
    """The study in which a command is run."""
    folders = Path.cwd(), *Path.cwd().parents
    return next((one for one in folders if (one / PARAMS).exists() and (one / STAGES).exists()), None)


def of_user(text: str) -> Path:
    """A path that a setting names."""
    return WORKSPACE / Path(text).expanduser()


def made(model: str, path: Path) -> Path:
    """Where one of a model's outputs really is. The ensemble's stage reads the usual folders."""
    return ENSEMBLE_OUTPUTS / path.relative_to(ARTIFACTS) if model == ENSEMBLE else path


def plan(stage: str) -> Path:
    return PLANS / f"{stage}.json"


def selection(model: str) -> Path:
    return SELECTED / f"{model}.json"


def tuning(model: str) -> Path:
    return Path(f"artifacts/tune/{model}/tune.json")


def training(model: str, seed: int) -> Path:
    return Path(f"artifacts/train/{model}-{seed}")


def checkpoints(model: str, seed: int, folds: int) -> list[Path]:
    folder = training(model, seed)
    return [folder] if folds == 1 else [folder / f"fold-{fold}" for fold in range(folds)]


def model_card(model: str, seed: int) -> Path:
    return Path(f"{training(model, seed)}.md")


def evaluation(model: str, seed: int) -> Path:
    return Path(f"artifacts/results/evaluate/{model}-{seed}")


def assessment(model: str, seed: int) -> Path:
    return evaluation(model, seed) / "metrics.json"


def profile(model: str) -> Path:
    return Path(f"artifacts/results/profile/{model}.json")


def timings(model: str) -> Path:
    return Path(f"artifacts/timings/{model}.json")


def explanation(model: str) -> Path:
    return Path(f"artifacts/results/explain/{model}")
