import numpy as np
import pytest
from toys import ABOUT

from tumorbench.errors import UserError
from tumorbench.store.framing import percentile
from tumorbench.store.prepare import prepare, prepare_mask
from tumorbench.store.store import Framing, Square, Store, write_store


def head(shape=(300, 400)):
    y, x = np.mgrid[: shape[0], : shape[1]]
    image = np.where(((x - 250) / 80) ** 2 + ((y - 140) / 110) ** 2 < 1, 100, 0).astype(np.uint8)
    lesion = (x - 280) ** 2 + (y - 100) ** 2 < 400
    image[lesion] = 180
    return image, lesion


def test_percentiles_are_numpys():
    random = np.random.default_rng(0)
    for _ in range(200):
        image = random.integers(random.integers(1, 257), size=random.integers(1, 60, 2)).astype(np.uint8)[
            ::2, ::2
        ]
        for share in (0, 50, 99, 99.8, 100):
            assert percentile(image, share) == pytest.approx(np.percentile(image, share))


def test_the_crop_holds_the_head_and_ignores_a_caption():
    image, _ = head()
    image[280:290, 5:40] = 255
    _, (rows, columns) = prepare(image, Framing(size=64, crop=True))
    assert (rows.start, rows.stop, columns.start, columns.stop) == pytest.approx((25, 255, 164, 336), abs=5)


@pytest.mark.parametrize("crop", [True, False])
def test_a_mask_of_any_resolution_lands_on_its_lesion(crop):
    image, lesion = head()
    square, box = prepare(image, Framing(size=96, crop=crop))
    mask, bright = prepare_mask(lesion[::2, ::2], image.shape, box, 96), square > 0.78 * square.max()
    assert 2 * (mask & bright).sum() / (mask.sum() + bright.sum()) > 0.9


def test_the_papers_framing_keeps_grey_levels():
    assert prepare(head()[0], Framing(size=96, crop=False))[0].max() == 180


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (64, 64)])
def test_a_blank_stays_blank(shape):
    assert not prepare(np.zeros(shape, np.uint8), Framing(size=64, crop=True))[0].any()


def test_the_store_gives_back_what_went_in_and_refuses_another_version(tmp_path):
    random = np.random.default_rng(0)
    images, mask = random.integers(256, size=(2, 36, 36), dtype=np.uint8), random.random((36, 36)) < 0.5
    squares = [Square(images[0]), Square(images[1], mask)]
    write_store(tmp_path / "s", squares, ["b", "a"], ["a", "b"], Framing(size=36, crop=False), ABOUT)
    store = Store.load(tmp_path / "s")
    assert (store.images == images).all() and (store.masks(1) == mask).all()
    assert store.has_mask.tolist() == [False, True] and store.labels.tolist() == [1, 0]
    index = tmp_path / "s" / "store.json"
    index.write_text(index.read_text().replace('"format": 2', '"format": 3'))
    with pytest.raises(UserError, match="format version 3"):
        Store.load(tmp_path / "s")


def test_a_failure_leaves_no_store(tmp_path):
    def squares():
        yield Square(np.zeros((32, 32), np.uint8))
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        write_store(tmp_path / "s", squares(), ["a", "a"], ["a"], Framing(size=32, crop=False), ABOUT)
    assert not list(tmp_path.iterdir())
