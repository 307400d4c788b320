import json
import resource

import numpy as np
import pytest
import torch
from timm.scheduler import CosineLRScheduler
from toys import CLASSES, CPU, SETS, TEST, same_weights, toy_run, toy_store, trained

from tumorbench.errors import UserError
from tumorbench.models.build import build
from tumorbench.models.checkpoint import Checkpoint
from tumorbench.models.families import family
from tumorbench.settings.resolve import resolve
from tumorbench.store.store import Square
from tumorbench.training import loop
from tumorbench.training.batches import Batches
from tumorbench.training.loop import fit
from tumorbench.training.schedule import input_size, learning_rate, make_optimizer


@pytest.mark.parametrize(
    ("name", "optimizer"), [("hybrid", "muon"), ("lesion", "adamw"), ("vit", "sgd"), ("cnn", "adam")]
)
def test_an_interrupted_run_ends_with_the_same_weights(name, optimizer, toy, tmp_path):
    run = toy_run(name, epochs=3, optimizer=optimizer, lr=1e-3, focus=10)
    whole = fit(run, toy, SETS, 1, CPU)

    def stop(_):
        raise KeyboardInterrupt

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            fit(run, toy, SETS, 1, CPU, tmp_path / "state.pt", stop)
    epochs = []
    resumed = fit(run, toy, SETS, 1, CPU, tmp_path / "state.pt", epochs.append)
    assert [record["epoch"] for record in epochs] == [3]
    assert same_weights(whole.model, resumed.model) and whole.history == resumed.history
    assert not same_weights(whole.model, fit(run, toy, SETS, 2, CPU).model)


@pytest.mark.parametrize("native", [None, torch.float16, torch.bfloat16])
def test_muon_computes_in_bfloat16_only_where_the_hardware_does(native, toy, monkeypatch):
    types, addmm = set(), torch.addmm

    def watched(*arguments, **options):
        types.add(arguments[0].dtype)
        return addmm(*arguments, **options)

    monkeypatch.setattr("tumorbench.training.schedule.half_precision", lambda _: native)
    monkeypatch.setattr(torch, "addmm", watched)
    fit(toy_run("vit", epochs=1, max_steps=1, optimizer="muon"), toy, SETS, 0, CPU)
    assert types == {torch.bfloat16 if native == torch.bfloat16 else torch.float32}


def test_a_slow_save_is_made_less_often_and_the_run_still_resumes_alike(toy, tmp_path, monkeypatch):
    run, clock, save = toy_run("vit", epochs=5), [0], torch.save

    def slow_save(*arguments):
        clock[0] += 1
        save(*arguments)

    def slow_epoch(_):
        clock[0] += 7

    monkeypatch.setattr("tumorbench.training.loop.monotonic", lambda: clock[0])
    monkeypatch.setattr(torch, "save", slow_save)
    whole = fit(run, toy, SETS, 0, CPU, tmp_path / "state.pt", slow_epoch)
    assert clock[0] == 5 * 7 + 2  # saved after epochs 1 and 4
    epochs = []
    resumed = fit(run, toy, SETS, 0, CPU, tmp_path / "state.pt", epochs.append)
    assert [record["epoch"] for record in epochs] == [5]
    assert same_weights(whole.model, resumed.model)


def test_a_full_disk_is_named_and_costs_one_epoch(toy, tmp_path):
    run, limits = toy_run("vit", epochs=3), resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_disk(_):
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))

    try:
        with pytest.raises(OSError, match="too large"):
            fit(run, toy, SETS, 0, CPU, tmp_path / "state.pt", fill_disk)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.name for file in tmp_path.iterdir()] == ["state.pt"]
    resumed = fit(run, toy, SETS, 0, CPU, tmp_path / "state.pt")
    assert same_weights(resumed.model, fit(run, toy, SETS, 0, CPU).model)


