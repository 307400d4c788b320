"""Choose a model's heat-map method on validation images."""

from tumorbench.arrays import Rows, sample
from tumorbench.maps.explainer import Explainer
from tumorbench.maps.localisation import POINTING, best_threshold
from tumorbench.maps.methods import REFERENCE, methods
from tumorbench.models.card import MapChoice

WITH_MASKS, WITHOUT_MASKS = 320, 96  # the most images that the choice looks at


def choose_map(explainer: Explainer, val_rows: Rows) -> MapChoice:
    """With validation masks, by the mean of pointing and Dice. Without, by the drop on removing the peak."""
    candidates, tumours = methods(explainer.model), explainer.tumours(val_rows)
    masked, thresholds = tumours[explainer.store.has_mask[tumours]], {}
    if len(masked):
        scores = explainer.localise(sample(masked, WITH_MASKS), candidates)
        thresholds = {method: best_threshold(values) for method, values in scores.items()}
        merits = {method: scores[method][:, [POINTING, thresholds[method]]].mean() for method in candidates}
    else:
        drops = explainer.drops(sample(tumours, WITHOUT_MASKS), candidates)
        merits = {method: values[:, 0].mean() for method, values in drops.items()}
    best = max(merits, key=lambda method: merits[method], default=REFERENCE)
    return MapChoice(method=best, merits=merits, thresholds=thresholds)
