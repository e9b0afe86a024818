"""Arrays, lists and sparse matrices as X."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from boostcore import limits
from boostcore.inputs import Column, Schema, count_rows, take_rows

NAN = np.nan
BASE = np.random.default_rng(0).integers(0, 2, (12, 4)).astype(float)
FORMATS = ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"]


@pytest.mark.parametrize("X", [BASE, np.asfortranarray(BASE), BASE[::-2, ::2], BASE.astype("f4")])
def test_float_arrays_pass_through(X):
    schema, matrix = Schema.infer(X)
    assert matrix is X
    assert schema.encode(X) is X
    assert schema.names is None
    assert schema.level_counts.tolist() == [-1] * X.shape[1]


def test_read_only_memory_map_is_not_copied(tmp_path):
    np.save(tmp_path / "x.npy", BASE)
    X = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert np.shares_memory(Schema.infer(X)[1], X)


def unaligned():
    X = np.zeros(BASE.nbytes + 1, np.uint8)[1:].view(float).reshape(BASE.shape)
    X[:] = BASE
    return X


@pytest.mark.parametrize(
    "X",
    [BASE.astype(t) for t in ("?", "i1", "u8", "i8", "f2", ">f8", "g", object)]
    + [unaligned(), BASE.tolist(), list(BASE), BASE.astype(bool).tolist(), np.ma.array(BASE)],
)
def test_other_arrays_equal_the_float64_copy(X):
    schema, matrix = Schema.infer(X)
    for result in (matrix, schema.encode(X)):
        assert type(result) is np.ndarray
        assert result.dtype == np.float64
        assert result.flags.aligned
        assert_array_equal(result, BASE)


def test_gaps_and_extreme_values():
    expected = [[1, NAN], [-np.inf, 1.7e308]]
    assert_array_equal(Schema.infer([[1, None], [-np.inf, 1.7e308]])[1], expected)
    masked = np.ma.array([[1, 5], [-np.inf, 1.7e308]], mask=[[0, 1], [0, 0]])
    assert_array_equal(Schema.infer(masked)[1], expected)
    assert masked.data[0, 1] == 5


def test_lists_and_string_arrays_hold_categories():
    schema, matrix = Schema.infer([[1.5, "b"], [None, "a"], [2, "b"], [3, None]] * 2)
    assert (schema.columns[0], schema.columns[1].levels) == (Column(None), ("b", "a"))
    assert_array_equal(matrix, [[1.5, 0], [NAN, 1], [2, 0], [3, NAN]] * 2)
    for dtype in ("U", "S", "T"):
        schema, matrix = Schema.infer(np.array([["y"], ["x"]] * 2, dtype))
        assert schema.columns[0].levels == ("x", "y")
        assert_array_equal(matrix, [[1], [0]] * 2)


@pytest.mark.parametrize("X", [np.array([[1.5, "a"], [2, "b"]] * 2), [[1.5, "a"], ["?", "b"]] * 2])
def test_numbers_never_silently_become_categories(X):
    with pytest.raises(ValueError, match=r"column 0 .*categorical_features"):
        Schema.infer(X)
    assert Schema.infer(X, [0])[0].level_counts.tolist() == [2, 2]


@pytest.mark.parametrize("selection", [[1], np.array([1]), [False, True], np.array([False, True])])
def test_number_categories_match_by_value(selection):
    X = np.array([[1, 3.0], [2, 3.0], [3, -0.0], [4, 0.0], [5, 0.0], [6, 2.5], [7, NAN]] * 2)
    before = X.copy()
    schema, matrix = Schema.infer(X, selection)
    assert repr(schema.columns[1].levels) == "(0, 3, 2.5)"
    assert_array_equal(matrix[:, 1], [1, 1, 0, 0, 0, 2, NAN] * 2)
    assert_array_equal(schema.encode(np.array([[9, 3], [9, 4]])), [[9, 1], [9, NAN]])
    assert_array_equal(X, before)


@pytest.mark.parametrize("selection", ["a", 1, [4], [-1], ["a"], [1.0], [True], [True, 2]])
def test_bad_categorical_features(selection):
    with pytest.raises(ValueError, match="categorical_features"):
        Schema.infer(BASE, selection)


def test_only_counted_rows_decide_levels():
    X = [[v] for v in "aabbbaacc"]
    schema, matrix = Schema.infer(X, rows=np.arange(9) < 5)
    assert schema == Schema.infer(X[:5])[0]
    assert_array_equal(matrix[:, 0], [1, 1, 0, 0, 0, 1, 1, NAN, NAN])


def test_rarest_levels_past_the_limit_are_missing(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LEVELS", 2)
    assert_array_equal(Schema.infer([[v] for v in "ccaaddd"])[1][:, 0], [NAN, NAN, 1, 1, 0, 0, 0])


@pytest.mark.parametrize("make", [list, np.array, lambda x: np.array(x, object), sp.csr_array])
@pytest.mark.parametrize("large", [2**53, -(2**62)])
def test_integers_that_would_merge_are_refused(make, large):
    merging = make([[1, large], [2, large + 1]])
    with pytest.raises(ValueError, match=r"column 1 .* cannot tell apart"):
        Schema.infer(merging)
    assert Schema.infer(merging, rows=np.array([True, False]))[1].shape == (2, 2)
    matrix = Schema.infer(make([[1, large + 1], [2, large + 4097]]))[1]
    assert matrix[0, 1] < matrix[1, 1]


def test_large_integers_stay_apart_as_categories():
    assert_array_equal(Schema.infer(np.array([[2**60], [2**60 + 1]] * 2), [0])[1], [[0], [1]] * 2)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (BASE.astype(complex), "Complex"),
        ([[1j]], "Complex"),
        (sp.csr_array(BASE.astype(complex)), "Complex"),
        (BASE[0], "Reshape"),
        ([1, 2], "Reshape"),
        (np.zeros((2, 2, 2)), "2-D"),
        (BASE[:0], "empty"),
        (BASE[:, :0], "empty"),
        ([[1, 2], [3]], "row 1 has 1"),
        (None, "NoneType"),
        ({"a": [1]}, "dict"),
        ([[10**400]], "column 0 .* too large"),
        (np.broadcast_to(np.int8(0), (limits.MAX_ROWS + 1, 1)), "too many rows"),
        (sp.coo_array((1, limits.MAX_FEATURES + 1)), "too many features"),
    ],
)
def test_bad_tables(X, message):
    with pytest.raises(ValueError, match=message):
        Schema.infer(X)


def test_unsupported_cell_names_its_column():
    with pytest.raises(TypeError, match="column 1 holds a dict"):
        Schema.infer([[1, {}]])


@pytest.mark.parametrize("make", [np.array, sp.csr_array])
def test_wrong_width(make):
    with pytest.raises(ValueError, match=r"X has 3 features.* 4 features"):
        Schema.infer(BASE)[0].encode(make(BASE[:, :3]))


@pytest.mark.parametrize("container", [sp.csr_array, sp.csr_matrix])
@pytest.mark.parametrize("layout", FORMATS)
def test_sparse_formats(container, layout):
    X = container(BASE.astype(int)).asformat(layout)
    schema, matrix = Schema.infer(X)
    for result in (matrix, schema.encode(X)):
        assert result.format == ("csc" if layout == "csc" else "csr")
        assert result.dtype == np.float64
        assert_array_equal(result.toarray(), BASE)
    assert X.dtype == int
    assert count_rows(X) == 12
    taken = take_rows(X, [3, 1])
    assert type(taken) is type(X)
    assert_array_equal(taken.toarray(), BASE[[3, 1]])


def test_sparse_is_made_canonical_in_a_copy():
    X = sp.csr_array(([1.0, 2.0, 4.0], [2, 0, 2], [0, 3]), shape=(1, 3))
    matrix = Schema.infer(X)[1]
    assert (matrix.indices.tolist(), matrix.data.tolist()) == ([0, 2], [2, 5])
    assert (X.indices.tolist(), X.data.tolist()) == ([2, 0, 2], [1, 2, 4])


@pytest.mark.parametrize(
    ("layout", "part", "value"),
    [("csr", "indices", 99), ("csc", "indices", -1), ("csr", "indptr", 99), ("coo", "row", 99)],
)
def test_malformed_sparse_is_refused(layout, part, value):
    X = sp.csr_array(BASE).asformat(layout)
    getattr(X, part)[1] = value
    with pytest.raises(ValueError, match="malformed"):
        Schema.infer(X)


def test_sparse_has_no_categories():
    with pytest.raises(ValueError, match="sparse"):
        Schema.infer(sp.csr_array(BASE), [0])
    with pytest.raises(ValueError, match=r"column 0 .* sparse"):
        Schema.infer(BASE, [0])[0].encode(sp.csr_array(BASE))


def test_wide_sparse_input_stays_small():
    schema, matrix = Schema.infer(sp.eye_array(1_000_000, format="csr"))
    assert matrix.nnz == len(schema.columns) == 1_000_000
    assert schema.columns[-1] == Column(None)
    assert len(pickle.dumps(schema)) + len(str(schema.to_json())) < 1000


def test_arrays_import_no_heavy_library():
    code = (
        "import sys; from boostcore.inputs import Schema, encode_labels;"
        "Schema.infer([[1, 'a']]); encode_labels([0, 1], 2);"
        "assert not {'scipy', 'narwhals', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
