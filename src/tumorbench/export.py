"""Export a checkpoint to ONNX, and check the export against PyTorch in ONNX Runtime."""

import contextlib
import inspect
import io
import json
import logging
import textwrap
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tumorbench.errors import UserError
from tumorbench.files import atomic
from tumorbench.models.checkpoint import Checkpoint
from tumorbench.models.ensemble import Ensemble, load_model
from tumorbench.models.evidence import EvidenceModel
from tumorbench.models.inference import classify, shrunk
from tumorbench.store import framing

TOLERANCE = 1e-3
PREPARE = '''

CLASSES = {classes!r}  # in the order of the model's probabilities


def prepare(image: Pixels) -> NDArray[np.float32]:
    """One input of the ONNX model beside this file, 1 x {size} x {size}, from a grey image of any size."""
    return network_input(image, {framing.size}, {framing.crop}, {size})
'''


class _Graph(nn.Module):
    """The network with its test-time views and its temperature, or the mean of several such."""

    def __init__(self, source: Checkpoint | Ensemble) -> None:
        super().__init__()
        self.size, self.temperature = source.size, source.card.thresholds.temperature
        self.model = source.model if isinstance(source, Checkpoint) else None
        self.members = nn.ModuleList(map(_Graph, source.members) if isinstance(source, Ensemble) else [])

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        images = shrunk(images, self.size)
        if self.model is not None:
            scores, evidence = classify(self.model, images, self.model.settings.tta)
        else:
            scores, evidence = torch.stack([member(images)[0] for member in self.members]).mean(0).log(), None
        probabilities = (scores / self.temperature).softmax(1)
        return (probabilities,) if evidence is None else (probabilities, evidence)


def _examples(count: int, size: int) -> Tensor:
    blotches = torch.rand(count, 1, 12, 12, generator=torch.Generator().manual_seed(count))
    return F.interpolate(blotches, size, mode="bilinear")


def export(folder: Path, target: Path, trust_code: bool = False) -> float:
    """Write `target`, and its preprocessing as a .py beside it, if it agrees with PyTorch at two batch sizes.

    Returns the largest difference.
    """
    try:
        import onnxruntime
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise UserError("Export needs the `onnx` extra: pip install '.[onnx]' in a clone.") from error

    source = load_model(folder, torch.device("cpu"), trust_code)
    card, size, graph = source.card, source.size, _Graph(source).eval().requires_grad_(False)
    outputs = ["probabilities", "evidence"] if isinstance(graph.model, EvidenceModel) else ["probabilities"]
    torch.backends.mha.set_fastpath_enabled(False)  # ONNX has no form of that fused transformer layer
    for library in ("torch.onnx", "onnxscript"):
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        try:
            program = torch.onnx.export(
                graph,
                (_examples(2, size),),
                input_names=["images"],
                output_names=outputs,
                dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
                dynamo=True,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = textwrap.shorten(str(error.__cause__ or error), 400)
            raise UserError(f"PyTorch cannot export {card.run.model} to ONNX. {cause}") from error
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, which name this machine's folders
    metadata = program.model.metadata_props
    metadata |= {
        "classes": json.dumps(card.classes),
        "card": card.model_dump_json(exclude={"run": {"code"}}),
        "use": "A synthetic demonstration."
        if card.data.synthetic
        else "Research only. Not a medical device.",
    }
    with atomic(target) as scratch:
        program.save(scratch, external_data=False)
        session = onnxruntime.InferenceSession(scratch, providers=["CPUExecutionProvider"])
        differences = [
            np.abs(ours.numpy() - theirs).max() / max(float(ours.abs().max()), 1)
            for images in (_examples(count, size) for count in (1, 5))
            for ours, theirs in zip(graph(images), session.run(None, {"images": images.numpy()}), strict=True)
        ]
        worst = float(np.max(differences))
        if not worst <= TOLERANCE:
            raise UserError(f"ONNX Runtime and PyTorch differ by {worst:.2g}, so {target} was not written.")
        script = inspect.getsource(framing) + PREPARE.format(
            classes=card.classes, size=size, framing=card.framing
        )
        target.with_suffix(".py").write_text(script, encoding="utf-8")
    return worst
