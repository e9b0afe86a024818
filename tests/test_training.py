"""Training control: validation, early stopping, callbacks, continuing, and the parameters."""

import inspect

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

import boostcore
from boostcore import limits
from boostcore._base.parameters import PARAMETER_NAMES
from boostcore.datasets import load_letter
from boostcore.plugin import Loss


def log_loss(model, X, y):
    return -np.log(model.predict_proba(X)[np.arange(len(y)), y]).mean()


def test_letter_trains_with_the_fixed_defaults():
    X, y = load_letter()
    model = boostcore.train(X[16_000:], y[16_000:], tuning="off")
    assert (X.shape, y[0], "".join(model.classes_[[0, -1]])) == ((20_000, 16), "T", "AZ")
    assert (model.origin.name, model.n_rounds, model.stop_reason) == (
        "abc-logit",
        100,
        "reached n_estimators",
    )
    assert (model.predict(X[:16_000]) != y[:16_000]).mean() < 0.09


def test_stages_equal_predictions_from_the_first_rounds(any_loss, three_classes):
    X, y = three_classes
    model = boostcore.train(X, y, any_loss, n_estimators=5)
    methods = ["predict", "decision_function", *["predict_proba"] * (model.classes_ is not None)]
    for name in methods:
        stages = list(getattr(model, f"staged_{name}")(X))
        np.testing.assert_array_equal(stages, [getattr(model, name)(X, n_rounds=n) for n in range(1, 6)])
        np.testing.assert_array_equal(stages[-1], getattr(model, name)(X))


@pytest.mark.parametrize("keywords", [{}, {"subsample": 0.6, "max_bins": 8}, {"splitter": "random"}])
def test_the_predictor_agrees_with_training_on_every_row(any_loss, three_classes, keywords):
    X, y = three_classes
    X[::7, 0], X[5, 1], X[:, 2] = np.nan, np.nan, X[:, 2] * (X[:, 2] > 1.6)
    frame = pd.DataFrame(X).assign(kind=np.where(X[:, 3] > 1.5, None, (X[:, 4] * 3).round().astype(str)))
    history = boostcore.train(frame, y, any_loss, n_estimators=15, eval_set=(frame, y), **keywords).history
    np.testing.assert_allclose(history["eval_loss"], history["train_loss"], rtol=1e-9)


@pytest.mark.parametrize("keywords", [{}, {"subsample": 0.7, "max_features": 2, "learning_rate": 0.3}])
def test_continuing_gives_the_model_of_one_longer_run(
    any_loss, three_classes, keywords, saved_bytes, tmp_path
):
    X, y = three_classes
    boostcore.train(X, y, any_loss, n_estimators=4, **keywords).save(tmp_path / "first")
    first = boostcore.load(tmp_path / "first")
    continued = boostcore.train(X, y, init_model=first, n_estimators=5)
    assert saved_bytes(continued) == saved_bytes(boostcore.train(X, y, any_loss, n_estimators=9, **keywords))
    assert first.n_rounds == len(first.history["train_loss"]) == 4


def test_continuing_keeps_class_weights_and_the_gap_between_searches(three_classes, saved_bytes):
    keywords = {"loss_params": {"gap": 3, "warmup": 1}, "class_weight": {np.int64(1): 3}}
    first = boostcore.train(*three_classes, n_estimators=3, **keywords)
    continued = boostcore.train(*three_classes, init_model=first, n_estimators=6)
    assert saved_bytes(continued) == saved_bytes(boostcore.train(*three_classes, n_estimators=9, **keywords))


def test_continuing_works_on_rows_that_lack_a_class(classification_loss, three_classes):
    X, y = three_classes
    first = boostcore.train(X, y, classification_loss, n_estimators=2)
    continued = boostcore.train(X[y < 2], y[y < 2], init_model=first, n_estimators=2)
    assert continued.predict_proba(X).shape == (len(y), 3)
    assert continued.n_rounds > 2


def test_continuing_with_another_loss_is_refused(three_classes):
    first = boostcore.train(*three_classes, "mart", n_estimators=2)
    with pytest.raises(ValueError, match="trained with loss 'mart'"):
        boostcore.train(*three_classes, "abc-logit", init_model=first)


def test_early_stopping_keeps_the_best_round(any_loss, three_classes):
    X, y = three_classes
    data = {
        "X": X[:200],
        "y": y[:200],
        "loss": any_loss,
        "eval_set": (X[200:], y[200:]),
        "n_estimators": 1000,
    }
    losses, measure = [], boostcore.get_loss(any_loss).stops_on
    stopped = boostcore.train(
        **data, n_iter_no_change=4, callbacks=[lambda p: losses.append(p.record[measure])]
    )
    assert stopped.stop_reason.startswith("early stopping")
    assert stopped.n_rounds == np.argmin(losses) + 1 == len(losses) - 4 == len(stopped.history["eval_loss"])
    plain = boostcore.train(**data | {"n_estimators": stopped.n_rounds})
    np.testing.assert_array_equal(stopped.decision_function(X), plain.decision_function(X))


