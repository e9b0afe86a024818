"""Inputs that commonly break boosting libraries, through `train`, for every loss and with tuning."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from conftest import CLASSIFICATION_LOSSES, EVERY_LOSS, suited

import boostcore

pytestmark = pytest.mark.usefixtures("brief_tuning")

BIGGEST = np.finfo(float).max


class Tuned(NamedTuple):
    """Stands in for a loss's name, and has `train` leave the rounds to tuning."""

    loss: str | None


@pytest.fixture(params=[*EVERY_LOSS, Tuned(None), Tuned("squared-error"), Tuned("quantile")], ids=str)
def any_loss(request):
    return request.param


@pytest.fixture(params=[*CLASSIFICATION_LOSSES, Tuned(None)], ids=str)
def classification_loss(request):
    return request.param


def pair(a, b):
    return np.array([a] * 20 + [b] * 20)[:, None], np.repeat([0, 1], 20)


def train(X, y, loss, **keywords):
    if isinstance(loss, Tuned):
        return boostcore.train(X, y, loss.loss, **keywords | {"n_estimators": None})
    return boostcore.train(X, suited(loss, y), loss, **{"n_estimators": 12} | keywords)


def assert_separates(model, X, y):
    np.testing.assert_array_equal(np.round(model.predict(X)), suited(model.origin.name, y))


def assert_same_scores(first, second, X):
    np.testing.assert_array_equal(first.decision_function(X), second.decision_function(X))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (1.0, np.nextafter(1, 2)),
        (np.nextafter(1, 0), 1.0),
        (0.0, 5e-324),
        (-5e-324, -0.0),
        (np.nextafter(BIGGEST, 0), BIGGEST),
        (-BIGGEST, BIGGEST),
        (2**53 - 1, 2**53),
        (2**62, 2**62 + 1024),
        (1.0, np.inf),
        (-np.inf, 1.0),
        (-np.inf, np.inf),
    ],
)
def test_close_and_extreme_values_are_separated(any_loss, a, b, tmp_path):
    X, y = pair(a, b)
    train(X, y, any_loss).save(tmp_path / "model")
    model = boostcore.load(tmp_path / "model")
    assert_separates(model, X, y)
    assert all(a <= threshold < b for threshold in model.forest.splits["threshold"])


def test_the_two_zeros_are_one_value(any_loss):
    X, y = pair(-0.0, 0.0)
    assert np.ptp(train(X, y, any_loss).decision_function(X)) == 0


def test_integers_that_float64_would_merge_are_refused_by_name(any_loss):
    X, y = pair(2**60, 2**60 + 1)
    with pytest.raises(ValueError, match="account"):
        train(pd.DataFrame({"account": X[:, 0]}), y, any_loss)


@pytest.mark.parametrize("present", [1.0, 0.0, np.inf])
def test_missing_against_present_is_learned(any_loss, present):
    X, y = pair(present, np.nan)
    assert_separates(train(X, y, any_loss), X, y)


@pytest.mark.parametrize("side", [0, 1])
def test_missing_values_join_the_side_that_fits(any_loss, side):
    X, y = np.repeat([1, 2, np.nan], 20)[:, None], np.repeat([0, 1, side], 20)
    assert_separates(train(X, y, any_loss, n_estimators=25), X, y)


@pytest.mark.parametrize("heavy", [0, 1])
@pytest.mark.parametrize("by_weight", [False, True])
def test_a_first_missing_value_follows_the_heavier_child(any_loss, heavy, by_weight):
    y = np.repeat([heavy, 1 - heavy], [15, 25] if by_weight else [25, 15])
    weights = np.where(y == heavy, 3, 1) if by_weight else None
    model = train(y[:, None] + 1.0, y, any_loss, sample_weight=weights)
    np.testing.assert_array_equal(model.apply([[np.nan]]), model.apply([[heavy + 1.0]]))


def test_rare_classes_do_not_make_training_diverge(classification_loss):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 8)), np.r_[np.repeat(np.arange(3, 13), 2), rng.integers(0, 3, 580)]
    model = train(X, y, classification_loss, learning_rate=0.5, n_estimators=100)
    assert np.isfinite(model.decision_function(X)).all()
    assert np.isfinite(model.history["train_loss"]).all()
    if model.get_loss().max_step is not None:  # the Newton family
        loss_of_priors = -np.log(np.bincount(y)[y] / len(y)).mean()
        assert -np.log(model.predict_proba(X)[np.arange(len(y)), y]).mean() < loss_of_priors


