"""Build a model from its settings."""

from tumorbench.models.base import Classifier, Task
from tumorbench.models.families import family
from tumorbench.models.run import Run


def build(run: Run, classes: list[str], initialise: bool = True) -> Classifier:
    """A new model. Without `initialise` nothing is downloaded, for callers that load their own weights."""
    module = family(run.family)
    task = Task(len(classes), run.healthy_index(classes), initialise, run.code)
    return module.Model(module.Settings(**run.settings), task)