@pytest.fixture
def overfitting(three_classes):
    """Keywords of a run that is long past its best round at round 60, and that round."""
    X, y = three_classes
    keywords = {"X": X[:200], "y": y[:200], "eval_set": (X[200:], y[200:]), "learning_rate": 0.3}
    best = boostcore.train(**keywords, n_estimators=60, n_iter_no_change=60)
    assert 1 < best.n_rounds < 30
    return keywords, best


def test_ctrl_c_with_early_stopping_leaves_the_best_round(overfitting):
    keywords, best = overfitting

    def press(progress):
        if progress.n_rounds == 60:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        boostcore.train(**keywords, n_iter_no_change=1000, callbacks=[press], tuning="off")
    model = caught.value.model
    assert (model.stop_reason, len(model.history["eval_loss"])) == ("interrupted", best.n_rounds)
    np.testing.assert_array_equal(model.forest.values, best.forest.values)


@pytest.mark.parametrize("was_validated", [True, False])
def test_continuing_with_patience_returns_to_an_earlier_best_round(overfitting, was_validated):
    keywords, best = overfitting
    past = boostcore.train(**keywords | ({} if was_validated else {"eval_set": None}), n_estimators=60)
    rounds = []
    model = boostcore.train(
        **keywords, init_model=past, n_iter_no_change=5, callbacks=[lambda p: rounds.append(p.n_rounds)]
    )
    assert (past.n_rounds, len(model.history["train_loss"])) == (60, best.n_rounds)
    assert len(rounds) >= 5
    np.testing.assert_array_equal(model.raw_scores(keywords["X"]), best.raw_scores(keywords["X"]))


def interrupt(*_, **__):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    "stage", ["_train.prepare", "_training.run._make_grower", "_training.run.Validation"]
)
def test_ctrl_c_before_round_1_has_a_model(three_classes, monkeypatch, stage):
    first = boostcore.train(*three_classes, n_estimators=2)
    monkeypatch.setattr(f"boostcore.{stage}", interrupt)
    models = []
    for init_model in (None, first):
        with pytest.raises(KeyboardInterrupt) as caught:
            boostcore.train(*three_classes, init_model=init_model, n_iter_no_change=3, tuning="off")
        models.append(caught.value.model)
    assert [model and model.n_rounds for model in models] == [None if "prepare" in stage else 0, 2]


def test_too_many_class_pairs_are_refused_before_any_work(monkeypatch):
    monkeypatch.setattr("boostcore._training.run._make_grower", None)
    monkeypatch.setattr("boostcore._tuning.task.presort", None)
    y = np.arange(20_000) % 1000
    with pytest.raises(ValueError, match=r"^too many class pairs") as caught:
        boostcore.train(y[:, None], y, loss_params={"search": "all"})
    assert type(caught.value) is ValueError


def test_the_eval_loss_is_the_log_loss_of_the_predictions(three_classes):
    X, y = three_classes
    model = boostcore.train(X[:200], y[:200], n_estimators=5, eval_set=[(X[200:], y[200:])])
    assert model.history["eval_loss"][-1] == pytest.approx(log_loss(model, X[200:], y[200:]))


def test_held_out_rows_are_stratified_and_not_trained_on():
    y = np.repeat([0, 1, 2], [300, 100, 1])
    model = boostcore.train(np.zeros((401, 1)), y, "robust-logit", validation_fraction=0.25, tuning="off")
    np.testing.assert_allclose(model.predict_proba([[0]])[0] * 301, [225, 75, 1], atol=1.01)
    noise = np.random.default_rng(0).normal(size=(401, 5))
    history = boostcore.train(noise, y, validation_fraction=0.25, tuning="off").history
    assert history["eval_loss"][-1] > 10 * history["train_loss"][-1]


@pytest.mark.parametrize("class_weight", ["balanced", {0: 2, 2: 0.5}])
def test_class_weights_are_sample_weights(classification_loss, three_classes, class_weight):
    X, y = three_classes
    factors = 1 / np.bincount(y) if class_weight == "balanced" else np.array([2, 1, 0.5])
    by_class = boostcore.train(X, y, classification_loss, n_estimators=5, class_weight=class_weight)
    by_row = boostcore.train(X, y, classification_loss, n_estimators=5, sample_weight=factors[y])
    np.testing.assert_array_equal(by_class.predict_proba(X), by_row.predict_proba(X))


def test_a_callback_can_look_and_stop(three_classes):
    seen = []

    def callback(progress):
        seen.append(progress.get_model().n_rounds)
        return progress.n_rounds == 3

    model = boostcore.train(*three_classes, callbacks=[callback])
    assert (seen, model.n_rounds, model.stop_reason) == ([1, 2, 3], 3, "stopped by a callback")


