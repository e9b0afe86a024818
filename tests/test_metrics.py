"""`eval_metric`, several validation sets, and truncated models."""

import pickle
from functools import partial

import numpy as np
import pytest
import scipy.sparse
import treelite
from sklearn import metrics as reference

import boostcore
from boostcore import CustomMetric, PluginError
from boostcore._base.parameters import Parameters
from boostcore._training.data import EvalSet, prepare
from boostcore._training.metrics import resolve_metrics
from boostcore._training.validation import validation_history
from boostcore.inputs import Rows, Target

CLASS_METRICS = ["log_loss", "error", "balanced_accuracy", "auc", "average_precision"]


def expected(name, y, linked, weights):
    if name in ("rmse", "mae"):
        function = reference.root_mean_squared_error if name == "rmse" else reference.mean_absolute_error
        return function(y, linked[0], sample_weight=weights)
    if name == "log_loss":
        return reference.log_loss(y, linked.T, sample_weight=weights, labels=range(len(linked)))
    if name == "error":
        return reference.zero_one_loss(y, linked.argmax(axis=0), sample_weight=weights)
    if name == "balanced_accuracy":
        predicted = linked.argmax(axis=0)
        return reference.recall_score(
            y, predicted, labels=np.unique(y), average="macro", sample_weight=weights
        )
    function = reference.roc_auc_score if name == "auc" else reference.average_precision_score
    classes = [1] if len(linked) == 2 else np.unique(y)
    return np.mean([function(y == k, linked[k], sample_weight=weights) for k in classes])


@pytest.fixture
def split(three_classes):
    X, y = three_classes
    return {"X": X[:200], "y": y[:200], "eval_set": (X[200:], y[200:]), "n_estimators": 5}


@pytest.fixture
def binary(split):
    X, y = split["eval_set"]
    words = np.array(["no", "yes", "no"])
    return split | {"y": words[split["y"]], "eval_set": (X, words[y])}


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("present", [[0, 1], [0, 1, 2], [0, 3], [1, 2, 4]])
@pytest.mark.parametrize("name", CLASS_METRICS)
def test_metrics_match_scikit_learn_with_ties_zeros_and_absent_classes(name, present, is_weighted):
    rng = np.random.default_rng(0)
    n_classes, y = max(present) + 1, rng.choice(present, 300)
    counts = rng.integers(0, 3, (n_classes, 300)) + (np.arange(n_classes)[:, None] == (y + (y > 1)) % 2)
    linked, weights = counts / counts.sum(axis=0), rng.exponential(size=300) if is_weighted else None
    rows = Rows(np.zeros((300, 1)), y, weights).select(np.ones(300, bool))
    [metric] = resolve_metrics(name, Target.plain(np.arange(n_classes)), {"eval": rows})
    assert metric(rows, linked) == pytest.approx(expected(name, y, linked, weights), rel=1e-9)


def test_the_history_measures_the_predictions_of_every_set(any_loss, three_classes):
    X, y = three_classes
    is_regression = boostcore.get_loss(any_loss).is_regression
    names = ["rmse", "mae"] if is_regression else CLASS_METRICS
    sets = {"valid": (X[200:], y[200:], None), "recent": (scipy.sparse.csr_array(X), y, np.arange(400) % 3)}
    model = boostcore.train(X[:200], y[:200], any_loss, n_estimators=4, eval_set=sets, eval_metric=names)
    for set_name, (rows, targets, weights) in sets.items():
        linked = model.predict(rows)[None] if is_regression else model.predict_proba(rows).T
        for name in names:
            wanted = expected(name, targets, linked, weights)
            assert model.history[f"{set_name}_{name}"][-1] == pytest.approx(wanted), name
    data = prepare(EvalSet(X[:200], y[:200]), sets, Parameters(), model.target.task)
    replayed = validation_history(model, data.eval_sets, resolve_metrics(names, data.target, data.eval_sets))
    np.testing.assert_equal(replayed, {k: v for k, v in model.history.items() if k.startswith(tuple(sets))})


