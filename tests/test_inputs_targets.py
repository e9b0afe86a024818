"""Labels, regression targets and weights."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.utils.class_weight import compute_class_weight

import boostcore
import boostcore.diagnostics
from boostcore import inputs, limits
from boostcore.inputs import check_weights, class_weights, encode_labels, encode_values, match_labels
from boostcore.sklearn import BoostClassifier

CONTAINERS = [
    list,
    np.array,
    lambda y: np.array(y, object)[:, None],
    pd.Series,
    pd.Categorical,
    lambda y: pd.Series(y, dtype="category"),
    lambda y: pd.DataFrame({"y": y}),
    pl.Series,
    lambda y: pl.DataFrame({"y": y}),
    pa.array,
    lambda y: pa.array(y).dictionary_encode(),
]


@pytest.mark.parametrize("make", CONTAINERS)
@pytest.mark.parametrize(
    "pair", [(-1, 1), (7, 100), (2**60, 2**60 + 1), ("a", "é"), (False, True), (1.0, 3.0)]
)
def test_labels_keep_their_type(make, pair):
    y = make([pair[1], pair[0], pair[1]])
    classes, codes = encode_labels(y, 3)
    assert repr(classes.tolist()) == repr(list(pair))
    assert codes.dtype == np.int32
    assert codes.tolist() == match_labels(y, classes, 3).tolist() == [1, 0, 1]
    restored = inputs.classes_from_json(json.loads(json.dumps(inputs.classes_to_json(classes))))
    assert_array_equal(restored, classes, strict=True)


@pytest.mark.parametrize("dtype", ["i1", "u8", "f4"])
def test_classes_keep_an_arrays_dtype(dtype):
    assert encode_labels(np.array([0, 1], dtype), 2)[0].dtype == dtype


@pytest.mark.parametrize("make", CONTAINERS)
@pytest.mark.parametrize("y", [[1, None, 2], ["a", None, "b"], [1.0, np.nan, 2.0]])
def test_missing_labels(make, y):
    with pytest.raises(ValueError, match=r"missing .* row 1"):
        encode_labels(make(y), 3)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", "a"], "one class, 'a'"),
        ([0.5, 1], "squared-error"),
        ([np.inf, 1], "inf"),
        ([1, "a"], "mixes"),
        ([b"a", b"b"], "decode"),
        ([0, 2**70], "do not fit"),
        (np.arange(30), "nearly unique"),
        (np.arange(1000) % 600, "nearly unique"),
        (np.arange(60_000) // 5, "too many classes"),
        (np.eye(3), "shape"),
        (np.array([1, 2], "M8[D]"), "datetimes"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        encode_labels(y, len(y))


def test_too_many_scores(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SCORE_CELLS", 7)
    with pytest.raises(ValueError, match="rows times classes"):
        encode_labels([0, 1, 0, 1], 4)


@pytest.mark.parametrize(("n_rows", "n_classes"), [(2, 2), (15, 10), (40, 26), (1000, 200)])
def test_small_honest_targets_pass(n_rows, n_classes):
    assert len(encode_labels(np.arange(n_rows) % n_classes, n_rows)[0]) == n_classes


def test_only_counted_rows_supply_classes():
    classes, codes = encode_labels(list("bacb"), 4, np.array([True, False, True, False]))
    assert (classes.tolist(), codes.tolist()) == (["b", "c"], [0, -1, 1, 0])


def test_match_labels():
    classes = np.array([3, 7, 100])
    assert match_labels([100.0, 100.0], classes, 2).tolist() == [2, 2]
    with pytest.raises(ValueError, match="label 8"):
        match_labels([3, 8], classes, 2)


@pytest.mark.parametrize(
    ("dtype", "labels"),
    [
        ("int8", [0, 300]),
        ("int64", [1, 1]),
        ("int64", [False, True]),
        ("float16", [0.0, 1e300]),
        ("float64", [0.0, np.nan]),
        ("str", ["a"]),
        ("object", [[], []]),
        ("V8", [0, 1]),
        ([], None),
    ],
)
def test_bad_classes_json(dtype, labels):
    with pytest.raises(ValueError, match="class"):
        inputs.classes_from_json({"dtype": dtype, "labels": labels})


@pytest.mark.parametrize("make", CONTAINERS)
@pytest.mark.parametrize("read", [encode_values, check_weights])
def test_values_and_weights_are_new_float_arrays(make, read):
    data = make([1e-12, 0.0, 1e12])
    read(data, 3)[:] = -1
    assert_array_equal(read(data, 3), np.array([1e-12, 0, 1e12]), strict=True)


@pytest.mark.parametrize("read", [encode_values, check_weights])
@pytest.mark.parametrize(
    ("data", "message"),
    [([1, None], "NaN"), ([1, np.inf], "infinite"), (["1", "2"], "text"), ([1], "1 rows"), (2.0, "float")],
)
def test_bad_values_and_weights(read, data, message):
    with pytest.raises(ValueError, match=message):
        read(data, 2)


def test_weights_need_a_positive_row_and_no_negative():
    assert check_weights(None, 2) is None
    with pytest.raises(ValueError, match="negative"):
        check_weights([1, -1], 2)
    with pytest.raises(ValueError, match="zero"):
        check_weights([0, 0], 2)


@pytest.mark.parametrize("class_weight", ["balanced", {"a": 3, "c": 0}])
@pytest.mark.parametrize("weights", [None, np.arange(1.0, 7)])
def test_class_weights_match_scikit_learn(class_weight, weights):
    y = np.array(list("aaabbc"))
    classes, codes = encode_labels(y, 6)
    result = class_weights(class_weight, y, 6, weights)
    factors = compute_class_weight(class_weight, classes=classes, y=y, sample_weight=weights)
    assert_allclose(result, factors[codes] * (1 if weights is None else weights))


@pytest.mark.parametrize(
    "class_weight", ["auto", [1, 2], {2: 1}, {0: 1, "1": 0}, {0: -1}, {0: np.nan}, {0: "1"}, {0: 0, 1: 0}]
)
def test_bad_class_weights(class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        boostcore.train([[0], [1]], [0, 1], class_weight=class_weight)


def test_a_class_of_weight_zero_may_stay_in_later_rows(three_classes, saved_bytes):
    X, y = three_classes
    keywords = {"class_weight": {2: 0}, "eval_set": (X, y)}
    first = boostcore.train(X, y, n_estimators=3, **keywords)
    np.testing.assert_allclose(first.history["eval_loss"], first.history["train_loss"])
    whole = saved_bytes(boostcore.train(X, y, n_estimators=6, **keywords))
    for rows in (slice(None), y < 2):
        longer = boostcore.train(X[rows], y[rows], init_model=first, eval_set=(X, y), n_estimators=3)
        assert saved_bytes(longer) == whole
    assert not boostcore.diagnostics.row_weights(first, X, y)[y == 2].any()
    with pytest.raises(ValueError, match="the key '2'"):
        boostcore.train(X, y, init_model=first, class_weight={"2": 0})


def test_rows_of_weight_zero_may_hold_any_label_later(three_classes):
    X, y = three_classes
    first = boostcore.train(X, y, sample_weight=y < 2, n_estimators=1)
    boostcore.train(X, y, sample_weight=y < 2, eval_set=(X, y, y < 2), init_model=first, n_estimators=1)
    with pytest.raises(ValueError, match="the label 2"):
        boostcore.train(X, y, init_model=first)


def test_class_weight_may_name_a_class_that_the_rows_lack(three_classes):
    X, y = (values[three_classes[1] < 2] for values in three_classes)
    with_key, without = (
        boostcore.train(X, y, class_weight={0: 1, 1: 3} | extra, n_estimators=3) for extra in ({2: 5}, {})
    )
    assert_array_equal(with_key.predict_proba(X), without.predict_proba(X))
    boostcore.train(X, y, init_model=with_key, eval_set=(X, y), n_estimators=1)
    boostcore.diagnostics.row_weights(with_key, X, y)


@pytest.mark.parametrize("sizes", [(5, 6), (6, 5), (3, 11), (999, 1000), (6, 5, 6), (2, 30, 17, 101)])
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_balanced_classes_stay_tied(classification_loss, sizes, splitter):
    y = np.repeat(np.arange(len(sizes)), sizes)
    keywords = {"class_weight": "balanced", "splitter": splitter, "n_estimators": 5}
    model = boostcore.train(np.zeros((len(y), 1)), y, classification_loss, **keywords)
    assert np.ptp(model.raw_scores([[0.0]])) == 0


def test_leave_one_out_learns_nothing_from_a_constant_feature():
    classifier = BoostClassifier(class_weight="balanced", n_estimators=5)
    assert cross_val_score(classifier, np.zeros((12, 1)), [0, 1] * 6, cv=LeaveOneOut()).mean() == 0.5


@pytest.mark.parametrize("dtype", [int, float, object])
def test_whole_number_prices_need_a_named_loss(dtype):
    rng = np.random.default_rng(0)
    X, prices = rng.normal(size=(3000, 1)), rng.normal(300, 40, 3000).round().astype(int).astype(dtype)
    with pytest.raises(ValueError, match=r"different whole numbers.*regression loss"):
        boostcore.train(X, prices, n_estimators=1)
    with pytest.raises(ValueError, match="classes or a quantity"):
        boostcore.compare(X, prices)
    model = boostcore.train(X, prices, "mart", n_estimators=1)
    assert len(boostcore.train(X, prices, init_model=model, n_estimators=1).classes_) > 200
    assert len(BoostClassifier(n_estimators=1).fit(X, prices).classes_) > 200


@pytest.mark.parametrize(
    "y",
    [[0, 1, 2], np.arange(600) % 60, np.arange(70) % 30, pd.Categorical(np.arange(200) % 50)],
    ids=len,
)
def test_plain_classes_need_no_named_loss(y):
    assert boostcore.train(np.zeros((len(y), 1)), pd.Series(y), n_estimators=1).classes_ is not None
