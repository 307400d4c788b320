import shutil

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from toys import CLASSES, CPU, SETS, TEST, same_weights, toy_run, trained

from tumorbench.errors import UserError
from tumorbench.models.build import build
from tumorbench.models.ensemble import load_model
from tumorbench.models.families import dino
from tumorbench.models.frozen import keep_features_in
from tumorbench.models.inference import infer
from tumorbench.training.job import Sets
from tumorbench.training.loop import fit


@pytest.fixture
def encoded(tmp_path, monkeypatch):
    """The size of each batch that goes through the trunk."""
    sizes, encode = [], dino.Model._encode

    def counted(model, levels):
        sizes.append(int(levels.flatten(1).any(1).sum()))
        return encode(model, levels)

    monkeypatch.setattr(dino.Model, "_encode", counted)
    keep_features_in(tmp_path / "features")
    yield sizes
    keep_features_in(None)


@pytest.fixture
def run(tmp_path):
    """With a local file as its pretrained trunk."""
    settings = toy_run("dino").settings
    torch.manual_seed(0)
    trunk = timm.create_model(settings["tag"], **settings["options"])
    save_file(trunk.state_dict(), tmp_path / "trunk.safetensors")
    return toy_run("dino", size=64, epochs=3, min_steps=30, weights=str(tmp_path / "trunk.safetensors"))


def test_each_image_goes_through_the_trunk_once_for_all_seeds_and_folds(toy, run, encoded):
    first = fit(run, toy, SETS, 0, CPU).model
    second = fit(run, toy, Sets(np.arange(18, 78), np.arange(18), SETS.groups), 1, CPU).model
    assert sum(encoded) == 78
    assert same_weights(first.trunk, second.trunk) and not same_weights(first.head, second.head)


@pytest.mark.parametrize("masks", [True, False])
def test_it_learns_and_kept_features_give_the_scores_of_fresh_ones(toy, run, encoded, masks):
    model = fit(run.changed(masks=masks), toy, SETS, 0, CPU).model
    kept = [infer(model, toy.images, rows).log_probabilities for rows in (TEST[::2], TEST)][1]
    assert (kept.argmax(1) == toy.labels[TEST]).mean() > 0.9
    keep_features_in(None)
    np.testing.assert_array_equal(infer(model, toy.images, TEST).log_probabilities, kept)


def test_another_trunk_never_gets_these_features(toy, run, encoded):
    for one in (run, run.changed(depth=1), run.changed(pretrained=False)):
        infer(build(one, CLASSES), toy.images, TEST)
    assert sum(encoded) == 3 * len(TEST)


def test_a_damaged_file_of_features_is_made_again(toy, run, encoded, tmp_path):
    model = build(run, CLASSES)
    torch.nn.init.normal_(model.head[-1].weight)
    due = infer(model, toy.images, TEST).log_probabilities
    for length, file in enumerate(tmp_path.glob("features/*/*")):
        file.write_bytes(file.read_bytes()[: 100 * length])
    np.testing.assert_array_equal(infer(model, toy.images, TEST).log_probabilities, due)


def test_a_trunk_without_patches_is_refused():
    with pytest.raises(UserError, match="needs a vision transformer"):
        build(toy_run("dino", tag="resnet18"), CLASSES)


def test_folds_share_one_pass_through_the_trunk_when_they_predict(toy, run, encoded, tmp_path):
    for fold in range(2):
        shutil.move(
            trained(run.changed(epochs=1), toy, tmp_path / str(fold), fold), tmp_path / f"fold-{fold}"
        )
    keep_features_in(None)
    model = load_model(tmp_path, CPU)
    due = np.mean([member.predict(toy.images, TEST).calibrated for member in model.members], axis=0)
    encoded.clear()
    np.testing.assert_allclose(model.predict(toy.images, TEST).calibrated, due)
    assert sum(encoded) == len(TEST)