@pytest.mark.parametrize("max_bins", [3, 8, 50])
@pytest.mark.parametrize("tuning", ["off", "quick"])
def test_max_bins_limits_the_thresholds(max_bins, tuning, three_classes):
    X, y = three_classes
    X[::3, 0] = 0
    splits = boostcore.train(X, y, "mart", max_bins=max_bins, tuning=tuning).forest.splits
    counts = [len(np.unique(splits["threshold"][splits["feature"] == j])) for j in range(X.shape[1])]
    assert max_bins / 2 < max(counts) < max_bins


@pytest.mark.parametrize("max_bins", [2, 16, 255])
@pytest.mark.parametrize("frequent", [-999.0, 0.0, 999.0])
def test_a_frequent_value_does_not_swallow_its_neighbours_bins(max_bins, frequent):
    x = np.r_[np.linspace(1, 2, 300), np.full(20_000, frequent)]
    y = (x == frequent) | (x > 1.5) & (max_bins > 2)
    model = boostcore.train(x[:, None], y, max_bins=max_bins, n_estimators=40)
    assert (model.predict(x[:, None]) != y).sum() <= (300 / max_bins if max_bins > 2 else 0)


def test_max_features_counts_only_columns_that_vary(three_classes):
    X, y = three_classes
    padded = boostcore.train(np.hstack([X, np.ones((len(y), 50))]), y, max_features=5, n_estimators=3)
    np.testing.assert_array_equal(padded.forest.splits, boostcore.train(X, y, n_estimators=3).forest.splits)


def test_l2_shrinks_the_leaves():
    X, y = np.repeat([0.0, 1], 20)[:, None], np.repeat([0, 1], 20)
    model = boostcore.train(X, y, "robust-logit", n_estimators=1, learning_rate=1, l2_regularization=5)
    assert model.decision_function([[1]])[0] == pytest.approx(0.5 * (20 * 0.5) / (20 * 0.25 + 5))


def test_no_column_changes_the_default_l2(any_loss, three_classes):
    X, y = three_classes
    plain, padded = (
        boostcore.train(table, y, any_loss, n_estimators=5)
        for table in (X, pd.DataFrame(X).rename(columns=str).assign(kind="same"))
    )
    is_adaboost = "adaboost" in any_loss or "samme" in any_loss
    assert plain.params["l2_regularization"] == padded.params["l2_regularization"] == (not is_adaboost)
    np.testing.assert_array_equal(plain.forest.values, padded.forest.values)


@pytest.mark.parametrize("tuning", ["off", "quick"])
def test_default_probabilities_are_not_overconfident_on_iris(tuning):
    X, y = load_iris(return_X_y=True)
    folds = [np.arange(len(y)) % 5 == fold for fold in range(5)]
    assert np.mean([log_loss(boostcore.train(X[~f], y[~f], tuning=tuning), X[f], y[f]) for f in folds]) < 0.4


def test_a_continued_model_keeps_its_own_l2(three_classes, tmp_path):
    boostcore.train(*three_classes, n_estimators=2, l2_regularization=0).save(tmp_path / "model")
    continued = boostcore.train(*three_classes, init_model=boostcore.load(tmp_path / "model"), n_estimators=1)
    assert continued.params["l2_regularization"] == 0


@pytest.mark.parametrize("unit", [2.0**-40, 2.0**40])
def test_regression_does_not_depend_on_the_targets_units(three_classes, unit):
    X, y = three_classes
    plain, scaled = (boostcore.train(X, y * u, "squared-error", n_estimators=20) for u in (1.0, unit))
    np.testing.assert_array_equal(plain.predict(X) * unit, scaled.predict(X))


def test_peers_get_the_default_l2(three_classes):
    default, one, zero = (
        boostcore.compare(*three_classes, "mart", peers="lightgbm", n_estimators=5, l2_regularization=l2)
        for l2 in (None, 1, 0)
    )
    assert default["lightgbm"].log_loss == one["lightgbm"].log_loss != zero["lightgbm"].log_loss


@pytest.mark.parametrize("max_features", [1.0, 5, 99])
def test_drawing_every_feature_is_not_random(max_features):
    X, y = np.zeros((40, 5)), np.arange(40) % 2
    assert (
        boostcore.train(X, y, max_features=max_features, tuning="off").stop_reason
        == "no split improves the fit"
    )


def test_max_features_draws_anew_for_each_node(three_classes):
    model = boostcore.train(*three_classes, "mart", max_features=1, n_estimators=30)
    trees = list(model.forest.trees(3))
    assert {int(tree.splits["feature"][0]) for tree in trees} == set(range(5))
    assert len(set(trees[0].splits["feature"])) > 1


