"""A dict, or a list of dicts, is read as the same rows in a data frame would be."""

import collections
import datetime
import json
import subprocess
import sys
import types
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import boostcore
from boostcore import export
from boostcore.inputs import Schema, UnseenLevels
from boostcore.sklearn import BoostClassifier, BoostRegressor

LONG = 300  # more records than are encoded cell by cell


def random_frame(seed, n_rows=LONG):
    rng = np.random.default_rng(seed)
    micros = pd.to_timedelta(rng.integers(-(2**51), 2**51, n_rows), unit="us")
    frame = pd.DataFrame(
        {
            "size": rng.normal(size=n_rows).round(6),
            "count": pd.array(rng.integers(-5, 2**40, n_rows), "Int64"),
            "flag": pd.array(rng.random(n_rows) < 0.5, "boolean"),
            "colour": rng.choice(["red", "green", "", "2024-01-01"], n_rows),
            "shop": pd.Categorical(rng.choice([0, 1, 2**60, 2**60 + 1], n_rows)),
            "owner": [f"person {seed}-{row}" for row in range(n_rows)],
            "sold": pd.Timestamp(0) + micros,
            "zoned": (pd.Timestamp(0, tz="UTC") + micros).tz_convert("Etc/GMT-9"),
            "wait": micros // 1000,
        }
    )
    frame["wait"] = frame["wait"].dt.floor("us")
    return frame.mask(rng.random(frame.shape) < 0.15)


