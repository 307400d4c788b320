"""Pool the folds' explanation scores, and pick the cases to show."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from tumorbench.data.store import Rows, Store, sample
from tumorbench.evaluation.intervals import cluster_interval
from tumorbench.explain.fold import FAITHFULNESS, Explainer
from tumorbench.explain.localisation import lesion_loss
from tumorbench.explain.maps import REFERENCE
from tumorbench.models.checkpoint import Checkpoint

CROP_SAMPLE = 1000  # training masks


def _estimate(name: str, values: Iterable[float], groups: Rows) -> dict[str, float]:
    array = np.fromiter(values, float)
    low, high = cluster_interval(array, groups)
    return {name: float(array.mean()), f"{name}_low": low, f"{name}_high": high}


def _localisation(scores: pd.DataFrame, store: Store, groups: Rows) -> dict[str, Any]:
    def describe(part: pd.DataFrame) -> dict[str, float]:
        found: dict[str, float] = {"images": len(part)}
        for name in ("pointing", "inside", "dice"):
            found |= _estimate(name, part[name], groups[part["row"]])
        return found

    return {
        str(name): {"all": describe(part)}
        | {store.classes[label]: describe(own) for label, own in part.groupby(store.labels[part["row"]])}
        for name, part in scores.groupby("map", sort=False)
    }


def _beats_controls(scores: pd.DataFrame, groups: Rows) -> bool | None:
    """Whether the paired interval of the lead in pointing lies above zero, against each control."""
    if scores.empty:
        return None
    hits = scores.pivot(index="row", columns="map", values="pointing")
    leads = [(hits["chosen"] - hits[control]).to_numpy() for control in ("fixed", "chance")]
    return all(cluster_interval(lead, groups[hits.index])[0] > 0 for lead in leads)


def _cases(
    ranked: pd.DataFrame, explainers: list[Explainer], checkpoints: list[Checkpoint]
) -> dict[str, Any]:
    """In each tumour class, the first, middle and last of `ranked`."""
    store, picked = explainers[0].store, []
    for label, part in ranked.groupby(store.labels[ranked["row"]]):
        for kind, place in (("best", 0), ("median", len(part) // 2), ("worst", -1)):
            case = part.iloc[place]
            explainer, rows = explainers[int(case["fold"])], np.array([int(case["row"])])
            *_, maps = next(explainer.batches(rows, [explainer.method, REFERENCE]))
            chosen, gradcam = ((maps[m][0] * 255).byte().cpu().numpy() for m in (explainer.method, REFERENCE))
            verdict = checkpoints[int(case["fold"])].judge(store.images, rows)
            picked.append(
                {"kind": kind, "row": rows[0], "label": label, "predicted": verdict.probabilities.argmax()}
                | {"hit": case.get("pointing", np.nan), "dice": case.get("dice", np.nan)}
                | {"chosen": chosen, "gradcam": gradcam}
            )
    return {name: np.array([case[name] for case in picked]) for name in picked[0]}


def summarise(
    checkpoints: list[Checkpoint], store: Store, split: pd.DataFrame
) -> tuple[dict[str, Any], dict[str, Any], pd.DataFrame]:
    """The figures, the cases for the panels, and each test image's localisation scores."""
    groups = split["group"].to_numpy()
    explainers = [Explainer(one, store, split[f"fold_{one.card.fold}"]) for one in checkpoints]
    scores = pd.concat(one.localisation().assign(fold=fold) for fold, one in enumerate(explainers))
    scores = scores.astype({"row": int, "pointing": float, "inside": float, "dice": float})
    each = FAITHFULNESS // len(explainers)
    removal = pd.concat(one.faithfulness(each).assign(fold=fold) for fold, one in enumerate(explainers))
    if removal.empty:  # no test image shows a tumour
        return {}, {}, scores
    removal["gain"] = removal["top"] - removal["random"]
    first = explainers[0]
    masked = sample(first.train[store.has_mask[first.train]], CROP_SAMPLE)
    crops = {"paper": ("imagenet", True), "ours": ("mri", False)} if len(masked) else {}
    figures = {
        "method": " / ".join(dict.fromkeys(one.method for one in explainers)),
        "chosen_by": "pointing and Dice" if first.levels else "faithfulness",
        "validation": pd.DataFrame([one.merits for one in explainers]).mean().to_dict(),
        "masked_images": int((scores["map"] == "chosen").sum()),
        "localisation": _localisation(scores, store, groups),
        "beats_controls": _beats_controls(scores, groups),
        "faithfulness": {"images": len(removal), **removal[["top", "random"]].astype(float).mean().to_dict()}
        | _estimate("gain", removal["gain"], groups[removal["row"]]),
        "randomised_correlation": float(np.mean([value for one in explainers for value in one.randomised()])),
        "lesion_loss": {name: lesion_loss(store, masked, *crop) for name, crop in crops.items()},
    }
    if scores.empty:
        ranked = removal.sort_values(["gain", "row"], ascending=False)
    else:
        ranked = scores[scores["map"] == "chosen"].sort_values(["pointing", "dice", "row"], ascending=False)
    return figures, _cases(ranked, explainers, checkpoints), scores
