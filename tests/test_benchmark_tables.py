"""The `tables` benchmark, on tiny generated tables."""

import math
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import boostcore

for library in ("lightgbm", "xgboost", "catboost", "cpuinfo"):
    pytest.importorskip(library, reason="needs the bench extra")
# benchmarks/ is not installed. Last on the path, the root cannot hide an installed boostcore.
sys.path.append(str(Path(__file__).parents[1]))

from benchmarks import datasets, generated  # noqa: E402
from benchmarks.tables import __main__ as command  # noqa: E402
from benchmarks.tables import measuring, protocol  # noqa: E402
from benchmarks.tables.report import print_report  # noqa: E402
from benchmarks.tables.results import Result, open_results  # noqa: E402

TABLES = {"many": "multi-class", "two": "binary", "values": "regression"}


def write_table(folder, name, n_rows):
    """The colour, which has gaps, settles the target."""
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=n_rows)
    targets = {"many": np.array(list("xyz"))[codes], "two": codes == 2, "values": codes + 0.5}
    columns = {"size [cm]": rng.normal(size=n_rows), "colour": np.array(["red", "blue", None])[codes]}
    pd.DataFrame(columns | {"target": targets[name]}).to_parquet(folder / "tables" / f"{name}.parquet")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "tables").mkdir()
    for name in TABLES:
        write_table(tmp_path, name, 150)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(command, "describe_machine", lambda peers: "")
    return tmp_path


def run(*options, tables="two", libraries="lightgbm"):
    choice = ["--tables", tables, "--libraries", libraries]
    return command.main(["--data", str(Path.cwd()), "--results", "results.csv", *choice, *options])


def saved():
    return open_results(Path("results.csv"))


def sections(capsys):
    """The rows under each heading, by their first cell."""
    found = {}
    for line in capsys.readouterr().out.splitlines():
        if line.startswith("#"):
            rows = found[line.lstrip("# ").split(":")[0]] = {}
        elif line.startswith("| "):
            first, *cells = line[2:-2].split(" | ")
            rows[first] = cells
    return found


def test_small_tables_use_three_folds_and_large_ones_the_first(folder):
    assert sum(len(fold.y_test) for fold in protocol.load_folds("many", folder)) == 150
    write_table(folder, "values", 3000)
    [fold] = protocol.load_folds("values", folder)
    assert (list(fold.X_test.index), len(fold.X)) == (list(range(1000)), 2000)


def test_scores():
    assert protocol.score(np.array([1.0, 2.0]), np.array([4.0, 5.0])) == (3, None)
    loss, error_rate = protocol.score(np.array([0, 1]), np.array([[0.8, 0.2], [1, 0]], np.float32))
    assert (loss, error_rate) == (pytest.approx(-math.log(0.8e-15) / 2), 0.5)


@pytest.mark.parametrize("library", ["boostcore", "lightgbm", "xgboost", "catboost"])
def test_each_library_learns_categories_with_gaps(library, folder):
    assert run(tables=",".join(TABLES), libraries=library) == 0
    assert {result.table: result.task for result in saved().values()} == TABLES
    assert all(result.loss < 0.3 and not result.error_rate for result in saved().values())
    assert sorted(path.name for path in folder.iterdir()) == ["results.csv", "tables"]


def test_our_row_is_the_default_call_and_its_time_is_that_of_one_fit(folder, monkeypatch):
    errors = [
        boostcore.train(fold.X, fold.y, loss="squared-error").predict(fold.X_test) - fold.y_test
        for fold in protocol.load_folds("values", folder)
    ]
    monkeypatch.setattr(measuring, "time", Mock(process_time=Mock(side_effect=[0, 1, 10, 12, 20, 26])))
    result = measuring.measure("values", "boostcore", folder)
    assert result.loss == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert result.cpu_seconds == 3


def test_the_thorough_row_differs_in_its_tuning_alone(monkeypatch):
    monkeypatch.setattr(boostcore, "train", lambda X, y, **keywords: keywords)
    default, thorough = (measuring.fit(library, None, np.zeros(1)) for library in ("boostcore", "thorough"))
    assert thorough == default | {"tuning": "thorough"}


