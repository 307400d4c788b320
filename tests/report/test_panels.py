import numpy as np
import pytest

from tumorbench.report import panels
from tumorbench.report.panels import method_name
from tumorbench.report.sheet import OUTLINE, TILE, Tile, picture, sheet

BLACK = np.zeros((48, 48), np.uint8)


@pytest.fixture
def drawn(planted, monkeypatch):
    """What each panel is asked to show."""
    monkeypatch.setattr(panels, "sheet", lambda title, stamp, sections: (stamp, [*sections.values()]))
    return panels.make_panels(planted({"vit": {"val": 0, "test": 2}}, count=96, leaks=1)[1])


def test_examples_are_the_planted_ones(drawn):
    assert {stamp for stamp, _ in drawn.values()} == {"synthetic data"}
    copies, neighbours, _ = drawn["leaks"][1]
    assert copies == []
    assert {tile.lines[1] for tile in neighbours} == {
        f"image {row} (test) | image 0 (train)" for row in (1, 2)
    }
    ((conflict,),) = drawn["conflicts"][1]
    assert conflict.lines == ["notumor | pituitary", "image 6 (test) | image 9 (test)"]
    _, wrong = drawn["predictions-vit"][1]
    assert {tile.lines[2] for tile in wrong} == {"image 1", "image 2"}
    assert all(tile.lines[0].endswith("meningioma") and tile.lines[1] == "truth: glioma" for tile in wrong)
    assert "outside the tumour, Dice 0.00" in drawn["maps-vit"][1][0][2].lines[0]


def test_the_outline_and_the_heat_land_on_the_lesion():
    mask, scale = np.zeros((48, 48), bool), TILE // 48
    mask[6:12, 30:42] = True
    rows, columns = np.nonzero((picture(BLACK, mask=mask) == OUTLINE).all(-1))
    box = rows.min(), rows.max(), columns.min(), columns.max()
    assert box == (6 * scale - 1, 12 * scale, 30 * scale - 1, 42 * scale)
    brightness = picture(BLACK, heat=mask * np.uint8(255)).sum(-1)
    assert mask[tuple(np.array(np.unravel_index(brightness.argmax(), brightness.shape)) // scale)]


def test_accented_letters_have_glyphs_of_their_own():
    letters = ["e", "é", "è", "ő", "ж", "\U0010fffd"]  # the last has no glyph, and draws the empty box
    drawings = {sheet("", "", {"": [Tile([picture(BLACK)], [text])]}).tobytes() for text in letters}
    assert len(drawings) == len(letters)


def test_dollar_signs_are_not_read_as_mathematics():
    assert sheet("$\\frac$", "", {"$x^^$": [Tile([picture(BLACK)], ["$\\nothing$"])]}).width > TILE


def test_the_methods_of_several_folds_are_each_named():
    assert method_name("evidence / gradcam-middle") == "evidence map or Grad-CAM at the middle layer"
