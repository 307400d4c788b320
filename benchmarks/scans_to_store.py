"""Time whole DICOM series from their folders to the store, beside reading them once with plain pydicom.

    python benchmarks/scans_to_store.py FOLDER

It writes phantom series of 100 slices at 256 px into FOLDER (2.9 GB), unless they are there, and runs the
real pipeline on 20 and on 200 of them. Times include DVC's own hashing and copying, but not the trial of the
model.
"""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path

import pydicom
from processes import study

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from hospital import write_hospital

COUNTS = (20, 200)
STAGES = ("plan", "fetch", "audit", "split", "preprocess")


def measure(folder: Path, count: int) -> dict[str, float]:
    if not folder.exists():
        write_hospital(folder, "dicom", count, size=256, count=100)
    files = sorted(folder.glob("*/*/*"))
    for file in files:  # so that neither side waits for the disk
        file.read_bytes()
    start = time.perf_counter()
    for file in files:
        _ = pydicom.dcmread(file).pixel_array
    figures = {"pydicom": time.perf_counter() - start}

    with tempfile.TemporaryDirectory() as scratch:
        settings = ["dataset=own", f"source={folder}", "models=[notumor]"]
        stages = study(Path(scratch) / "study", settings, until="Running stage .(external|tune)").stages()
    figures |= {stage: stages[stage] for stage in STAGES}
    total = sum(figures[stage] for stage in STAGES)
    return figures | {
        "total": total,
        "times_pydicom_without_audit": (total - figures["audit"]) / figures["pydicom"],
        "gigabytes_in_largest_process": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6,
    }


if __name__ == "__main__":
    found = {count: measure(Path(sys.argv[1]).resolve() / str(count), count) for count in COUNTS}
    growth = found[COUNTS[1]]["total"] / found[COUNTS[0]]["total"]
    print(json.dumps({"series": found, "growth": growth}, indent=2))
