"""Files as other programs write them: aligned columns, ARFF, Parquet from pandas and Spark, and reports."""

import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import boostcore
from boostcore.files import ReadOptions, read_batches, read_training
from boostcore.inputs import Column, Schema


@pytest.fixture
def read(tmp_path):
    def read(content, target=-1, name="data", **options):
        (tmp_path / name).write_text(content, "utf-8")
        X, y = read_training(tmp_path / name, target, ReadOptions(**options))
        return list(X.to_pydict().values()), y.tolist()

    return read


@pytest.mark.parametrize("header", ["", "mpg  hp  name  kind\n"])
@pytest.mark.parametrize("options", [{}, {"separator": " "}, {"separator": "space"}])
@pytest.mark.parametrize(
    "rows",
    [
        '  18.5   130  "ford  torino"   a \n   9.0     ?  vw              b\n',
        '18.5 130 "ford  torino" a\n9.0 ? vw b\n',
        '18.5   130\t"ford  torino"  a\n9.0    ?\tvw  b\n',
        '18,5   130  "ford  torino"  a\n 9,0     ?  vw  b\n',
    ],
)
def test_columns_aligned_with_spaces(read, header, rows, options):
    X, y = read(header + rows * 2, **options)
    assert (X, y) == ([[18.5, 9] * 2, [130, None] * 2, ["ford  torino", "vw"] * 2], ["a", "b"] * 2)


@pytest.mark.parametrize(
    ("content", "column", "values"),
    [
        ("home town\nNew York\nSt Ives\n", Column("home town", "category"), ["New York", "St Ives"]),
        (
            "New York\nSt Ives\n",
            Column("column1", "category", ("New York", "St Ives")),
            ["New York", "St Ives"],
        ),
        ("2024-01-31 10:30\n", Column("column1", "datetime"), [datetime(2024, 1, 31, 10, 30)]),
    ],
)
def test_one_column_is_not_split_at_its_spaces(tmp_path, content, column, values):
    (tmp_path / "new.csv").write_text(content)
    [batch] = read_batches(tmp_path / "new.csv", [column])
    assert batch[0].to_pylist() == values


@pytest.mark.parametrize("header", ["", "n,tags,label\n"])
def test_a_bar_inside_a_cell_is_no_separator(read, header):
    assert read(header + "0,1|2,0\n1,3|4,1\n", header=bool(header)) == ([[0, 1], ["1|2", "3|4"]], [0, 1])


def test_a_title_or_a_semicolon_in_a_cell_does_not_decide_the_separator(read):
    assert read("0,p;q,a\n1,r;s,b\n") == ([[0, 1], ["p;q", "r;s"]], ["a", "b"])
    assert read("Sales\nx;sales\n1;a\n2;b\n", "sales") == ([[1, 2]], ["a", "b"])
    assert read("Sales for 2024\nx, z, y\n1, 3, a\n2, 4, b\n") == ([[1, 2], [3, 4]], ["a", "b"])


def test_the_header_tells_separators_from_decimal_commas(read):
    assert read("x|label\n1,5|2,5\n3,5|4,5\n") == ([[1.5, 3.5]], [2.5, 4.5])
    assert read("n,tags,label\n0,1;2,0\n1,3;4,1\n") == ([[0, 1], ["1;2", "3;4"]], [0, 1])


