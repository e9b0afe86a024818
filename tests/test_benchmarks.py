"""The benchmark commands, on Letter and generated data cut down to a few hundred rows."""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

for library in ("lightgbm", "xgboost", "cpuinfo"):
    pytest.importorskip(library, reason="needs the bench extra")
# benchmarks/ is not installed. Last on the path, the root cannot hide an installed boostcore.
sys.path.append(str(Path(__file__).parents[1]))

from benchmarks import accuracy, datasets, generated, paper, poker, published, thorough  # noqa: E402
from benchmarks.speed import __main__ as speed  # noqa: E402
from benchmarks.speed import bench, prediction, probe, reach, rows, timing  # noqa: E402
from benchmarks.speed.contenders import LIGHTGBMS, SETTINGS, fit_ours, fit_peer  # noqa: E402


@pytest.fixture
def small(monkeypatch, tmp_path):
    """Every split is a small one with three classes, and nothing waits or repeats."""
    X, y = generated.continuous(400, 4, 3)
    split = datasets.Split(X[:300], y[:300], X[300:], y[300:])
    monkeypatch.setattr(datasets, "SPLITS", dict.fromkeys(datasets.SPLITS, lambda folder: split))
    monkeypatch.setattr(timing, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(timing, "QUICK_SECONDS", 0)
    # On a busy machine, two OpenMP threads take seconds over what one does at once.
    monkeypatch.setitem(SETTINGS, "n_jobs", 1)
    monkeypatch.setattr(prediction, "COMPILED", tmp_path)
    monkeypatch.setattr(prediction, "SINGLE_ROWS", 2)
    monkeypatch.setattr(speed, "describe_machine", lambda: "")
    return split


def table_lines(capsys):
    lines = capsys.readouterr().out.splitlines()
    return [line[2:-2].split(" | ") for line in lines if line.startswith("| ")]


def table_rows(capsys):
    return table_lines(capsys)[1:]


def test_selection_rows_are_training_rows_of_both_letter_splits():
    two, four = datasets.load("letter2k"), datasets.load("letter4k")
    assert (two.X.shape, two.X_test.shape, two.n_classes) == ((2000, 16), (18_000, 16), 26)
    np.testing.assert_array_equal(two.X, four.X[2000:])
    np.testing.assert_array_equal(two.X_test[16_000:], four.X[:2000])
    assert "letter4k" not in accuracy.SELECTION_SETS


def test_a_set_without_its_file_is_skipped(tmp_path, capsys):
    assert [name for name, _ in datasets.load_each(["mnist10k", "rows500"], tmp_path)] == ["rows500"]
    assert "mnist10k: skipped, it needs mnist.npz" in capsys.readouterr().out


def test_poker_classes():
    mixed, same = [1, 2, 3, 4, 1], [1] * 5
    hands = [
        (mixed, [2, 4, 6, 8, 10]),
        (mixed, [2, 2, 6, 8, 10]),
        (mixed, [2, 2, 6, 6, 10]),
        (mixed, [2, 2, 2, 8, 10]),
        (mixed, [13, 1, 12, 11, 10]),
        (same, [2, 4, 6, 8, 10]),
        (mixed, [2, 2, 2, 8, 8]),
        (mixed, [2, 2, 2, 2, 10]),
        (same, [5, 4, 3, 2, 1]),
        (same, [1, 10, 11, 12, 13]),
    ]
    cards = np.array(hands, np.uint8).transpose(0, 2, 1).reshape(10, 10)
    assert poker.classify(cards).tolist() == list(range(10))


@pytest.mark.parametrize("make", [generated.sparse, generated.heavy_tails, generated.categories])
def test_generated_targets_can_be_learned(make):
    X, y = make(3000)
    split = datasets.Split(X[:2000], y[:2000], X[2000:], y[2000:])
    errors_of_a_constant = 1000 - np.bincount(split.y_test).max()
    assert rows.count_errors(fit_ours(split, 20), split) < 0.9 * errors_of_a_constant


def test_tolerance_is_the_larger_of_six_percent_and_three_roots():
    assert [published.most_errors_allowed(count) for count in (100, 10_000)] == [130, 10_600]


def test_paper_marks_an_unfinished_run_as_a_miss(capsys):
    paper.main(["--only", "letter2k,abc-logit", "--rounds", "2"])
    [(name, cell, aoso)] = table_rows(capsys)
    assert (name, aoso) == ("letter2k", "1862")
    assert "(2034), **misses**" in cell


def test_race_alternates_and_drops_a_contender_that_spent_its_budget(small):
    order = []
    calls = {name: lambda name=name: order.append(name) or timing.Seconds(len(order)) for name in "abc"}
    timings = timing.race(calls, 3, {"c": 0})
    assert "".join(order) == "abcabab"
    assert timings["a"].seconds == 4


def test_projection_counts_set_up_once(small, monkeypatch):
    costs = []
    monkeypatch.setattr(time, "perf_counter", lambda: sum(costs))
    assert timing.project(lambda rounds: costs.append(5 + 2 * rounds), 10, 100) == 205


def test_a_table_has_the_columns_that_its_rows_fill(capsys):
    quick, slow = timing.Timing("quick", [1.0, 0.5, 2.0]), timing.Timing("slow", [4.0])
    rows.print_rows(iter([*rows.relative_times("set", slow, quick), rows.speedup(quick, slow)]))
    assert table_lines(capsys) == [
        ["Data", "Measured", "Time", "Runs", "Speedup", "Relative time"],
        ["set", "slow", "4 s", "1", "", ""],
        ["", "quick", "1 s", "3", "", "0.25"],
        ["", "quick", "1 s", "3", "4.00", ""],
    ]
    rows.print_rows(iter([]))
    assert table_lines(capsys) == []


def test_error_curves_agree_with_plain_fits(small):
    theirs = reach.lightgbm_errors(LIGHTGBMS[0], small, 4)
    assert theirs[-1] == rows.count_errors(fit_peer(LIGHTGBMS[0], small, 4), small)
    assert reach.our_errors(small, 4, 0, {})[-1] == rows.count_errors(fit_ours(small, 4), small)
    assert len(reach.our_errors(small, 4, len(small.y_test), {})) == 1


@pytest.mark.skipif(not probe.STATUS.exists(), reason="needs Linux")
def test_peak_memory_includes_the_scores():
    X, y = generated.clusters(20_000, 2, 50)
    [measured] = probe.measure(datasets.Split(X, y, X[:9], y[:9]), [partial(fit_ours, rounds=1, loss="mart")])
    assert measured.peak > 8 * 20_000 * 50


@pytest.mark.parametrize("section", sorted(speed.SECTIONS.keys() - {"memory", "scaling", "rows", "tables"}))
def test_each_speed_section_prints_its_rows(section, small, capsys):
    sets = "letter15k,continuous100k,binary1m,rows500"
    quick = ["--rounds", "2", "--repeats", "1", "--rows", "40" if section == "tenfold" else "300"]
    speed.main(["--only", section, "--sets", sets, "--peers", "lightgbm,xgboost", *quick])
    header, *printed = table_lines(capsys)
    times = [row[header.index("Time")] for row in printed if row[header.index("Time")]]
    assert times
    assert all(np.isfinite(float(time.split()[0])) for time in times)


def test_every_peer_takes_a_real_table_with_categories(small, tmp_path, capsys):
    X, _ = generated.categories(2000)
    (tmp_path / "tables").mkdir()
    pd.DataFrame({"x": X.number0, "kind": X.levels5, "target": X.number0 + X.levels5.cat.codes}).to_parquet(
        tmp_path / "tables" / "sums.parquet"
    )
    speed.main(["--data", str(tmp_path), "--only", "tables", "--rounds", "2", "--repeats", "1"])
    printed = capsys.readouterr().out
    assert printed.count("sums (1,333 x 2), L2") == 2
    assert "RMSE" in printed
    assert "refuses" not in printed


def test_the_fastest_peer_is_shown_beside_the_fastest_with_matched_trees():
    seconds = {"CatBoost": 1.0, "oneDAL": 1.1, "scikit-learn": 4.0, LIGHTGBMS[0]: 3.0}
    screened = {peer: timing.Timing(peer, [time]) for peer, time in seconds.items()}
    assert bench.finalists(screened) == ["CatBoost", "oneDAL", LIGHTGBMS[0]]
    assert [peer.name for peer in bench.shown(list(screened.values()))] == ["CatBoost", LIGHTGBMS[0]]


def test_a_result_is_printed_before_the_next_is_measured(capsys):
    def results():
        yield rows.against(timing.Timing("work", [1.0]), timing.Timing("peer", [1.5, 1.5]), target=2)
        assert "| work | 1 s (1) |  | peer | 1.5 s (2) |  | 1.50 | 2, **missed** |" in capsys.readouterr().out

    rows.print_rows(results())


def test_thorough_reports(small, capsys):
    thorough.main(["--sets", "letter2k", "--rounds", "2"])
    assert [(row[0], row[2]) for row in table_rows(capsys)] == [("letter2k", "1862")]


def test_accuracy_reports(small, monkeypatch, capsys):
    quick = ["--rounds", "2", "--repeats", "1"]
    accuracy.main(["--sets", "letter2k", *quick])
    assert [row[0] for row in table_rows(capsys)] == ["letter2k"]

    without_test_rows = small._replace(X_test=None, y_test=None)
    monkeypatch.setitem(datasets.SPLITS, "letter2k", lambda folder: without_test_rows)
    accuracy.main(["--select", "--sets", "letter2k", *quick])
    assert len(table_rows(capsys)) == len(accuracy.CANDIDATES)
