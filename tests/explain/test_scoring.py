import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import f1_score
from toys import CPU, SETS, TEST, toy_store

from tumorbench.store.store import Square
from tumorbench.maps.localisation import LEVELS, brightened, chance, lesion_loss, localise, mean_masks
from tumorbench.explain.summary import summarise
from tumorbench.models.checkpoint import Checkpoint

SPLIT = pd.DataFrame({"group": np.arange(96), "fold_0": ["train"] * 60 + ["val"] * 18 + ["test"] * 18})


def test_scores_agree_with_their_definitions():
    random = np.random.default_rng(0)
    maps, masks = random.random((20, 16, 16)).astype(np.float32), random.random((20, 16, 16)) < 0.4
    for scores, heat, mask in zip(localise(torch.tensor(maps), masks), maps, masks, strict=True):
        dice = [f1_score(mask.ravel(), heat.ravel() >= level / LEVELS) for level in (1, 10, 19)]
        assert scores[[0, 1, 2, 11, 20]] == pytest.approx(
            [float(mask.flat[heat.argmax()]), heat[mask].sum() / heat.sum(), *dice]
        )


def test_a_flat_map_scores_chance(toy):
    masks = toy.masks(np.array([0, 1]))
    assert localise(torch.ones(2, 64, 64), masks) == pytest.approx(chance(masks))
    assert localise(torch.zeros(2, 64, 64), masks)[:, :2] == pytest.approx(chance(masks)[:, :2])


def test_the_fixed_control_is_the_mean_training_mask(toy):
    mean = toy.masks(SETS.train[::3]).mean(0)
    assert mean_masks(toy, SETS.train)[0].numpy() == pytest.approx(mean / mean.max())


def test_the_bright_control_finds_bright_lesions_and_not_dark_ones(toy):
    for label, expected in ((0, 0), (1, 1)):
        rows = TEST[toy.labels[TEST] == label]
        heat = brightened(torch.ones(len(rows), 64, 64), toy.images[rows])
        assert localise(heat, toy.masks(rows))[:, 0].mean() == expected
    assert not brightened(torch.zeros(1, 64, 64), toy.images[:1].copy()).any()


def test_a_crop_loses_a_lesion_in_the_corner_more_often_than_one_in_the_middle(tmp_path):
    def spot(place):
        mask = np.zeros((64, 64), bool)
        mask[place : place + 4, place : place + 4] = True
        return toy_store(tmp_path / str(place), lambda _, square: Square(square.image, mask))

    corner, middle, rows = spot(0), spot(30), np.arange(20)
    assert lesion_loss(corner, rows, "none", False) == {"lost": 0, "halved": 0}
    assert lesion_loss(middle, rows, "mri", False) == {"lost": 0, "halved": 0}
    assert lesion_loss(corner, rows, "imagenet", True)["lost"] > 0.7
    assert 0 < lesion_loss(middle, rows, "imagenet", True)["lost"] < 0.2


def test_a_model_that_finds_planted_lesions_beats_the_controls(toy, toy_lesion):
    figures, cases, scores = summarise([Checkpoint.load(toy_lesion, CPU)], toy, SPLIT)
    found = {name: part["all"] for name, part in figures["localisation"].items()}
    assert set(scores["row"]) == set(TEST[toy.has_mask[TEST]])
    assert found["chosen"]["pointing"] > 0.9 and found["chosen"]["dice"] > 0.7
    assert found["chance"]["pointing"] == pytest.approx(np.pi * 0.012, abs=0.003)
    assert found["fixed"]["pointing"] < 0.6
    assert figures["faithfulness"]["gain"] > 0.1 and figures["randomised_correlation"] < 0.7
    assert cases["kind"].tolist() == ["best", "median", "worst"] * 2
    assert cases["dice"][0] >= cases["dice"][1]


def test_test_masks_choose_nothing_and_wrong_ones_fail_the_controls(toy, toy_lesion, tmp_path):
    def misplace(row, square):
        return Square(square.image, np.roll(square.mask, 32, 0)) if row in TEST and row % 3 < 2 else square

    checkpoints = [Checkpoint.load(toy_lesion, CPU)]
    right, wrong = (summarise(checkpoints, s, SPLIT)[0] for s in (toy, toy_store(tmp_path / "s", misplace)))
    assert right["validation"] == wrong["validation"]
    assert wrong["beats_controls"] is False


def test_without_masks_the_method_is_chosen_by_faithfulness(toy_lesion, tmp_path):
    bare = toy_store(tmp_path / "s", lambda _, square: Square(square.image))
    figures, cases, _ = summarise([Checkpoint.load(toy_lesion, CPU)], bare, SPLIT)
    assert (figures["chosen_by"], figures["localisation"], figures["beats_controls"]) == (
        "faithfulness",
        {},
        None,
    )
    assert np.isnan(cases["dice"]).all()