def test_rows_are_reused_unless_named_again(folder, capsys):
    rows = [",".join(Result._fields), "two,binary,catboost,2,0.5,4", "two,binary,lightgbm,7,0.5,1"]
    Path("results.csv").write_text("\n".join(rows) + "\n")
    run(libraries="lightgbm,xgboost")
    assert sections(capsys)["Loss"]["two"][:3] == ["binary", "2.000", "3.500"]
    before = saved()
    run("--again", "lightgbm", libraries="lightgbm,xgboost")
    assert [key for key, result in saved().items() if result != before[key]] == [("two", "lightgbm")]


def test_workers_give_the_same_losses(folder):
    losses = []
    for workers in "12":
        run("--workers", workers, "--again", "lightgbm", tables="many,values")
        losses.append({key: result.loss for key, result in saved().items()})
    assert losses[0] == losses[1]
    assert len(Path("results.csv").read_text().splitlines()) == 5


def test_long_fits_come_first(folder):
    jobs = command.plan(list(TABLES), ["lightgbm", "catboost"], {}, folder)
    assert (jobs[0], jobs[-1][1]) == (("many", "catboost"), "lightgbm")


def test_what_is_absent_or_fails_does_not_stop_the_rest(folder, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "chimeraboost", None)
    pd.DataFrame({"x": range(9), "target": [np.nan] * 9}).to_parquet(folder / "tables" / "bad.parquet")
    assert run(tables="bad,two,poker25k", libraries="boostcore,chimeraboost") == 1
    assert list(saved()) == [("two", "boostcore")]
    printed = capsys.readouterr().out
    for line in ("ChimeraBoost: skipped", "poker25k: skipped, it needs poker.npz", "bad: boostcore failed"):
        assert line in printed


def test_large_sets_have_a_table_of_their_own(folder, monkeypatch, capsys):
    X, y = generated.continuous(400, 4, 3)
    split = datasets.Split(X[:300], y[:300], X[300:], y[300:])
    monkeypatch.setitem(datasets.SPLITS, "letter15k", lambda folder: split)
    monkeypatch.setattr(protocol, "MAX_TEST_ROWS", 40)
    assert len(protocol.load_folds("letter15k", None)[0].y_test) == 40
    run(tables="two,letter15k")
    printed = sections(capsys)
    assert float(printed["Large sets"]["letter15k"][1]) == pytest.approx(
        saved()["letter15k", "lightgbm"].loss, 1e-3
    )
    assert list(printed["Loss"]) == ["Table", "two"]


def test_means_are_geometric_and_held_back_tables_are_shown_apart(capsys):
    rows = [
        Result("pima", "binary", "catboost", 1, 0.1, 10),
        Result("pima", "binary", "boostcore", 0.5, 0.2, 1),
        Result("credit", "binary", "catboost", 2, 0, 10),
        Result("credit", "binary", "boostcore", 16, 0.1, 4),
        Result("wages", "regression", "catboost", 4, None, 5),
        Result("wages", "regression", "boostcore", 1, None, 1),
    ]
    print_report({(row.table, row.library): row for row in rows})
    printed = sections(capsys)
    means = printed["All tables"]
    assert [means[f"Loss, {of}"][0] for of in ("binary", "regression", "all")] == ["2.000", "0.250", "1.000"]
    assert means["Loss, worst table"] == ["8.000 (credit)"]
    assert (means["Error rate, all"], means["CPU time, all"]) == (["2.000"], ["0.200"])
    assert printed["Tables held back while the tuning rules were made"]["Loss, all"] == ["0.500"]
    assert printed["The other tables"]["Loss, all"] == ["1.414"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--tables", "three"], "'three' is not one of many, two"),
        (["--again", "xgboost"], "--libraries leaves out"),
        (["--results", "other.csv"], "its first line must be table,task"),
        (["--results", "nowhere/results.csv"], "cannot keep results"),
    ],
)
def test_bad_options_are_refused_before_any_fit(options, message, folder, capsys):
    Path("other.csv").write_text("a,b\n")
    with pytest.raises(SystemExit):
        run(*options)
    assert message in capsys.readouterr().err
    assert Path("other.csv").read_text() == "a,b\n"
