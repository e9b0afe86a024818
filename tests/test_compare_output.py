import csv
import io
import json
import re
import sys

import numpy as np
import pytest
from boostcore_losses.mart import Mart
from matplotlib.figure import Figure

from boostcore import compare, plots
from boostcore._cli.main import main

X = np.random.default_rng(0).normal(size=(200, 3))
NAMES = ["<script>", "=1+1", r"$\x$", "[bold]"]
Y = np.array(NAMES)[np.digitize(X[:, 0] + X[:, 1], [-1, 0, 1])]


class Breaks(Mart):
    def round(self, fit):
        raise ValueError("<script>\x1b[2J")


@pytest.fixture(scope="module")
def comparison():
    losses = dict(zip([*NAMES, "broken"], ["mart", "samme", "abc-logit", "adaboost", Breaks], strict=True))
    return compare(X, Y, losses, n_estimators=5, curves=True, title="<script>")


def test_the_terminal_table_fits_and_keeps_names(comparison):
    text = repr(comparison)
    assert max(map(len, text.splitlines())) <= 80
    assert all(f"\n{name} " in text for name in NAMES)
    assert "\x1b" not in text


def test_csv_holds_no_formula(comparison):
    rows = {row["loss"]: row for row in csv.DictReader(io.StringIO(comparison.to_csv()))}
    assert float(rows["'=1+1"]["log_loss"]) == comparison["=1+1"].log_loss
    assert rows["broken"]["errors"] == ""


def test_json_is_strict(comparison):
    document = json.loads(comparison.to_json(), parse_constant=pytest.fail)
    [setting] = document["settings"]
    best, *_, worst = setting["losses"]
    assert setting["p_values"]["paired"][-1][0] == comparison.p_value(worst, best)
    assert document["results"][-1]["errors"] is None


def test_the_report_is_one_inert_file(comparison):
    page = comparison.to_html()
    assert re.findall(r'(?:src|href)="([^,"]*)', page) == ["data:image/svg+xml;base64"] * 7
    for html in (page, comparison._repr_html_()):
        assert "<script" not in html
        assert "&lt;script&gt;" in html


@pytest.mark.parametrize("plot", [plots.error_by_round, plots.loss_by_round, plots.error_by_time])
def test_plots_name_every_line(comparison, plot):
    ax = plot(comparison, Figure().subplots())
    assert {text.get_text() for text in ax.texts} - {"(baseline)"} == set(NAMES)
    assert len({line.get_color() for line in ax.lines}) == len(ax.texts)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{a},{b},{'007' if c > 0 else 'x'},{'01' if a > 0 else 'no'}\n" for a, b, c in X]
    (tmp_path / "a.csv").write_text("".join(["a,b,code,y\n", *rows]))
    # Read alone, both text columns of this file would look like numbers.
    (tmp_path / "b.csv").write_text("code,b,a,y\n007,0,2,01\n007,0,3,01\n")
    return tmp_path


def run(words):
    return main(["compare", *words.split(), "--n-estimators", "3"])


def test_the_command_reads_a_test_file_and_writes_a_grid(folder, capsys):
    assert run("a.csv --target y --test b.csv --losses mart,samme --max-leaf-nodes 2 4 --json o --csv t") == 0
    assert [row["errors"] for row in json.loads((folder / "o").read_text())["results"]] == [0] * 4
    assert len((folder / "t").read_text().splitlines()) == 5
    assert "200 training and 2 test rows" in capsys.readouterr().out


def test_the_command_reports_a_regression(folder):
    assert run("a.csv --target a --folds 2 --html r.html") == 0
    assert "RMSE" in (folder / "r.html").read_text()


def test_the_command_defaults_to_letter(capsys):
    assert run("--losses samme") == 0
    assert "26 classes, 15,000 training and 5,000 test rows" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--csv a.csv", "would be overwritten"),
        ("--csv o --json o", "would be overwritten"),
        ("--json absent/o", "cannot write --json"),
        ("--csv .", "cannot write --csv"),
        ("--html r.html", "need matplotlib"),
        ("--max-leaf-nodes many", "must be an integer"),
    ],
)
def test_the_command_refuses_before_training(folder, monkeypatch, capsys, words, message):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.setattr("boostcore._cli.compare.compare", lambda **keywords: pytest.fail("it trained"))
    assert run("a.csv --target y " + words) == 1
    assert message in capsys.readouterr().err
