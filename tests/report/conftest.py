"""Small studies on disk, as the earlier stages leave them, with planted answers."""

import numpy as np
import pandas as pd
import pytest

from tumorbench.store.store import Square, write_store
from tumorbench.files import write_json
from tumorbench.settings.recipes import resolve
from tumorbench.store.store import Framing

SIZE, SLICES = 32, 3
CLASSES = ("glioma", "meningioma", "notumor", "pituitary")
DISC = np.hypot(*(np.indices((SIZE, SIZE)) - 11)) < 5


def write_table(path, table):
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(path, index=False)


def make_split(count, classes, folds, leaks):
    """Patients of three slices. Each of the first `leaks` test patients has a slice moved to training."""
    rows = np.arange(count)
    group = rows // SLICES
    images = pd.DataFrame({"row": rows, "label": group % len(classes), "group": group})
    images["patient_known"] = images["matched"] = images["label"] == 0
    part = group // len(classes) % (folds if folds > 1 else 4)
    for fold in range(folds):
        images[f"fold_{fold}"] = np.select(
            [part == fold, part == (fold + 1) % (part.max() + 1)], ["test", "val"], "train"
        )
    images.loc[images.index[images["fold_0"] == "test"][: leaks * SLICES : SLICES], "fold_0"] = "train"
    return images


def make_scores(images, classes, folds, errors, external, rng):
    """The first `errors[role]` images of each role and fold are taken for the next class."""
    parts = []
    for fold in range(folds):
        for role in ("val", "test", "external")[: 2 + external]:
            part = images[images[f"fold_{fold}"] == role] if role != "external" else images.head(30)
            wrong = np.arange(len(part)) < errors.get(role, 6)
            logits = rng.random((len(part), len(classes))) * 2
            logits += np.eye(len(classes))[(part["label"] + wrong) % len(classes)] * rng.uniform(
                2, 5, (len(part), 1)
            )
            part = part[["row", "group", "label"]].assign(
                fold=fold, role=role, unfamiliar=False, close_call=wrong
            )
            for prefix, odds in (("p", np.exp(logits)), ("q", np.exp(logits / 0.8))):
                part[[f"{prefix}_{i}" for i in range(len(classes))]] = odds / odds.sum(1, keepdims=True)
            parts.append(part)
    return pd.concat(parts)


def make_explanation(classes, masks):
    def located(value):
        ends = {"": value, "_low": value - 0.02, "_high": value + 0.05}
        figures = {key + end: ends[end] for key in ("pointing", "inside", "dice") for end in ends}
        return {name: {"images": 12, **figures} for name in ("all", *classes[:2])}

    values = {"chosen": 0.8, "gradcam": 0.4, "bright": 0.5, "fixed": 0.3, "chance": 0.02}
    losses = {"paper": {"lost": 0.2, "halved": 0.35}, "ours": {"lost": 0.0, "halved": 0.01}}
    return {
        "method": "layercam-middle",
        "chosen_by": "pointing" if masks else "faithfulness",
        "validation": {"layercam-middle": 0.8},
        "masked_images": 12 * masks,
        "localisation": {kind: located(value) for kind, value in values.items() if masks},
        "beats_controls": masks or None,
        "faithfulness": {
            "images": 9,
            "top": 0.4,
            "random": 0.1,
            "gain": 0.3,
            "gain_low": 0.2,
            "gain_high": 0.4,
        },
        "randomised_correlation": None,
        "lesion_loss": losses if masks else {},
    }


def write_model(root, name, classes, folds, masks, tuned):
    profile = {"parameters": 5000, "gflops": len(name) / 4 * (name != "notumor"), "blocks": 2}
    write_json(root / f"results/profile/{name}.json", profile | {"counted": "One MAC is two FLOPs."})
    explained = root / f"results/explain/{name}"
    write_json(explained / "explain.json", {} if name == "notumor" else make_explanation(classes, masks))
    maps = np.stack([DISC * np.uint8(255)] * 3)
    cases = {"kind": ["best", "median", "worst"], "row": [0, 1, 2], "label": [0] * 3, "predicted": [0, 0, 1]}
    dice = [0.9, 0.5, 0] if masks else [np.nan] * 3
    np.savez(explained / "cases.npz", **cases, hit=[True, True, False], dice=dice, chosen=maps, gradcam=maps)
    trials = [
        {"number": number, "state": state, "loss": loss, "params": {"lr": 10.0**-number}}
        for number, (state, loss) in enumerate([("complete", 0.9), ("pruned", 1.2), ("complete", 0.5)])
    ]
    search = {"folds": [{"best": {"lr": 0.01}, "trials": trials}] * folds}
    write_json(root / f"tune/{name}/tune.json", search if tuned else {})


