"""The `compute` settings. Stages read them without depending on them, so changing them reruns nothing."""

from pathlib import Path

import yaml

from tumorbench.settings.run import Compute


def compute() -> Compute:
    return Compute.model_validate(yaml.safe_load(Path("params.yaml").read_bytes())["compute"])
