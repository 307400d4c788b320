"""Measured runs, and the figures that the documentation takes from them. README.md here has the format."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RUNS = ROOT / "results" / "runs"
FORMAT = 1
