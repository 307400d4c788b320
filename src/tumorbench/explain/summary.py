"""Pool the folds' explanation scores, and pick the cases to show."""

from collections.abc import Callable
from math import ceil

import numpy as np
import pandas as pd

from tumorbench.arrays import Rows, sample
from tumorbench.explain.crops import cropped_lesions
from tumorbench.explain.fold import Fold
from tumorbench.explain.result import Explanation, Faithfulness, Localisation, MapMetrics, SmallMaps
from tumorbench.maps.choice import beats_controls
from tumorbench.maps.methods import REFERENCE
from tumorbench.models.checkpoint import Checkpoint
from tumorbench.splitting.split import Split
from tumorbench.statistics.figures import Estimate
from tumorbench.store.store import Store
from tumorbench.threads import in_threads

REMOVAL_SAMPLE, RANDOMISED_SAMPLE = 320, 32  # test images, over all folds
CROP_SAMPLE = 1000  # training masks


def explain(
    checkpoints: list[Checkpoint], store: Store, split: Split, at_once: int = 1
) -> tuple[Explanation, SmallMaps] | None:
    """None if the model draws no map, or if no test image shows a tumour."""
    if not checkpoints[0].card.heat_map:
        return None
    folds = [Fold(checkpoint, store, split) for checkpoint in checkpoints]

    def of_all_folds(measure: Callable[[Fold], pd.DataFrame]) -> pd.DataFrame:
        tables = in_threads(measure, folds, at_once)
        return pd.concat(table.assign(fold=number) for number, table in enumerate(tables))

    scores = of_all_folds(Fold.localisation)
    scores = scores.astype({"row": int, "pointing": float, "inside": float, "dice": float})
    removal = of_all_folds(lambda fold: fold.faithfulness(REMOVAL_SAMPLE // len(folds)))
    if removal.empty:
        return None
    removal["gain"] = removal["top"] - removal["random"]
    tumours = folds[0].explainer.tumours(split.rows(0, "train"))
    masked = sample(tumours[store.has_mask[tumours]], CROP_SAMPLE)
    crops = {"paper": ("imagenet", True), "ours": ("mri", False)} if len(masked) else {}
    correlations = [
        value for fold in folds for value in fold.randomised(ceil(RANDOMISED_SAMPLE / len(folds)))
    ]
    metrics = MapMetrics(
        method=" / ".join(dict.fromkeys(fold.choice.method for fold in folds)),
        chosen_by="pointing and Dice" if folds[0].choice.thresholds else "faithfulness",
        validation=pd.DataFrame([fold.choice.merits for fold in folds]).mean().to_dict(),
        masked_images=(scores["map"] == "chosen").sum(),
        localisation=_localisation(scores, store, split.groups),
        beats_controls=_beats_controls(scores, split.groups),
        faithfulness=Faithfulness(
            images=len(removal),
            **removal[["top", "random"]].astype(float).mean().to_dict(),
            gain=Estimate.of_mean(removal["gain"].to_numpy(float), split.groups[removal["row"]], floor=-1),
        ),
        randomised_correlation=float(np.mean(correlations)),
        cropped_lesions={name: cropped_lesions(store, masked, *crop) for name, crop in crops.items()},
    )
    if scores.empty:
        ranked = removal.sort_values(["gain", "row"], ascending=False)
    else:
        ranked = scores[scores["map"] == "chosen"].sort_values(["pointing", "dice", "row"], ascending=False)
    small = zip(*in_threads(Fold.small_maps, folds, at_once), strict=True)
    return Explanation(metrics, _cases(ranked, folds, store), scores), SmallMaps._make(
        map(np.concatenate, small)
    )


def _localisation(scores: pd.DataFrame, store: Store, groups: Rows) -> dict[str, dict[str, Localisation]]:
    def describe(part: pd.DataFrame) -> Localisation:
        names = ("pointing", "inside", "dice")
        means = {name: Estimate.of_mean(part[name].to_numpy(), groups[part["row"]]) for name in names}
        return Localisation(images=len(part), **means)

    return {
        str(name): {"all": describe(part)}
        | {store.classes[label]: describe(own) for label, own in part.groupby(store.labels[part["row"]])}
        for name, part in scores.groupby("map", sort=False)
    }


def _beats_controls(scores: pd.DataFrame, groups: Rows) -> bool | None:
    if scores.empty:
        return None
    hits = scores.pivot(index="row", columns="map", values="pointing")
    return beats_controls(hits, "chosen", groups[hits.index])


def _cases(ranked: pd.DataFrame, folds: list[Fold], store: Store) -> pd.DataFrame:
    """In each tumour class, the first, middle and last of `ranked`."""
    picked = []
    for label, part in ranked.groupby(store.labels[ranked["row"]]):
        for kind, place in (("best", 0), ("median", len(part) // 2), ("worst", -1)):
            case = part.iloc[place]
            fold, rows = folds[int(case["fold"])], np.array([int(case["row"])])
            shown = {"chosen": fold.choice.method, "gradcam": REFERENCE}
            *_, maps = next(fold.explainer.batches(rows, shown.values()))
            predicted = fold.checkpoint.answer(store, rows).images.probabilities.argmax()
            picked.append(
                {
                    "kind": kind,
                    "row": rows[0],
                    "slice": fold.store.shown[rows[0]],
                    "label": label,
                    "predicted": predicted,
                }
                | {"hit": case.get("pointing", np.nan), "dice": case.get("dice", np.nan)}
                | {name: (maps[method][0] * 255).byte().cpu().numpy() for name, method in shown.items()}
            )
    return pd.DataFrame(picked)