def make_runs(name, folds, masks, weights):
    history = [{"epoch": epoch, "loss": 1 / epoch, "accuracy": 1 - 0.5 / epoch} for epoch in (1, 2, 3, 4)]
    for record in history[1::2]:
        record |= {"val_loss": record["loss"] + 0.1, "val_accuracy": record["accuracy"] - 0.1}
    run = resolve(name, "demo", weights=weights).model_dump() | {"weights_sha256": weights and "ab" * 32}
    fitted = {"run": run, "used_masks": masks and name == "lesion", "best_epoch": 4, "temperature": 0.8}
    return {"runs": [fitted | {"history": [] if name == "notumor" else history}] * folds}


def write_artifacts(
    root, models, classes=CLASSES, count=480, seeds=(1,), folds=1, leaks=0, masks=True, extras=False, **plan
):
    """`models` gives each one's planted errors by role. Each later seed makes six more on test."""
    rng, images = np.random.default_rng(0), make_split(count, classes, folds, leaks)
    weights, kind = plan.pop("weights", None), "published" if leaks else "grouped"
    plan = {"dataset": "phantom", "recipe": "demo", "healthy_class": "notumor", "panels": True} | plan
    write_json(
        root / "plan/study.json", plan | {"split": kind, "folds": folds, "seeds": seeds, "models": [*models]}
    )
    about = {
        "title": "A title",
        "credit": "A credit",
        "licence": "MIT",
        "synthetic": plan["dataset"] == "phantom",
    }
    squares = (
        Square(rng.integers(0, 99, DISC.shape, np.uint8), DISC if masks else None) for _ in range(count)
    )
    labels = [classes[label] for label in images["label"]]
    write_store(root / "store", squares, labels, [*classes], Framing(size=SIZE, crop=False), about)

    links = [(row - row % SLICES, row, "neighbour", 0.9) for row in range(count) if row % SLICES]
    write_table(
        root / "audit/links.csv",
        pd.DataFrame([*links, (6, 9, "copy", 1)], columns=["a", "b", "kind", "score"]),
    )
    counts = {"images": count, "groups": count // SLICES, "largest_group": SLICES, "label_conflicts": 1}
    counts |= {"test_images": 0, "test_leaked": 0, "reference_label_conflicts": 0}
    counts["links"] = {"copy": 1, "neighbour": len(links), "patient": 0}
    write_json(root / "audit/audit.json", counts | {"shortcut": {"accuracy": 0.6, "majority": 0.25}})
    write_table(root / "split/split.csv", images)
    split = {"kind": kind, "folds": folds, "grouped_validation": True, "has_reference": masks}
    write_json(root / "split/split.json", split | {"fingerprint": "f00d", "caveats": []})
    removed = {"images": 50, "removed_overlap": 17, "removed_other_class": 3, "kept": 30}
    write_json(
        root / "external/external.json", {"title": "Other", "credit": "Them", **removed} if extras else {}
    )

    for name, errors in models.items():
        write_model(root, name, classes, folds, masks, tuned=extras and name != "notumor")
        for index, seed in enumerate(seeds):
            planted = errors | {"test": errors["test"] + 6 * index}
            folder = root / f"results/evaluate/{name}-{seed}"
            write_table(folder / "scores.csv", make_scores(images, classes, folds, planted, extras, rng))
            write_json(folder / "runs.json", make_runs(name, folds, masks, weights))
    return root


@pytest.fixture(scope="session")
def artifacts(tmp_path_factory):
    return lambda *args, **options: write_artifacts(
        tmp_path_factory.mktemp("study") / "artifacts", *args, **options
    )
