import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp
from torchvision.transforms import RandomResizedCrop
from torchvision.transforms.functional import resized_crop
from toys import CLASSES, CPU, SETS, toy_run

from tumorbench.models.build import build
from tumorbench.models.referral import calibrate
from tumorbench.training.augment import Batch, augment, draw_matrices, resized_crops
from tumorbench.training.batches import Batches, Drawn
from tumorbench.training.calibration import fit_temperature
from tumorbench.training.examples import draw_weights
from tumorbench.training.losses import Step, mask_loss, penalties
from tumorbench.training.paste import paste


def toy_batch(toy, count=60):
    rows = np.arange(count)
    images, masks = (
        torch.tensor(toy.images[rows])[:, None] / 255,
        torch.tensor(toy.masks(rows))[:, None].float(),
    )
    return Batch(images, torch.tensor(toy.labels[rows]), masks, torch.ones(count, dtype=torch.bool))


def toy_batches(toy, run):
    return Batches(toy, SETS, run, build(run, CLASSES).settings, CPU)


@pytest.mark.parametrize("bicubic", [False, True])
def test_the_papers_crop_is_antialiased_as_torchvisions(bicubic):
    images = torch.rand(1, 1, 96, 96, generator=torch.Generator().manual_seed(0))
    top, left, height, width = 8, 20, 80, 24  # it shrinks one way, and grows the other
    matrix = [[width / 96, 0, (2 * left + width) / 96 - 1], [0, height / 96, (2 * top + height) / 96 - 1]]
    ours = resized_crops(images, torch.tensor([matrix]), 32, torch.tensor([bicubic]))
    theirs = resized_crop(images, top, left, height, width, [32, 32], 3 if bicubic else 2, antialias=True)
    # At the rim we see a little of what lies outside the crop.
    torch.testing.assert_close(ours[..., 3:-3, 3:-3], theirs.clamp(0, 1)[..., 3:-3, 3:-3], atol=1e-4, rtol=0)


def test_fine_stripes_do_not_survive_the_papers_augmentation():
    torch.manual_seed(0)
    stripes = (torch.arange(384) % 2).float().expand(16, 1, 384, 384)
    assert augment(Batch(stripes, torch.zeros(16)), "imagenet", 32).images.std((1, 2, 3)).max() < 0.02


def test_the_papers_crop_is_distributed_as_torchvisions():
    torch.manual_seed(0)
    ours = draw_matrices("imagenet", 3000, CPU)
    image = torch.empty(1, 1000, 1000)
    top, _, height, width = np.array(
        [RandomResizedCrop.get_params(image, (0.08, 1), (3 / 4, 4 / 3)) for _ in ours]
    ).T
    assert ks_2samp(ours[:, 0, 0].abs() * ours[:, 1, 1], height * width / 1e6).pvalue > 0.01
    assert ks_2samp((ours[:, 1, 2] - ours[:, 1, 1] + 1) / 2, top / 1e3).pvalue > 0.01
    assert (ours[:, 0, 0] < 0).float().mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("kind", ["none", "mri", "imagenet"])
def test_masks_follow_their_images(kind, toy):
    torch.manual_seed(0)
    masks = toy_batch(toy).masks
    moved = augment(Batch(masks, torch.zeros(60), masks), kind, 48)
    assert moved.images[moved.masks > 0.99].min() > moved.images[moved.masks == 0].quantile(0.99)


def test_a_pasted_lesion_brings_its_label_and_mask_and_a_decoy_neither(toy):
    torch.manual_seed(0)
    before, healthy = toy_batch(toy, 96), CLASSES.index("notumor")
    after = paste(before, 1.0, healthy, torch.tensor([False, True, False]))
    changed = (after.images != before.images).flatten(1).any(1)
    relabelled = after.labels != before.labels
    assert (before.labels[changed] == healthy).all() and (changed & ~relabelled).any()
    assert set(after.labels[relabelled].tolist()) == {CLASSES.index("meningioma")}
    assert after.images[relabelled][after.masks[relabelled] > 0].min() > 0.6
    assert (
        after.images[after.labels == healthy].max() < 0.75 and not after.masks[after.labels == healthy].any()
    )


def test_an_unbalanced_epoch_shows_each_training_image_once(toy):
    batches = toy_batches(toy, toy_run("vit", augment="none", balance=0, batch_size=7))
    seen = torch.cat([batch.images for _, batch in batches.epoch(64)])
    assert sorted((seen * 255).round().sum((1, 2, 3)).tolist()) == sorted(toy.images[SETS.train].sum((1, 2)))


def test_focus_draws_the_images_that_were_wrong_more_often(toy):
    batches = toy_batches(toy, toy_run("vit", focus=9, label_smoothing=0))
    everyone, labels = torch.arange(60), batches.labels
    answers = torch.where(everyone < 6, (labels + 1) % 3, labels)

    def record(picks, labels, logits):
        batches.record(Drawn(picks, picks.numpy()), Step(None, logits, labels, logits))

    for _ in range(8):
        record(everyone, labels, 50 * torch.eye(3)[answers])
        # A pasted lesion changes the label, and the wrong answer to it is not held against its host.
        record(everyone[6:], (labels[6:] + 1) % 3, 50 * torch.eye(3)[labels[6:]])
    torch.manual_seed(0)
    drawn = torch.cat([one.picks for _ in range(10) for one, _ in batches.epoch(32)])
    assert len(drawn) == 600 and (drawn < 6).float().mean() == pytest.approx(60 / 114, abs=0.03)


def test_full_balance_weighs_groups_equally_and_keeps_class_totals():
    weights = draw_weights(np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 0, 1, 2, 3]), 1.0)
    assert weights == pytest.approx([2 / 3, 2 / 3, 2 / 3, 2, 1, 1])


def test_penalties_on_a_map_worked_out_by_hand():
    maps, images = torch.zeros(1, 2, 4, 4), torch.zeros(1, 1, 4, 4)
    images[..., 1:3, 1:3] = 1
    maps[0, 0, 0, 0], maps[0, 0, 1, 1], maps[0, 1, 3, 3] = 8, -4, 4  # the second class is healthy
    assert [float(p) for p in penalties(maps, [0], images)] == pytest.approx([16 / 32, 2 * 20 / 24, 8 / 16])


def test_the_mask_loss_ignores_a_tumour_without_a_mask():
    masks = torch.zeros(2, 1, 16, 16)
    masks[0, :, :8] = 1
    maps = torch.full((2, 1, 8, 8), 20.0)
    maps[0, :, 4:] = -20
    known = Batch(masks, torch.zeros(2), masks, torch.tensor([True, False]))
    assert mask_loss(maps, [0], known) < 0.01 < 10 < mask_loss(-maps, [0], known)


def test_temperature_scaling_recovers_a_planted_temperature():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (5000, 4))
    labels = (calibrate(logits, 1.0).cumsum(1) < random.random((5000, 1))).sum(1)
    assert fit_temperature(logits * 2.5, labels) == pytest.approx(2.5, rel=0.05)
