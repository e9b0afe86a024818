"""How many threads a call takes."""

import joblib
import pytest

from boostcore._base import threads


@pytest.mark.parametrize(
    ("limit", "expected"),
    [("1", 1), (" 3 ", 3), ("4,2", 4), ("64", 8), ("", 8), ("0", 8), ("all", 8)],
)
def test_only_the_default_follows_omp_num_threads(limit, expected, monkeypatch):
    monkeypatch.setattr(threads, "_usable_cpus", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert [threads.count_threads(n_jobs) for n_jobs in (None, 5, -1, -2)] == [expected, 5, 8, 7]


def test_joblibs_workers_share_the_processors(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    counts = joblib.Parallel(n_jobs=2)(joblib.delayed(threads.count_threads)(None) for _ in range(2))
    assert counts == [max(1, joblib.cpu_count() // 2)] * 2
