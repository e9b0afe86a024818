"""pandas, Polars and Arrow tables as X, and the schema's JSON."""

import copy
import datetime as dt
import json
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from boostcore.inputs import Column, Schema, UnseenLevels, count_rows, take_rows

NAN = np.nan
MAKERS = {
    "pandas": pd.DataFrame,
    "pandas-object": lambda data: pd.DataFrame(data, dtype=object),
    "pandas-arrow": lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas-nullable": lambda data: pd.DataFrame(data, dtype=object).convert_dtypes(),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow-batch": pa.record_batch,
}
DATA = {
    "int": [1, None, 3, 4],
    "float": [0.5, np.inf, None, 2.0],
    "bool": [True, None, False, True],
    "text": ["b", "a", None, "b"],
    "decimal": [Decimal("0.1"), None, Decimal("2.3"), Decimal("7.0")],
    "date": [dt.date(1970, 1, 2), None, dt.date(1969, 12, 31), dt.date(1970, 1, 1)],
    "moment": [dt.datetime(1970, 1, 1, 0, 0, 1, 500_000), None, None, None],
    "span": [dt.timedelta(minutes=1), None, dt.timedelta(0), None],
    "clock": [dt.time(1), None, None, dt.time(0, 0, 2)],
    "null": [None] * 4,
}
ENCODED = np.array(
    [
        [1, 0.5, 1, 0, 0.1, 86400, 1.5, 60, 3600, NAN],
        [NAN, np.inf, NAN, 1, NAN, NAN, NAN, NAN, NAN, NAN],
        [3, NAN, 0, NAN, 2.3, -86400, NAN, 0, NAN, NAN],
        [4, 2, 1, 0, 7, 0, NAN, NAN, 2, NAN],
    ]
)


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


@pytest.mark.parametrize("repeats", [2, 100])
def test_every_library_gives_the_same_matrix(make, repeats):
    X = make({name: values * repeats for name, values in DATA.items()})
    schema, matrix = Schema.infer(X)
    assert schema == Schema.infer(pl.concat([pl.DataFrame(DATA)] * repeats))[0]
    assert schema.names == tuple(DATA)
    assert schema.level_counts.tolist() == [-1, -1, -1, 2] + [-1] * 6
    assert matrix.flags.f_contiguous
    assert_array_equal(matrix, np.tile(ENCODED, (repeats, 1)))
    assert_array_equal(schema.encode(X), matrix)
    for row in range(4):
        assert_array_equal(schema.encode(make({k: [v[row]] for k, v in DATA.items()})), ENCODED[[row]])


@pytest.mark.parametrize("repeats", [1, 300])
@pytest.mark.parametrize("extra", [0, "text"])
def test_columns_are_matched_by_name(make, repeats, extra):
    schema, _ = Schema.infer(make({"a": [1], "b": [2.5]}))
    matrix = schema.encode(make({"b": [4.5] * repeats, "z": [extra] * repeats, "a": [3] * repeats}))
    assert_array_equal(matrix, [[3, 4.5]] * repeats)
    assert_array_equal(schema.encode([[7, 8]]), [[7, 8]])
    with pytest.raises(ValueError, match=r"missing .*'b'"):
        schema.encode(make({"a": [1], "c": [2]}))


@pytest.mark.parametrize("repeats", [1, 100])
@pytest.mark.parametrize(
    "frame",
    [
        lambda v: pd.DataFrame({"c": pd.Categorical(v, ["z", "new", "a", "b"])}),
        lambda v: pd.DataFrame({"c": pd.Categorical(v, [*map(str, range(99)), "new", "a", "b"])}),
        lambda v: pd.DataFrame({"c": pd.array(v, "string[python]")}),
        lambda v: pl.DataFrame({"c": pl.Series(v, dtype=pl.Categorical)}),
        lambda v: pl.DataFrame({"c": pl.Series(v, dtype=pl.Enum(["z", "new", "a", "b"]))}),
        lambda v: pa.table(
            {"c": pa.chunked_array([pa.array(p).dictionary_encode() for p in (v[:1], v[1:])])}
        ),
        lambda v: pa.table({"c": pa.array(v, pa.string_view())}),
        lambda v: pa.table({"c": pa.array(v, pa.large_string())}),
    ],
)
def test_categories_are_matched_by_value(frame, repeats):
    schema, _ = Schema.infer(frame(["a", "b", "b"] * 2 * repeats))
    assert schema.columns[0].levels == ("b", "a")
    matrix = schema.encode(frame(["new", "a", None, "b"] * repeats), UnseenLevels())
    assert_array_equal(matrix[:, 0], [NAN, 1, NAN, 0] * repeats)


