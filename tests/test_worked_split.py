"""The worked split of docs/architecture.md has the blocks, gains, bounds and leaves that the core finds."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import oracle
import pytest

import boostcore

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")

# The bound is inlined into the kernels, so only compiled code can call it.
PROBE = """
from libc.string cimport memset
from boostcore._core.kernels.criteria cimport Node, bound_between, describe
from boostcore._core.kernels.growth cimport SQUARES, Batch, Leaf, Tree

def bound(double[::1] totals, double[::1] start, double[::1] end, double l2):
    cdef Batch batch
    cdef Tree tree
    memset(&batch, 0, sizeof(Batch))
    memset(&tree, 0, sizeof(Tree))
    batch.criterion, batch.width = SQUARES, 4
    cdef Leaf root
    root.lowest, root.highest, tree.leaves = -float("inf"), float("inf"), &root
    root.steepest = float("inf")
    tree.batch, tree.totals, tree.l2 = &batch, &totals[0], l2
    cdef Node node = describe(&tree, 0)
    return bound_between(&node, &start[0], &end[0])
"""


def table_row(title):
    [cells] = re.findall(rf"^\| {re.escape(title)} \|(.*)$", PAGE, re.MULTILINE)
    return np.array(re.findall(r"-?[\d.]+", cells.replace("\N{MINUS SIGN}", "-")), float)


@pytest.fixture
def gradient():
    return table_row("Each row's g")


def stump(gradient, **settings):
    """The constant columns make the table wide enough to get blocks of four rows."""
    X = np.column_stack([np.arange(1.0, 17), np.ones((16, 39))])
    settings |= {"max_leaf_nodes": 2, "min_samples_leaf": 1, "l2_regularization": 1, "learning_rate": 1}
    model = boostcore.train(X, -gradient, "squared-error", n_estimators=1, **settings)
    return model.forest.splits[0], model.predict(X)


def test_the_blocks_and_their_edges(gradient):
    # Random thresholds are drawn from the edges of the blocks.
    splits = [stump(gradient, splitter="random", random_state=seed)[0] for seed in range(20)]
    gains = {split["threshold"]: split["gain"] for split in splits}
    assert sorted(gains) == [4.5, 8.5, 12.5]
    assert [gains[edge] for edge in sorted(gains)] == pytest.approx(
        table_row("Gain at its right edge"), abs=0.05
    )
    blocks = gradient.reshape(4, 4)
    assert table_row("Sum of g").tolist() == blocks.sum(axis=1).tolist()
    assert table_row(r"Sum of \|g\|").tolist() == np.abs(blocks).sum(axis=1).tolist()


def test_the_split_and_its_leaves(gradient):
    split, predictions = stump(gradient)
    assert (split["threshold"], split["gain"]) == (10.5, pytest.approx(52.6, abs=0.05))
    assert predictions == pytest.approx([-15 / 11] * 10 + [15 / 7] * 6)


def test_the_gains_inside_the_blocks(gradient):
    goes_right = np.arange(16) > np.arange(16)[:, None]
    gains = oracle.gains(goes_right, np.column_stack([gradient, np.ones(16)]), oracle.squares(l2=1))
    best_inside = gains.reshape(4, 4)[:, :3].max(axis=1)
    assert best_inside == pytest.approx(table_row("Best gain inside it"), abs=0.05)
    assert (best_inside < table_row("Bound on the gains inside it")).all()


def test_the_bounds(gradient, tmp_path, monkeypatch):
    pytest.importorskip("Cython")
    pytest.importorskip("setuptools")
    core = ROOT / "boostcore/_core"
    (tmp_path / "bound_probe.pyx").write_text(PROBE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CFLAGS", f"-O0 -w -I{core} -I{core / 'kernels'}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    build = [sys.executable, "-m", "Cython.Build.Cythonize", "-i", "-X", "cdivision=True", "bound_probe.pyx"]
    subprocess.run(build, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    bound = importlib.import_module("bound_probe").bound

    cells = np.column_stack([gradient, np.ones(16), np.abs(gradient), np.ones(16)])
    edges = np.vstack([np.zeros(4), cells.cumsum(axis=0)[3::4]])
    bounds = [bound(edges[-1], edges[block], edges[block + 1], 1) for block in range(4)]
    assert bounds == pytest.approx(table_row("Bound on the gains inside it"), abs=0.05)
