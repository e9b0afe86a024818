"""Labels, regression targets and weights."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.class_weight import compute_class_weight

from boostcore import inputs, limits
from boostcore.inputs import check_weights, class_weights, encode_labels, encode_values, match_labels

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
        ("int64", [1, 0]),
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
    result = class_weights(class_weight, classes, codes, weights)
    factors = compute_class_weight(class_weight, classes=classes, y=y, sample_weight=weights)
    assert_allclose(result, factors[codes] * (1 if weights is None else weights))


def test_rows_without_a_class_have_no_weight():
    result = class_weights("balanced", np.array([0, 1]), np.array([0, 0, 1, -1]), None)
    assert result.tolist() == [0.75, 0.75, 1.5, 0]


@pytest.mark.parametrize(
    "class_weight", ["auto", [1, 2], {2: 1}, {0: -1}, {0: np.nan}, {0: "1"}, {0: 0, 1: 0}]
)
def test_bad_class_weights(class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        class_weights(class_weight, np.array([0, 1]), np.array([0, 1]), None)
