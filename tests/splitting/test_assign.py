import numpy as np
import pandas as pd
import pytest

from tumorbench.errors import UserError
from tumorbench.splitting.assign import assign_roles, caveats
from tumorbench.splitting.settings import Splitting


def split(images, kind, folds, seed, **more):
    more.setdefault("validation", 0.2 if kind == "published" else 0.125)
    roles = assign_roles(images, Splitting(kind=kind, folds=folds, seed=seed, **more))
    return pd.DataFrame({f"fold_{fold}": column for fold, column in enumerate(roles)})


def cohort(seed, groups=60, classes=("a", "b", "c")):
    """Groups of very uneven size, with a published split that ignores them."""
    random = np.random.default_rng(seed)
    sizes = random.lognormal(1.2, 1, groups * len(classes)).astype(int) + 1
    group = np.repeat(np.arange(len(sizes)), sizes)
    published = np.where(random.random(len(group)) < 0.2, "test", "train")
    return pd.DataFrame(
        {"label": np.array(classes)[group % len(classes)], "group": group, "split": published}
    )


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("folds", [1, 2, 5])
def test_no_group_is_on_two_sides_and_classes_keep_their_shares(seed, folds):
    images = cohort(seed)
    roles = split(images, "grouped", folds, seed)
    for _, fold in roles.items():
        assert fold.groupby(images["group"]).nunique().max() == 1
        tested = (fold == "test").groupby(images["label"]).mean()
        assert tested.to_numpy() == pytest.approx(1 / folds if folds > 1 else 0.2, abs=0.03)
        assert images["label"][fold == "val"].nunique() == 3
    if folds > 1:
        assert ((roles == "test").sum(axis=1) == 1).all()


def test_validation_does_not_collect_the_small_groups():
    shares = []
    for seed in range(10):
        images = cohort(seed, groups=150)
        roles = split(images, "published", 1, seed)["fold_0"]
        shares.append(images["group"][roles == "val"].nunique() / images["group"][roles != "test"].nunique())
    assert np.mean(shares) == pytest.approx(0.2, abs=0.03)


def test_published_keeps_the_test_set_and_groups_validation():
    images = cohort(0)
    roles = split(images, "published", 1, 0)["fold_0"]
    assert ((roles == "test") == (images["split"] == "test")).all()
    assert not set(images["group"][roles == "val"]) & set(images["group"][roles == "train"])


def test_the_papers_split_has_the_papers_counts():
    images = pd.DataFrame({"label": list("abcd") * 1800, "group": np.arange(7200) // 40})
    images["split"] = ["train"] * 5600 + ["test"] * 1600
    roles = split(images, "published", 1, 42, grouped_validation=False)["fold_0"]
    counts = pd.crosstab(roles, images["label"])
    assert counts.loc[["train", "val", "test"]].to_numpy().tolist() == [[1120] * 4, [280] * 4, [400] * 4]


@pytest.mark.parametrize("kind", ["published", "grouped"])
def test_the_validation_share_changes_no_test_image(kind):
    images = cohort(0)
    usual, small = (split(images, kind, 1, 0, validation=share)["fold_0"] for share in (0.2, 0.05))
    assert ((usual == "test") == (small == "test")).all()
    assert (small[small != "test"] == "val").mean() == pytest.approx(0.05, abs=0.02)
    assert not set(images["group"][small == "val"]) & set(images["group"][small == "train"])


def test_a_published_validation_image_of_a_training_patient_is_not_validated_on():
    images = pd.DataFrame(
        {
            "label": list("aaaabbbb"),
            "group": [0, 0, 1, 2, 3, 3, 4, 5],
            "split": ["train", "val", "val", "test"] * 2,
        }
    )
    assert split(images, "published", 1, 0)["fold_0"].tolist() == ["train", "train", "val", "test"] * 2


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("groups", "folds"), [(3, 1), (4, 1), (5, 1), (4, 2), (3, 3), (5, 5)])
def test_the_fewest_groups_still_give_every_part_every_class(groups, folds, seed):
    images = cohort(seed, groups)
    for _, fold in split(images, "grouped", folds, seed).items():
        assert (pd.crosstab(fold, images["label"]) > 0).to_numpy().sum() == 9


def test_too_few_groups_are_refused_by_class():
    images = cohort(0)
    images.loc[images["label"] == "b", "group"] = 1
    with pytest.raises(UserError, match="b has 1"):
        split(images, "grouped", 1, 0)


def test_a_dominant_group_is_reported():
    images = cohort(0)
    images.loc[images.index[images["label"] == "b"][:200], "group"] = 1
    assert any(
        "One group holds" in note and " b," in note
        for note in caveats(images, assign_roles(images, Splitting(kind="grouped")))
    )


def test_a_dataset_without_a_published_split_says_so():
    with pytest.raises(UserError, match="split=grouped"):
        split(cohort(0).assign(split=""), "published", 1, 0)


def given_folds(folds):
    groups = np.arange(120) // 2
    return pd.DataFrame(
        {"label": np.array(["a", "b"])[groups % 2], "split": "", "group": groups, "fold": folds}
    )


def test_a_manifests_folds_are_followed_in_the_order_of_their_numbers():
    folds = np.repeat(["10", "2", "9"], 40)
    roles = assign_roles(given_folds(folds), Splitting(kind="grouped"))
    assert (roles == "test").tolist() == [(folds == name).tolist() for name in ("2", "9", "10")]
    assert (roles == "val").any(1).all()


def test_folds_that_leak_are_kept_only_as_a_published_split():
    images = given_folds(["0", "1"] * 60)
    with pytest.raises(UserError, match="folds leak: 60"):
        assign_roles(images, Splitting(kind="grouped"))
    assert len(assign_roles(images, Splitting(kind="published"))) == 2


@pytest.mark.parametrize(
    ("names", "folds", "message"),
    [(["1"], 1, "two or more"), (["train", "test"], 1, "headed split"), (["1", "2"], 5, "-S folds=2")],
)
def test_a_fold_column_that_cannot_be_followed(names, folds, message):
    with pytest.raises(UserError, match=message):
        assign_roles(given_folds(np.repeat(names, 120 // len(names))), Splitting(kind="grouped", folds=folds))
