"""The commands `train`, `predict` and `losses`, as a user runs them."""

import argparse
import csv
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fake_distributions import site_fixture  # noqa: F401

import boostcore
from boostcore._base.parameters import PARAMETER_NAMES
from boostcore._cli import options
from boostcore._cli.main import main

pytestmark = pytest.mark.usefixtures("brief_tuning")

TRAIN = "train data.csv --target label --output model"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write(["a", "b", "c"])

    def run(command, status=0):
        try:
            code = main(command.split())
        except SystemExit as exit:
            code = exit.code
        captured = capsys.readouterr()
        assert code == status, captured.err
        return captured

    return run


def write(labels, name="data.csv"):
    """Sixty rows whose x gives away the label. Returns the labels in row order."""
    rows = [(row % len(labels), row % 7, labels[row % len(labels)]) for row in range(60)]
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("x", "w", "label"), *rows])
    return [row[-1] for row in rows]


def table(captured):
    return list(csv.reader(io.StringIO(captured.out)))


@pytest.mark.parametrize(
    "labels",
    [["007", "7"], ["-1", "1"], ["=1+1", "<script>"], ['a,"b"', "c\nd", "é"], ["1.0", "2.0"], ["+1", "-1"]],
)
def test_labels_come_back_as_written_and_in_order(run, labels):
    expected = write(labels)
    assert "60 rows, 2 features" in run(TRAIN).out
    output = table(run("predict model data.csv --verbatim"))
    assert output == [["prediction"], *([label] for label in expected)]


def test_probabilities_are_the_models_to_the_last_bit(run, monkeypatch):
    monkeypatch.setattr("boostcore._cli.predict._CELLS_PER_WRITE", 21)
    run(TRAIN + " --n-estimators 3")
    header, *rows = table(run("predict model data.csv --probabilities"))
    assert header == ["prediction", "probability_a", "probability_b", "probability_c"]
    expected = boostcore.load("model").predict_proba([[row % 3, row % 7] for row in range(60)])
    np.testing.assert_array_equal([list(map(float, row[1:])) for row in rows], expected)


def test_formulas_stay_text_for_a_spreadsheet(run):
    write(["=1+1", "-2.5", "-A1", "@SUM(1)", "+", "-"])
    run(TRAIN)
    plain = run("predict model data.csv --probabilities")
    assert "--verbatim" in plain.err
    header, *rows = table(plain)
    assert all(cell[0] == "p" for cell in header)
    assert [row[0] for row in rows[:6]] == ["'=1+1", "-2.5", "'-A1", "'@SUM(1)", "+", "-"]
    assert run("predict model data.csv --probabilities --spreadsheet") == (plain.out, "")
    run("predict model data.csv --probabilities --output out.csv")
    assert Path("out.csv").read_text() == plain.out


@pytest.mark.parametrize("labels", [["=1+1", "007"], [-1, 1]])
def test_parquet_output_holds_the_exact_labels(run, labels, monkeypatch):
    monkeypatch.setattr("boostcore._cli.predict._CELLS_PER_WRITE", 21)
    expected = write(labels)
    run(TRAIN)
    assert run("predict model data.csv --probabilities --output out.parquet") == ("", "")
    written = pq.read_table("out.parquet").to_pydict()
    assert written.pop("prediction") == expected
    probabilities = boostcore.load("model").predict_proba([[row % 2, row % 7] for row in range(60)])
    np.testing.assert_array_equal(list(written.values()), probabilities.T)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_output_replaces_no_input_and_is_never_partial(run, monkeypatch, name):
    monkeypatch.setattr("boostcore.files._sources.BLOCK_CHARACTERS", 100)
    run(TRAIN + " --n-estimators 2")
    Path("new.csv").write_text("x,w\n" + "1,2\n" * 200 + "oops,2\n")
    Path(name).write_text("old")
    before = {path.name: path.read_bytes() for path in Path().iterdir()}
    assert "row 201" in run(f"predict model new.csv --output {name}", 1).err
    for taken in ("model", "./data.csv"):
        assert "would be overwritten" in run(f"predict model data.csv --output {taken}", 1).err
    assert ".csv or .parquet" in run("predict model data.csv --output out.xlsx", 1).err
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[0.1,0.9]", [0.1, 0.9]),
        ("0.1,0.9", [0.1, 0.9]),
        ("(1, 2)", [1, 2]),
        ("[0.5]", [0.5]),
        ("[]", []),
        ("[[0,1],[2,0]]", [[0, 1], [2, 0]]),
        ("[low, none]", ["low", None]),
        ("1,inf", [1, np.inf]),
        ("Doe, J", "Doe, J"),
        ("0.5", 0.5),
    ],
)
def test_a_loss_parameter_may_be_a_list(text, value):
    parser = argparse.ArgumentParser()
    options.add_training_options(parser)
    keywords = options.training_keywords(parser.parse_args(["--loss-params", f"quantiles={text}"]))
    assert keywords["loss_params"] == {"quantiles": value}


