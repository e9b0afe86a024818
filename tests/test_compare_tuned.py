import csv
import io
import json

import numpy as np
import pytest

import boostcore
from boostcore import compare
from boostcore._cli.main import main
from boostcore.comparison._peers import installed_peers

X = np.random.default_rng(0).normal(size=(200, 3))
VALUES = X[:, 0] + X[:, 1] * X[:, 2] + np.random.default_rng(1).normal(size=200) / 3
LABELS = np.digitize(VALUES, [-0.5, 0.5])
TUNED = {"tuning": "quick", "n_jobs": 1}


def given_split(y):
    return {"X": X[:150], "y": y[:150], "test_set": (X[150:], y[150:])}


def test_nothing_is_tuned_by_default():
    comparison = compare(X, LABELS, ["vector-logit", "samme"], n_jobs=1)
    assert [(result.n_rounds, result.max_leaf_nodes) for result in comparison] == [(100, 20)] * 2
    assert "Settings used" not in repr(comparison)


@pytest.mark.parametrize("given", [{}, {"max_leaf_nodes": 5}, {"n_estimators": 9, "eval_metric": "error"}])
def test_each_loss_gives_the_tuned_model_of_the_training_rows(given):
    for result in compare(**given_split(LABELS), losses=["vector-logit", "samme"], **given, **TUNED):
        model = boostcore.train(X[:150], LABELS[:150], result.name, **given, **TUNED)
        own = model.predict_proba(X[150:])[range(50), LABELS[150:]]
        assert model.tuning.trials
        assert result.log_loss == pytest.approx(-np.log(own).mean())
        assert result.n_rounds == model.n_rounds
        assert result.learning_rate == model.params["learning_rate"]
        assert result.max_leaf_nodes == model.params["max_leaf_nodes"]


def test_curves_of_folds_with_different_lengths_end_at_the_error():
    comparison = compare(X, VALUES, "squared-error", folds=3, learning_rate=0.3, curves=True, **TUNED)
    [result] = comparison
    lengths = [settings["n_rounds"] for settings in result.fold_settings]
    assert min(lengths) < max(lengths) == result.curves.rounds[-1]
    assert result.curves.test_error[-1] == pytest.approx(result.rmse)
    assert f"{min(lengths)}-{max(lengths)}" in repr(comparison)
    assert boostcore.plots.error_by_round(comparison).get_xlim()[1] >= max(lengths)


def test_a_grid_of_rates_leaves_the_leaves_to_tuning():
    grid = compare(X, LABELS, "mart", learning_rate=[0.2, 0.4], **TUNED)
    assert grid.at(learning_rate=0.4)["mart"].learning_rate == 0.4
    assert [setting.max_leaf_nodes for setting in grid.settings] == [None, None]


def test_too_few_rows_are_noted():
    assert "too few rows" in compare(X[:8], VALUES[:8], "squared-error", **TUNED)["squared-error"].note


def test_two_class_forms_of_one_loss_keep_their_rows_and_tie():
    comparison = compare(X, LABELS == 0, ["robust-logit", "abc-logit", "vector-logit"], **TUNED)
    assert [result.log_loss for result in comparison] == [comparison["robust-logit"].log_loss] * 3


@pytest.mark.parametrize("name", installed_peers())
def test_peers_keep_their_defaults_and_all_rows_beside_tuned_losses(name):
    module, kind, quiet = {
        "lightgbm": ("lightgbm", "LGBMRegressor", {"n_jobs": 1, "verbose": -1}),
        "xgboost": ("xgboost", "XGBRegressor", {"n_jobs": 1}),
        "catboost": ("catboost", "CatBoostRegressor", {"thread_count": 1, "allow_writing_files": False}),
        "scikit-learn": ("sklearn.ensemble", "HistGradientBoostingRegressor", {}),
    }[name]
    peer = getattr(pytest.importorskip(module), kind)(**quiet)
    with pytest.importorskip("threadpoolctl").threadpool_limits(1):
        expected = np.sqrt(np.mean((peer.fit(X[:150], VALUES[:150]).predict(X[150:]) - VALUES[150:]) ** 2))
    given = {"n_estimators": 3, "max_leaf_nodes": 2, "n_iter_no_change": 2, "curves": True}
    comparison = compare(**given_split(VALUES), losses="squared-error", peers=name, **given, **TUNED)
    result = comparison[name]
    assert [result.rmse, result.curves.test_error[-1]] == pytest.approx([expected] * 2, rel=1e-5)
    assert result.curves.rounds[-1] == result.n_rounds >= 100
    assert result.max_leaf_nodes in (31, 64)
    assert f"own defaults: {name}" in repr(comparison)


def test_the_best_splitter_is_every_peers_own():
    plain, named = (
        compare(X, LABELS, "mart", peers=True, n_estimators=3, n_jobs=1, **given)
        for given in ({}, {"splitter": "best"})
    )
    assert [(r.log_loss, r.note) for r in plain] == [(r.log_loss, r.note) for r in named]


def test_the_command_writes_what_was_chosen(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savetxt("rows.csv", np.c_[X, LABELS], "%g", ",", header="a,b,c,y", comments="")
    command = "compare rows.csv --target y --losses mart --tuning quick --n-jobs 1"
    assert main(f"{command} --csv t.csv --json t.json --html t.html".split()) == 0
    [record] = json.loads((tmp_path / "t.json").read_text())["results"]
    [row] = csv.DictReader(io.StringIO((tmp_path / "t.csv").read_text()))
    [settings] = record["fold_settings"]
    assert json.loads(row["fold_settings"]) == [settings]
    assert int(row["max_leaf_nodes"]) == settings["max_leaf_nodes"] != 20
    for text in (capsys.readouterr().out, (tmp_path / "t.html").read_text()):
        assert f"{settings['learning_rate']:.3g}" in text.partition("Settings used")[2][:1500]
