"""Count one model's parameters and operations, and time it."""

from tumorbench import paths
from tumorbench.files import write_json
from tumorbench.pipeline.stage import skip, stage, trains
from tumorbench.process import preload_torch


@stage
def main(model: str, seed: int) -> None:
    if not trains(model):
        return skip(paths.profile(model), paths.timings(model))
    preload_torch()
    from tumorbench.evaluation.profile import count, time_model
    from tumorbench.models.checkpoint import Checkpoint
    from tumorbench.models.device import pick_device
    from tumorbench.settings.params import Schedule, read_params
    from tumorbench.splitting.split import Split

    compute = read_params(paths.PARAMS, Schedule).compute
    first, *_ = paths.checkpoints(model, seed, Split.load(paths.SPLIT).summary.folds)
    checkpoint = Checkpoint.load(first, pick_device(compute.local_device, compute.threads), trust_code=True)
    cost, timings = count(checkpoint.model), time_model(checkpoint.model)
    cost.save(paths.profile(model))
    write_json(paths.timings(model), timings)  # apart from the counts, so that no stage depends on a timing
    line = "{parameters:,} parameters, {gflops:.3g} GFLOPs, {latency_ms} ms, {images_per_second} images/s"
    print(f"{model}: {line.format(**dict(cost), **timings)}")