def test_a_regression_target_is_read_as_numbers(run):
    write(["-100.00", "200.00"])
    run(TRAIN + " --loss squared-error --eval-file data.csv")
    values = [float(row[0]) for row in table(run("predict model data.csv"))[1:3]]
    assert values == pytest.approx([-100, 200], abs=0.1)
    run("predict model data.csv --output out.parquet")
    assert pq.read_table("out.parquet")["prediction"].to_pylist()[:2] == values
    assert "regression" in run("predict model data.csv --probabilities", 1).err


def test_options_reach_training_in_either_spelling(run):
    write(["1", "2"])
    run(
        TRAIN + " --n_estimators 3 --learning-rate 0.5 --loss mart --loss_params init=zero --class-weight 2=3"
    )
    model = boostcore.load("model")
    assert (model.n_rounds, model.params["learning_rate"], model.loss_params["init"]) == (3, 0.5, "zero")
    assert model.params["class_weight"] == [[2, 3.0]]
    listed = run("train --help").out
    assert all("--" + name.replace("_", "-") in listed for name in PARAMETER_NAMES)


def test_a_weight_column_weighs_and_is_no_feature(run):
    run(TRAIN + " --weight w --n-estimators 3")
    rows = np.arange(60)
    X = (rows % 3)[:, None]
    expected = boostcore.train(X, rows % 3, sample_weight=rows % 7, n_estimators=3)
    np.testing.assert_array_equal(boostcore.load("model").raw_scores(X), expected.raw_scores(X))


def test_later_files_are_read_as_the_first_was(run):
    Path("data.csv").write_text("code,label\n" + "007,01\n7,1\n" * 20)
    Path("more.csv").write_text("label;code\n" + "1;7\n" * 20)
    assert "eval error  0\n" in run(TRAIN + " --n-estimators 2 --eval-file more.csv").out
    assert "4 rounds" in run(TRAIN + " --n-estimators 2 --init-model model").out
    assert table(run("predict model more.csv"))[1] == ["1"]
    Path("more.csv").write_text("label;code\nnew;7\n")
    assert "'new'" in run(TRAIN + " --eval-file more.csv", 1).err


def test_unknown_levels_get_one_warning_for_the_whole_file(run, monkeypatch):
    Path("data.csv").write_text("colour,label\n" + "red,a\ngreen,b\n" * 30)
    run(TRAIN + " --n-estimators 2")
    monkeypatch.setattr("boostcore.files._sources.BLOCK_CHARACTERS", 100)
    Path("new.csv").write_text("colour\n" + "".join(f"Red{row}\ngreen\n" for row in range(100)))
    for words in ("", "--probabilities --output out.parquet"):
        [warning] = run(f"predict model new.csv {words}").err.splitlines()
        assert "'colour'" in warning
        assert "100 of 200" in warning
    Path("new.csv").write_text("colour\nblue\n" + "red\n" * 200)
    assert run("predict model new.csv").err == ""


def test_a_category_that_no_tree_uses_is_still_read(run):
    rows = np.arange(60)
    unused = {"mail": [f"{row}@b.org" for row in rows], "zone": [7] * 60, "flag": [True] * 60}
    X = pa.table({"x": rows % 2, **unused})
    model = boostcore.train(X, rows % 2, categorical_features=list(unused), n_estimators=2)
    assert not any(column.levels for column in model.schema.columns)
    model.save("model")
    Path("new.csv").write_text("x,mail,zone,flag\n1,007,8,false\n0,c@d.org,,TRUE\n")
    pq.write_table(X[1:3], "new.parquet")
    assert run("predict model new.csv") == run("predict model new.parquet") == ("prediction\n1\n0\n", "")


def test_continuing_learns_the_new_levels_of_a_file(run):
    Path("data.csv").write_text("town,label\n" + "a,no\nb,yes\n" * 30)
    run(TRAIN + " --n-estimators 2")
    Path("data.csv").write_text("town,label\n" + "a,no\nb,yes\nc,no\nd,yes\n" * 30)
    run(TRAIN + " --init-model model --n-estimators 20")
    assert run("predict model data.csv") == ("prediction\n" + "no\nyes\n" * 60, "")