def test_no_validation_or_test_pixel_or_mask_reaches_training(toy, tmp_path):
    def spoil(held_out):
        def change(row, square):
            return Square(255 - square.image, np.ones((64, 64), bool)) if row in held_out else square

        return change

    run = toy_run("lesion", epochs=2, eval_every=2, paste=1.0, focus=10)
    weights = fit(run, toy, SETS, 0, CPU).model
    spoilt = toy_store(tmp_path / "a", spoil({*SETS.val, *TEST}))
    assert same_weights(weights, fit(run, spoilt, SETS, 0, CPU).model)
    assert not same_weights(weights, fit(run, toy_store(tmp_path / "b", spoil({0})), SETS, 0, CPU).model)


def test_test_images_change_nothing_in_a_checkpoint(toy, tmp_path):
    other = toy_store(
        tmp_path / "s", lambda row, square: Square(255 - square.image) if row in TEST else square
    )
    first, second = (
        trained(toy_run("lesion"), store, tmp_path / n) for n, store in (("a", toy), ("b", other))
    )
    assert {f.name: f.read_bytes() for f in first.iterdir()} == {
        f.name: f.read_bytes() for f in second.iterdir()
    }


def test_masks_change_training_only_when_asked_for(toy, tmp_path):
    bare = toy_store(tmp_path / "bare", lambda _, square: Square(square.image))
    for masks in (False, True):
        with_masks, without = (fit(toy_run("hybrid", masks=masks), s, SETS, 0, CPU) for s in (toy, bare))
        assert same_weights(with_masks.model, without.model) != masks
        assert (with_masks.used_masks, without.used_masks) == (masks, False)


def test_the_best_validation_epoch_is_kept_and_patience_stops_the_run(toy, monkeypatch):
    accuracies, snapshots = iter([0.5, 0.9, 0.6, 0.7, 1.0]), []

    def validate(model, *_):
        snapshots.append(model.head[1].weight.detach().clone())
        return {"val_loss": 1.0, "val_accuracy": next(accuracies)}

    monkeypatch.setattr(loop, "_validate", validate)
    fitted = fit(toy_run("vit", epochs=5, patience=2), toy, SETS, 0, CPU)
    assert (len(fitted.history), fitted.best_epoch) == (4, 2)
    assert torch.equal(fitted.model.head[1].weight, snapshots[1])


def test_an_epoch_below_the_full_size_is_never_kept(toy, monkeypatch):
    accuracies = iter([1.0, 0.5])
    monkeypatch.setattr(loop, "_validate", lambda *_: {"val_loss": 1.0, "val_accuracy": next(accuracies)})
    assert fit(toy_run("vit", size=64, start_scale=0.5), toy, SETS, 0, CPU).best_epoch == 2


def test_early_stopping_waits_for_the_full_size(toy, monkeypatch):
    monkeypatch.setattr(loop, "_validate", lambda *_: {"val_loss": 1.0, "val_accuracy": 0.5})
    fitted = fit(
        toy_run("hybrid", size=64, start_scale=0.5, epochs=12, patience=1, max_steps=1), toy, SETS, 0, CPU
    )
    assert (
        fitted.history[fitted.best_epoch - 1]["size"] == 64
        and len(fitted.history) == fitted.best_epoch + 1 < 12
    )


