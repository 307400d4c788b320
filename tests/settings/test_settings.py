from pathlib import Path

import pytest
import yaml

from tumorbench.errors import UserError
from tumorbench.pipeline.selection import note_unused, select
from tumorbench.settings.recipes import FRAMING, RECIPES
from tumorbench.settings.resolve import BUILT_IN, check_names, resolve
from tumorbench.settings.study import load_study

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


def study_with(tmp_path, **changes):
    (tmp_path / "params.yaml").write_text(
        yaml.safe_dump(yaml.safe_load((ROOT / "params.yaml").read_text()) | changes)
    )
    study = load_study(tmp_path / "params.yaml")
    check_names(study.models, study.selected, study.train, study.arch, [])
    own = {model: study.arch.get(model, {}) for model in study.selected}
    return study, {
        model: select(
            resolve(model, study.recipe, **study.train | own[model]), own[model], study.tune.enabled
        )
        for model in own
    }


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ("demo", "grouped", "none", True)),
        ({"dataset": "kaggle"}, ("fast", "grouped", "figshare", True)),
        ({"dataset": "mendeley", "recipe": "paper"}, ("paper", "published", "figshare", True)),
        ({"dataset": "own", "source": "data/x"}, ("fast", "grouped", "none", False)),
    ],
)
def test_auto_depends_on_the_dataset_and_recipe(tmp_path, changes, expected):
    study, _ = study_with(tmp_path, **changes)
    assert (study.recipe, study.split, study.reference, study.panels) == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dataset": "kagle"}, "Did you mean kaggle"),
        ({"recipe": "quick"}, "'fast'"),
        ({"model": "swim"}, "Did you mean swin"),
        ({"model": "lesion"}, r"-S 'models=\[lesion\]'"),
        ({"models": ["vit", "resnett"]}, "Did you mean resnet"),
        ({"models": ["vit", "vit"]}, "twice"),
        ({"seed": 1}, "Did you mean seeds"),
        ({"train": {"epoch": 3}}, "Did you mean epochs"),
        ({"train": {"epochs": 0}}, "greater than 0"),
        ({"train": {"optimizer": "adamm"}}, "'adamw'"),
        ({"train": {"size": 512}}, "stores images at 96"),
        ({"train": {"size": 60}}, "multiple of"),
        ({"arch": {"vit": {"tag": "vit_bse_patch16_224"}}}, "not a timm model"),
        ({"arch": {"hybrid": {"weights": "x.pt"}}}, r"ignore(.|\n)*arch.hybrid.weights"),
        (
            {"tune": {"enabled": True}, "arch": {"hybrid": {"width": 16}}},
            r"search would replace.*\n.*hybrid.width",
        ),
        ({"models": ["lesion"], "arch": {"lesion": {"depth": 9}}}, "only 4 stages"),
        ({"models": ["lesion"], "arch": {"lesion": {"masks": False, "paste": 0.5}}}, "arch.lesion.paste"),
        ({"tune": {"trails": 3}}, "Did you mean trials"),
        ({"compute": {"device": "gpu"}}, "cuda"),
        ({"folds": 5, "split": "published"}, "split=grouped"),
        ({"dataset": "own"}, "source="),
    ],
)
def test_a_mistake_names_the_valid_values(tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        study_with(tmp_path, **changes)


def test_a_models_own_section_wins_and_touches_no_other_model(tmp_path):
    _, before = study_with(tmp_path, train={"lr": "1e-4"})
    _, after = study_with(tmp_path, train={"lr": "1e-4"}, arch={"swin": {"lr": 0.5}})
    assert before["swin"].run.settings["lr"] == 1e-4
    assert after["swin"].run.settings["lr"] == 0.5
    assert [name for name in before if before[name] != after[name]] == ["swin"]


def test_any_timm_tag_is_a_model(tmp_path):
    _, runs = study_with(tmp_path, dataset="kaggle", models=["resnet34.a1_in1k"])
    assert runs["resnet34.a1_in1k"].run.settings["tag"] == "resnet34.a1_in1k"
    assert runs["resnet34.a1_in1k"].run.settings["pretrained"]


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_model_fits_its_recipes_store(recipe):
    assert all(resolve(model, recipe).settings["size"] <= FRAMING[recipe].size for model in BUILT_IN)


@pytest.mark.parametrize(
    ("model", "name", "value"),
    [
        ("resnet", "brightness", 2),  # another family's
        ("cnn", "channels", 3),
        ("vit_scratch", "options", {"depth": 1}),
        ("swin", "start_scale", 0.5),  # it has one input size
        ("vit", "freeze", 2),  # there are no pretrained weights to keep
        ("hybrid", "mask_weight", 2),  # it uses no masks unless told to
        ("notumor", "epochs", 3),
    ],
)
def test_a_setting_without_effect_is_refused_for_one_model_and_never_reported(
    tmp_path, model, name, value, caplog
):
    with pytest.raises(UserError, match=rf"arch\.{model}\.{name}"):
        study_with(tmp_path, models=[model], arch={model: {name: value}})
    study, with_it = study_with(tmp_path, models=[model], train={name: value})
    assert with_it == study_with(tmp_path, models=[model])[1] and name not in with_it[model].model_dump_json()
    note_unused(study.train, with_it)
    assert f"train.{name} has no effect on: {model}" in caplog.text


def test_the_selection_says_which_settings_depend_on_masks(tmp_path):
    chosen = study_with(tmp_path, models=["lesion_lite"])[1]["lesion_lite"]
    assert chosen.if_masks == {"masks": True, "paste": 0.25, "mask_weight": 0.5}
    assert chosen.if_no_masks == {"brightness": 4} and "brightness" not in chosen.run.settings
    chosen = study_with(tmp_path, models=["lesion_lite"], train={"masks": False})[1]["lesion_lite"]
    assert chosen.run.settings["brightness"] == 4 and chosen.if_masks == chosen.if_no_masks == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("models: [vit", "not valid YAML"),
        ("", "must hold settings"),
        ("- a", "must hold"),
        ("seeds: [1]", "models is missing"),
    ],
)
def test_a_broken_file_is_named(tmp_path, text, message):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_study(tmp_path / "params.yaml")


@pytest.mark.parametrize("rest", ["", "compute:\ntrain:\narch:\ntune:\n"])
def test_a_section_may_be_absent_or_empty(tmp_path, rest):
    (tmp_path / "params.yaml").write_text(f"models: [vit]\nseeds: [1]\n{rest}")
    assert load_study(tmp_path / "params.yaml").compute.device == "auto"


@pytest.mark.parametrize("name", ["No", "false", "007", "1.10", "off"])
def test_any_class_can_be_named_as_the_healthy_one(tmp_path, name):
    (tmp_path / "params.yaml").write_text(f"models: [vit]\nseeds: [1]\nhealthy_class: {name}\n")
    healthy = load_study(tmp_path / "params.yaml").healthy_class
    assert resolve("vit", "demo", healthy).healthy_index(["other", name.upper()]) == 1
