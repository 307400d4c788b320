"""The hybrid paper's Optuna search, with pruning: seeded TPE on validation loss."""

import math
from contextlib import suppress
from pathlib import Path

import optuna
import torch

from tumorbench.errors import UserError
from tumorbench.models.families import family
from tumorbench.records import Record
from tumorbench.store.store import Store
from tumorbench.training.job import Job
from tumorbench.training.loop import Diverged, Epoch, fit
from tumorbench.training.settings import Search

RESULT = "search.json"


class TrialLog(Record):
    losses: list[float]
    pruned: bool


def search(job: Job, store: Store, device: torch.device, progress: Path, result: Path) -> None:
    """Each finished trial's losses are kept in `progress`. A resumed search replays them through a fresh
    study, which puts the sampler and the pruner exactly where they were."""
    run, tuning = job.run, job.tuning
    assert tuning is not None
    settings = family(run.family).Settings(**run.settings)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    startup = max(tuning.trials // 4, 2)

    def objective(trial: optuna.Trial) -> float:
        values = {
            "lr": trial.suggest_float("lr", settings.lr / 10, settings.lr * 10, log=True),
            "weight_decay": trial.suggest_float("weight_decay", 1e-6, 0.3, log=True),
            **settings.suggest(trial),
        }
        warmup = settings.warmup * tuning.epochs / settings.epochs
        short = run.changed(**values, epochs=tuning.epochs, warmup=warmup, eval_every=1)
        log = progress / f"trial-{trial.number}.json"
        losses: list[float] = []

        def report(record: Epoch) -> None:
            losses.append(record["val_loss"])
            trial.report(losses[-1], len(losses))
            if len(losses) < tuning.epochs and trial.should_prune():
                raise optuna.TrialPruned

        replayed = None
        with suppress(UserError):  # a damaged log only means that its trial runs again
            replayed = TrialLog.load_if_made(log)
        pruned = bool(replayed and replayed.pruned)
        try:
            if replayed:
                for loss in replayed.losses:
                    report({"val_loss": loss})
            else:
                print(f"{job.title} trial {trial.number + 1}/{tuning.trials}: {values}")
                fit(short, store, job.sets, tuning.seed, device, on_epoch=report, title=job.title)
        except (optuna.TrialPruned, Diverged):
            pruned = True
        TrialLog(losses=losses, pruned=pruned).save(log)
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
    Search(best=study.best_params, trials=trials).save(result / RESULT)