def test_the_temporary_folders_name_does_not_matter(read, tmp_path, monkeypatch):
    (tmp_path / "k=v").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "k=v"))
    assert read("x,label\n1,a\n2,b\n", name="k=v/data.csv") == ([[1, 2]], ["a", "b"])


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space as Linux does")
def test_a_wide_file_is_read_in_memory_that_follows_its_size(tmp_path):
    values = np.random.default_rng(0).integers(10_000, 100_000, (100, 20_000))
    np.savetxt(
        tmp_path / "wide.csv", values, "%d", ",", header=",".join(f"c{i}" for i in range(20_000)), comments=""
    )
    script = (
        "import resource; resource.setrlimit(resource.RLIMIT_AS, (6 << 30, 6 << 30))\n"
        "from boostcore.files import read_batches\n"
        "from boostcore.inputs import Column\n"
        f"batches = read_batches({str(tmp_path / 'wide.csv')!r}, [Column('c19999')])\n"
        "print(*(int(value) for X in batches for value in X[0].to_pylist()))"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert output.stdout.split() == list(map(str, values[:, -1])), output.stderr


ARFF = r"""% Title, with commas, and an odd " quote
%
@RELATION shops

@attribute 'floor area' real % in square metres
@ATTRIBUTE zone{1, 2, 3}
@attribute owner string
@attribute class {yes,'no way'}

@data
% first, the 1990's
1.5, 1, 'O\'Neil, 5% "Co"', yes
?,2,"Doe",'no way' % closed
3,?,Roe,yes
%
%
"""


@pytest.mark.parametrize("name", ["shops.arff", "shops"])
def test_arff(read, tmp_path, name):
    features = [[1.5, None, 3], ["1", "2", None], ['O\'Neil, 5% "Co"', "Doe", "Roe"]]
    assert read(ARFF, "class", name) == (features, ["yes", "no way", "yes"])
    schema, matrix = Schema.infer(read_training(tmp_path / name, "class")[0])
    assert schema.names == ("floor area", "zone", "owner")
    assert [column.kind for column in schema.columns] == ["number", "category", "category"]
    [batch] = read_batches(tmp_path / name, schema.columns)
    np.testing.assert_array_equal(schema.encode(batch), matrix)


@pytest.mark.parametrize(("row", "message"), [("3,?,yes", "line 14 has 3 cells"), ("{0 3}", "sparse ARFF")])
def test_a_faulty_arff_row_is_named(read, row, message):
    with pytest.raises(ValueError, match=message):
        read(ARFF.replace("3,?,Roe,yes", row))


@pytest.mark.parametrize("target", [None, 1])
@pytest.mark.parametrize("content", ["+1 1:0.5 3:2\n-1 2:1\n", "# made today\n0\n1 1:1e-3 # note\n"])
def test_libsvm_without_its_extension_names_the_option(read, content, target):
    with pytest.raises(ValueError, match="--format libsvm"):
        read(content, target)


@pytest.mark.parametrize("line", ["1 5:0.2 1:0.9", "1 2:x", "yes 1:1", "1 -3:1", f"1 {2**70}:1"])
def test_a_faulty_libsvm_line_is_named(tmp_path, monkeypatch, line):
    monkeypatch.setattr("boostcore.files._sources.BLOCK_CHARACTERS", 100)
    path = tmp_path / "data.svm"
    path.write_text("title\n# note\n\n" + "0 1:1\n" * 50 + f"{line}\n" + "0 1:1\n" * 50)
    with pytest.raises(ValueError, match="line 54 "):
        read_training(path, options=ReadOptions(skip=1))
    with pytest.raises(ValueError, match="line 54 "):
        list(read_batches(path, [Column(None)] * 6, ReadOptions(skip=1)))


def test_sparks_timestamps_reach_the_year_9999(tmp_path):
    days = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2024, 1, 31, 1, 2, 3, 4)]
    path = tmp_path / "spark.parquet"
    table = pa.table({"day": days, "label": [0, 1, 0]})
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_training(path, "label")[0]["day"].to_pylist() == days
    assert next(read_batches(path, [Column("day", "datetime")]))["day"].to_pylist() == days


@pytest.mark.parametrize("index", [["id"], ["id", "shop"]])
def test_parquet_from_pandas_gives_the_frames_model(tmp_path, index):
    rng = np.random.default_rng(0)
    zone = rng.integers(0, 6, 300)
    frame = pd.DataFrame({"id": rng.permutation(300), "shop": zone % 2, "x": rng.normal(size=300)})
    frame["zone"] = pd.Series(zone).astype("category").where(frame["x"] < 1.5)
    frame["code"] = pd.Categorical(rng.choice(["1", "2", "NA"], 300))
    frame["label"] = pd.Categorical(zone % 3)
    frame = frame.set_index(index)
    frame.to_parquet(path := tmp_path / "frame.parquet")
    expected = boostcore.train(frame.drop(columns="label"), frame["label"], n_estimators=3)
    model = boostcore.train(*read_training(path, -1), n_estimators=3)
    expected.save(tmp_path / "expected")
    model.save(tmp_path / "model")
    assert Path(tmp_path / "model").read_bytes() == Path(tmp_path / "expected").read_bytes()
    [batch] = read_batches(path, model.schema.columns)
    np.testing.assert_array_equal(model.predict_proba(batch), expected.predict_proba(frame))
    # The index is there for whoever names it.
    assert "id" in read_training(path, "label", ReadOptions(numbers=["id"]))[0].column_names
    assert next(read_batches(path, [Column("id")]))["id"].to_pylist() == list(frame.reset_index()["id"])