@pytest.mark.parametrize(
    ("metric", "name", "best"),
    [
        ("auc", "auc", np.argmax),
        ("balanced_accuracy", "balanced_accuracy", np.argmax),
        ("average_precision", "average_precision", np.argmax),
        ("binary_logloss", "log_loss", np.argmin),
        ("error", "error", np.argmin),
        (reference.roc_auc_score, "roc_auc_score", np.argmax),
        (reference.f1_score, "f1_score", np.argmax),
        (reference.zero_one_loss, "zero_one_loss", np.argmin),
        (partial(reference.brier_score_loss, pos_label=1), "brier_score_loss", np.argmin),
        (lambda y, p: -np.abs(y - p).mean(), "metric_0", np.argmax),
        (CustomMetric(reference.roc_auc_score, name="odd", higher_is_better=False), "odd", np.argmin),
    ],
)
def test_stopping_follows_the_first_metric_of_the_first_set(binary, metric, name, best):
    sets = [binary["eval_set"], (binary["X"], binary["y"])]
    keywords = binary | {"eval_set": sets, "eval_metric": [metric, "log_loss"], "n_estimators": 40}
    keywords["learning_rate"] = 0.3
    whole = boostcore.train(**keywords)
    n_best = best(whole.history[f"valid_0_{name}"]) + 1
    assert boostcore.train(**keywords, n_iter_no_change=40).n_rounds == n_best
    first = whole.truncated(30)
    longer = boostcore.train(**keywords | {"n_estimators": 10}, init_model=first, n_iter_no_change=40)
    assert longer.n_rounds == n_best


@pytest.mark.parametrize(
    ("function", "higher"),
    [
        (reference.r2_score, True),
        (reference.mean_poisson_deviance, False),
        (reference.max_error, False),
        (lambda y, p: np.corrcoef(y, p)[0, 1], True),
        (lambda y, p: abs(y.mean() - p.mean()), False),
    ],
)
def test_the_direction_of_a_regression_function_is_found(function, higher):
    rows = Rows(np.zeros((50, 1)), np.arange(50.0) % 7, None)
    assert resolve_metrics(function, Target.plain(None), {"eval": rows})[0].higher_is_better is higher


def test_a_function_gets_class_numbers_probabilities_and_weights_of_its_own(split):
    calls = []

    def spoil(y_true, prediction, sample_weight):
        calls.append((y_true.copy(), prediction.copy(), sample_weight.copy()))
        y_true[:] = prediction[:] = sample_weight[:] = 0
        return 1

    X, y = split["eval_set"]
    keywords = split | {"y": split["y"] + 10, "eval_set": (X, y + 10, 1 + y)}
    model = boostcore.train(**keywords, eval_metric=["auc", spoil])
    np.testing.assert_array_equal(calls[-1][0], y)
    np.testing.assert_array_equal(calls[-1][1], model.predict_proba(X))
    np.testing.assert_allclose(calls[-1][2], (1 + y) / (1 + y).mean())
    np.testing.assert_equal(model.history["eval_loss"], boostcore.train(**keywords).history["eval_loss"])


def test_a_function_may_ask_for_classes(split):
    wrong = CustomMetric(lambda y, predicted: np.mean(y != predicted), name="wrong", takes_classes=True)
    history = boostcore.train(**split, eval_metric=wrong).history
    np.testing.assert_allclose(history["eval_wrong"], history["eval_error"])


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("acu", "Did you mean 'auc'"),
        ("rmse", "not for classification"),
        (3, "a name, a function or a list"),
        (lambda y, p: 1.0, "higher_is_better"),
        (lambda y, p: ("name", 1.0, True), "one number"),
        (lambda y, p: np.nan, "finite"),
        (lambda y: 1, "called as f.y_true, prediction., failed: TypeError"),
        (reference.roc_auc_score, "roc_auc_score.*multi_class"),
        (["log_loss", reference.log_loss], "two entries called 'eval_log_loss'"),
        (CustomMetric(reference.log_loss, name="error"), "two entries called 'eval_error'"),
    ],
)
def test_a_metric_that_cannot_work_is_refused_before_round_1(split, metric, message):
    with pytest.raises((ValueError, TypeError), match=message) as caught:
        boostcore.train(**split, eval_metric=metric, callbacks=[pytest.fail])
    assert not isinstance(caught.value, PluginError)


def test_the_wrong_task_is_refused_without_validation_and_in_compare(three_classes):
    with pytest.raises(ValueError, match="not for regression"):
        boostcore.train(*three_classes, "squared-error", eval_metric="auc")
    with pytest.raises(ValueError, match="not for classification"):
        boostcore.compare(*three_classes, "mart", eval_metric="mae")


def test_compare_stops_on_the_metric(three_classes):
    worst = CustomMetric(reference.log_loss, higher_is_better=True)
    [result] = boostcore.compare(*three_classes, "mart", eval_metric=worst, n_iter_no_change=2)
    assert result.n_rounds == 1


