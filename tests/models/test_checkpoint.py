import json
import shutil

import numpy as np
import pytest
import torch
from toys import CPU, SPLIT, TEST

from tumorbench.errors import UserError
from tumorbench.evaluation.scoring import score
from tumorbench.models.checkpoint import Checkpoint


@pytest.fixture
def folder(toy_lesion, tmp_path):
    return shutil.copytree(toy_lesion, tmp_path / "copy")


def test_a_score_does_not_depend_on_the_rest_of_its_batch(toy, toy_lesion):
    checkpoint = Checkpoint.load(toy_lesion, CPU)
    alone = [checkpoint.predict(toy.images, TEST[i : i + 1]).calibrated for i in range(4)]
    assert np.concatenate(alone) == pytest.approx(
        checkpoint.predict(toy.images, TEST).calibrated[:4], abs=1e-6
    )


@pytest.mark.parametrize("seed", range(6))
def test_one_changed_bit_of_the_weights_is_noticed(folder, seed):
    content = bytearray((folder / "weights.safetensors").read_bytes())
    content[np.random.default_rng(seed).integers(len(content))] ^= 1
    (folder / "weights.safetensors").write_bytes(content)
    with pytest.raises(UserError, match=r"damaged.*checksum"):
        Checkpoint.load(folder, CPU)


@pytest.mark.parametrize(
    "text",
    [
        "[]",
        "",
        "null",
        '{"format": 2}',
        '{"format": 2, "run": []}',
        '{"format": 1, "run": {"arch": {}, "train": null}}',
        "\xff{",
    ],
)
def test_a_damaged_card_is_named(folder, text):
    (folder / "card.json").write_text(text, "latin-1")
    with pytest.raises(UserError, match=r"card\.json is damaged"):
        Checkpoint.load(folder, CPU)


@pytest.mark.parametrize("temperature", [0, float("nan")])
def test_a_temperature_that_gives_no_probabilities_is_refused(folder, temperature):
    card = json.loads((folder / "card.json").read_text())
    card["thresholds"]["temperature"] = temperature
    (folder / "card.json").write_text(json.dumps(card))
    with pytest.raises(UserError, match="damaged"):
        Checkpoint.load(folder, CPU)


def test_a_newer_checkpoint_asks_for_an_upgrade(folder):
    (folder / "card.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(UserError, match="upgrade"):
        Checkpoint.load(folder, CPU)


def test_an_output_that_is_not_finite_is_never_scored(toy, toy_lesion):
    checkpoint = Checkpoint.load(toy_lesion, CPU)
    with torch.no_grad():
        checkpoint.model.evidence_layer.weight.fill_(3e38)
    with pytest.raises(UserError, match="not finite"):
        score({toy_lesion: checkpoint}, toy, SPLIT, None)