ROWS = "1,10,Poor\n2,40,Good\n6,10,Poor\n7,20,Good\n"
TABLE = ([[1, 2, 6, 7], [10, 40, 10, 20]], ["Poor", "Good"] * 2)


@pytest.mark.parametrize("row", ["-,-,-", "-----,---,-------", "\u2014,\u2014,\u2014", ",,grade", "-,NA,"])
def test_a_row_with_no_value_in_any_feature_is_left_out(read, tmp_path, recwarn, row):
    assert read(f"x,z,label\n{row}\n{ROWS}") == TABLE
    assert len(recwarn) == (row != "-,NA,")
    [batch] = read_batches(tmp_path / "data", [Column("x")])
    assert batch["x"].to_pylist() == [None, 1, 2, 6, 7]


def test_a_row_of_dashes_is_predicted_with_a_warning_unless_they_are_levels(tmp_path, recwarn):
    (tmp_path / "new.csv").write_text("x,z\n-,-\n1,+\n-,-\n")
    assert (
        len(next(read_batches(tmp_path / "new.csv", [Column("x"), Column("z", "category", ("-", "+"))]))) == 3
    )
    assert not recwarn
    with pytest.warns(UserWarning, match="rows of missing values"):
        assert next(read_batches(tmp_path / "new.csv", [Column("x")]))["x"].to_pylist() == [None, 1]


@pytest.mark.parametrize("rows", ["?,?,Poor\n", ",,gap\n,,gap\n"])
def test_a_class_keeps_its_rows_of_missing_values(read, rows):
    assert len(read(f"x,z,label\n{rows}{ROWS}")[1]) == 4 + rows.count("\n")


@pytest.mark.parametrize(
    "summary",
    ["4,20,Average", "4.1,,AVG:", "16,80,Total", "4,15,Median", "4,20,mean\n7,40,max", "4,20,Average\n,,"],
)
def test_a_summary_row_is_refused(read, summary):
    with pytest.raises(ValueError, match=r"row 5, column 'label'.*summary"):
        read(f"x,z,label\n{ROWS}{summary}\n")


def test_a_summary_is_found_in_a_column_that_is_no_feature(read):
    with pytest.raises(ValueError, match=r"row 3, column 'who'.*summary"):
        read("who,x,y\nAnn,1,2.5\nBo,3,3.5\nAverage,2,3\n", ignore=["who"])


def test_a_last_row_labelled_average_is_refused_whatever_its_numbers(read):
    with pytest.raises(ValueError, match=r"row 5, column 'label'.*summary"):
        read(f"x,z,label\n{ROWS}7,40,Average\n")
    assert read(f"x,z,label\n{ROWS}7,40,Average\n", text=["label"])[1][-1] == "Average"
    assert read(f"x,y,level\n{ROWS}7,40,Average\n", "y")[0][1][-1] == "Average"


@pytest.mark.parametrize("person", ["Max,58,1,1", "Max,60,0,1", "Min,21,0,1", "Count,30,1,1"])
def test_a_person_is_no_summary(read, person):
    rows = f"Al,20,0,1,a\nBo,60,1,1,b\nCy,33,1,1,b\n{person},a\n"
    assert read("who,age,owner,adult,y\n" + rows)[1] == ["a", "b", "b", "a"]


def test_a_row_of_maxima_is_refused(read):
    with pytest.raises(ValueError, match=r"row 3, column 'who'.*summary"):
        read("who,x,z,y\nAnn,1,3.14159,2.5\nBo,3,1,3.5\nMax,3,3.14,3.5\n")


def test_prose_of_several_lines_is_not_split_at_its_spaces(read):
    prose = "one two three\nfour five six\nsix and seven"
    assert read("x,note,y\n" + f'1,"{prose}",a\n' * 20) == ([[1] * 20, [prose] * 20], ["a"] * 20)


def test_a_separator_need_not_be_ascii(read):
    assert read('x§law§y\n1§"§ b"§a\n2§c§b\n', separator="§") == ([[1, 2], ["§ b", "c"]], ["a", "b"])


@pytest.mark.parametrize("rows", ["3,30,Average\n4,20,Average\n", "4,20,Average\n5,5,Average\n"])
def test_real_rows_may_be_called_average(read, rows):
    assert read(f"x,z,label\n{ROWS}{rows}")[1][-1] == "Average"
    assert read(f"x,level,y\n{ROWS}{rows}".replace("level,y", "y,level"), "y")[0][1][-1] == "Average"
