"""The one training loop."""

import io
import math
import multiprocessing
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from tumorbench.arrays import Rows
from tumorbench.errors import UserError, log
from tumorbench.files import atomic
from tumorbench.models.base import Classifier
from tumorbench.models.build import build
from tumorbench.models.card import History
from tumorbench.models.device import autocast, half_precision, place
from tumorbench.models.inference import infer
from tumorbench.models.pooling import by_image
from tumorbench.models.run import Run
from tumorbench.models.settings import ModelSettings
from tumorbench.store.store import Store
from tumorbench.training.batches import Batches
from tumorbench.training.job import Sets
from tumorbench.training.losses import objective
from tumorbench.training.schedule import input_size, learning_rate, make_optimizer

Epoch = dict[str, float]  # one entry of a history
CHECK_EVERY = 20  # steps between looks at the loss, each of which makes the host wait for a GPU
QUICK_SAVE = 0.5  # seconds. A save that takes no longer follows every epoch
WORK_PER_SAVE = 20  # after a slower one, training goes on for this many times as long


class Diverged(UserError):
    pass


@dataclass(frozen=True)
class Fitted:
    model: Classifier
    history: History
    best_epoch: int
    used_masks: bool


def _seed(seed: int, epoch: int) -> None:
    """Each epoch has its own stream, so that a resumed run needs no generator state."""
    torch.manual_seed(int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0]))


def _validate(model: Classifier, store: Store, rows: Rows, healthy: int | None) -> Epoch:
    by_slice = infer(model, store.images, store.slices(rows), tta="none").log_probabilities
    scores, labels = by_image(by_slice, store, rows, healthy), store.labels[rows]
    return {
        "val_loss": float(-scores[np.arange(len(rows)), labels].mean()),
        "val_accuracy": float((scores.argmax(1) == labels).mean()),
    }


def _best(history: History) -> int:
    """The epoch with the best validation accuracy, then loss. Without validation, the latest.

    While the input grows, only epochs at the latest size count: an earlier one is half trained, and wins
    only by the noise of a small validation set.
    """
    scored = [record for record in history if "val_loss" in record and record["size"] == history[-1]["size"]]
    best = max(scored, key=lambda record: (record["val_accuracy"], -record["val_loss"]), default=history[-1])
    return int(best["epoch"])


def _save(state: dict[str, Any], target: Path) -> float:
    """Returns when the next save is due. A base model's state can take as long as its epoch on a GPU."""
    start = monotonic()
    content = io.BytesIO()  # torch's own writer would hide a full disk behind an error of its own
    torch.save(state, content)
    with atomic(target) as scratch:
        scratch.write_bytes(content.getbuffer())
    end = monotonic()
    return end + WORK_PER_SAVE * (end - start) if end - start > QUICK_SAVE else end


