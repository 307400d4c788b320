import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import yaml
from PIL import Image
from studies import call
from toys import CLASSES, CPU, TEST, toy_run, trained

from tumorbench import export as module
from tumorbench.errors import UserError
from tumorbench.export import export
from tumorbench.models.checkpoint import Checkpoint
from tumorbench.predict import Predictor
from tumorbench.settings.resolve import BUILT_IN


@pytest.mark.parametrize("name", BUILT_IN)
def test_onnx_runtime_gives_evaluations_probabilities(name, toy, tmp_path):
    tta = {"hybrid": "five", "lesion": "mirror"}.get(name, "none")
    folder = trained(
        toy_run(name, masks=name == "lesion", size=64, epochs=1, max_steps=2, amp=False, tta=tta),
        toy,
        tmp_path,
    )
    export(folder, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    outputs = session.run(None, {"images": toy.images[TEST][:, None].astype(np.float32) / 255})
    assert outputs[0] == pytest.approx(
        Checkpoint.load(folder, CPU).predict(toy.images, TEST).calibrated, abs=1e-3
    )
    side = {"hybrid": 8, "lesion": 8, "lesion_lite": 16, "dino": 32}.get(name)
    assert [output.shape for output in outputs[1:]] == ([(18, 3, side, side)] if side else [])
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == CLASSES


def test_an_export_that_disagrees_is_not_written(toy, tmp_path, monkeypatch):
    folder = trained(toy_run("notumor"), toy, tmp_path)
    monkeypatch.setattr(module, "TOLERANCE", -1)
    with pytest.raises(UserError, match="differ"):
        export(folder, tmp_path / "out" / "model.onnx")
    assert not list((tmp_path / "out").iterdir())


ALONE = """
import sys
sys.modules.update(dict.fromkeys(["torch", "tumorbench", "PIL"]))  # importing any of them now fails
import numpy as np, onnxruntime, model
images = np.stack([model.prepare(image) for image in np.load("images.npy")])
np.save("found.npy", onnxruntime.InferenceSession("model.onnx").run(None, {"images": images})[0])
print(*model.CLASSES)
"""


def test_its_script_and_onnx_runtime_alone_give_predicts_answers(toy, tmp_path):
    folder = trained(toy_run("resnet", size=48, amp=False), toy, tmp_path)
    export(folder, tmp_path / "model.onnx")
    images = np.pad(toy.images[TEST].repeat(2, 1) // 2, ((0, 0), (5, 20), (30, 9)))
    np.save(tmp_path / "images.npy", images)
    for number, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / f"{number:02}.png")
    assert call(tmp_path, "python", "-c", ALONE).split() == CLASSES
    due = Predictor(folder, "cpu", demo=True).predict(*sorted(tmp_path.glob("*.png")))
    np.testing.assert_allclose(
        np.load(tmp_path / "found.npy"), [list(one.probabilities.values()) for one in due], atol=1e-4
    )


def test_the_version_is_the_one_to_cite(tmp_path):
    cited = yaml.safe_load((Path(__file__).parents[2] / "CITATION.cff").read_text())["version"]
    assert call(tmp_path, "tumorbench", "--version") == f"tumorbench {cited}\n"
