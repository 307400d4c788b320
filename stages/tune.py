"""Search one model's hyperparameters, if `tune.enabled` is set."""

from tumorbench import paths
from tumorbench.pipeline.stage import skip, stage, trains
from tumorbench.training.settings import Search, Searches, Tuning


@stage
def main(model: str, *, tune: Tuning) -> None:
    if not (tune.enabled and trains(model)):
        return skip(paths.tuning(model))
    from tumorbench.pipeline.jobs import Jobs
    from tumorbench.training.tuning import RESULT, search

    study = Jobs()
    if not (jobs := study.searches(model)):
        return skip(paths.tuning(model))
    with study.runner.results(search, jobs, study.all_searches()) as results:
        folds = [Search.load(result / RESULT) for result in results]
        Searches(keys=[job.key(study.store) for job in jobs], folds=folds).save(paths.tuning(model))
