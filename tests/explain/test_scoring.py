import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score
from toys import CPU, SETS, SPLIT, TEST, toy_store

from tumorbench.explain.crops import cropped_lesions
from tumorbench.explain.summary import explain
from tumorbench.maps.choice import beats_controls, choose_map
from tumorbench.maps.explainer import Explainer
from tumorbench.maps.localisation import LEVELS, brightened, chance, localise, mean_masks
from tumorbench.models.checkpoint import Checkpoint
from tumorbench.store.store import Square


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
    assert cropped_lesions(corner, rows, "none", False) == {"lost": 0, "halved": 0}
    assert cropped_lesions(middle, rows, "mri", False) == {"lost": 0, "halved": 0}
    assert cropped_lesions(corner, rows, "imagenet", True)["lost"] > 0.7
    assert 0 < cropped_lesions(middle, rows, "imagenet", True)["lost"] < 0.2


def test_a_model_that_finds_planted_lesions_beats_the_controls(toy, toy_lesion):
    found, _ = explain([Checkpoint.load(toy_lesion, CPU)], toy, SPLIT)
    scores = {name: part["all"] for name, part in found.metrics.localisation.items()}
    assert set(found.scores["row"]) == set(TEST[toy.has_mask[TEST]])
    assert scores["chosen"].pointing.value > 0.9 and scores["chosen"].dice.value > 0.7
    assert scores["chance"].pointing.value == pytest.approx(np.pi * 0.012, abs=0.003)
    assert scores["fixed"].pointing.value < 0.6 and found.metrics.beats_controls
    assert found.metrics.faithfulness.gain.value > 0.1 and found.metrics.randomised_correlation < 0.7
    assert found.cases["kind"].tolist() == ["best", "median", "worst"] * 2
    assert found.cases["dice"][0] >= found.cases["dice"][1]


def test_wrong_test_masks_fail_the_controls(toy_lesion, tmp_path):
    def misplace(row, square):
        return Square(square.image, np.roll(square.mask, 32, 0)) if row in TEST and row % 3 < 2 else square

    found, _ = explain([Checkpoint.load(toy_lesion, CPU)], toy_store(tmp_path / "s", misplace), SPLIT)
    assert found.metrics.beats_controls is False


@pytest.mark.parametrize(
    ("wins", "bright", "per_group", "verdict"),
    [(1, 0, 1, False), (40, 0, 1, True), (40, 60, 1, False), (40, 38, 1, False), (40, 0, 20, False)],
    ids=["one win and 199 ties", "a clear lead", "below the bright map", "level with it", "two patients"],
)
def test_beating_the_controls_takes_a_real_lead_over_each(wins, bright, per_group, verdict):
    images = np.arange(200)
    hits = {"ours": images < wins, "bright": images < bright, "fixed": images < 0, "chance": images < 0}
    assert (
        beats_controls({name: hit * 1.0 for name, hit in hits.items()}, "ours", images // per_group)
        is verdict
    )


def test_without_masks_the_method_is_chosen_by_faithfulness(toy_lesion, tmp_path):
    bare, checkpoint = (
        toy_store(tmp_path / "s", lambda _, square: Square(square.image)),
        Checkpoint.load(toy_lesion, CPU),
    )
    choice = choose_map(Explainer(checkpoint.model, bare, SETS.train, 2), SETS.val, SETS.groups)
    card = checkpoint.card.model_copy(update={"heat_map": choice})
    found, _ = explain([Checkpoint(checkpoint.model, card, checkpoint.features)], bare, SPLIT)
    assert choice.beats_controls is found.metrics.beats_controls is None
    assert (found.metrics.chosen_by, found.metrics.localisation) == ("faithfulness", {})
    assert found.cases["dice"].isna().all()
