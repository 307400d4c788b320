import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax
from sklearn.metrics import roc_auc_score
from toys import ABOUT

from tumorbench.audit.run import overlap
from tumorbench.datasets.dataset import Dataset
from tumorbench.datasets.layout import open_dataset
from tumorbench.evaluation.external import External
from tumorbench.evaluation.metrics import measure
from tumorbench.evaluation.overlap import pack_unseen
from tumorbench.evaluation.scores import Scores
from tumorbench.models.referral import Predictions
from tumorbench.sources.phantoms.cohort import CLASSES, generate
from tumorbench.store.framing import resize
from tumorbench.store.store import Framing


def test_what_was_trained_on_is_removed_and_counted(tmp_path):
    everyone = generate(tmp_path / "all", patients_per_class=4, seed=3)
    table = everyone.table[everyone.table["patient"] != ""].drop_duplicates("patient").reset_index(drop=True)
    ours = Dataset(everyone.root, table[::2].reset_index(drop=True))
    strangers = Dataset(everyone.root, table[1::2].reset_index(drop=True))
    planted = {
        "glioma/seen.png": ours.image(0)[:, ::-1],
        "glioma/tested_only.png": ours.image(7),
        "abscess/other.png": strangers.image(0),
        **{f"glioma/new{row}.png": strangers.image(row) for row in range(1, 5)},
    }
    for name, image in planted.items():
        (tmp_path / "other" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "other" / name)

    other, framing = open_dataset(tmp_path / "other"), Framing(size=32, crop=False)
    our_groups, their_groups = overlap(ours, other)
    pack_unseen(other, their_groups, our_groups[:7], ours.classes, ABOUT, framing, tmp_path / "out")
    found = External.load(tmp_path / "out")
    counts = found.summary.model_dump(exclude={"title", "credit", "licence"})
    assert counts == {"images": 7, "removed_overlap": 1, "removed_other_class": 1, "kept": 5}
    unseen = set(planted) - {"glioma/seen.png", "abscess/other.png"}
    assert {image.tobytes() for image in found.store.images} == {
        resize(planted[name], 32).tobytes() for name in unseen
    }
    assert len(set(found.groups)) == 5


def test_an_external_set_with_two_of_the_classes_is_scored_by_image_and_by_patient():
    patients, labels = np.arange(120) // 6, np.arange(120) // 3 % 2 * 2  # glioma and notumor, of four
    random = np.random.default_rng(0)
    chances = softmax(np.eye(4)[labels] + random.normal(size=(120, 4)), axis=1)
    found = Predictions(chances, chances, labels < 0, labels < 0, chances[:, :0])
    scores = Scores.of_images(found, 0, "external", np.arange(120), patients, labels, np.arange(120))
    means = chances.reshape(40, 3, 4).mean(1)
    for ours, truth, due in ((scores, labels, chances), (scores.by_patient(patients), labels[::3], means)):
        metrics = measure(ours, list(CLASSES), healthy=2)
        assert metrics.averaged_classes == ["glioma", "notumor"]
        assert metrics.detection_auroc.value == pytest.approx(roc_auc_score(truth == 2, due[:, 2]))
        assert metrics.classes["glioma"].recall.value == (due[truth == 0].argmax(1) == 0).mean()
