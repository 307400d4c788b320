"""Search one model's hyperparameters, if `tune.enabled` is set."""

from stages.common import ARTIFACTS, emptied, plan, selected, stage
from tumorbench.files import read_json, write_json


@stage
def main(model: str) -> None:
    out = emptied(ARTIFACTS / "tune" / model) / "tune.json"
    if not (plan("tune") and selected(model)):
        write_json(out, {})
        return

    from stages.jobs import runner, searches

    jobs = searches(model)
    results = runner().obtain(
        jobs, lambda: [job for other in plan("study")["models"] for job in searches(other)]
    )
    folds = [read_json(result / "search.json") for result in results]
    write_json(out, {"keys": [job.key(runner().store) for job in jobs], "folds": folds} if jobs else {})
    runner().release(jobs)
