"""Count one model's parameters and operations, and time it."""

from stages.common import ARTIFACTS, selected, stage
from tumorbench.files import write_json


@stage
def main(model: str, seed: str) -> None:
    counts, timings = {}, {}
    if selected(model):
        from stages.trained import checkpoints
        from tumorbench.evaluation.profile import count, time_model

        _, checkpoint = next(checkpoints(model, seed))
        run = checkpoint.card.run
        counts = count(checkpoint.model, run.arch.size)
        timings = time_model(checkpoint.model, run.arch.size, run.train.amp)
        line = "{parameters:,} parameters, {gflops} GFLOPs, {latency_ms} ms, {images_per_second} images/s"
        print(f"{model}: {line.format(**counts, **timings)}")
    write_json(ARTIFACTS / "results" / "profile" / f"{model}.json", counts)
    # Apart from the counts, so that no other stage depends on a timing.
    write_json(ARTIFACTS / "timings" / f"{model}.json", timings)
