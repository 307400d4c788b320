import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from toys import CLASSES, CPU, toy_run

from tumorbench.errors import UserError
from tumorbench.models.build import build
from tumorbench.models.device import fuse_attention
from tumorbench.models.evidence import anatomy
from tumorbench.models.families import family
from tumorbench.pipeline.preflight import try_model
from tumorbench.settings.recipes import BASE_TAGS, RECIPES
from tumorbench.settings.resolve import BUILT_IN, resolve

SHALLOW = {"swin": {"depths": [1, 1, 1, 1]}}


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("name", BUILT_IN)
def test_every_recipe_builds_every_model(name, recipe):
    run = resolve(name, recipe)
    with torch.device("meta"):
        model = build(run, CLASSES, initialise=False)
    assert bool(list(model.parameters())) == (name != "notumor")
    assert set(model.layers()) == (set() if name == "notumor" else {"early", "middle", "last"})


@pytest.mark.parametrize("name", BASE_TAGS)
def test_local_weights_give_timms_features_with_timms_normalisation(name, tmp_path):
    options = SHALLOW.get(name, {"depth": 1})
    published = timm.create_model(BASE_TAGS[name], **options).eval()
    save_file(published.state_dict(), tmp_path / "model.safetensors")
    run = resolve(name, "paper", weights=str(tmp_path / "model.safetensors"), options=options)
    model, images = build(run, CLASSES).eval(), torch.rand(1, 1, 224, 224)
    mean, std = (torch.tensor(published.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    with torch.no_grad():
        features = published.forward_head(published.forward_features((images - mean) / std), pre_logits=True)
        torch.testing.assert_close(model(images), model.head(features), atol=1e-4, rtol=1e-4)
        # The fast recipe's route: the same file, resized to a smaller grey input.
        assert build(run.changed(size=112, channels=1), CLASSES)(images[..., ::2, ::2]).shape == (
            1,
            3,
        )


def test_the_brightness_prior_is_part_of_the_pooled_evidence():
    plain, bright = (build(toy_run("lesion_lite", brightness=k), CLASSES).eval() for k in (0, 3))
    bright.load_state_dict(plain.state_dict())
    images = torch.full((1, 1, 32, 32), 0.5)
    images[..., 8:12, 20:24] = 1
    expected = torch.zeros(1, 3, 8, 8)
    expected[0, :2, 2, 5] = 3 * np.log(2)
    with torch.no_grad():
        torch.testing.assert_close(bright.evidence(images) - plain.evidence(images), expected)
        assert (bright(images) > plain(images)).tolist() == [[True, True, False]]


def test_weights_that_cannot_be_had_are_an_error(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(UserError, match="could not be loaded"):
        build(resolve("eva02", "fast"), CLASSES)


def test_another_models_weights_are_an_error(tmp_path):
    save_file(timm.create_model("resnet10t").state_dict(), tmp_path / "w.safetensors")
    for name in ("resnet", "lesion", "deit"):
        with pytest.raises(UserError, match="does not hold weights"):
            build(resolve(name, "fast", weights=str(tmp_path / "w.safetensors")), CLASSES)


def test_an_added_timm_tag_is_tried_before_it_is_trained():
    try_model(resolve("deit_tiny_distilled_patch16_224", "fast", pretrained=False), CPU)
    with pytest.raises(UserError, match="does not run at 128 px"):
        try_model(resolve("pit_ti_224", "fast", pretrained=False), CPU)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_entry_has_only_settings_of_its_family(recipe):
    for name in RECIPES[recipe].keys() - {"*"}:
        taken = family(resolve(name, recipe).family).Settings.model_fields
        assert RECIPES[recipe][name].keys() - {"family"} <= taken.keys(), name


@pytest.mark.parametrize("size", [200, 100, 38])
@pytest.mark.parametrize("name", ["lesion", "lesion_lite", "hybrid"])
def test_evidence_models_train_at_any_size_without_uneven_pooling(name, size, monkeypatch):
    def as_on_apple_gpus(images, side, pool=torch.nn.functional.adaptive_avg_pool2d):
        assert images.shape[-1] % side == 0
        return pool(images, side)

    monkeypatch.setattr(torch.nn.functional, "adaptive_avg_pool2d", as_on_apple_gpus)
    run = resolve(
        name, "fast", size=size, start_scale=1, masks=True, outside=0.2, pretrained=False, amp=False
    )
    try_model(run, CPU)
    side = build(run, CLASSES).evidence(torch.rand(2, 1, size, size)).shape[-1]
    assert side == pytest.approx(size / run.settings.get("stride", 8), abs=1)


def test_the_hybrid_has_the_papers_widths():
    model = build(resolve("hybrid", "paper"), CLASSES).eval()
    stem = [m.out_channels for m in model.stem.modules() if isinstance(m, torch.nn.Conv2d)]
    assert stem == [32, 48, 48]
    assert [(s.embed[0].out_channels, s.heads) for s in model.stages] == [(64, 1), (80, 2), (96, 2)]
    images = torch.rand(2, 1, 64, 64)
    fused = model.evidence(images)
    fuse_attention(model, False)
    torch.testing.assert_close(model.evidence(images), fused, atol=1e-4, rtol=1e-4)


def test_the_baseline_vit_has_the_papers_shape():
    trunk = build(resolve("vit_scratch", "paper"), CLASSES).trunk
    block = trunk.blocks[0]
    assert (trunk.patch_embed.num_patches, trunk.embed_dim, len(trunk.blocks)) == (576, 256, 6)
    assert (block.attn.num_heads, block.mlp.fc1.out_features) == (8, 512)


@pytest.mark.parametrize("name", ["hybrid", "lesion"])
def test_logits_are_the_log_mean_exp_of_the_evidence(name):
    model, images = build(toy_run(name, sharpness=2.0), CLASSES).eval(), torch.rand(2, 1, 64, 64)
    with torch.no_grad():
        maps, logits = model.evidence(images).numpy(), model(images).numpy()
    assert logits == pytest.approx(np.log(np.exp(2 * maps).mean((2, 3))) / 2, abs=1e-5)


def test_the_anatomy_mask_fills_the_head_and_leaves_the_corners():
    y, x = np.mgrid[:64, :64]
    radius = np.hypot(x - 31.5, y - 31.5)
    ring = torch.tensor((radius > 20) & (radius < 26)).float()[None, None]
    assert (anatomy(ring, 64)[0, 0].numpy() == (radius < 26)).all()
