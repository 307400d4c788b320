"""Files that release 0.1.0 (commit 1442b23) made from phantoms must go on opening, with the same results.

The archive has a checkpoint of each kind of head, a split, scores, an audit and a store, and in
expected.json what that release got from them. So that it stays small, the weights of the three larger
networks were rounded to one bit before that release saved them and predicted with them.
Never make it again with later code.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hospital import patient, write_series
from toys import CPU

from tumorbench.audit.result import Audit
from tumorbench.errors import UserError
from tumorbench.evaluation.metrics import assess
from tumorbench.evaluation.scores import Scores
from tumorbench.evaluation.scoring import score
from tumorbench.export import export
from tumorbench.models.checkpoint import Checkpoint
from tumorbench.predict import Predictor
from tumorbench.report.metrics_files import rounded
from tumorbench.splitting.split import Split
from tumorbench.store.store import Store


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-1")
    shutil.unpack_archive(Path(__file__).parent / "fixtures" / "format-1.tar.xz", folder, filter="data")
    return folder


def expected(old, name):
    return json.loads((old / "expected.json").read_text())[name]


@pytest.mark.parametrize("model", ["vit", "hybrid", "lesion", "lesion_lite", "cnn", "vit_scratch", "notumor"])
def test_a_checkpoint_gives_the_same_predictions(old, model):
    found = Predictor(old / "checkpoints" / model, "cpu").predict(old / "images")
    for ours, theirs in zip(found, expected(old, "predictions")[model], strict=True):
        assert (ours.status, ours.label) == (theirs["status"], theirs["label"])
        assert ours.probabilities == pytest.approx(theirs["probabilities"], abs=1e-4)


def test_a_card_keeps_the_settings_that_applied_and_no_others(old):
    cards = {name: Checkpoint.load(old / "checkpoints" / name, CPU).card for name in ("vit", "lesion_lite")}
    assert cards["lesion_lite"].run.settings["brightness"] == 4 and cards["vit"].run.settings["epochs"] == 12
    assert not {"brightness", "stride", "paste", "freeze"} & cards["vit"].run.settings.keys()


def _as_far_as(theirs, ours):
    """Without the figures that were added since."""
    return {key: _as_far_as(theirs[key], ours[key]) for key in theirs} if isinstance(theirs, dict) else ours


def test_the_scores_and_the_split_give_the_same_metrics(old):
    split, store = Split.load(old / "split"), Store.load(old / "store")
    found = assess(Scores.load(old / "scores"), split, store.classes).test
    theirs = expected(old, "lesion_metrics")
    assert _as_far_as(theirs, rounded(found.model_dump())) == theirs
    assert split.to_csv() == (old / "split" / "split.csv").read_bytes()


def test_a_checkpoint_scores_its_store_again(old):
    folder = old / "checkpoints" / "lesion"
    again = score(
        {folder: Checkpoint.load(folder, CPU)}, Store.load(old / "store"), Split.load(old / "split"), None
    )
    saved = Scores.load(old / "scores")
    for role in ("val", "test"):  # the saved scores are from mixed precision
        assert again.of(role).predictions.calibrated == pytest.approx(
            saved.of(role).predictions.calibrated, abs=0.05
        )


def test_an_audit_opens_whole(old, tmp_path):
    Audit.load(old / "audit").save(tmp_path)
    for name in ("matches.csv", "links.csv", "masks.npy"):
        assert (tmp_path / name).read_bytes() == (old / "audit" / name).read_bytes()
    theirs, ours = (json.loads((folder / "audit.json").read_text()) for folder in (old / "audit", tmp_path))
    assert ours == theirs | {"format": 2}
    theirs, ours = ((folder / "images.csv").read_text().splitlines() for folder in (old / "audit", tmp_path))
    assert ours[1:] == [f"{line}," for line in theirs[1:]] and ",published_split," in ours[0]


def test_weights_without_a_checksum_are_still_refused_if_not_finite(old, tmp_path):
    folder = shutil.copytree(old / "checkpoints" / "vit", tmp_path / "vit")
    content = bytearray((folder / "weights.safetensors").read_bytes())
    middle = len(content) // 8 * 4
    content[middle : middle + 64] = np.full(16, np.nan, np.float32).tobytes()
    (folder / "weights.safetensors").write_bytes(content)
    with pytest.raises(UserError, match=r"damaged.*not finite"):
        Predictor(folder, "cpu")


def test_the_path_of_a_local_weights_file_does_not_reach_an_export(old, tmp_path):
    folder = shutil.copytree(old / "checkpoints" / "vit", tmp_path / "vit")
    card = json.loads((folder / "card.json").read_text())
    card["run"]["arch"] |= {"weights": "/home/SECRET/net.safetensors", "pretrained": True}
    (folder / "card.json").write_text(json.dumps(card))
    export(folder, tmp_path / "vit.onnx")
    content = (tmp_path / "vit.onnx").read_bytes()
    assert not any(text in content for text in (b"SECRET", b"site-packages", bytes(tmp_path)))


def test_maps_say_that_no_method_was_recorded(old, caplog):
    found = list(Predictor(old / "checkpoints" / "vit", "cpu").stream([old / "images"], maps="auto"))
    assert found[0].overlay is not None and "did not record" in caplog.text


def test_a_checkpoint_that_had_no_shortcut_check_never_vouches_for_a_scan(old, tmp_path):
    write_series(tmp_path, patient(0)[2])
    (found,) = Predictor(old / "checkpoints" / "lesion", "cpu").predict(tmp_path)
    assert found.status in ("unverified", "close_call", "unfamiliar") and found.deciding_slices
    assert "nothing has shown" in found.note and "not calibrated" in found.note