def test_subsample_draws_that_share_of_the_rows(three_classes):
    model = boostcore.train(*three_classes, "mart", subsample=0.25, n_estimators=40)
    sizes = [tree.leaf_weights.sum() for tree in model.forest.trees(3)]
    assert np.mean(sizes) == pytest.approx(100, abs=5)
    assert np.ptp(sizes) > 0


def test_a_step_that_would_raise_the_loss_is_halved(three_classes):
    losses = boostcore.train(*three_classes, "robust-logit", learning_rate=50, n_estimators=20).history[
        "train_loss"
    ]
    assert len(losses) > 1
    assert (np.diff([np.log(3), *losses]) <= 0).all()


@pytest.mark.parametrize("tuning", ["off", "quick"])
def test_training_stops_when_no_step_helps(three_classes, tuning):
    class AtAKink(Loss):
        init = "zero"

        def loss(self, y, scores):
            return 1 + np.abs(scores).sum(axis=0)

        def derivatives(self, y, scores):
            return np.ones_like(scores), np.ones_like(scores)

    model = boostcore.train(*three_classes, AtAKink(), tuning=tuning)
    assert (model.n_rounds, model.stop_reason) == (0, "no step lowers the training loss")


@pytest.mark.parametrize(("verbose", "shows"), [(True, True), (False, False), (None, False)])
def test_the_progress_bar_stays_out_of_logs_unless_asked_for(
    three_classes, capsys, monkeypatch, verbose, shows
):
    monkeypatch.setattr("boostcore._training.progress._SECONDS_BEFORE_SHOWING", 0)
    boostcore.train(*three_classes, n_estimators=3, verbose=verbose)
    assert ("3/3" in capsys.readouterr().err) == shows


def test_a_long_fit_at_a_terminal_shows_progress(three_classes, capsys, monkeypatch):
    monkeypatch.setattr("boostcore._training.progress._SECONDS_BEFORE_SHOWING", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    boostcore.train(*three_classes, n_estimators=3)
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("loss", 3),
        ("loss_params", "search=all"),
        ("n_estimators", 0),
        ("n_estimators", 2.5),
        ("tuning", "slow"),
        ("learning_rate", 0),
        ("learning_rate", np.nan),
        ("learning_rate", "0.1"),
        ("max_leaf_nodes", 1),
        ("max_leaf_nodes", limits.MAX_LEAVES + 1),
        ("min_samples_leaf", True),
        ("max_depth", -1),
        ("l2_regularization", -1),
        ("max_bins", 1),
        ("subsample", 1.5),
        ("max_features", "most"),
        ("max_features", 0.0),
        ("splitter", "exact"),
        ("class_weight", [1, 2]),
        ("categorical_features", [99]),
        ("n_iter_no_change", 0),
        ("validation_fraction", 1),
        ("validation_fraction", 1e-9),
        ("random_state", -1),
        ("n_jobs", 0),
        ("verbose", "yes"),
        ("eval_set", [1, 2, 3, 4]),
        ("init_model", "model.bc"),
        ("callbacks", [1]),
    ],
)
def test_a_bad_parameter_is_named(three_classes, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        boostcore.train(*three_classes, **{name: value})


@pytest.mark.parametrize(
    "loss_params", [{"search": 0}, {"search": "some"}, {"gap": -1}, {"init": 0}, {"max_step": 0}]
)
def test_a_bad_loss_parameter_is_named(three_classes, loss_params):
    with pytest.raises(ValueError, match=next(iter(loss_params))):
        boostcore.train(*three_classes, loss_params=loss_params)


def test_a_misspelt_parameter_gets_a_suggestion(three_classes):
    with pytest.raises(TypeError, match="Did you mean 'max_leaf_nodes'"):
        boostcore.train(*three_classes, max_leaves=4)


def test_the_signature_shows_every_parameter():
    assert set(PARAMETER_NAMES) < set(inspect.signature(boostcore.train).parameters)


@pytest.mark.parametrize(
    ("shape", "n_classes", "what"),
    [
        ((4, limits.MAX_FEATURES + 1), 2, "features"),
        ((limits.MAX_ROWS + 1, 1), 2, "rows"),
        ((40_004, 1), 10_001, "classes"),
    ],
)
def test_sizes_past_the_limits_are_refused(shape, n_classes, what):
    y = np.broadcast_to(0, shape[0]) if what == "rows" else np.arange(shape[0]) % n_classes
    with pytest.raises(ValueError, match=f"too many {what}"):
        boostcore.train(np.broadcast_to(0.0, shape), y)


def test_training_stops_at_the_model_size_limit(three_classes, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FOREST_BYTES", 10_000)
    model = boostcore.train(*three_classes)
    assert "size limit" in model.stop_reason
    assert 0 < model.forest.n_bytes <= 10_000
