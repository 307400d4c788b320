"""A user's own network: what it is given, and how its mistakes are reported."""

import re
import shutil
import textwrap
from contextlib import chdir
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from toys import CLASSES, CPU, SETS, TEST, trained

from tumorbench.errors import UserError
from tumorbench.export import export
from tumorbench.maps.methods import heat_maps, methods
from tumorbench.models.build import build
from tumorbench.models.checkpoint import Checkpoint
from tumorbench.models.run import Code
from tumorbench.pipeline.custom import Custom
from tumorbench.pipeline.preflight import try_model
from tumorbench.pipeline.selection import select
from tumorbench.predict import Predictor
from tumorbench.settings.resolve import resolve
from tumorbench.training.loop import fit

ROOT = Path(__file__).parents[2]
NET = """\
import torch
from torch import nn
from torch.nn import functional as F

class Net(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.first = nn.Conv2d(1, 8, 3, 2, 1)
        self.second = nn.Conv2d(8, 8, 3, 2, 1)
        self.head = nn.Linear(8 * 4, classes)

    def forward(self, x):
        x = F.relu(self.second(F.relu(self.first(x))))
        x = F.adaptive_max_pool2d(x, 2).view(x.size(0), -1)
        return self.head(x)

def build(classes):
    return Net(classes)
"""


def tried(text, **settings):
    code = Code(file="custom/mine.py", lines=text.split("\n"))
    run = select(resolve("mine", "demo", code=code, **{"size": 32, "batch_size": 12} | settings), {}).run
    try_model(run, CPU)
    return run


def timm_net(tag, **options):
    options |= {"in_chans": 1}
    return f"import timm\ndef build(n):\n    return timm.create_model({tag!r}, num_classes=n, **{options})"


@pytest.mark.parametrize(
    ("right", "wrong", "line", "words"),
    [
        ("import torch\n", "import torhc\n", 1, "torhc"),
        ("8 * 4, classes", "8 * 5, classes", 15, "Linear made at line 10"),
        ("Conv2d(1, 8", "Conv2d(3, 8", 13, "Conv2d made at line 8"),
        ("8 * 4, classes", "8 * 4, 1", 12, r"shape \(2, 1\)"),
        ("self.head(x)", "self.head(x), x", 12, "tuple"),
        ("self.head(x)", "self.head(x).softmax(1)", 12, "softmax"),
        ("self.head(x)", "self.head(x).squeeze()", 12, "for 1 images"),
        ("self.head(x)", "self.head(F.dropout(x))", 12, "training=self.training"),
        ("self.head(x)", "self.head(nn.Linear(32, 32)(x))", 12, "no part of the network"),
        ("self.head(x)", "self.head(x.sigmoid().mul_(2))", 15, "backwards.*inplace"),
        ("self.head(x)", "self.head((x * 0).sqrt())", 15, "backwards.*nan"),
        ("self.head(x)", "self.head(x).detach()", 12, "backwards"),
        ("self.head(x)\n\ndef build", "self.head(x * MIX)\nMIX = torch.rand(32)\ndef build", 17, "saved"),
        ("return Net(classes)", "return nn.Sequential(Net(classes),\nnn.Sigmoid())", 18, "sigmoid"),
        ("class Net", "torch.manual_seed(12345)\nclass Net", 5, "seed"),
        ("return Net(classes)", "Net(classes)", 17, "NoneType"),
        ("return Net(classes)", "return nn.Sequential(\nnn.Flatten(),\nnn.Linear(9, classes))", 20, "shapes"),
        ("def build", "SETTINGS = {'epoch': 3}\ndef build", 17, "Did you mean epochs"),
        ("def build", "SETTINGS = {'lr': -1}\ndef build", 17, "lr=-1"),
        ("def build", "SETTINGS = {'layer': 'head'}\ndef build", 17, "first, second"),
        (
            "def build",
            "def loss(a, b):\n    return F.mse_loss(a, b.tolist())\ndef build",
            18,
            "",
        ),
        ("def build", "loss = nn.CrossEntropyLoss(reduction='none')\ndef build", 17, "one number"),
    ],
)
def test_a_mistake_is_reported_at_the_users_line(right, wrong, line, words):
    assert right in NET
    with pytest.raises(UserError, match=rf"custom/mine.py, line {line}: .*{words}"):
        tried(NET.replace(right, wrong))


def test_it_is_tried_in_the_precision_of_training(monkeypatch):
    monkeypatch.setattr("tumorbench.models.device.half_precision", lambda _: torch.bfloat16)
    text = NET.replace(
        "self.head(x)",
        "self.head(x + torch.fft.rfft(x).abs().mean(1, keepdim=True) + x.detach().numpy().std() * 0)",
    )
    tried(text, amp=False)
    with pytest.raises(UserError, match=r"line 15: .*BFloat16"):
        tried(text)


@pytest.mark.parametrize(
    ("text", "last"),
    [
        (timm_net("resnet18", layers=[1, 1, 1, 1]), "layer2"),  # later stages are under 4 cells a side
        (timm_net("vit_tiny_patch16_224", img_size=32, patch_size=8, depth=2), "blocks.1.norm1"),
        (timm_net("swin_tiny_patch4_window7_224", img_size=32, depths=[2, 2], num_heads=[3, 6]), "norm"),
        (NET + "SETTINGS = {'layer': 'first'}", "first"),
    ],
)
def test_heat_maps_find_their_layer(text, last):
    run = tried(text)
    assert run.code.layers["last"] == last
    model, images = build(run, CLASSES).eval(), torch.rand(8, 1, 32, 32)
    maps = heat_maps(model, images, torch.arange(8) % 3, methods(model), 32)
    assert "gradcam-last" in maps and maps["layercam-last"].std() > 0


