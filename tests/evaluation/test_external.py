from PIL import Image
from toys import ABOUT

from tumorbench.audit.run import overlap
from tumorbench.datasets.dataset import Dataset
from tumorbench.datasets.layout import open_dataset
from tumorbench.evaluation.external import External
from tumorbench.evaluation.overlap import pack_unseen
from tumorbench.sources.phantoms.cohort import generate
from tumorbench.store.prepare import resize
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
    counts = found.summary.model_dump(exclude={"title", "credit"})
    assert counts == {"images": 7, "removed_overlap": 1, "removed_other_class": 1, "kept": 5}
    unseen = set(planted) - {"glioma/seen.png", "abscess/other.png"}
    assert {image.tobytes() for image in found.store.images} == {
        resize(planted[name], 32).tobytes() for name in unseen
    }
    assert len(set(found.groups)) == 5