def test_pandas_categories_of_numbers_and_intervals():
    X = pd.DataFrame({"n": pd.Categorical([7, 3, 7]), "i": pd.cut([1, 5, 6], [0, 2, 9]), "k": [1.0, 2, 2]})
    X = pd.concat([X, X])
    schema, matrix = Schema.infer(X, ["k"])
    assert [column.levels for column in schema.columns] == [(7, 3), ("(2, 9]", "(0, 2]"), (2, 1)]
    assert_array_equal(schema.encode(X.astype({"n": float, "k": "Int8"})), matrix)


def test_time_unit_and_zone_do_not_matter():
    moments = pd.Series(pd.to_datetime(["2024-03-01 12:00:00.123", "1901-01-01 00:00:00.007", None]))
    schema, matrix = Schema.infer(moments.to_frame("t"))
    assert matrix[0, 0] == pytest.approx(1709294400.123, abs=1e-6)
    for unit in ("ms", "us", "ns"):
        X = moments.dt.as_unit(unit).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").to_frame("t")
        for table in (X, X.astype(object), X.astype("category"), pl.from_pandas(X), pa.table(X)):
            assert_array_equal(schema.encode(table), matrix)
    aware = dt.datetime(2024, 3, 1, 14, 0, 0, 123_000, dt.timezone(dt.timedelta(hours=2)))
    assert_array_equal(schema.encode([[aware]]), matrix[:1])


@pytest.mark.parametrize(
    ("then", "now"),
    [(1, "1"), ("1", 1), (dt.date(2020, 1, 1), "2020-01-01"), (dt.date(2020, 1, 1), 5), (5, dt.timedelta(1))],
)
def test_changed_type_is_an_error(make, then, now):
    schema, _ = Schema.infer(make({"c": [then] * 2}))
    with pytest.raises(ValueError, match="column 'c'"):
        schema.encode(make({"c": [now]}))
    assert np.isnan(schema.encode(take_rows(make({"c": [now, None]}), [1] * 100))).all()


@pytest.mark.parametrize("repeats", [1, 300])
def test_text_column_that_was_empty_in_training_accepts_text(repeats):
    empty = pa.table({"c": pa.array([None] * repeats, pa.string())})
    for X in (empty, pl.from_arrow(empty), empty.to_pandas().astype("string")):
        schema, _ = Schema.infer(X)
        assert schema.level_counts.tolist() == [0]
        assert np.isnan(schema.encode(pa.table({"c": ["new"]}))).all()


def test_text_does_not_match_number_levels(make):
    schema, _ = Schema.infer(make({"zip": [1234] * 2}), ["zip"])
    with pytest.raises(ValueError, match=r"column 'zip' .* now holds text"):
        schema.encode(make({"zip": ["1234"]}))


@pytest.mark.parametrize("convert", [int, Decimal])
def test_merging_integers_are_refused_by_name(make, convert):
    with pytest.raises(ValueError, match=r"column 'id' .* cannot tell apart"):
        Schema.infer(make({"id": [convert(2**60), convert(2**60 + 1)]}))


@pytest.mark.parametrize("build", [lambda data: pd.DataFrame(data, dtype="Int64"), pl.DataFrame, pa.table])
def test_gaps_do_not_hide_merging_integers(build):
    with pytest.raises(ValueError, match="column 'id'"):
        Schema.infer(build({"id": [2**60, None, 2**60 + 1]}))


def test_sparse_pandas_frames_stay_sparse():
    X = pd.get_dummies(pd.Series(list("abca")), sparse=True)
    schema, matrix = Schema.infer(X)
    assert schema.names == ("a", "b", "c")
    for result in (matrix, schema.encode(X[["c", "a", "b"]].assign(note="x"))):
        assert_array_equal(result.toarray(), np.eye(3)[[0, 1, 2, 0]])
    mostly_missing = pd.DataFrame({"a": pd.arrays.SparseArray([NAN, 1.0])})
    assert_array_equal(Schema.infer(mostly_missing)[1], [[NAN], [1]])


@pytest.mark.parametrize("repeats", [2, 300])
@pytest.mark.parametrize("value", [0, "text"])
def test_names_that_look_like_patterns_stay_names(make, repeats, value):
    data = {name: [v] * repeats for name, v in {"^a.*$": value, "*": value, "ab": 5, "": 6}.items()}
    schema, matrix = Schema.infer(make(data))
    assert_array_equal(matrix, [[0, 0, 5, 6]] * repeats)
    reordered = make(dict(reversed(data.items())))
    assert_array_equal(schema.encode(reordered), matrix)
    assert_array_equal(schema.encode(take_rows(reordered, [0])), matrix[:1])


@pytest.mark.parametrize("names", [[5, 2], [("a", 1), ("a", 2)], [None, 1.5]])
def test_pandas_names_need_not_be_text(names):
    X = pd.DataFrame([[1, "x"]], columns=names)
    schema, matrix = Schema.infer(X)
    assert_array_equal(schema.encode(X.iloc[:, ::-1]), matrix)


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame([[1, 2]], columns=["a", "a"]),
        pd.DataFrame([[1, 2]], columns=[1, "1"]),
        pa.table([[1], [2]], names=["a", "a"]),
    ],
)
def test_repeated_names_are_refused(X):
    with pytest.raises(ValueError, match="unique"):
        Schema.infer(X)


