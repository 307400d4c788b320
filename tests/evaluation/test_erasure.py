import numpy as np
import pytest
from toys import ABOUT, CPU

from tumorbench.evaluation.erasure import Erasure
from tumorbench.evaluation.scoring import score
from tumorbench.models.checkpoint import Checkpoint
from tumorbench.settings.resolve import resolve
from tumorbench.sources.phantoms.head import Head
from tumorbench.splitting.split import Split, SplitSummary
from tumorbench.store.painting import erasable, painted
from tumorbench.store.store import Framing, Square, Store, write_store
from tumorbench.training.job import Job, Sets
from tumorbench.training.train import train

CLASSES, HEALTHY, COUNT = ["glioma", "meningioma", "notumor"], 2, 300
ROWS = np.arange(COUNT)
ROLES = np.array([["train"] * 180 + ["val"] * 45 + ["test"] * 75])


def test_painting_removes_the_tumour_and_its_control_does_not(toy):
    rows = erasable(toy, np.arange(96), HEALTHY)
    assert len(rows) > 10
    for row in rows:
        mask, (erased, control) = toy.masks(row), painted(toy.squares(row), toy.masks(row))
        assert abs(erased[mask].mean() - 120) < 10 and (control[mask] == toy.squares(row)[mask]).all()
        assert (control != toy.squares(row)).sum() > mask.sum() / 2


def phantoms(folder, scanners):
    """Each scanner leaves stripes of its own."""
    squares, y, x = [], *np.indices((64, 64))
    for row, scanner in enumerate(scanners):
        image, mask = Head(CLASSES[row % 3], 64, np.random.default_rng(row)).slice(0)
        stripes = (x, y, x + y)[scanner] // 2 % 2
        squares.append(Square((0.7 * image + 70 * stripes).astype(np.uint8), mask))
    write_store(folder, squares, CLASSES * (COUNT // 3), CLASSES, Framing(size=64, crop=False), ABOUT)
    return Store.load(folder)


@pytest.mark.parametrize(("scanners", "passes"), [(ROWS % 3, False), (ROWS // 3 % 3, True)])
def test_a_planted_scanner_shortcut_is_flagged_and_an_honest_model_cleared(tmp_path, scanners, passes):
    store = phantoms(tmp_path / "store", scanners)
    summary = SplitSummary(
        kind="grouped", folds=1, grouped_validation=True, has_reference=False, fingerprint="", caveats=[]
    )
    split = Split(summary, store.labels, ROWS, ROWS >= 0, ROWS < 0, ROLES)
    job = Job(resolve("resnet", "demo"), 0, 0, Sets(split.rows(0, "train"), split.rows(0, "val"), ROWS))
    train(job, store, CPU, tmp_path / "work", tmp_path / "model")
    checkpoint = Checkpoint.load(tmp_path / "model", CPU)
    scores = score({tmp_path / "model": checkpoint}, store, split, None)
    found = Erasure.of(scores, HEALTHY)
    assert scores.of("test").correct.mean() > 0.9  # accuracy cannot tell the two apart
    assert set(scores.of("erased").rows) <= set(split.rows(0, "test"))
    assert found.passed == passes == (checkpoint.card.erased_auroc >= 0.8)
    assert found.seen_in_control.value > 0.9 and (found.seen_when_erased.value < 0.9) == passes
