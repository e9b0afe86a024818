"""Trained models are pinned by digest, so that a change to any bit of them is a decision and not an accident.

After a change that is meant to alter models, `python tests/test_digests.py` pins them again.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from conftest import suited

import boostcore
from boostcore.plugin._registry import BUILT_IN, registered_losses

PINNED = Path(__file__).parent / "fixtures" / "digests.json"
SAMPLING = {"subsample": 0.7, "max_features": 0.6, "splitter": "random", "validation_fraction": 0.2}
CATEGORIES = {"categorical_features": [4, 5]}
CASES = {
    "two classes": (2, {"l2_regularization": 0}),
    "numbers": (9, {"l2_regularization": 0}),
    "bins": (3, {"l2_regularization": 2, "max_bins": 31}),
    "categories": (3, CATEGORIES),
    "sampling": (3, CATEGORIES | SAMPLING | {"class_weight": "balanced"}),
}


def whole_numbers(n_rows, stream, below):
    """From a hash, since NumPy does not promise that its generators stay the same."""
    words = np.frombuffer(hashlib.shake_128(bytes([stream])).digest(4 * n_rows), "<u4")
    return (words % below).astype(float)


def table(n_classes, n_rows=9001):
    """Gaps, zeros, repeated values, common and rare levels, and weights; in more than one chunk of rows."""
    a, b, c, d, few, many, noise, gap, weight = (
        whole_numbers(n_rows, stream, below)
        for stream, below in enumerate([10**6, 10**6, 40, 30, 6, 700, 3, 10, 7])
    )
    y = (a // 200_000 + (b > 600_000) * (few % 3) + many % 2 + c // 20 + (noise == 0)) % n_classes
    X = np.column_stack([a / 7, b / 3 - 10**5, c, d * (d > 26), few, many])
    X[gap == 0, 1] = X[gap == 1, 4] = np.nan
    return X, y.astype(int), (weight + 1) / 3


def digest(loss, case):
    n_classes, keywords = CASES[case]
    X, y, weights = table(n_classes)
    if boostcore.get_loss(loss).task != "classification":
        keywords = keywords | {"class_weight": None}
    model = boostcore.train(
        X, suited(loss, y), loss, sample_weight=weights, n_estimators=12, max_leaf_nodes=7, **keywords
    )
    predictions = model.predict(X) if model.classes_ is None else model.predict_proba(X)
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        return hashlib.sha256(Path(folder, "model").read_bytes() + predictions.tobytes()).hexdigest()[:16]


def built_in_losses():
    return [name for name, origin in registered_losses().items() if origin.distribution == BUILT_IN]


@pytest.mark.parametrize("loss", built_in_losses())
def test_models_have_their_pinned_bytes(loss):
    assert {case: digest(loss, case) for case in CASES} == json.loads(PINNED.read_text())[loss]


def test_the_c_library_changes_no_byte():
    """Without fused multiply-add, glibc's exp and log round differently."""
    environment = os.environ | {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA"}
    command = [sys.executable, "-c", "import test_digests; print(test_digests.digest_of_votes())"]
    printed = subprocess.check_output(command, cwd=Path(__file__).parent, env=environment, text=True)
    assert printed.strip() == digest_of_votes()


def digest_of_votes():
    X, y = boostcore.datasets.load_letter()
    models = (boostcore.train(X[:3000], y[:3000], loss, n_estimators=150) for loss in ("adaboost", "samme-r"))
    return hashlib.sha256(b"".join(model.forest.values.tobytes() for model in models)).hexdigest()


if __name__ == "__main__":
    digests = {loss: {case: digest(loss, case) for case in CASES} for loss in built_in_losses()}
    PINNED.write_text(json.dumps(digests, indent=1) + "\n")
