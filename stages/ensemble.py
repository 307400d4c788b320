"""Average the other selected models, if `ensemble` is selected."""

from tumorbench import paths
from tumorbench.paths import ENSEMBLE, made
from tumorbench.pipeline.stage import skip, stage


@stage
def main(*, members: list[str], seeds: list[int]) -> None:
    if not members:
        return skip(paths.ENSEMBLE_OUTPUTS)
    from tumorbench.evaluation.cost import Cost
    from tumorbench.evaluation.ensemble import combine, total_cost
    from tumorbench.evaluation.external import External
    from tumorbench.evaluation.outputs import write_evaluation
    from tumorbench.evaluation.scores import Scores
    from tumorbench.splitting.corrected import load_corrected

    (store, split), external = load_corrected(), External.load(paths.EXTERNAL)
    folds = split.summary.folds
    for seed in seeds:
        scores = {name: Scores.load(paths.evaluation(name, seed)) for name in members}
        checkpoints = {name: paths.checkpoints(name, seed, folds) for name in members}
        targets = [made(ENSEMBLE, folder) for folder in paths.checkpoints(ENSEMBLE, seed, folds)]
        write_evaluation(ENSEMBLE, seed, combine(scores, checkpoints, targets), store, split, external)
    total_cost([Cost.load(paths.profile(name)) for name in members]).save(
        made(ENSEMBLE, paths.profile(ENSEMBLE))
    )
