"""Edited copies are traced to their own slice, and its mask follows them."""

import cv2
import numpy as np
import pytest

from tumorbench.audit.run import audit

EACH = 3


def warp(image, angle=0, zoom=1, shift=(0, 0)):
    matrix = cv2.getRotationMatrix2D((96, 96), angle, zoom)
    matrix[:, 2] += shift
    return cv2.warpAffine(image, matrix, (192, 192))


def jpeg(image, quality):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 0)


def noisy(image, rng, sigma):
    return (image + rng.normal(0, sigma, image.shape)).clip(0, 255).astype(np.uint8)


MOVES = {
    "exact": lambda x, rng: x,
    "mirrored": lambda x, rng: np.flip(x, rng.integers(2)),
    "quarter turn": lambda x, rng: np.rot90(x, rng.choice([1, 3])),
    "resized": lambda x, rng: cv2.resize(x, None, fx=(f := rng.uniform(0.6, 2)), fy=f),
    "stretched": lambda x, rng: cv2.resize(x, (int(rng.integers(260, 400)), 192)),
    "rotated": lambda x, rng: warp(x, angle=rng.uniform(0, 360)),
    "shifted": lambda x, rng: warp(x, shift=rng.uniform(-25, 25, 2)),
    "zoomed in": lambda x, rng: warp(x, zoom=rng.uniform(1.1, 1.4)),
    "zoomed out": lambda x, rng: warp(x, zoom=rng.uniform(0.7, 0.9)),
    "cropped": lambda x, rng: x[rng.integers(3, 12) : -8, rng.integers(20, 30) : -25],
    "several": lambda x, rng: warp(x[:, ::-1], rng.uniform(0, 360), rng.uniform(0.9, 1.1), (6, -9)),
}
TONES = {
    "re-encoded": lambda x, rng: jpeg(x, int(rng.integers(25, 60))),
    "darkened": lambda x, rng: (0.6 * (x - rng.uniform(20, 50))).clip(0).astype(np.uint8),
    "noisy": lambda x, rng: noisy(x, rng, 10),
    "speckled": lambda x, rng: np.where(rng.random(x.shape) < 0.02, 255, x),
    "several": lambda x, rng: jpeg(noisy(0.7 * x, rng, 4), 70),
}
EDITS = list(MOVES | TONES)


def dice(found, truth):
    found = cv2.resize(found.astype(np.float32), truth.shape[::-1]) >= 0.5
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


@pytest.fixture(scope="module")
def planted(scan, collect):
    """Row n is an edit of row n of the reference."""
    originals, copies, masks = [], [], []
    for person, edit in enumerate(np.repeat(EDITS, EACH)):
        image, mask = scan(person)
        move, tone = MOVES.get(edit, MOVES["exact"]), TONES.get(edit, MOVES["exact"])
        originals.append({"image": image, "mask": mask, "patient": f"p{person}"})
        copies.append(
            {"image": tone(move(image, np.random.default_rng(person)), np.random.default_rng(person))}
        )
        masks.append(move(mask.astype(np.float32), np.random.default_rng(person)) >= 0.5)
    return audit(collect(copies), collect(originals)), masks


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_inherits_the_patient_and_mask_of_its_original(planted, edit):
    result, masks = planted
    matched = dict(zip(result.matches["row"], result.matches["reference_row"], strict=True))
    for row in range(EDITS.index(edit) * EACH, (EDITS.index(edit) + 1) * EACH):
        assert matched.get(row) == row
        assert result.images["patient"][row] == f"reference:p{row}"
        assert dice(result.masks[row], masks[row]) >= 0.9


def test_different_people_stay_apart(planted):
    assert planted[0].summary.groups == len(EDITS) * EACH


def test_the_saved_transform_takes_a_copy_to_its_original(scan, collect):
    image = scan(0)[0]
    result = audit(collect([{"image": image[12:, ::-1][:, :144]}]), collect([{"image": image}]))
    transform = result.matches[["xx", "xy", "x0", "yx", "yy", "y0"]].to_numpy()[0]
    assert transform == pytest.approx([-0.75, 0, 1, 0, 180 / 192, 12 / 192], abs=0.01)


def test_a_large_family_of_copies_is_one_group(scan, collect):
    image = scan(0)[0]
    family = [image] * 20 + [warp(image, angle) for angle in np.random.default_rng(0).uniform(0, 360, 40)]
    result = audit(collect([{"image": each} for each in [*family, scan(1)[0]]]))
    assert list(result.images["group"]) == [0] * 60 + [1]


def test_a_mask_is_carried_within_the_dataset(scan, collect):
    image, mask = scan(0)
    result = audit(
        collect([{"image": warp(image, 50)}, {"image": image, "mask": mask}, {"image": scan(1)[0]}])
    )
    assert list(result.masks) == [0]
    assert dice(result.masks[0], warp(mask.astype(np.float32), 50) >= 0.5) >= 0.9


def test_a_tumour_that_is_cropped_away_leaves_no_mask(scan, collect):
    image, mask = scan(0)[0], np.zeros((192, 192), bool)
    mask[90:100, 25:35] = True
    result = audit(collect([{"image": image[:, 45:]}]), collect([{"image": image, "mask": mask}]))
    assert (len(result.matches), len(result.masks)) == (1, 0)
