from pathlib import Path

import pytest
import yaml

from tumorbench.errors import UserError
from tumorbench.settings.recipes import BUILT_IN, FRAMING, RECIPES, resolve
from tumorbench.settings.study import load_study

PARAMS = Path(__file__).parents[1] / "params.yaml"


def study_with(tmp_path, **changes):
    (tmp_path / "params.yaml").write_text(yaml.safe_dump(yaml.safe_load(PARAMS.read_text()) | changes))
    study = load_study(tmp_path / "params.yaml")
    return study, {model: study.run(model) for model in study.selected}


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
        ({"dataset": "kagle"}, "'kaggle'"),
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
        ({"arch": {"hybrid": {"weights": "x.pt"}}}, "from scratch"),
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
    assert before["swin"].train.lr == 1e-4
    assert after["swin"].train.lr == 0.5
    assert [name for name in before if before[name] != after[name]] == ["swin"]


def test_any_timm_tag_is_a_model(tmp_path):
    _, runs = study_with(tmp_path, dataset="kaggle", models=["resnet34.a1_in1k"])
    assert runs["resnet34.a1_in1k"].arch.tag == "resnet34.a1_in1k"
    assert runs["resnet34.a1_in1k"].arch.pretrained


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_model_fits_its_recipes_store(recipe):
    assert all(resolve(model, recipe).arch.size <= FRAMING[recipe].size for model in BUILT_IN)
