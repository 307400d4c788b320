import json

import numpy as np
import onnxruntime
import pytest
from toys import CLASSES, CPU, TEST, toy_run, trained

from tumorbench import export as module
from tumorbench.errors import UserError
from tumorbench.export import export
from tumorbench.models.checkpoint import Checkpoint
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
