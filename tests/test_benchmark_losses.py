"""The benchmarks of the losses for values and of the constraints, on a few generated rows."""

import sys
from pathlib import Path

import pytest

for library in ("lightgbm", "xgboost", "cpuinfo"):
    pytest.importorskip(library, reason="needs the bench extra")
sys.path.append(str(Path(__file__).parents[1]))

from benchmarks import constraints, objectives  # noqa: E402
from benchmarks.speed import timing  # noqa: E402


@pytest.fixture
def run(monkeypatch, capsys):
    monkeypatch.setattr(timing, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(timing, "QUICK_SECONDS", 0)
    monkeypatch.setitem(objectives.SETTINGS, "n_jobs", 1)

    def rows_of(module):
        monkeypatch.setattr(module, "describe_machine", lambda *_: "")
        module.main(["--rows", "1500", "--rounds", "20", "--repeats", "1"])
        lines = capsys.readouterr().out.splitlines()
        return [line[2:-2].split(" | ") for line in lines if line.startswith("| ")][1:]

    return rows_of


def test_each_loss_is_matched_with_the_same_objective(run):
    rows = run(objectives)
    assert len(rows) == 8
    for loss, _, ours, *peers, _, _ in rows:
        assert all(0.7 < float(ours) / float(peer) < 1.1 for peer in peers if peer), loss


def test_lightgbm_gets_the_same_constraints(run):
    [[_, free, _, basic, advanced, _, in_sets]] = run(constraints)
    assert all(0.95 < float(ratio) < 1.05 for ratio in (free, basic, advanced, in_sets))