def test_lazy_frames_series_and_nested_columns_are_refused(make):
    with pytest.raises(TypeError, match="collect"):
        Schema.infer(pl.LazyFrame({"a": [1]}))
    with pytest.raises(ValueError, match="2-D"):
        Schema.infer(make({"a": [1]})["a"])
    with pytest.raises(TypeError, match="column 'a' holds a list"):
        Schema.infer(make({"a": [[1], [2]]}))


def test_take_rows_keeps_the_container(make):
    X = make({"a": [5, 6, 7]})
    for data in (X, X["a"], [5, 6, 7], (5, 6, 7), np.array([5, 6, 7])):
        taken = take_rows(data, np.array([2, 0]))
        assert type(taken) is type(data)
        assert (count_rows(data), count_rows(taken)) == (3, 2)
        assert np.asarray(taken).ravel().tolist() == [7, 5]


def test_schema_survives_json_and_pickle():
    X = pl.concat([pl.DataFrame({**DATA, "inf": ["inf"] * 4})] * 2)
    schema, matrix = Schema.infer(X, ["bool", "float", "int", "null", "inf"])
    from_json = Schema.from_json(json.loads(json.dumps(schema.to_json(), allow_nan=False)))
    for restored in (from_json, pickle.loads(pickle.dumps(schema))):
        assert repr(restored) == repr(schema)
        assert restored == schema != Schema.infer(X, ["inf"])[0]
        assert_array_equal(restored.encode(X), matrix)


def paths(obj, prefix=()):
    for key in obj if isinstance(obj, dict) else range(len(obj)) if isinstance(obj, list) else ():
        yield (*prefix, key)
        yield from paths(obj[key], (*prefix, key))


@pytest.mark.parametrize("junk", [[[]], {"x": 1}, NAN])
def test_junk_anywhere_in_the_json_is_a_value_error(junk):
    valid = Schema.infer(pl.concat([pl.DataFrame(DATA)] * 2), ["float"])[0].to_json()
    for *parents, key in paths(valid):
        target = broken = copy.deepcopy(valid)
        for parent in parents:
            target = target[parent]
        target[key] = junk
        with pytest.raises(ValueError, match="invalid"):
            Schema.from_json(broken)


@pytest.mark.parametrize(
    "change",
    [
        {"n_features": True},
        {"n_features": 10**9, "names": None},
        {"names": ["a", "a"]},
        {"extra": 1},
        {"non_numbers": [{"index": 2, "kind": "category", "levels": []}]},
        {"non_numbers": [{"index": 0, "kind": "category", "levels": [1, 1.0]}]},
        {"non_numbers": [{"index": 0, "kind": "datetime", "levels": [1]}]},
        {"non_numbers": [{"index": 0, "kind": "category", "levels": [1], "level_type": "text"}]},
        {"non_numbers": [{"index": 0, "kind": "category", "levels": [1], "unseen_share": 1.5}]},
    ],
)
def test_inconsistent_json_is_refused(change):
    with pytest.raises(ValueError, match="invalid"):
        Schema.from_json({"n_features": 2, "names": ["a", "b"], "non_numbers": [], **change})


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_long_frame_of_floats_is_not_copied(dtype):
    frame = pd.DataFrame(np.arange(3000, dtype=dtype).reshape(-1, 3), columns=list("abc"))
    schema, matrix = Schema.infer(frame)
    assert np.shares_memory(matrix, frame.to_numpy())
    assert np.shares_memory(schema.encode(frame), frame.to_numpy())


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_numbers_are_converted_whole_beside_extra_text(make, monkeypatch):
    monkeypatch.setattr("boostcore.inputs._schema.write_column", lambda *_: pytest.fail("column by column"))
    table = make({"note": ["x", "y"] * 300, "b": [1, None] * 300, "a": [0.5, 2.0] * 300})
    assert_array_equal(Schema([Column("a"), Column("b")]).encode(table), [[0.5, 1], [2, NAN]] * 300)


@pytest.mark.parametrize("maker", MAKERS.values(), ids=MAKERS)
def test_a_long_column_without_levels_is_not_read(maker, monkeypatch):
    n_rows = 300
    table = maker({"id": [f"u{row}" for row in range(n_rows)], "x": [1.5] * n_rows})
    monkeypatch.setattr("boostcore.inputs._cells.Coded", None)
    unused = Column("id", "category")
    assert np.isnan(Schema([unused]).encode(table)).all()
    monkeypatch.undo()
    assert_array_equal(Schema([Column("x"), unused]).encode(table), [[1.5, NAN]] * n_rows)