def test_libsvm_trains_and_predicts(run):
    Path("a.svm").write_text("1 1:1\n-1 2:1\n" * 20)
    Path("b.svm").write_text("1 1:1\n")
    run("train a.svm --output model --eval-file b.svm")
    assert run("predict model a.svm").out == "prediction\n" + "1\n-1\n" * 20


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("", 2, "COMMAND"),
        ("train data.csv", 2, "--output"),
        (TRAIN + " --loss-params init", 2, "KEY=VALUE"),
        (TRAIN + " --loss-params init=[1,", 2, "lacks a bracket"),
        (TRAIN + " --n-estimators many", 1, "n_estimators must be an integer"),
        (TRAIN + " --loss marts", 1, "Did you mean 'mart'"),
        (TRAIN + " --loss-params nope=1", 1, "no parameter 'nope'"),
        (TRAIN + " --class-weight a=heavy", 1, "heavy"),
        (TRAIN + " --categorical-features nope", 1, "'nope'"),
        (TRAIN + " --weight label", 1, "--weight names it again"),
        (TRAIN + " --loss squared-error", 1, "'a' is not a number"),
        (TRAIN + " --target lable", 1, "Did you mean 'label'"),
        (TRAIN + " --output ./data.csv", 1, "would be overwritten"),
        (TRAIN + " --output .", 1, "is a folder"),
        (TRAIN + " --target nope --output absent/model", 1, "cannot write"),
        ("train absent.csv --target label --output model", 1, "absent.csv: No such file"),
        ("predict data.csv data.csv", 1, "model"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_nothing(run, command, status, message):
    before = Path("data.csv").read_bytes()
    captured = run(command, status)
    assert message in captured.err
    assert captured.out == ""
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"data.csv": before}