@pytest.mark.parametrize("optimizer", ["sgd", "adam", "adamw", "muon"])
def test_a_first_step_that_the_scaler_skips_leaves_no_trace(optimizer):
    def after(steps):
        torch.manual_seed(0)
        model = build(toy_run("vit", optimizer=optimizer), CLASSES)
        stepper, scaler = make_optimizer(model), torch.amp.GradScaler("cpu")
        for factor in steps:
            scaler.scale(model(torch.ones(2, 1, 32, 32)).square().mean() * factor).backward()
            scaler.step(stepper)
            scaler.update()
            stepper.zero_grad()
        return model.state_dict()

    torch.use_deterministic_algorithms(True)  # fills uninitialised memory with NaN
    try:
        torch.testing.assert_close(after([float("inf"), 1.0]), after([1.0]))
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("damage", ["truncated", "empty", "changed"])
def test_a_damaged_state_starts_the_run_again(damage, toy, tmp_path, caplog):
    run, state = toy_run("vit"), tmp_path / "state.pt"
    whole = fit(run, toy, SETS, 0, CPU, state)
    content = state.read_bytes()
    half = len(content) // 2
    changed = content[:half] + bytes(5000) + content[half + 5000 :]
    state.write_bytes({"truncated": content[:half], "empty": b"", "changed": changed}[damage])
    (tmp_path / ".partial-state.pt").write_bytes(b"of a run that was killed")
    assert (
        same_weights(whole.model, fit(run, toy, SETS, 0, CPU, state).model) and "starts again" in caplog.text
    )
    assert [file.name for file in tmp_path.iterdir()] == ["state.pt"]


def test_a_diverged_loss_stops_with_advice(toy):
    with pytest.raises(UserError, match=r"diverged.*train\.lr"):
        fit(toy_run("vit", optimizer="sgd", lr=1e30, clip=0), toy, SETS, 0, CPU)


def test_the_transformer_papers_schedule_and_optimiser_are_timms():
    model = build(resolve("vit", "paper", pretrained=False, options={"depth": 1, "embed_dim": 48}), CLASSES)
    optimizer, train = make_optimizer(model), model.settings
    theirs = CosineLRScheduler(optimizer, t_initial=300, warmup_t=5, warmup_lr_init=1e-5)
    assert train.lr == 0.00625
    for epoch in (0, 1, 4, 5, 150, 299):
        assert learning_rate(train, epoch, 7, 100) == pytest.approx(theirs._get_lr(epoch)[0])
    assert [(g["weight_decay"], g["momentum"], g["nesterov"]) for g in optimizer.param_groups] == [
        (0, 0.9, True),
        (2e-5, 0.9, True),
    ]


def test_the_input_grows_to_its_full_size_only_for_models_that_allow_it():
    run = toy_run("hybrid", epochs=8, start_scale=0.5).changed(size=128)
    assert [input_size(build(run, CLASSES), epoch) for epoch in range(8)] == [
        64,
        80,
        80,
        96,
        112,
        112,
        128,
        128,
    ]
    assert input_size(build(toy_run("cnn", size=96, start_scale=0.5), CLASSES), 0) == 96


@pytest.mark.parametrize("name", ["vit", "cnn", "vit_scratch", "notumor"])
def test_the_paper_recipe_runs(name, toy, tmp_path):
    small = {"pretrained": False, "options": {"depth": 1, "embed_dim": 48}} if name == "vit" else {}
    run = resolve(name, "paper", epochs=2, max_steps=2, size=64, **small)
    found = Checkpoint.load(trained(run, toy, tmp_path), CPU).predict(toy.images, TEST)
    assert found.probabilities.sum(1) == pytest.approx(1)
    if name == "notumor":
        assert (found.probabilities.argmax(1) == CLASSES.index("notumor")).all()


def test_the_final_fit_changes_the_weights_but_not_the_validation_figures(toy, tmp_path):
    run = resolve("hybrid", "paper", epochs=2, refit_epochs=3, size=32)
    folders = [trained(r, toy, tmp_path / str(n)) for n, r in enumerate([run, run.changed(refit_epochs=0)])]
    refitted, plain = (json.loads((folder / "training.json").read_text()) for folder in folders)
    assert refitted["validation"] == plain["validation"] and len(refitted["refit"]) == 3
    assert not same_weights(*(Checkpoint.load(folder, CPU).model for folder in folders))


@pytest.mark.parametrize("model", ["lesion_lite", "dino"])
def test_a_schedule_of_few_epochs_still_takes_enough_steps_on_a_small_set(toy, model):
    run = resolve(model, "fast")
    settings = family(run.family).Settings(**run.settings)
    assert settings.epochs * len(Batches(toy, SETS, run, settings, CPU)) >= 100
