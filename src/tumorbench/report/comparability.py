"""Whether a run's scores can be set beside those of the last commit."""

import json
import subprocess
from contextlib import suppress

from tumorbench import paths
from tumorbench.report.findings import Findings

OTHER_SPLIT = """\
This run's images or split differ from the last commit's, so their scores are not comparable.
If you did not mean to change the split, pin the last commit's:
  git checkout HEAD dvc.lock params.yaml && dvc checkout fetch audit split
  tumorbench split {file} && dvc exp run -S source={file}
To exclude or relabel a case without moving the others, use `corrections`."""


def comparability_notice(findings: Findings) -> str | None:
    """Nobody would compare real data with the phantoms that a new study comes with."""
    command = ["git", "show", f"HEAD:./{(paths.METRICS / 'details.json').as_posix()}"]
    with suppress(ValueError, KeyError):  # there is no commit, or it has no results
        last = json.loads(subprocess.run(command, capture_output=True).stdout)
        if last["fingerprint"] != findings.fingerprint and last["synthetic"] == findings.synthetic:
            return OTHER_SPLIT.format(file=f"data/split-{last['fingerprint']}.csv")
    return None
