import faiss
import numpy as np
import pytest

from tumorbench.audit import search


@pytest.mark.parametrize("budget", [search.ALL_PAIRS_BUDGET, 0], ids=["all pairs", "by cell"])
def test_twins_are_found_alike_on_any_number_of_threads(monkeypatch, budget):
    monkeypatch.setattr(search, "ALL_PAIRS_BUDGET", budget)
    rng = np.random.default_rng(0)
    points = rng.normal(size=(1000, 24))
    vectors = search.quantise(np.vstack([points, points + rng.normal(0, 0.05, points.shape), points[:200]]))
    before, answers = faiss.omp_get_max_threads(), []
    try:
        for threads in (1, 3):
            faiss.omp_set_num_threads(threads)
            answers.append(search.nearest(vectors, vectors, 4))
    finally:
        faiss.omp_set_num_threads(before)
    cosines, rows = answers[0]
    assert np.array_equal(rows[:, :2] % 1000, np.tile(np.arange(2200)[:, None] % 1000, 2))
    assert cosines[:, 0] == pytest.approx(1, abs=0.01)
    assert np.array_equal(answers[0], answers[1])


def test_places_beyond_the_last_vector_are_marked():
    vectors = search.quantise(np.eye(2))
    assert search.nearest(vectors, vectors, 3)[0].tolist() == [[1, 0, -1], [1, 0, -1]]
