"""Small studies on disk, as the earlier stages leave them, with planted answers."""

from collections import Counter
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest

from tumorbench import paths
from tumorbench.audit.masks import Masks
from tumorbench.audit.result import Audit, AuditSummary
from tumorbench.datasets.about import About
from tumorbench.datasets.reading import Reading
from tumorbench.datasets.subgroups import Subgroups
from tumorbench.evaluation.cost import Cost
from tumorbench.evaluation.external import GROUPS, PATIENTS, STORE, SUMMARY, External, ExternalSummary
from tumorbench.evaluation.metrics import assess
from tumorbench.evaluation.scores import FittedRun, Scores
from tumorbench.explain.result import Explanation, MapMetrics, SmallMaps
from tumorbench.report.results import Results
from tumorbench.settings.resolve import resolve
from tumorbench.splitting.split import Split, SplitSummary
from tumorbench.store.corrections import Corrections
from tumorbench.store.store import Framing, Square, write_store
from tumorbench.training.settings import Searches

SIZE, SLICES = 32, 3
CLASSES = ("glioma", "meningioma", "notumor", "pituitary")
DISC = np.hypot(*(np.indices((SIZE, SIZE)) - 11)) < 5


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


def make_erasure(table, name):
    """Only vit answers otherwise once the tumour is painted out."""
    control = table[(table["role"] == "test") & (table["label"] == 1)].assign(role="control")
    swapped = {f"{kind}_{a}": f"{kind}_{b}" for kind in "pq" for a, b in ((1, 2), (2, 1))}
    return [control, control.rename(columns=swapped if name == "vit" else {}).assign(role="erased")]


def make_explanation(classes, masks, beats):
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
        "beats_controls": beats if masks else None,
        "faithfulness": {
            "images": 9,
            "top": 0.4,
            "random": 0.1,
            "gain": 0.3,
            "gain_low": 0.2,
            "gain_high": 0.4,
        },
        "randomised_correlation": 0.1,
        "cropped_lesions": losses if masks else {},
    }


def write_model(name, tested, classes, folds, masks, beats, tuned):
    gflops = 0 if name == "notumor" else len(name) / 4
    Cost(parameters=5000, gflops=gflops, blocks=2, counted="One MAC is two FLOPs.").save(paths.profile(name))
    if name == "notumor":
        return
    maps = [DISC * np.uint8(255)] * 3
    cases = {"kind": ["best", "median", "worst"], "row": [0, 1, 2], "label": [0] * 3, "predicted": [0, 0, 1]}
    cases |= {
        "slice": [0, 1, 2],
        "hit": [1, 1, 0],
        "dice": [0.9, 0.5, 0] if masks else [np.nan] * 3,
        "chosen": maps,
        "gradcam": maps,
    }
    metrics = MapMetrics(**make_explanation(classes, masks, beats))
    Explanation(metrics, pd.DataFrame(cases), pd.DataFrame({"row": [0]})).save(paths.explanation(name))
    SmallMaps(tested, tested, 0 * tested, np.stack(maps[:1] * len(tested))).save(paths.explanation(name))
    trials = [
        {"number": number, "state": state, "loss": loss, "params": {"lr": 10.0**-number}}
        for number, (state, loss) in enumerate([("complete", 0.9), ("pruned", 1.2), ("complete", 0.5)])
    ]
    if tuned:
        Searches(keys=[], folds=[{"best": {"lr": 0.01}, "trials": trials}] * folds).save(paths.tuning(name))


def make_run(name, recipe, masks, local_weights):
    history = [{"epoch": epoch, "loss": 1 / epoch, "accuracy": 1 - 0.5 / epoch} for epoch in (1, 2, 3, 4)]
    for record in history[1::2]:
        record |= {"val_loss": record["loss"] + 0.1, "val_accuracy": record["accuracy"] - 0.1}
    run = resolve(name, recipe).model_copy(update={"weights_sha256": "ab" * 32 if local_weights else None})
    history, used_masks = [] if name == "notumor" else history, masks and name == "lesion"
    return FittedRun(run=run, used_masks=used_masks, best_epoch=4, temperature=0.8, history=history)


