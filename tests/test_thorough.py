"""Thorough tuning: derived features, the average of several models, and the limit on time."""

import dataclasses
import itertools

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from plain_loss import OwnLink, log_loss

import boostcore
from boostcore._base import deadline
from boostcore._cli.main import main
from boostcore._core.vectors import solve_ridge
from boostcore._tuning import thorough
from boostcore._tuning.average import merge
from boostcore.inputs import Schema
from boostcore.plugin import RegressionLoss
from boostcore.sklearn import BoostClassifier

BRIEF = {"tuning": "thorough", "n_estimators": 12, "n_jobs": 1}


def oblique(n_rows, n_classes=3, seed=0):
    """The classes' borders run across all the columns."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    slopes = np.random.default_rng(9).normal(size=(6, n_classes))
    return X, (3 * X @ slopes + rng.gumbel(size=(n_rows, n_classes))).argmax(axis=1)


def ratios(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(size=(n_rows, 5))
    return X, np.sin(2 * np.log(X[:, 1] / X[:, 3])) + rng.normal(0, 0.1, n_rows)


@pytest.fixture(scope="module")
def brief():
    return boostcore.train(*oblique(150), **BRIEF)


def test_the_ridge_solver_agrees_with_numpy():
    table = np.random.default_rng(0).normal(size=(6, 40))
    Z, y, penalties = table[:-1].T, table[-1], np.array([0.1, 30.0])
    for penalty, coefficients, error, moves in zip(penalties, *solve_ridge(table, penalties), strict=True):
        solver = np.linalg.solve(Z.T @ Z + penalty * np.eye(5), Z.T)
        np.testing.assert_allclose(coefficients, solver @ y)
        left_out = (y - Z @ coefficients) / (1 - 1 / 40 - np.diag(Z @ solver))
        np.testing.assert_allclose(error, left_out @ left_out)
        np.testing.assert_allclose(moves, -left_out * np.diag(Z @ solver))


@pytest.mark.parametrize("is_regression", [False, True])
def test_derived_features_that_show_no_gain_are_left_out(is_regression):
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(300, 5)), rng.normal(size=300)
    model = boostcore.train(X, noise if is_regression else noise > 0, **BRIEF)
    assert {member["features"] for member in model.tuning.members} > {"columns"}
    assert not model.schema.derived.formulas


def test_linear_scores_find_oblique_borders():
    X, y = oblique(300)
    models = [boostcore.train(X, y, tuning=tuning, n_estimators=60) for tuning in ("thorough", "quick")]
    better, worse = (log_loss(model, *oblique(4000, seed=1)) for model in models)
    assert better < 0.8 * worse
    assert models[0].tuning.members[0]["features"] == "linear"
    assert sum(member["weight"] for member in models[0].tuning.members) == pytest.approx(1)
    assert (models[0].n_rounds, models[0].n_features_in_) == (60, 6)


def test_a_ratio_is_found_among_gaps_infinities_and_huge_values():
    (X, y), (X_new, y_new) = ratios(600), ratios(2000, seed=1)
    X[:12, 1], X[12:15, 3], X[15:18, 3], X[:2, 0], X[:, 4] = np.nan, np.inf, 0, 1e308, X[:, 4] * 1e300
    X_new[:, 2] *= 1e200  # a column of noise, far outside its range
    models = [boostcore.train(X, y, tuning=tuning, n_estimators=60) for tuning in ("thorough", "quick")]
    better, worse = (np.square(model.predict(X_new) - y_new).mean() for model in models)
    assert better < 0.7 * worse
    formulas = models[0].schema.derived.formulas
    assert ("ratio", [1, 3]) in [(formula.kind, formula.terms["column"].tolist()) for formula in formulas]


@pytest.mark.parametrize("how", ["wide", "copies", "groups"])
def test_no_member_learns_the_held_out_targets_of_noise(how):
    rng = np.random.default_rng(0)
    X, y, groups = rng.normal(size=(120, 300 if how == "wide" else 40)), np.arange(120) % 2, None
    if how != "wide":
        X, y = X.repeat(3, axis=0), y.repeat(3)
    if how == "groups":
        X, groups = X + rng.normal(0, 0.01, X.shape), np.arange(120).repeat(3)
    model = boostcore.train(X, y, groups=groups, **BRIEF)
    assert {member["features"] for member in model.tuning.members} == {"columns", "pairs", "linear"}
    assert min(member["value"] for member in model.tuning.members) > 0.64


def test_a_merged_model_is_the_weighted_sum_of_its_parts_at_every_stage():
    X, y = oblique(200)
    frame = pd.DataFrame(X).assign(kind=pd.Categorical((3 * X[:, 0]).astype(int)))
    short, long = (
        boostcore.train(frame, y, loss, n_estimators=n) for loss, n in (("abc-logit", 4), ("vector-logit", 8))
    )
    merged = merge(long, Schema.infer(frame)[0], [(0.25, short), (0.75, long)])
    for n in (4, 8):
        expected = 0.25 * short.raw_scores(frame, n // 2) + 0.75 * long.raw_scores(frame, n)
        np.testing.assert_allclose(merged.raw_scores(frame, n), expected, atol=1e-12)


def test_threads_workers_and_the_form_of_the_input_change_no_byte(brief, saved_bytes):
    distributed = pytest.importorskip("distributed")
    X, y = oblique(150)
    models = [
        boostcore.train(X, y, **BRIEF | {"n_jobs": 3, "time_limit": 1e6}),
        boostcore.train(scipy.sparse.csr_array(X), y, **BRIEF),
        BoostClassifier(**BRIEF).fit(X, y).model_,
    ]
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
    )
    with cluster, distributed.Client(cluster), joblib.parallel_config(backend="dask"):
        models.append(boostcore.train(X, y, **BRIEF))
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) >= 5
    assert [saved_bytes(model) == saved_bytes(brief) for model in models] == [True] * 4


def test_the_record_survives_and_a_faulty_one_is_refused(brief, tmp_path):
    brief.save(tmp_path / "model")
    assert boostcore.load(tmp_path / "model").tuning == brief.tuning
    assert brief.history["train_loss"][-1] == pytest.approx(log_loss(brief, *oblique(150)))
    record = dataclasses.replace(brief.tuning, members=[brief.tuning.members[0] | {"loss": 1}])
    dataclasses.replace(brief, tuning=record).save(tmp_path / "model")
    with pytest.raises(ValueError, match="tuning"):
        boostcore.load(tmp_path / "model")


def test_only_what_the_caller_left_open_varies(brief):
    assert {member["loss"] for member in brief.tuning.members} == {"vector-logit", "abc-logit"}
    model = boostcore.train(*oblique(150), "vector-logit", max_leaf_nodes=3, max_features=1.0, **BRIEF)
    assert {(m["loss"], m["max_features"]) for m in model.tuning.members} == {("vector-logit", 1.0)}
    assert model.forest.shapes["n_leaves"].max() == 3


def test_constraints_hold():
    X, _ = oblique(300)
    y = np.sin(3 * X[:, 0] + X[:, 1]) + X[:, 2] + X[:, 3] + X[:, 4]
    model = boostcore.train(X, y, monotonic_cst=[1, 0, 0, 0, 0, 0], **BRIEF)
    assert model.schema.derived
    swept = [model.predict(np.where(np.arange(6) == 0, value, X)) for value in np.linspace(-3, 3, 30)]
    assert np.diff(swept, axis=0).min() >= 0
    model = boostcore.train(X, y, interaction_cst="no_interactions", **BRIEF)
    changes = model.predict(np.where(np.arange(6) == 2, 1, X)) - model.predict(
        np.where(np.arange(6) == 2, -1, X)
    )
    assert np.ptp(changes) < 1e-12 < changes[0]


@pytest.mark.parametrize(
    "loss",
    ["huber", "poisson", "quantile", "multilabel", "samme", OwnLink()],
    ids=lambda loss: loss if isinstance(loss, str) else type(loss).__name__,
)
def test_other_losses_work_with_weights_categories_and_offsets(loss, tmp_path):
    X, classes = oblique(500)
    signal, rng = X[:, :3].sum(axis=1), np.random.default_rng(0)
    targets = {"huber": signal, "quantile": signal, "poisson": rng.poisson(np.exp(signal / 2))}
    y = (targets | {"multilabel": classes[:, None] == [0, 1]}).get(loss, classes)
    frame = pd.DataFrame(X).assign(kind=np.where(X[:, 0] > 0, "up", "down"))
    extras = {"sample_weight": rng.random(200), "offset": np.zeros(200) if loss == "poisson" else None}
    model = boostcore.train(frame[:200], y[:200], loss, **extras, **BRIEF)
    model.save(tmp_path / "model")
    loaded = boostcore.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.raw_scores(frame, offset=0), model.raw_scores(frame, offset=0))
    predicted = model.predict(frame[200:], offset=0)
    assert np.corrcoef(predicted.ravel(), y[200:].ravel())[0, 1] > 0.6


def test_a_plugin_may_give_its_derivatives_as_lists():
    class Listing(RegressionLoss):
        def loss(self, y, scores):
            return np.square(scores[0] - y) / 2

        def derivatives(self, y, scores):
            return [scores[0] - y], [np.ones(len(y))]

    X, _ = oblique(100)
    assert boostcore.train(X, X.sum(axis=1), Listing(), **BRIEF).tuning.members[0]["features"] == "linear"


def test_what_cannot_be_averaged_is_refused():
    class Learning(OwnLink):
        def start_state(self, fit):
            return {"width": 1.0}

    with pytest.raises(ValueError, match="a link of its own and a state"):
        boostcore.train(*oblique(100), Learning(), **BRIEF)
    with pytest.raises(ValueError, match="callbacks follow the rounds of one fit"):
        boostcore.train(*oblique(100), callbacks=[print], **BRIEF)


@pytest.mark.parametrize("patience", [None, 3])
def test_an_eval_set_weighs_the_members_and_gets_a_history(patience):
    rows = oblique(90, seed=1)
    model = boostcore.train(
        *oblique(150), eval_set=rows, eval_metric="error", n_iter_no_change=patience, **BRIEF
    )
    assert (model.tuning.n_held_out, model.tuning.metric) == (90, "error")
    assert model.history["eval_loss"][-1] == pytest.approx(log_loss(model, *rows))


@pytest.mark.parametrize(
    ("tuning", "limit"),
    [("off", 30), ("quick", 1), ("quick", 400), *(("thorough", n) for n in (60, 1600))],
)
def test_the_time_limit_leaves_the_best_model_so_far(tuning, limit, monkeypatch):
    class Clock:
        """A second passes whenever it is read, as it is in every round."""

        time = itertools.count().__next__

    monkeypatch.setattr(deadline, "time", Clock)
    rounds = {} if tuning == "quick" else {"n_estimators": 60}
    model = boostcore.train(*oblique(300), tuning=tuning, time_limit=limit, n_jobs=1, **rounds)
    assert model.stop_reason == "reached time_limit"
    assert Clock.time() < limit + 40
    assert log_loss(model, *oblique(2000, seed=1)) < (1.1 if limit == 1 else 0.7)
    assert bool(model.tuning and model.tuning.members) == (limit > 600)


@pytest.mark.parametrize("stage", ["try_out", "refit"])
def test_ctrl_c_leaves_the_best_model_so_far_and_stops_the_threads(stage, monkeypatch):
    tasks = []

    def press(task, *arguments):
        tasks.append(task)
        raise KeyboardInterrupt

    monkeypatch.setattr(thorough, stage, press)
    with pytest.raises(KeyboardInterrupt) as caught:
        boostcore.train(*oblique(150), **BRIEF | {"n_jobs": 2})
    model = caught.value.model
    assert (model.stop_reason, bool(model.tuning.members)) == ("interrupted", stage == "refit")
    assert log_loss(model, *oblique(2000, seed=1)) < 0.7
    assert tasks[0].deadline.has_passed


def test_the_command_and_compare_take_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = oblique(150, 2)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("rows.csv", index=False)
    options = "--tuning thorough --n-estimators 12 --time-limit 1000"
    assert main(f"train rows.csv --target y --output model {options}".split()) == 0
    assert "vector-logit on linear" in capsys.readouterr().out
    comparison = boostcore.compare(X, y, "robust-logit", time_limit=1000, **BRIEF)
    assert "an average of several models" in str(comparison)
