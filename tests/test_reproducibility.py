"""The same model whatever the threads and the processor, and safety under fork, threads and Ctrl-C."""

import hashlib
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from conftest import suited

import boostcore
from boostcore._base import threads
from boostcore._core.dispatch import VECTOR_LEVEL, VECTOR_LEVELS

SAMPLING = {"subsample": 0.7, "max_features": 0.6, "splitter": "random"}


def mixed_data(n_classes):
    """Enough rows for threads to share one tree, with every kind of column and a duplicated one."""
    rng, n = np.random.default_rng(0), 35_001
    numbers, small = rng.normal(size=(n, 9)), rng.integers(0, 5, (n, 4))
    y = (numbers[:, 0] + numbers[:, 1] * small[:, 0] + small[:, 3] + rng.normal(size=n)).round() % n_classes
    numbers[:, 2] *= rng.random(n) < 0.03
    numbers[rng.random(n) < 0.1, 1] = np.nan
    return np.column_stack([numbers[:, 0], numbers, small]), y, rng.integers(1, 4, n)


def fingerprint(loss, n_jobs):
    digest = hashlib.sha256()
    for n_classes, keywords in [(2, {}), (3, {}), (3, SAMPLING)]:
        X, y, weights = mixed_data(n_classes)
        keywords = keywords | {"sample_weight": weights, "categorical_features": [13], "n_jobs": n_jobs}
        model = boostcore.train(X, suited(loss, y), loss, n_estimators=3, max_leaf_nodes=6, **keywords)
        with tempfile.TemporaryDirectory() as folder:
            model.save(Path(folder, "model"))
            digest.update(Path(folder, "model").read_bytes())
        digest.update((model.predict(X) if model.classes_ is None else model.predict_proba(X)).tobytes())
    return digest.hexdigest()


def test_the_thread_count_changes_no_byte(every_loss):
    assert len({fingerprint(every_loss, n_jobs) for n_jobs in (1, 2, 3, 8)}) == 1


def test_a_row_alone_gets_the_bits_that_it_gets_in_a_batch(any_loss):
    X, y, _ = mixed_data(12)  # NumPy sums eight or more numbers in another order
    model = boostcore.train(X[:2000], y[:2000], any_loss, n_estimators=3)
    for method in (
        [model.predict] if model.classes_ is None else [model.decision_function, model.predict_proba]
    ):
        alone = np.concatenate([method(row[None]) for row in X[:50]])
        np.testing.assert_array_equal(alone, method(X[:50]))


@pytest.mark.parametrize("level", [level for level in VECTOR_LEVELS if level != VECTOR_LEVEL])
def test_the_vector_level_changes_no_byte(level):
    script = (
        "from test_reproducibility import *; print(VECTOR_LEVEL);"
        "print(*(fingerprint(loss, 2) for loss in boostcore.available_losses()))"
    )
    environment = os.environ | {"BOOSTCORE_VECTOR_LEVEL": level}
    command = [sys.executable, "-c", script]
    printed = subprocess.check_output(command, cwd=Path(__file__).parent, env=environment, text=True)
    assert printed.split() == [level, *(fingerprint(loss, 2) for loss in boostcore.available_losses())]


def test_a_duplicated_column_is_never_used(any_loss, three_classes):
    X, y = three_classes
    doubled, plain = (boostcore.train(data, y, any_loss, n_estimators=10) for data in (np.hstack([X, X]), X))
    np.testing.assert_array_equal(doubled.forest.splits, plain.forest.splits)


def test_seeds_decide_the_sampling(any_loss, three_classes, saved_bytes):
    for name, value in SAMPLING.items():
        scores = [
            boostcore.train(*three_classes, any_loss, n_estimators=8, random_state=seed, **{name: value})
            .decision_function(three_classes[0])
            .tobytes()
            for seed in (1, 1, 2)
        ]
        assert scores[0] == scores[1] != scores[2]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_trains_and_predicts():
    expected = fingerprint("abc-logit", 2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fingerprint, ("abc-logit", 2)).get(timeout=120) == expected


def test_many_threads_may_predict_and_train_at_once():
    X, y, _ = mixed_data(3)

    def fit(_=None):
        return boostcore.train(X, y, n_estimators=3, n_jobs=2)

    expected, shared = fit().predict_proba(X), fit()
    with ThreadPoolExecutor(6) as pool:
        results = [
            *pool.map(shared.predict_proba, [X] * 12),
            *(m.predict_proba(X) for m in pool.map(fit, range(4))),
        ]
    assert all(np.array_equal(result, expected) for result in results)


@pytest.mark.skipif(sys.platform != "linux", reason="threads are placed on Linux alone")
def test_helper_threads_keep_the_callers_affinity():
    X, y, _ = mixed_data(3)
    earlier, allowed, masks = set(os.listdir("/proc/self/task")), os.sched_getaffinity(0), []

    def read_masks(_):
        masks.extend(os.sched_getaffinity(int(task)) for task in set(os.listdir("/proc/self/task")) - earlier)

    boostcore.train(X, y, n_estimators=1, n_jobs=3, callbacks=[read_masks])
    assert len(masks) >= 2
    assert all(mask == allowed for mask in [*masks, os.sched_getaffinity(0)])


def test_default_threads_are_those_that_joblib_finds_usable(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib takes the least of this, affinity and the quota
    threads._usable_cpus.cache_clear()
    try:
        assert [threads.count_threads(n_jobs) for n_jobs in (None, -1, -5, 3)] == [1, 1, 1, 3]
    finally:
        threads._usable_cpus.cache_clear()


def test_ctrl_c_keeps_the_finished_rounds(any_loss, saved_bytes):
    X, y, _ = mixed_data(3)
    timer = threading.Timer(0.02, signal.raise_signal, [signal.SIGINT])

    def press_soon(progress):
        if progress.n_rounds == 2:
            timer.start()

    with pytest.raises(KeyboardInterrupt) as caught:
        boostcore.train(X, y, any_loss, n_estimators=100_000, callbacks=[press_soon])
    model = pickle.loads(pickle.dumps(caught.value.model))
    whole = boostcore.train(X, y, any_loss, n_estimators=model.n_rounds)
    assert model.stop_reason == "interrupted"
    assert len(model.history["train_loss"]) == model.n_rounds >= 2
    np.testing.assert_array_equal(model.decision_function(X), whole.decision_function(X))


@pytest.mark.parametrize(("tuning", "n_rounds"), [("off", 0), ("quick", None)])
def test_ctrl_c_does_not_wait_for_a_long_round_to_end(tuning, n_rounds):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 50)), rng.integers(0, 300, 3000)  # 44,850 trees in the round

    class Interrupted(type(boostcore.get_loss("abc-logit"))):
        def candidates(self, fit):
            threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
            return super().candidates(fit)

    with pytest.raises(KeyboardInterrupt) as caught:
        boostcore.train(X, y, Interrupted(search="all"), n_jobs=2, tuning=tuning)
    assert (caught.value.model and caught.value.model.n_rounds) == n_rounds
    assert "Grower.run" in "".join(entry.name for entry in caught.traceback)
