import os

import joblib
import numpy as np
import pytest
from boostcore_losses.mart import Mart

from boostcore import compare

X = np.random.default_rng(0).normal(size=(600, 5))
Y = np.digitize(X[:, 0] + X[:, 1] * X[:, 2], [-0.5, 0.5])


def run():
    losses = ["mart", "abc-logit", "samme"]
    comparison = compare(
        X, Y, losses, folds=2, max_leaf_nodes=[3, 6], n_estimators=6, subsample=0.7, curves=True
    )
    return [(r.name, r.log_loss, r.mistakes.tolist(), r.curves.train_loss.tolist()) for r in comparison]


def check_workers(expected):
    class Tells(Mart):
        def round(self, fit):
            raise ValueError(f"process {os.getpid()};")

    assert run() == expected
    failure = compare(X, Y, Tells)["Tells"].failure
    assert "process" in failure
    assert f"process {os.getpid()};" not in failure


def test_local_processes_give_the_serial_results():
    expected = run()
    with joblib.parallel_config(n_jobs=2):
        check_workers(expected)


def test_the_multiprocessing_backend_gives_the_serial_results():
    expected = run()
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        assert run() == expected


def test_a_dask_cluster_gives_the_serial_results():
    distributed = pytest.importorskip("distributed")
    expected = run()
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        check_workers(expected)


def test_each_worker_takes_one_thread(monkeypatch):
    threads = []

    def record(candidate, split, parameters, *_):
        if not candidate.is_baseline:
            threads.append(parameters.n_jobs)
        return "not run"

    monkeypatch.setattr("boostcore.comparison._run.evaluate", record)
    compare(X, Y, "mart")
    with joblib.parallel_config(backend="threading", n_jobs=2):
        compare(X, Y, "mart")
        compare(X, Y, "mart", n_jobs=3)
    assert threads == [None, 1, 3]
