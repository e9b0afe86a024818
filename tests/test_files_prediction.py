"""Reading a file for prediction: each column as the model knows it, in batches."""

from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from boostcore.files import ReadOptions, read_batches, read_training
from boostcore.inputs import Column, Schema


def known(name, kind="number", *levels):
    return Column(name, kind, levels)


@pytest.fixture
def read(tmp_path):
    def read(content, columns, **options):
        path = tmp_path / "new.csv"
        path.write_text(content, "utf-8")
        return pa.concat_tables(read_batches(path, columns, ReadOptions(**options))).to_pydict()

    return read


@pytest.mark.parametrize(
    ("column", "cells", "values"),
    [
        (known("x", "category", "007", "7", "NA"), "007|7|NA|8|?", ["007", "7", "NA", "8", None]),
        (known("x", "category", " padded"), "padded", [" padded"]),
        (known("x", "category", 7, 8), "7|8.0|?", [7, 8, None]),
        (known("x", "category", 0.5, 1), "0,50|1", [0.5, 1.0]),
        (known("x", "category", False, True), "TRUE|false|", [True, False, None]),
        (known("x", "category"), "a", ["a"]),
        (known("x"), "007|NA|2,5", [7, None, 2.5]),
        (known("x"), "True|False", [1, 0]),
        (known("x"), "?", [None]),
        (known("x", "datetime"), "31.01.2024|", [datetime(2024, 1, 31), None]),
        (known("x", "datetime"), "NA", [None]),
    ],
)
def test_the_model_decides_each_columns_kind(read, column, cells, values):
    content = "extra;x\n" + "".join(f"e;{cell}\n" for cell in cells.split("|"))
    assert read(content, [column]) == {"x": values}


@pytest.mark.parametrize("column", [known("x", "duration"), known("x", "category", "a", 1)])
def test_what_text_cannot_express_is_refused(read, column):
    with pytest.raises(ValueError, match="data frame"):
        read("x\n1\n", [column])


