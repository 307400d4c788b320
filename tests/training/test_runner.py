import time
from concurrent.futures import ThreadPoolExecutor

from toys import SETS, toy_run

from tumorbench.training.job import Job
from tumorbench.training.runner import Runner
from tumorbench.training.settings import Compute


def test_two_experiments_with_the_same_job_take_turns(toy, tmp_path):
    job, events = Job(toy_run("vit"), 0, 0, SETS), []

    def work(job, store, device, progress, result):
        events.append("start")
        time.sleep(0.3)
        result.mkdir()
        (result / "weights").write_text("whole")

    def experiment(_):
        with Runner(toy, Compute(device="cpu"), tmp_path).results(work, [job]) as (result,):
            events.append((result / "weights").read_text())

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(experiment, range(2)))
    assert events == ["start", "whole", "start", "whole"]
    assert {folder.name for folder in tmp_path.iterdir()} == {"collected", "locks"}
