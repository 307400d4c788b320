import pytest
from toys import CPU, SETS, toy_run

from tumorbench.training import tuning
from tumorbench.training.job import Job
from tumorbench.training.settings import Search, Tuning


def search(run, settings, toy, folder):
    tuning.search(Job(run, 0, 0, SETS, settings), toy, CPU, folder, folder / "result")
    return Search.load(folder / "result" / tuning.RESULT).model_dump()


def test_a_killed_search_resumes_to_the_same_result_and_prunes(toy, tmp_path, monkeypatch):
    run, settings = toy_run("vit"), Tuning(enabled=True, trials=10, epochs=3)
    whole = search(run, settings, toy, tmp_path / "whole")
    complete = [trial for trial in whole["trials"] if trial["state"] == "complete"]
    assert whole["best"] == min(complete, key=lambda trial: trial["loss"])["params"]
    assert 2 <= len(complete) < 10

    calls, fit = [], tuning.fit

    def killed_once(*arguments, **options):
        calls.append(1)
        if len(calls) == 7:
            raise KeyboardInterrupt
        return fit(*arguments, **options)

    monkeypatch.setattr(tuning, "fit", killed_once)
    with pytest.raises(KeyboardInterrupt):
        search(run, settings, toy, tmp_path / "killed")
    assert search(run, settings, toy, tmp_path / "killed") == whole
    assert len(calls) == 11


def test_the_hybrid_also_searches_dropout_and_width(toy, tmp_path):
    found = search(toy_run("hybrid"), Tuning(trials=1, epochs=1), toy, tmp_path)
    assert set(found["best"]) == {"lr", "weight_decay", "dropout", "width"}