def test_lazy_tied_and_flat_networks_train_and_reload(toy, tmp_path):
    text = """\
        from torch import nn
        def build(classes):
            twice = nn.Linear(8, 8)
            return nn.Sequential(nn.Flatten(), nn.LazyLinear(8), twice, twice, nn.Linear(8, classes))
    """
    folder = trained(tried(textwrap.dedent(text), epochs=1), toy, tmp_path)
    checkpoint = Checkpoint.load(folder, CPU, trust_code=True)
    assert checkpoint.card.heat_map is None and checkpoint.predict(toy.images, TEST).finite.all()


def test_a_layer_made_at_the_top_of_the_file_starts_afresh_in_each_fold(toy):
    run = tried(
        NET + "NET = Net(3)\ndef build(classes):\n    return NET if classes == 3 else Net(classes)", epochs=1
    )
    first, second = (fit(run, toy, SETS, 0, CPU) for _ in range(2))
    assert first.history == second.history and first.model.network is not second.model.network


def test_its_own_loss_is_the_one_that_trains(toy):
    """It swaps two classes, and has weights for three."""
    loss = "def loss(z, y):\n    return F.cross_entropy(z, torch.tensor([1, 0, 2])[y], torch.ones(3))"
    model = fit(tried(NET + loss, epochs=25, eval_every=25), toy, SETS, 0, CPU).model
    answers = model(torch.from_numpy(toy.images[TEST][:, None, ::2, ::2] / np.float32(255))).argmax(1)
    assert (answers.numpy() == np.array([1, 0, 2])[toy.labels[TEST]]).mean() > 0.7


def test_its_code_runs_only_in_its_own_study_or_by_a_flag(toy, tmp_path):
    study, witness = tmp_path / "study", tmp_path / "ran"
    text = NET.replace("    return Net", f"    open({str(witness)!r}, 'w').close()\n    return Net")
    folder = trained(tried(text, epochs=1, amp=False), toy, study / "artifacts")
    (study / "stages").mkdir()
    (study / "params.yaml").touch()
    away = shutil.copytree(folder, tmp_path / "away")
    witness.unlink()
    for place, checkpoint in ((tmp_path, folder), (study, folder)):
        with chdir(place):
            with pytest.raises(UserError, match="--trust-code"):
                Predictor(checkpoint, "cpu", demo=True)
            with pytest.raises(UserError, match="--trust-code"):
                export(checkpoint, tmp_path / "model.onnx")
    assert not witness.exists()

    with chdir(study):
        (study / "custom").mkdir()
        (study / "custom/mine.py").write_text(text)
        due = Checkpoint.load(away, CPU).predict(toy.images, TEST).calibrated
    export(away, tmp_path / "model.onnx", trust_code=True)
    images = torch.nn.functional.interpolate(
        torch.from_numpy(toy.images[TEST][:, None] / np.float32(255)), 32, mode="bilinear", antialias=True
    )
    (found,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"images": images.numpy()})
    assert found == pytest.approx(due, abs=1e-3)
    assert (
        b"witness" not in (content := (tmp_path / "model.onnx").read_bytes())
        and bytes(witness) not in content
    )


def test_pytorchs_own_transformer_gets_maps_and_exports(toy, tmp_path):
    layer = "nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)"
    text = NET.replace("        self.head =", f"        self.mix = {layer}\n        self.head =").replace(
        "        x = F.adaptive",
        "        x = self.mix(x.flatten(2).mT).mT.unflatten(2, (8, 8))\n        x = F.adaptive",
    )
    text = text.replace(".view(", ".reshape(").replace("F.adaptive_max_pool2d(x, 2)", "F.max_pool2d(x, 4)")
    run = tried(text, epochs=1)
    assert (
        run.code.layers and export(trained(run, toy, tmp_path), tmp_path / "a.onnx", trust_code=True) < 1e-4
    )


def test_a_file_must_stand_alone_and_may_be_saved_on_windows(tmp_path):
    (tmp_path / "custom").mkdir()
    (tmp_path / "custom/parts.py").write_text("WIDTH = 8\n")
    (tmp_path / "custom/a.py").write_text("from custom.parts import WIDTH\n")
    (tmp_path / "custom/b.py").write_text(NET, encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "custom/c.py").write_text("x = 1\ndef build(:\n")
    with chdir(tmp_path):
        with pytest.raises(UserError, match=r"(?s)stand alone.*custom/parts.py"):
            Custom.of(Path("custom/a.py"))
        found = Custom.of(Path("custom/b.py"))
        with pytest.raises(UserError, match=r"custom/c.py, line 2"):
            Custom.of(Path("custom/c.py"))
    assert found.code.text == NET and "torch" in found.uses.libraries


def test_the_manual_shows_the_example_that_a_new_study_gets():
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/own-model.md").read_text(), re.DOTALL)[1]
    assert example == (ROOT / "custom/mynet.py").read_text() and len(example.splitlines()) < 20