def as_records(frame):
    columns = {name: column.astype(object).tolist() for name, column in frame.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def spellings(value):
    """The ways in which a record may hold a frame's cell."""
    if pd.isna(value):
        return [None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s")]
    if isinstance(value, pd.Timestamp):
        return [value, value.isoformat(), str(value), value.to_pydatetime(), value.asm8]
    if isinstance(value, pd.Timedelta):
        return [value, value.isoformat(), value.to_pytimedelta(), value.asm8]
    if isinstance(value, str):
        return [value, np.str_(value)]
    return [value, np.array(value)[()], Decimal(value)]


@pytest.fixture(scope="module")
def frame():
    return random_frame(0)


@pytest.fixture(scope="module")
def y(frame):
    return (frame["colour"] == "red").astype(int) + (frame["sold"] > "1970") + (frame["size"] > 0)


@pytest.fixture(scope="module")
def model(frame, y):
    return boostcore.train(frame, y, n_estimators=4, min_samples_leaf=2)


@pytest.fixture
def record(frame):
    return as_records(frame.dropna())[0]


@pytest.mark.parametrize("n_rows", [1, 2, 30, LONG])
@pytest.mark.parametrize("seed", range(1, 6))
def test_records_in_any_spelling_and_order_encode_like_their_frame(frame, seed, n_rows):
    schema, rows, rng = Schema.infer(frame)[0], random_frame(seed, n_rows), np.random.default_rng(seed)
    records = []
    for row in as_records(rows):
        options = {name: spellings(row[name]) for name in rng.permutation(list(row)).tolist()}
        records.append({"extra": [{}]} | {k: each[rng.integers(len(each))] for k, each in options.items()})
    expected = schema.encode(rows)
    assert_array_equal(schema.encode(records), expected)
    assert_array_equal(schema.encode(records, UnseenLevels()), expected)
    assert_array_equal(np.vstack([schema.encode(record) for record in records]), expected)


def test_the_json_that_pandas_writes_is_read(frame):
    frame = frame.drop(columns="shop")  # pandas writes its large integers as floats
    records = json.loads(frame.to_json(orient="records", date_format="iso", date_unit="us"))
    schema, matrix = Schema.infer(frame)
    assert_array_equal(schema.encode(records), matrix)


@pytest.mark.parametrize(
    ("name", "value", "seconds"),
    [
        ("sold", "1970-01-02", 86400),
        ("sold", datetime.date(1970, 1, 2), 86400),
        ("sold", "1970-01-01T01:00:00.5Z", 3600.5),
        ("sold", "1970-01-01T01:00+02:00", -3600),
        ("wait", "P2DT1H30M", 178200),
        ("wait", "-PT1.5S", -1.5),
        ("wait", "09:30:00", 34200),
        ("wait", datetime.time(9, 30), 34200),
    ],
)
def test_times_become_seconds(model, record, name, value, seconds):
    assert model.schema.encode(record | {name: value})[0, model.schema.names.index(name)] == seconds


def test_every_method_takes_records(model, frame, y):
    classifier = BoostClassifier(n_estimators=3).fit(frame, y)
    regressor = BoostRegressor(n_estimators=3).fit(frame, y)
    names = ["predict", "predict_proba", "decision_function"]
    methods = [getattr(owner, name) for owner in (model, classifier) for name in [*names, "apply"]]
    methods += [regressor.predict, classifier.predict_log_proba, lambda X: export.encode(model, X)]
    methods += [lambda X: model.explain(X).values, lambda X: classifier.explain(X).values]
    staged = [getattr(owner, f"staged_{name}") for owner in (model, classifier) for name in names]
    records = as_records(frame[frame.columns[::-1]])
    for X, rows in (records, frame), (tuple(records[:3]), frame[:3]), (records[0], frame[:1]):
        for method in methods:
            assert_array_equal(method(X), method(rows), strict=True)
        for method in staged:
            assert_array_equal(list(method(X)), list(method(rows)), strict=True)


@pytest.mark.parametrize("n_rows", [1, LONG])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("size", "1.5"),
        ("size", 10**400),
        ("size", datetime.date(2024, 1, 1)),
        ("size", 1j),
        ("size", {"a": 1}),
        ("colour", 3),
        ("shop", "1"),
        ("sold", 1_700_000_000),
        ("sold", datetime.timedelta(1)),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_wrong_type_gets_the_error_of_a_frame(frame, record, name, value, n_rows):
    schema, records = Schema.infer(frame)[0], [record | {name: value}] * n_rows
    with pytest.raises((ValueError, TypeError), match=f"column '{name}'") as expected:
        schema.encode(pd.DataFrame(records, dtype=object))
    with pytest.raises(expected.type) as found:
        schema.encode(records)
    assert str(found.value) == str(expected.value)


@pytest.mark.parametrize(
    ("name", "text"),
    [("sold", text) for text in ("31/03/2024", "2024-02-30", "")]
    + [("wait", text) for text in ("P1M", "P", "PT", "12", "25:00", f"P{'9' * 400}D")],
    ids=lambda text: text[:12],
)
def test_other_text_for_a_time_is_refused(model, record, name, text):
    with pytest.raises(ValueError, match=f"column '{name}' holds .* not ISO 8601"):
        model.predict(record | {name: text})


@pytest.mark.parametrize("n_rows", [20, LONG])
def test_unknown_levels_are_missing_and_warn_as_in_a_frame(model, frame, n_rows):
    rows = frame[:n_rows].replace({"colour": {"red": "Red"}})
    with pytest.warns(UserWarning, match="'Red'") as expected:
        matrix = model.schema.encode(rows)
    with pytest.warns(UserWarning, match="'Red'") as found:
        assert_array_equal(model.schema.encode(as_records(rows)), matrix)
    assert [str(warning.message) for warning in found] == [str(warning.message) for warning in expected]


def test_a_lacking_key_is_named(model, record):
    lacking = {name: value for name, value in record.items() if name != "size"}
    for X in lacking, collections.defaultdict(float, lacking):
        with pytest.raises(ValueError, match=r"the record is missing 1 column.*'size'"):
            model.predict(X)
    with pytest.raises(ValueError, match=r"record 1 is missing 1 column.*'size'"):
        model.predict([record, lacking])


def test_what_is_not_records_is_refused(model, frame, record, three_classes):
    with pytest.raises(ValueError, match="a dict is one row"):
        model.predict(frame.to_dict("list"))
    with pytest.raises(TypeError, match="row 1 is of type list"):
        model.predict([record, list(record.values())])
    with pytest.raises(ValueError, match="X is empty"):
        model.predict([])
    with pytest.raises(ValueError, match="trained without column names"):
        boostcore.train(*three_classes, n_estimators=1).predict(dict.fromkeys(range(5), 0.0))


def test_any_mapping_is_a_record_and_keys_match_by_their_text(three_classes):
    X, y = three_classes
    model = boostcore.train(pd.DataFrame(X), y, n_estimators=3)
    for record in dict(enumerate(X[0])), types.MappingProxyType(dict(zip("01234", X[0], strict=True))):
        assert_array_equal(model.predict_proba(record), model.predict_proba(X[:1]))


def test_a_dok_matrix_is_not_a_record(three_classes):
    X, y = three_classes
    assert not hasattr(BoostClassifier(n_estimators=1).fit(scipy.sparse.dok_array(X), y), "feature_names_in_")


def test_training_on_records_gives_the_model_of_their_frame(frame, y, saved_bytes):
    def trained(X):
        keywords = {"n_estimators": 2, "categorical_features": ["shop"], "eval_set": (X[:50], y[:50])}
        first = BoostClassifier(n_estimators=2, categorical_features=["shop"]).fit(X, y)
        assert list(first.feature_names_in_) == list(frame)
        return saved_bytes(boostcore.train(X, y, init_model=first.model_, **keywords))

    assert trained(as_records(frame)) == trained(frame)


def test_a_record_needs_no_library_of_frames(model, tmp_path):
    model.save(tmp_path / "model")
    record = dict.fromkeys(model.schema.names) | {"colour": "red", "sold": "2024-01-01", "size": 1}
    program = (
        f"import sys, boostcore; boostcore.load(sys.argv[1]).predict({record});"
        "assert not {'pandas', 'polars', 'pyarrow', 'narwhals'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "model"], check=True)