@pytest.mark.parametrize("case", ["separable", "separable in many steps", "rate 5", "chance"])
def test_degenerate_runs_stay_finite_and_say_why_they_stopped(any_loss, case, three_classes):
    stairs = np.arange(60.0)[:, None], np.arange(60) // 10 % 3
    (X, y), keywords = {
        "separable": (pair(0.0, 1.0), {"n_estimators": 5000}),
        "separable in many steps": (stairs, {"n_estimators": 1000}),
        "rate 5": (three_classes, {"learning_rate": 5, "n_estimators": 200}),
        "chance": ((np.tile([0.0, 0, 1, 1], 10)[:, None], np.tile([0, 1], 20)), {}),
    }[case]
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        model = train(X, y, any_loss, **keywords)
        assert np.isfinite(model.decision_function(X)).all()
        assert model.classes_ is None or np.allclose(model.predict_proba(X).sum(axis=1), 1)
    n_wanted = model.tuning.chosen["n_estimators"] if model.tuning else keywords.get("n_estimators", 12)
    is_complete = model.n_rounds == n_wanted
    assert (model.stop_reason == "reached n_estimators") == is_complete
    assert case != "chance" or model.n_rounds <= 1


def test_samme_is_confident_on_separable_classes():
    y = np.repeat(np.arange(10), 20)
    X = 10 * np.eye(10)[y] + np.random.default_rng(0).normal(size=(200, 10))
    model = train(X, y, "samme", n_estimators=100)
    assert model.predict_proba(X)[np.arange(200), y].min() > 0.9


def test_a_low_temperature_does_not_blur_the_prediction():
    X, y = pair(0.0, 1.0)
    assert_separates(train(X, y, "gentleboost-c", loss_params={"temperature": 0.01}, n_estimators=2), X, y)


def test_the_most_probable_class_is_the_prediction(classification_loss):
    X = np.repeat(np.arange(10.0), 20)[:, None]
    model = train(X, X[:, 0], classification_loss)
    for probabilities, labels in zip(model.staged_predict_proba(X), model.staged_predict(X), strict=True):
        np.testing.assert_array_equal(probabilities.argmax(axis=1), labels)


@pytest.mark.parametrize(
    "labels", [[-1, 1], [3, 7, 100], ["cat", "dog", "é"], [False, True], [1.0, 2.0, 5.0]]
)
def test_labels_keep_their_type(classification_loss, labels, tmp_path):
    y = np.repeat(labels, 20)
    X = np.repeat(np.arange(len(labels)), 20)[:, None]
    train(X, y, classification_loss).save(tmp_path / "model")
    model = boostcore.load(tmp_path / "model")
    np.testing.assert_array_equal(model.classes_, np.array(labels), strict=True)
    np.testing.assert_array_equal(model.predict(X), y, strict=True)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.r_[np.nan, np.arange(99_999) % 2], "missing"),
        (np.ones(100_000), "one class"),
        (np.arange(100_000), "unique"),
    ],
)
def test_unusable_labels_are_refused(classification_loss, y, message):
    with pytest.raises(ValueError, match=message):
        train(np.zeros((len(y), 1)), y, classification_loss)


def test_an_eval_set_may_lack_a_class_but_not_add_one(classification_loss, three_classes):
    X, y = three_classes
    model = train(X, y, classification_loss, eval_set=(X[y > 0], y[y > 0]))
    assert model.history["eval_error"][-1] == pytest.approx((model.predict(X[y > 0]) != y[y > 0]).mean())
    rounds = []
    with pytest.raises(ValueError, match=r"eval_set.*77"):
        train(X, y, classification_loss, eval_set=(X[:2], [0, 77]), callbacks=[rounds.append])
    assert not rounds


def test_weight_zero_is_the_same_as_dropping_the_row(any_loss, three_classes, saved_bytes):
    X, y = three_classes
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(X).assign(kind=rng.choice(list("abc"), len(y)))
    weights = rng.integers(0, 3, len(y))
    weights[0], y[0], frame.loc[0, "kind"] = 0, 9, "only here"
    kept = weights > 0
    weighted = train(frame, y, any_loss, sample_weight=weights, subsample=0.8)
    dropped = train(frame[kept], y[kept], any_loss, sample_weight=weights[kept], subsample=0.8)
    assert saved_bytes(weighted) == saved_bytes(dropped)