def test_ctrl_c_keeps_the_finished_rounds_and_the_old_model(run, monkeypatch):
    def interrupt(progress):
        if progress.n_rounds == 2:
            raise KeyboardInterrupt

    train = boostcore.train
    monkeypatch.setattr(
        "boostcore._cli.train.train", lambda **keywords: train(**keywords, callbacks=[interrupt])
    )
    Path("model").write_text("old")
    for name in ("model.interrupted", "model.interrupted2"):
        assert name in run(TRAIN + " --tuning off", 130).err
        assert boostcore.load(name).n_rounds == 2
    assert Path("model").read_text() == "old"


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_is_noticed_quietly(run, monkeypatch, unbuffered):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    run(TRAIN + " --n-estimators 2")
    Path("big.csv").write_text("x,w\n" + "1,2\n" * 50_000)
    command = [sys.executable, "-m", "boostcore", "predict", "model", "big.csv", "--probabilities"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"prediction,")
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_help_imports_no_file_library():
    command = [sys.executable, "-X", "importtime", "-m", "boostcore", "train", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "boostcore._cli.options" in imported
    assert not any(name in imported for name in ("duckdb", "pyarrow"))


def test_version(run):
    assert run("--version").out == f"boostcore {boostcore.__version__}\n"


def test_losses_shows_broken_and_shadowed_plugins_among_the_rest(run, site):
    site.install("other", "mart")
    site.install("faulty", "aaa", source="import no_such_module")
    listed = run("losses").out
    assert "BROKEN: loss 'aaa' from 'faulty'" in listed
    assert "SHADOWED" in listed.partition("other:mart")[2]
    assert "max_step=4.0" in listed.partition("\nrobust-logit")[2]


def fit_and_predict(run, training, new, words="", status=0, target="label"):
    """Train on four copies of some rows of (x, label), and predict a new file."""
    header, rows = training.split("\n", 1)
    Path("data.csv").write_text(f"{header}\n{rows * 4}")
    Path("new.csv").write_text(new)
    run(f"train data.csv --target {target} --output model --min-samples-leaf 1 --n-estimators 20 {words}")
    captured = run("predict model new.csv", status)
    return captured.err if status else [label for [label] in table(captured)[1:]]


DAY_FIRST = "x,label\n20/01/2024,early\n20/02/2024,early\n20/11/2024,late\n"
COMMAS = "x;label\n0,5;low\n2,5;low\n1.500;high\n"


@pytest.mark.parametrize(
    ("training", "words", "new", "label"),
    [
        ("x,label\n1,low\n9,high\n-999,gap\n", "--null -999", "x,z\n-999,0\n", "gap"),
        (DAY_FIRST, "", "x\n01/12/2024\n", "late"),
        (DAY_FIRST, "", "x\n2024-01-12\n", "early"),
        (DAY_FIRST, "", "x\n01/13/2024\n", "early"),  # the file's own cells come first
        ("x,label\n01/20/2024,early\n11/20/2024,late\n", "", "x\n01/12/2024\n", "early"),
        ("x,label\n2024-20-01,early\n2024-20-11,late\n", "--date-format %Y-%d-%m", "x\n2024-01-12\n", "late"),
        ("x,label\n240120,early\n241120,late\n", "--date-format %y%m%d", "x\n241201\n", "late"),
        (COMMAS, "", "x;z\n1.234;0\n", "high"),
        (COMMAS, "", "x;z\n1,234;0\n", "low"),
        (COMMAS, "", "x,z\n1.25,0\n", "low"),
        (COMMAS.replace(";", "\t"), "", "x\tz\n1.234\t0\n", "high"),
    ],
)
def test_one_row_is_read_in_the_training_files_notation(run, training, words, new, label):
    assert fit_and_predict(run, training, new, words) == [label]


@pytest.mark.parametrize(
    ("training", "new", "option"),
    [
        (COMMAS, "x,z\n1.234,0\n", "--decimal"),
        ("x,z,label\n20/01/2024,20/01/2024,a\n,,b\n", "x,z\n01/02/2024,01/31/2024\n", "--date-format"),
    ],
)
def test_the_notation_is_not_assumed_for_a_file_saved_another_way(run, training, new, option):
    assert option in fit_and_predict(run, training, new, status=1)


def test_an_eval_file_is_read_in_the_training_files_notation(run):
    Path("eval.csv").write_text("x,label\n01/12/2024,late\n12/01/2024,early\n")
    fit_and_predict(run, DAY_FIRST, "x\n2024-01-01\n", "--eval-file eval.csv")
    assert boostcore.load("model").history["eval_error"][-1] == 0


@pytest.mark.parametrize(("mark", "target"), [(",", "label"), (";", "2"), ("\t", "label")])
def test_rows_may_end_in_a_separator_that_the_header_lacks(run, mark, target):
    training, new = (text.replace(",", mark) for text in ("x,label\n1,a,\n2,b,\n", "z,x\n0,2,\n0,1,\n"))
    assert fit_and_predict(run, training, new, target=target) == ["b", "a"]
    assert boostcore.load("model").schema.names == ("x",)


@pytest.mark.parametrize("words", ["", "--probabilities"])
def test_scores_decide_where_probabilities_tie(run, words):
    run(TRAIN + " --loss gentle-adaboost --n-estimators 1")
    model = boostcore.load("model")
    model.start = np.array([100.0, 200.0, 300.0])
    model.save("model")
    assert np.ptp(model.predict_proba([[0, 0]])) == 0
    assert {row[0] for row in table(run(f"predict model data.csv {words}"))[1:]} == {"c"}


def test_a_row_index_is_no_feature_unless_asked_for(run):
    Path("data.csv").write_text(",x,label\n" + "".join(f"{row},{row % 7},{row // 30}\n" for row in range(60)))
    assert "left out" in run(TRAIN).err
    assert boostcore.load("model").schema.names == ("x",)
    run(TRAIN + " --number 1")
    assert boostcore.load("model").schema.names == ("column1", "x")


def test_continuing_without_an_eval_file_reports_no_eval_loss(run):
    assert "eval loss" in run(TRAIN + " --eval-file data.csv --n-estimators 2").out
    assert "eval loss" not in run(TRAIN + " --init-model model --n-estimators 2").out


def test_several_eval_files_and_metrics_are_in_the_summary(run):
    write(["b", "a", "c"], "other.csv")
    options = "--eval-file data.csv --eval_file other.csv --eval-metric auc --eval-metric log_loss"
    lines = dict(line.rsplit(None, 1) for line in run(f"{TRAIN} {options} --tuning off").out.splitlines())
    assert (lines["valid 0 auc"], lines["valid 1 error"]) == ("1", "0.666667")
    assert float(lines["valid 1 log loss"]) > 1
    assert "eval auc" in run(TRAIN + " --init-model model --eval-file other.csv").out
    assert "auc" not in run(TRAIN + " --init-model model --eval-file other.csv --eval-metric none").out
    assert "Did you mean 'auc'" in run(TRAIN + " --eval-metric acu", status=1).err
