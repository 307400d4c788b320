import numpy as np
import pytest
import torch
from pytorch_grad_cam import GradCAM, HiResCAM, LayerCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from toys import CLASSES, toy_run

from tumorbench.maps.methods import activations_and_gradients, heat_maps, methods
from tumorbench.models.build import build
from tumorbench.settings.resolve import BUILT_IN

MAPPED = [name for name in BUILT_IN if name != "notumor"]


def untrained(name, size, **overrides):
    torch.manual_seed(0)
    run = toy_run(name, amp=False, **overrides).changed(size=size)
    return build(run, CLASSES).eval()


@pytest.mark.parametrize("size", [64, 96])
@pytest.mark.parametrize("name", MAPPED)
def test_every_model_has_gradients_and_a_map_at_two_sizes(name, size):
    model = untrained(name, size)
    images, targets = torch.rand(6, 1, size, size), torch.tensor([0, 1] * 3)
    for _, gradient in activations_and_gradients(model, images, targets, model.layers()).values():
        assert gradient.abs().sum((1, 2, 3)).min() > 0
    for method, heat in heat_maps(model, images, targets, methods(model), 80).items():
        assert heat.shape == (6, 80, 80) and heat.isfinite().all() and heat.min() >= 0, method
        assert heat.std((1, 2)).max() > 0, method


@pytest.mark.parametrize(("size", "side"), [(112, 8), (224, 16)])
def test_the_grid_comes_from_the_model(size, side):
    model = untrained("eva02", size, options={"depth": 1, "embed_dim": 48, "num_heads": 2})
    found = activations_and_gradients(model, torch.rand(1, 1, size, size), torch.tensor([0]), ["last"])
    assert found["last"][0].shape == (1, 48, side, side)


@pytest.mark.parametrize("name", MAPPED)
def test_an_off_centre_spot_appears_at_its_row_and_column(name):
    model = untrained(name, 128)
    images = torch.rand(1, 1, 128, 128).repeat(2, 1, 1, 1) / 2
    images[1, :, 16:32, 80:96] += 0.5
    grid, _ = activations_and_gradients(model, images, torch.tensor([0, 0]), ["last"])["last"]
    change = (grid[1] - grid[0]).abs().sum(0).numpy()
    row, column = (np.array(np.unravel_index(change.argmax(), change.shape)) + 0.5) * 128 / len(change)
    assert (row, column) == pytest.approx((24, 88), abs=max(128 / len(change), 16))


@pytest.mark.parametrize("name", ["vit", "swin", "resnet"])
@pytest.mark.parametrize("kind", [GradCAM, HiResCAM, LayerCAM])
def test_each_cam_agrees_with_the_grad_cam_package(kind, name):
    model = untrained(name, 64)
    images, targets = torch.rand(6, 1, 64, 64), [0, 1, 2] * 2
    with kind(model, [model.layers()["last"]], model.grid) as library:
        theirs = library(images, [ClassifierOutputTarget(target) for target in targets])
    method = f"{kind.__name__.lower()}-last"
    ours = heat_maps(model, images, torch.tensor(targets), [method], 64)[method]
    pairs = [(a.ravel(), b.ravel()) for a, b in zip(ours.numpy(), theirs, strict=True) if b.any()]
    assert pairs and min(np.corrcoef(a, b)[0, 1] for a, b in pairs) > 0.9
