"""The hybrid paper's Optuna search, with pruning: seeded TPE on validation loss."""

import math
from pathlib import Path
from typing import Any

import torch

from tumorbench.data.store import Store
from tumorbench.errors import UserError
from tumorbench.files import read_json, write_json
from tumorbench.settings.run import Run, Tuning
from tumorbench.training.loop import Diverged, Record, Sets, fit


def search(
    run: Run, tuning: Tuning, store: Store, sets: Sets, device: torch.device, work: Path
) -> dict[str, Any]:
    """The best values, and every trial.

    Each finished trial's losses are kept in `work`. A resumed search replays them through a fresh study,
    which puts the sampler and the pruner exactly where they were.
    """
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    startup = max(tuning.trials // 4, 2)

    def objective(trial: optuna.Trial) -> float:
        values: dict[str, Any] = {
            "lr": trial.suggest_float("lr", run.train.lr / 10, run.train.lr * 10, log=True),
            "weight_decay": trial.suggest_float("weight_decay", 1e-6, 0.3, log=True),
        }
        if run.arch.family == "hybrid":
            values["dropout"] = trial.suggest_float("dropout", 0, 0.4, step=0.05)
            values["width"] = trial.suggest_categorical("width", [32, 48, 64, 96])
        warmup = run.train.warmup * tuning.epochs / run.train.epochs
        short = run.changed(values | {"epochs": tuning.epochs, "warmup": warmup, "eval_every": 1})
        log = work / f"trial-{trial.number}.json"
        losses: list[float] = []

        def report(record: Record) -> None:
            losses.append(record["val_loss"])
            trial.report(losses[-1], len(losses))
            if len(losses) < tuning.epochs and trial.should_prune():
                raise optuna.TrialPruned

        replayed = read_json(log) if log.exists() else None
        pruned = bool(replayed and replayed["pruned"])
        try:
            if replayed:
                for loss in replayed["losses"]:
                    report({"val_loss": loss})
            else:
                print(f"{run.model} trial {trial.number + 1}/{tuning.trials}: {values}")
                fit(short, store, sets, tuning.seed, device, on_epoch=report)
        except (optuna.TrialPruned, Diverged):
            pruned = True
        write_json(log, {"losses": losses, "pruned": pruned})
        trial.set_user_attr("loss", min(losses, default=None))
        if pruned:
            raise optuna.TrialPruned
        return min(losses, default=math.inf)

    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=tuning.seed, n_startup_trials=startup),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=startup, n_warmup_steps=2),
    )
    study.optimize(objective, n_trials=tuning.trials)
    if not study.get_trials(states=[optuna.trial.TrialState.COMPLETE]):
        raise UserError(f"Every trial of {run.model} diverged. Lower train.lr, which centres the search.")
    trials = [
        {"number": t.number, "state": t.state.name.lower(), "loss": t.user_attrs["loss"], "params": t.params}
        for t in study.trials
    ]
    return {"best": study.best_params, "trials": trials}