@pytest.mark.parametrize("scale", [1e-12, 1e12, 1e305])
def test_the_scale_of_the_weights_does_not_matter(any_loss, three_classes, scale):
    X, y = three_classes
    weights = np.random.default_rng(1).integers(1, 8, len(y))
    scaled, plain = (train(X, y, any_loss, sample_weight=weights * factor) for factor in (scale, 1))
    assert_same_scores(scaled, plain, X)


@pytest.mark.parametrize("weights", [[-1] + [1] * 39, [np.nan] + [1] * 39, [0] * 40, [1] * 39])
def test_bad_weights_are_refused(any_loss, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        train(*pair(0.0, 1.0), any_loss, sample_weight=weights)


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_are_matched_by_name(any_loss, three_classes, make_frame):
    X, y = three_classes
    columns = dict(zip("abcde", X.T, strict=True))
    model = train(make_frame(columns), y, any_loss)
    shuffled = {"extra": ["text"] * len(y)} | dict(reversed(columns.items()))
    np.testing.assert_array_equal(model.decision_function(make_frame(shuffled)), model.decision_function(X))
    del columns["c"]
    with pytest.raises(ValueError, match="'c'"):
        model.predict(make_frame(columns))


def test_levels_are_matched_by_value_and_unseen_ones_are_missing(any_loss):
    levels, y = ["red", "green", "blue", None] * 20, np.tile([0, 1, 0, 1], 20)
    model = train(pd.DataFrame({"colour": pd.Categorical(levels)}), y, any_loss)
    recoded = pd.Categorical([*levels[:4], "pink"], categories=["pink", "red", "blue", "green"])
    assert_separates(model, pd.DataFrame({"colour": recoded}), [0, 1, 0, 1, 1])
    leaves = model.apply(pl.DataFrame({"colour": ["pink", None]}))
    np.testing.assert_array_equal(leaves[0], leaves[1])


def test_dates_are_ordered_values(any_loss):
    days, y = pd.date_range("2024-01-01", periods=40), np.repeat([0, 1], 20)
    model = train(pd.DataFrame({"day": days}), y, any_loss)
    assert_separates(model, pd.DataFrame({"day": pd.to_datetime(["2020-05-05", "2030-05-05"])}), [0, 1])


def read_only(X, folder):
    X.flags.writeable = False
    return X


def memory_mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


LAYOUTS = {
    "fortran": lambda X, _: np.asfortranarray(X),
    "strided": lambda X, _: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    "read-only": read_only,
    "memory-mapped": memory_mapped,
    "big-endian": lambda X, _: X.astype(">f8"),
    "float32": lambda X, _: X.astype(np.float32),
    "integer": lambda X, _: X.astype(np.int16),
    "boolean": lambda X, _: X.astype(bool),
    "list": lambda X, _: X.tolist(),
    "nullable": lambda X, _: pd.DataFrame(X).astype("Int64"),
    "csr": lambda X, _: scipy.sparse.csr_matrix(X),
    "csc": lambda X, _: scipy.sparse.csc_array(X),
    "coo": lambda X, _: scipy.sparse.coo_array(X),
}


def dense_copy(X):
    return X.toarray() if scipy.sparse.issparse(X) else np.array(X, float)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_model_of_its_float64_copy(any_loss, three_classes, layout, tmp_path):
    X, y = three_classes
    given = LAYOUTS[layout](np.round(X * 50) * (np.abs(X) > [0, 0, 1, 1, 2]), tmp_path)
    copy = dense_copy(given)
    model, reference = train(given, y, any_loss), train(copy, y, any_loss)
    np.testing.assert_array_equal(model.forest.splits, reference.forest.splits)
    np.testing.assert_array_equal(model.decision_function(given), reference.decision_function(copy))
    np.testing.assert_array_equal(dense_copy(given), copy)


def test_sparse_input_is_never_made_dense(any_loss):
    n_rows, n_features = 100_000, 1_000_000  # 800 GB if dense
    y = np.arange(n_rows) % 2
    columns = np.where(y, n_features - 1, np.arange(n_rows) % 1000)
    X = scipy.sparse.csr_array((np.ones(n_rows), columns, np.arange(n_rows + 1)), (n_rows, n_features))
    model = train(X, y, any_loss, n_estimators=2, learning_rate=1, max_leaf_nodes=2)
    assert_separates(model, X, y)


def test_fifteen_rows_still_train(any_loss):
    y = np.repeat([0, 1, 2], 5)
    assert_separates(train(y[:, None], y, any_loss, n_estimators=50), y[:, None], y)
