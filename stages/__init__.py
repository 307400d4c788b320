"""One script for each DVC stage: read the settings, call the library, write the outputs."""

import sys
from pathlib import Path

# Queued and temporary experiments run in a copy of the study. They must import that copy's code, not the
# workspace's editable install.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

from tumorbench.process import tune_process

tune_process()