def _load(state: Path) -> dict[str, Any] | None:
    """None if the file is damaged, as after a power cut. It is a zip, whose checksums torch does not read."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(state) as archive:
        if archive.testzip() is None:
            return torch.load(state, "cpu", weights_only=True)
    log.warning("%s is damaged, so this run starts again.", state)
    return None


def _out_of_patience(history: History, settings: ModelSettings) -> bool:
    """Only an epoch at the full input size can be kept, so waiting for a better one starts there."""
    at_full_size = bool(history) and history[-1]["size"] == settings.size
    return at_full_size and 0 < settings.patience <= len(history) - _best(history)


def _require_finite(loss: float, run: Run, epoch: int) -> None:
    if not math.isfinite(loss):
        raise Diverged(
            f"{run.model} diverged in epoch {epoch + 1}: its loss is {loss}. "
            f"Lower the learning rate, now {run.settings['lr']:g}, with -S train.lr=..."
        )


def fit(
    run: Run,
    store: Store,
    sets: Sets,
    seed: int,
    device: torch.device,
    resume: Path | None = None,
    on_epoch: Callable[[Epoch], None] | None = None,
    title: str = "",
) -> Fitted:
    """Train, and keep the epoch that is best on validation. `resume` holds the state between epochs."""
    title = title or run.model
    saved = _load(resume) if resume and resume.exists() else None
    _seed(seed, 0)
    model = place(build(run, store.classes, initialise=saved is None), device)
    if not list(model.parameters()):
        return Fitted(model, [], 0, used_masks=False)
    model.freeze()
    settings, val_rows = model.settings, sets.val
    batches = Batches(store, sets, run, settings, device)
    optimizer = make_optimizer(model)
    scaler = torch.amp.GradScaler(
        device.type, enabled=settings.amp and half_precision(device) == torch.float16
    )
    stateful: dict[str, Any] = {"model": model, "optimizer": optimizer, "scaler": scaler, "batches": batches}
    history: History = []
    best_weights, save_due = {}, monotonic()
    if saved:
        for name, part in stateful.items():
            part.load_state_dict(saved[name])
        history, best_weights = saved["history"], saved["best_weights"]
        print(f"{title}: resuming after epoch {len(history)}")
        del saved

    # The bar counts pixels, so that its estimate of the time left allows for a growing input.
    costs = [input_size(model, epoch) ** 2 * len(batches) for epoch in range(settings.epochs)]
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}"
    done = sum(costs[: len(history)])
    hidden = True if multiprocessing.parent_process() else None  # folds side by side would share one line
    with tqdm(desc=title, total=sum(costs), initial=done, bar_format=layout, disable=hidden) as bar:
        for epoch in range(len(history), settings.epochs):
            if _out_of_patience(history, settings):
                break
            _seed(seed, epoch + 1)
            model.train()
            size = input_size(model, epoch)
            totals, seen = torch.zeros(2, device=device), 0  # the summed loss, and the right answers
            for step, (drawn, batch) in enumerate(batches.epoch(size)):
                rate = learning_rate(settings, epoch, step, len(batches))
                for group in optimizer.param_groups:
                    group["lr"] = rate * group["lr_scale"]
                with autocast(device, settings.amp):
                    result = objective(model, batch, batches.healthy)
                loss, logits, labels, _ = result
                scaler.scale(loss).backward()
                if settings.clip:
                    scaler.unscale_(optimizer)
                    torch.nn.utils.clip_grad_norm_(
                        model.parameters(), settings.clip, foreach=device.type != "mps"
                    )
                scaler.step(optimizer)
                scaler.update()
                optimizer.zero_grad()
                totals += torch.stack([loss.detach() * len(logits), (logits.argmax(1) == labels).sum()])
                batches.record(drawn, result)
                seen += len(logits)
                if step % CHECK_EVERY == 0:
                    _require_finite(totals[0].item(), run, epoch)
                bar.update(size**2)

            mean_loss, accuracy = (totals / seen).tolist()
            record = {"epoch": epoch + 1, "size": size, "lr": rate, "loss": mean_loss, "accuracy": accuracy}
            if len(val_rows) and (settings.epochs - 1 - epoch) % settings.eval_every == 0:
                record |= _validate(model, store, val_rows, batches.healthy)
            _require_finite(mean_loss + record.get("val_loss", 0), run, epoch)
            history.append(record)
            if _best(history) == epoch + 1:
                best_weights = {
                    name: value.to("cpu", copy=True) for name, value in model.state_dict().items()
                }
            if resume and monotonic() >= save_due:
                state = {name: part.state_dict() for name, part in stateful.items()}
                save_due = _save(state | {"history": history, "best_weights": best_weights}, resume)
            shown = ", ".join(
                f"{k} {record[k]:.3f}" for k in ("loss", "val_loss", "val_accuracy") if k in record
            )
            bar.write(f"{title} epoch {epoch + 1}/{settings.epochs}: {shown}")
            if on_epoch:
                on_epoch(record)

    model.load_state_dict(best_weights)
    return Fitted(model.eval(), history, _best(history), batches.uses_masks)
