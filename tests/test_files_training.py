"""Reading a file for training: the clean file's result, or a message that names the cause."""

import bz2
import gzip
import lzma
import sys
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from boostcore.files import ReadOptions, read_training

CLEAN = "size,day,town,label\n1.5,2024-01-31,Köln,a\n,2024-02-01,,b\n-1200.25,2024-03-02,St Ives,a\n"
DAYS = [datetime(2024, 1, 31), datetime(2024, 2, 1), datetime(2024, 3, 2)]
EXPECTED = {"size": [1.5, None, -1200.25], "day": DAYS, "town": ["Köln", None, "St Ives"]}


@pytest.fixture
def read(tmp_path):
    def read(content, target="label", name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        X, y = read_training(path, target, ReadOptions(**options))
        return X.to_pydict() if isinstance(X, pa.Table) else X, y.tolist()

    return read


def column(*cells):
    return "x,label\n" + "".join(f'"{cell}",a\n' for cell in cells)


SAME_TABLE = {
    "clean": CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("-1200.25", '"-1,200.25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",St Ives", ', "St Ives"'),
    "aligned quotes": CLEAN.replace(",St Ives", ',   "St Ives"'),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n") + ",,,\n",
    "title": "Sales, by town\n\n" + CLEAN,
    "padded title": "Sales,,,\n" + CLEAN,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "null spellings": CLEAN.replace("\n,", "\nNA,").replace(",,", ", ?,"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "day first": CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "01/02/2024"),
    "month first": CLEAN.replace("2024-01-31", "1/31/2024").replace("2024-02-01", "2/1/2024"),
    "month name": CLEAN.replace("2024-01-31", "31 Jan 2024"),
    "time zone": CLEAN.replace("2024-01-31", "2024-01-31T02:00:00+02:00"),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_the_same_table_however_it_was_saved(read, form):
    assert read(SAME_TABLE[form]) == (EXPECTED, ["a", "b", "a"])


@pytest.mark.parametrize("form", ["clean", "decimal commas", "tabs", "padded", "null spellings"])
def test_a_header_is_detected_without_the_targets_name(read, form):
    assert read(SAME_TABLE[form], -1) == (EXPECTED, ["a", "b", "a"])
    X, y = read(SAME_TABLE[form].split("\n", 1)[1], "-1")
    assert dict(zip(["column1", "column2", "column3"], EXPECTED.values(), strict=True)) == X
    assert y == ["a", "b", "a"]


def test_a_trailing_separator_is_not_the_last_column(read):
    assert read(SAME_TABLE["trailing separator"], -1) == (EXPECTED, ["a", "b", "a"])


def test_a_table_of_text_keeps_its_first_row_or_loses_its_header(read):
    rows = "red,big,a\nblue,small,b\n" * 5
    assert len(read(rows, -1)[1]) == 10
    assert list(read("colour,size,kind\n" + rows, -1)[0]) == ["colour", "size"]


@pytest.mark.parametrize(
    ("name", "compress"),
    [
        ("a.csv.GZ", gzip.compress),
        ("a.csv.bz2", bz2.compress),
        ("a.csv.xz", lzma.compress),
        ("a.csv.zst", lambda content: pa.compress(content, "zstd", asbytes=True)),
    ],
)
def test_compressed_files_whole_and_cut_short(read, name, compress):
    assert read(compress(CLEAN.encode()), name=name)[0] == EXPECTED
    with pytest.raises(ValueError, match="Cannot read"):
        read(compress(CLEAN.encode())[:-12], name=name)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_its_option(read, encoding):
    with pytest.raises(ValueError, match="--encoding"):
        read(CLEAN.encode(encoding))
    assert read(CLEAN.encode(encoding), encoding=encoding)[0] == EXPECTED


def test_odd_file_and_column_names_stay_text(read):
    read("other,label\n1,a\n", name="it's 1.csv")
    X, _ = read('"a""; --",=1+1,<script>,label\n2024-01-31,2,3,a\n', name="it's [1].csv")
    assert {'a"; --': DAYS[:1], "=1+1": [2], "<script>": [3]} == X


@pytest.mark.parametrize(
    ("content", "message", "options", "values"),
    [
        (column("1,234", "5"), "row 1.*--decimal", {"decimal": "."}, [1234, 5]),
        (column("1,234", "5"), "--decimal", {"decimal": ","}, [1.234, 5]),
        ("x;label\n1.234;a\n", "--decimal", {"decimal": ","}, [1234]),
        (column("01/02/2024"), "day first.*--date-format", {"date_format": "%d/%m/%Y"}, DAYS[1:2]),
        (column("31/01/24"), "--date-format", {"date_format": "%d/%m/%y"}, DAYS[:1]),
        (column(1, 2, "gone"), "row 3.*'gone'.*--null", {"nulls": ["gone"]}, [1, 2, None]),
        (column(1, 2, "3+"), "--text", {"text": ["x"]}, ["1", "2", "3+"]),
        (column("$1", "$2"), "not a number", {"text": ["1"]}, ["$1", "$2"]),
        (column("9" * 25), "too many digits", {"text": ["x"]}, ["9" * 25]),
        (column("p", "Total"), "row 2.*totals", {"text": ["x"]}, ["p", "Total"]),
        ("x,label\n1,NA\n", "row 1.*missing target", {"text": ["label"]}, [1]),
        ("x:label\n1:a\n", "--separator", {"separator": ":"}, [1]),
        ("made,today\nx,label\n1,a\n2,b\n", "--skip", {"skip": 1}, [1, 2]),
    ],
)
def test_an_unclear_file_names_the_option_that_reads_it(read, content, message, options, values):
    with pytest.raises(ValueError, match=message):
        read(content, -1 if "skip" in options else "label")
    assert read(content, **options)[0] == {"x": values}


def test_an_unclear_header_names_both_options(read):
    content = "2019,2020,label\n" + "1,2,a\n3,4,b\n" * 5
    with pytest.raises(ValueError, match="--header or --no-header"):
        read(content, -1)
    assert len(read(content, -1, header=True)[1]) == 10
    assert len(read(content, -1, header=False)[1]) == 11


@pytest.mark.parametrize(
    ("content", "target", "message"),
    [
        ("", "label", "empty"),
        ("Smith,Paris\nDoe,Rome\n", -1, "--no-header"),
        ("0,1,2\n0.5,1.5,1\n0.1,0.2,0\n", -1, "--no-header"),
        ("x,label\n", "label", "no rows"),
        (CLEAN, "lable", "Did you mean 'label'"),
        (CLEAN, 5, "1 to 4"),
        (CLEAN, None, "--target"),
        ("x,x,label\n1,2,a\n", "label", "2 columns are named 'x'"),
        ("x,label\n1,a\n2,b\n3,a,9\n", "label", "line 4 has more cells"),
        ("x,z,label\n1,2,a\n2,b\n3,4,a\n", "label", "line 3 has 2 cells"),
        ("1,a\n2,3,b\n4,5,a\n6,7,b\n", -1, "line 1 has 2 cells"),
        ('x,label\n1,"a\n2,b\n3,a\n', "label", "line 2 has a quote"),
        ("x,label\n#1,a\n2,b\n3,a\n", "label", "row 1.*'#1'"),
        (column("2024-02-30", "2024-02-01"), "label", "row 1.*not a date"),
        (column("31/01/2024", "01/31/2024"), "label", "row 2.*not a date"),
        (column("1.5", "2.5", "3,5"), "label", "row 3.*--decimal"),
    ],
)
def test_mistakes_get_one_paragraph(read, content, target, message):
    with pytest.raises(ValueError, match=message) as caught:
        read(content, target)
    assert "\n" not in str(caught.value)


def test_a_header_that_lacks_a_name_is_not_taken_for_a_title(read):
    with pytest.raises(ValueError, match="line 2 has more cells"):
        read("x,label\n1,5,a\n2,6,b\n", -1, header=True)


@pytest.mark.parametrize(
    "options", [{"format": "xls"}, {"separator": ";;"}, {"decimal": ";"}, {"skip": -1}, {"encoding": "no"}]
)
def test_bad_options_are_named(read, options):
    with pytest.raises(ValueError, match=f"--{next(iter(options))}"):
        read(CLEAN, **options)


def test_a_bad_date_format_is_named(read):
    with pytest.raises(ValueError, match="--date-format"):
        read(CLEAN, date_format="%Q")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        read_training(tmp_path / "absent.csv", "label")


def test_the_last_row_counts_as_much_as_the_first(read, monkeypatch):
    monkeypatch.setattr("boostcore.files._sources.BLOCK_CHARACTERS", 300_000)
    start = "x,label\n" + "1,a\n" * 260_000  # more than one batch
    assert read(start + "2.5,b\n")[0]["x"][-1] == 2.5
    with pytest.raises(ValueError, match="row 260001"):
        read(start + "oops,b\n")


def test_leading_zeros_make_categories_and_say_so(read):
    with pytest.warns(UserWarning, match="--number"):
        assert read(column("007", "7"))[0] == {"x": ["007", "7"]}
    assert read(column("007", "7"), numbers=["x"])[0] == {"x": [7, 7]}


def test_large_integers_are_not_merged(read):
    assert read(column(2**53, 2**53 + 1))[0] == {"x": [2**53, 2**53 + 1]}


@pytest.mark.parametrize(
    "labels", ["007 7", "1 10", "+1 -1", "true False", "50000+. -50000.", "1.0 2.0", "1.00 2.00", "None -"]
)
def test_labels_print_as_written(read, labels):
    _, y = read("x,label\n" + "".join(f"1, {label}\n" for label in labels.split()))
    assert [str(label) for label in y] == labels.split()


def test_labels_that_look_alike_stay_apart_and_say_so(read):
    with pytest.warns(UserWarning, match=r"'yes' and 'Yes\.' look alike"):
        assert read("x,label\n1,yes\n2,Yes.\n")[1] == ["yes", "Yes."]


def test_decimal_commas_without_a_header(read):
    assert read("1,5;Doe, J;x\n2,5;Roe, K;y\n", -1)[0]["column1"] == [1.5, 2.5]
    assert read("1,5;2,5;x\n3,5;4,5;y\n", -1) == ({"column1": [1.5, 3.5], "column2": [2.5, 4.5]}, ["x", "y"])


def test_a_target_of_numbers(read):
    assert read("x;label\n1;1,50\n2;3\n")[1] == [1.5, 3]
    assert read("x,label\n1,10\n2,9\n")[1] == [10, 9]
    assert read("x,label\n1,10.00\n2,9.00\n", numbers=["label"])[1] == [10, 9]


def test_parquet_keeps_its_types(tmp_path):
    path = tmp_path / "a [1].parquet"
    table = pa.table({**EXPECTED, "code": ["007", "7", "7"], "zip": [1, 2, 3], "label": [True, False, True]})
    pq.write_table(table, path)
    X, y = read_training(path, "label", ReadOptions(text=["zip"], ignore=["code"]))
    assert X.to_pydict() == {**EXPECTED, "zip": ["1", "2", "3"]}
    assert y.dtype == bool
    with pytest.raises(ValueError, match=r"row 2.*missing target"):
        read_training(path, "town")


def test_libsvm(read, monkeypatch):
    X, y = read(gzip.compress(b"+1 1:0.5 3:2\n-1 2:1\n"), None, "a.svm.gz")
    assert X.toarray().tolist() == [[0, 0.5, 0, 2], [0, 0, 1, 0]]
    assert list(map(str, y)) == ["1", "-1"]
    with pytest.raises(ValueError, match="not LIBSVM"):
        read(CLEAN, format="libsvm")
    monkeypatch.setitem(sys.modules, "sklearn.datasets", None)
    with pytest.raises(ValueError, match=r"boostcore\[sklearn\]"):
        read("1 1:1\n", format="libsvm")


def test_the_shortened_sample_of_a_wide_file_does_not_end_inside_a_cell(read):
    names = [f"x{index}" for index in range(1000)]
    row = '"a\nb\nc",' + ",".join(["1.5"] * 1000) + ',"d\ne"\n'
    X, y = read(",".join(["note", *names, "label"]) + "\n" + row * 70)
    assert list(X) == ["note", *names]
    assert y == ["d\ne"] * 70


def test_each_date_in_a_column_may_have_its_own_punctuation(read):
    cells = ["31/01/2024", "01.02.2024 00:00", "Mar 2, 2024 12:00:00 AM", "31-Jan-2024", "2024-02-01"]
    assert read(column(*cells))[0] == {"x": DAYS + DAYS[:2]}