def write_data(images, classes, folds, kind, masks, own, external, rng):
    count, framing = len(images), Framing(size=SIZE, crop=False)
    about = About(
        name="own" if own else "phantom",
        title="A title",
        credit="A credit",
        licence="MIT",
        synthetic=not own,
        private=own,
    )
    squares = [
        Square(rng.integers(0, 99, DISC.shape, np.uint8), DISC if masks else None) for _ in range(count)
    ]
    labels = [classes[label] for label in images["label"]]
    write_store(paths.STORE, squares, labels, [*classes], framing, about)
    counts = {"masks": 0, "patients": 40, "id_sources": {"folders": 120}, "without_id": count - 120}
    Reading(method="folders", classes=Counter(labels), left_out={"a localiser": 7}, **counts).save(
        paths.READING
    )
    if external:
        counts = {"images": 50, "removed_overlap": 17, "removed_other_class": 3, "kept": 30}
        ExternalSummary(title="Other", credit="Them", licence="CC BY-NC", **counts).save(
            paths.EXTERNAL / SUMMARY
        )
        write_store(paths.EXTERNAL / STORE, squares[:30], labels[:30], [*classes], framing, about)
        np.save(paths.EXTERNAL / GROUPS, np.arange(30))
        np.save(paths.EXTERNAL / PATIENTS, np.arange(30) // SLICES)

    links = [(row - row % SLICES, row, "neighbour", 0.9) for row in range(count) if row % SLICES]
    summary = AuditSummary(
        **{"images": count, "groups": count // SLICES, "largest_group": SLICES, "label_conflicts": 1},
        **dict.fromkeys(
            ["test_images", "test_leaked", "reference_label_conflicts", "matched_to_reference"], 0
        ),
        patient_known_share={},
        links={"copy": 1, "neighbour": len(links), "patient": 0},
        shortcut={"accuracy": 0.6, "majority": 0.25},
    )
    names = pd.DataFrame(
        {
            "path": "",
            "label": labels,
            "patient": ("P" + images["group"].astype(str)).where(images["patient_known"], ""),
        }
    )
    sites = ["<i>north" if group % 8 < 4 else "south" for group in images["group"]]
    Subgroups(columns={"site": sites} if own else {}).save(paths.SUBGROUPS)
    links = pd.DataFrame([*links, (6, 9, "copy", 1)], columns=["a", "b", "kind", "score"])
    Audit(summary, names, pd.DataFrame({"row": []}), links, Masks.pack(iter([]))).save(paths.AUDIT)
    summary = SplitSummary(
        kind=kind, folds=folds, grouped_validation=True, has_reference=masks, fingerprint="f00d", caveats=[]
    )
    summary.save(paths.SPLIT / "split.json")
    Corrections().save(paths.CORRECTIONS)
    images.to_csv(paths.SPLIT / "split.csv", index=False)


def write_artifacts(
    models, classes=CLASSES, count=480, seeds=(1,), folds=1, leaks=0, masks=True, beats=True, own=False
):
    """`models` gives each one's planted errors by role. Each later seed makes six more on test.

    An `own` study also has an external set, searches, local weights and the paper recipe.
    """
    rng, images = np.random.default_rng(0), make_split(count, classes, folds, leaks)
    write_data(images, classes, folds, "published" if leaks else "grouped", masks, own, own, rng)
    for name, errors in models.items():
        write_model(
            name, np.flatnonzero(Split.load(paths.SPLIT).tested), classes, folds, masks, beats, tuned=own
        )
        runs = [make_run(name, "paper" if own else "demo", masks, local_weights=own)] * folds
        for index, seed in enumerate(seeds):
            planted = errors | {"test": errors["test"] + 6 * index}
            table = make_scores(images, classes, folds, planted, own, rng)
            Scores(pd.concat([table, *make_erasure(table, name) * masks]), runs).save(
                paths.evaluation(name, seed)
            )
            scores = Scores.load(paths.evaluation(name, seed))
            assess(scores, Split.load(paths.SPLIT), [*classes], External.load(paths.EXTERNAL)).save(
                paths.assessment(name, seed)
            )
    return Results([*models], [*seeds])


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    """Makes a study, and gives its folder and its results."""

    def make(*args, **options):
        with chdir(root := tmp_path_factory.mktemp("study")):
            return root, write_artifacts(*args, **options)

    return make
