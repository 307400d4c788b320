"""Choose a model's heat-map method on validation images."""

from collections.abc import Mapping

from tumorbench.arrays import Floats, Rows, sample
from tumorbench.maps.explainer import CONTROLS, Explainer
from tumorbench.maps.localisation import POINTING, best_threshold
from tumorbench.maps.methods import methods
from tumorbench.models.card import MapChoice
from tumorbench.statistics.sign_flip import leads

WITH_MASKS, WITHOUT_MASKS = 320, 96  # the most images that the choice looks at


def choose_map(explainer: Explainer, val_rows: Rows, groups: Rows) -> MapChoice | None:
    """With validation masks, by the mean of pointing and Dice. Without, by the drop on removing the peak."""
    candidates, tumours = methods(explainer.model), explainer.tumours(val_rows)
    if not candidates:
        return None
    masked = sample(tumours[explainer.store.has_mask[tumours]], WITH_MASKS)
    if not len(masked):
        drops = explainer.drops(sample(tumours, WITHOUT_MASKS), candidates)
        merits = {method: values[:, 0].mean() for method, values in drops.items()}
        best = max(merits, key=lambda method: merits[method], default=candidates[0])
        return MapChoice(method=best, merits=merits, thresholds={}, beats_controls=None)
    scores = explainer.localise(explainer.batches(masked, candidates))
    thresholds = {method: best_threshold(values) for method, values in scores.items()}
    merits = {method: scores[method][:, [POINTING, thresholds[method]]].mean() for method in candidates}
    best = max(merits, key=lambda method: merits[method])
    hits = {method: values[:, POINTING] for method, values in scores.items()}
    verdict = beats_controls(hits, best, groups[masked])
    return MapChoice(method=best, merits=merits, thresholds=thresholds, beats_controls=verdict)


def beats_controls(hits: Mapping[str, Floats], method: str, groups: Rows) -> bool:
    """Whether a map points at the tumour more often than every control does, by more than chance."""
    return all(leads(hits[method] - hits[control], groups) for control in CONTROLS)