def test_both_reads_of_a_file_encode_alike(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("size;code;day;label\n1,5;007;31.01.2024;a\nNA;7;01.02.2024;b\n2;;;a\n")
    schema, matrix = Schema.infer(read_training(path, "label", ReadOptions(text=["code"]))[0])
    assert [column.kind for column in schema.columns] == ["number", "category", "datetime"]
    [batch] = read_batches(path, schema.columns)
    np.testing.assert_array_equal(schema.encode(batch), matrix)


def test_columns_are_matched_by_name(read):
    columns = [known("size"), known("age")]
    assert list(read("Age,label,size\n1,,2\n", columns).items()) == [("size", [2]), ("age", [1])]
    with pytest.raises(ValueError, match=r"'size' is missing\. Did you mean 'sizes'"):
        read("age,sizes\n1,2\n", columns)
    with pytest.raises(ValueError, match="row 1, column 'age': 'old' is not a number"):
        read("age,size\nold,2\n", columns)


@pytest.mark.parametrize("row", ["a,1,2", "1,a,2", "1,2,a"])
def test_a_headerless_file_with_or_without_its_target(read, tmp_path, row):
    (tmp_path / "train.csv").write_text(f"{row}\n" * 3)
    X, _ = read_training(tmp_path / "train.csv", row.split(",").index("a") + 1)
    columns = [known(name) for name in X.column_names]
    assert list(read(row, columns).values()) == list(read("1,2", columns).values()) == [[1], [2]]
    with pytest.raises(ValueError, match="4 columns and the model has 2"):
        read(row + ",3", columns)


def test_an_ignored_column_is_not_mistaken_for_the_target(read, tmp_path):
    (tmp_path / "train.csv").write_text("0,1,2,99\n" * 3)
    X, _ = read_training(tmp_path / "train.csv", 1, ReadOptions(ignore=["-1"], header=False))
    columns = [known(name) for name in X.column_names]
    with pytest.raises(ValueError, match="--ignore"):
        read("1,2,99", columns)
    assert list(read("1,2,99", columns, ignore=["-1"]).values()) == [[1], [2]]


@pytest.mark.parametrize("names", [("a", "b"), (None, None)])
def test_without_names_an_extra_column_must_be_pointed_out(read, names):
    columns = [known(name) for name in names]
    with pytest.raises(ValueError, match="--ignore"):
        read("9,1,2\n", columns)
    assert list(read("9,1,2\n", columns, ignore=["1"]).values()) == [[1], [2]]


def test_one_headerless_row_of_text_is_known_by_its_levels(read):
    columns = [known("column1", "category", "red"), known("column2", "category", "big")]
    assert read("red,big\n", columns) == {"column1": ["red"], "column2": ["big"]}


def test_a_row_of_empty_cells_keeps_its_place_unless_it_ends_the_file(read):
    with pytest.warns(UserWarning, match="rows of missing values"):
        assert read("a,b\n,\n1,2\n", [known("a")]) == {"a": [None, 1]}
    with pytest.warns(UserWarning, match="2 empty row.*left out"):
        assert read("a,b\n1,2\n,\n,\n", [known("a")]) == {"a": [1]}


@pytest.mark.parametrize("size", [45, 46, 50, 57])
def test_a_block_never_ends_inside_a_quoted_cell(read, monkeypatch, size):
    monkeypatch.setattr("boostcore.files._sources.BLOCK_CHARACTERS", size)
    content = "n,note\n" + "".join(f'{row},"a\n""b"",\nc"\n' for row in range(12))
    expected = {"n": list(range(12)), "note": ['a\n"b",\nc'] * 12}
    assert read(content, [known("n"), known("note", "category", 'a\n"b",\nc')]) == expected


def test_batches_keep_order_and_what_earlier_rows_settled(tmp_path, monkeypatch):
    monkeypatch.setattr("boostcore.files._sources.BLOCK_CHARACTERS", 10_000)
    path = tmp_path / "new.csv"
    rows = "".join(f"{row};1,234;01/02/2024\n" for row in range(1, 1200))
    path.write_text(f"row;x;day\n0;0,5;31/01/2024\n{rows}ragged\n")
    batches = read_batches(path, [known("row"), known("x"), known("day", "datetime")])
    table = pa.concat_tables([next(batches), next(batches)]).to_pydict()
    assert table["row"] == list(range(len(table["row"])))
    assert (table["x"][-1], table["day"][-1]) == (1.234, datetime(2024, 2, 1))
    with pytest.raises(ValueError, match="line 1202"):  # not read until now
        next(batches)


def test_parquet_follows_the_model(tmp_path):
    path = tmp_path / "new.parquet"
    pq.write_table(pa.table({"zip": [1, 2], "x": ["1.5", "NA"], "n": [3, 4], "code": ["007", "7"]}), path)
    columns = [known("code", "category", "007"), known("n"), known("x"), known("zip", "category", "1", "2")]
    [batch] = read_batches(path, columns)
    assert batch.to_pydict() == {"code": ["007", "7"], "n": [3, 4], "x": [1.5, None], "zip": ["1", "2"]}


def test_libsvm_batches_have_the_models_width(tmp_path, monkeypatch):
    monkeypatch.setattr("boostcore.files._sources.BLOCK_CHARACTERS", 10_000)
    path = tmp_path / "new.libsvm"
    path.write_text("".join(f"0 1:{row}\n" for row in range(6000)))
    batches = list(read_batches(path, [known(None)] * 3))
    assert len(batches) > 1
    assert [row for X in batches for row in X.toarray().tolist()] == [[0, row, 0] for row in range(6000)]
    with pytest.warns(UserWarning, match="Indices above 0"):
        assert next(read_batches(path, [known(None)])).shape[1] == 1
    with pytest.raises(ValueError, match="named"):
        next(read_batches(path, [known("a")]))