@pytest.mark.parametrize("name", ["auc", "average_precision"])
def test_a_set_of_one_class_has_no_area(split, name):
    sets = {"all": split["eval_set"], "few": (split["X"], split["y"], split["y"] == 1)}
    with pytest.raises(ValueError, match="'few' has only one"):
        boostcore.train(**split | {"eval_set": sets}, eval_metric=name, callbacks=[pytest.fail])


def test_a_late_failure_is_the_functions_and_not_the_losss(split):
    rounds = []

    def fragile(y, p):
        return p[:, 0] @ (y == 0) + 1 // (3 - len(rounds))

    with pytest.raises(ValueError, match=r"^eval_metric 'fragile'.*ZeroDivisionError") as caught:
        boostcore.train(**split, eval_metric=fragile, callbacks=[rounds.append])
    assert (type(caught.value), len(rounds)) == (ValueError, 3)


def test_names_are_saved_and_inherited_and_functions_are_not(split, tmp_path, saved_bytes):
    boostcore.train(**split, eval_metric=["roc_auc", lambda y, p: p.max()]).save(tmp_path / "first")
    model = pickle.loads(pickle.dumps(boostcore.load(tmp_path / "first")))
    assert model.params["eval_metric"] == ["auc"]
    history = boostcore.train(**split, init_model=model).history
    assert np.isfinite(history["eval_auc"]).all()
    assert np.isnan(history["eval_metric_1"]).tolist() == [False] * 5 + [True] * 5
    assert "eval_metric" not in boostcore.train(**split, init_model=model, eval_metric=None).params
    one, two = (boostcore.train(**split, eval_metric=CLASS_METRICS, n_jobs=n) for n in (1, 2))
    assert saved_bytes(one) == saved_bytes(two)


@pytest.mark.parametrize(
    ("names", "loss", "message"),
    [
        (["train"], "mart", "two entries called 'train_loss'"),
        (["a", "a_log"], "mart", "two entries called 'a_log_loss'"),
        (["weighted"], "samme", "two entries called 'weighted_error'"),
        ([0], "mart", "a name, as text"),
        ([], "mart", "a name, as text"),
    ],
)
def test_set_names_that_would_collide_are_refused(split, names, loss, message):
    sets = dict.fromkeys(names, split["eval_set"])
    with pytest.raises(ValueError, match=message):
        boostcore.train(**split | {"eval_set": sets}, loss=loss, eval_metric="log_loss")


def test_a_set_of_two_rows_in_lists_is_not_two_sets(binary):
    pair = [binary["X"][:2].tolist(), ["no", "yes"]]
    assert "eval_loss" in boostcore.train(**binary | {"eval_set": pair}).history
    assert "valid_1_loss" in boostcore.train(**binary | {"eval_set": [pair, pair]}).history
    with pytest.raises(ValueError, match=r"eval_set 'valid_1'.*maybe"):
        boostcore.train(**binary | {"eval_set": [pair, (pair[0], ["no", "maybe"])]})


def test_the_progress_bar_shows_the_metrics(split, capsys):
    boostcore.train(**split, eval_metric="auc", verbose=True)
    assert "eval_auc=" in capsys.readouterr().err


@pytest.mark.parametrize("n_rounds", [0, 2, 5])
def test_a_truncated_model_saves_and_continues(any_loss, split, n_rounds, tmp_path, saved_bytes):
    X = np.column_stack([split["X"], np.arange(200) % 3 + split["y"]])
    keywords = {"X": X, "y": split["y"], "eval_set": (X, split["y"])}
    model = boostcore.train(**keywords, loss=any_loss, n_estimators=6, categorical_features=[5])
    model.truncated(n_rounds).save(tmp_path / "short")
    short = boostcore.load(tmp_path / "short")
    assert (short.n_rounds, short.stop_reason, model.n_rounds) == (n_rounds, "truncated", 6)
    np.testing.assert_array_equal(short.raw_scores(X), model.raw_scores(X, n_rounds))
    again = boostcore.train(**keywords, init_model=short, n_estimators=6 - n_rounds)
    assert saved_bytes(again) == saved_bytes(model)


@pytest.mark.parametrize("n_rounds", [-1, 6, 2.0])
def test_truncating_needs_a_count_of_rounds_that_the_model_has(split, n_rounds):
    with pytest.raises((ValueError, TypeError), match="n_rounds must be an integer from 0 to 5"):
        boostcore.train(**split).truncated(n_rounds)


def test_a_truncated_model_exports_only_its_rounds(split):
    model = boostcore.train(**split)
    X = split["X"]
    exported = treelite.gtil.predict(boostcore.export.to_treelite(model.truncated(2)), X)
    np.testing.assert_allclose(exported[:, 0], model.predict_proba(X, n_rounds=2), rtol=1e-6)
