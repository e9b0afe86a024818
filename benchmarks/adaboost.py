"""Reproduce the reference figures for AdaBoost and SAMME on patches, and for GentleBoost.C on satimage."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from sklearn.ensemble import AdaBoostClassifier

import boostcore
from benchmarks.command import print_table
from benchmarks.datasets import Split, load_each
from benchmarks.published import most_errors_allowed
from boostcore.diagnostics import chosen_features, margins, row_weights

Check = tuple[str, object, object]  # what, our result, the reference


def staged_errors(model: boostcore.Model, X: np.ndarray, y: np.ndarray) -> list[int]:
    return [int((predictions != y).sum()) for predictions in model.staged_predict(X)]


def adaboost_on_patches(split: Split) -> Iterator[Check]:
    model = boostcore.train(split.X, split.y, "adaboost", n_estimators=400)
    yield "`adaboost`: first features", chosen_features(model)[:8], [268, 200, 317, 40, 380, 144, 206, 157]
    errors, rounds = staged_errors(model, split.X_test, split.y_test), [1, 5, 50, 100, 200, 400]
    yield f"test errors after rounds {rounds}", [errors[n - 1] for n in rounds], [952, 530, 132, 92, 81, 71]
    yield "first round with no training error", staged_errors(model, split.X, split.y).index(0) + 1, 75
    mean_loss = np.exp(-(2 * split.y - 1) * model.decision_function(split.X)).mean()
    product = model.history["normaliser"].prod()
    yield "product of the normalisers; mean loss", f"{product:.2e}; {mean_loss:.2e}", "5.84e-05; 5.84e-05"
    found = margins(model, split.X, split.y)
    yield "least and median margin", f"{found.min():.3f}, {np.median(found):.3f}", "0.071, 0.187"


def samme_against_scikit_learn(split: Split) -> Iterator[Check]:
    ours = boostcore.train(split.X, split.y, "samme", n_estimators=200)
    theirs = AdaBoostClassifier(n_estimators=200, random_state=0).fit(split.X, split.y)
    is_same = ours.forest.splits["feature"] == [tree.tree_.feature[0] for tree in theirs.estimators_]
    yield "`samme`: rounds with scikit-learn's feature", is_same.sum(), 200
    difference = np.abs(ours.history["vote"] / theirs.estimator_weights_ - 1).max()
    yield "largest relative difference from its votes", f"{difference:.1e}", 0
    errors = [(model.predict(split.X_test) != split.y_test).sum() for model in (ours, theirs)]
    yield "test errors after round 200, against scikit-learn's", errors[0], errors[1]


def flipped_labels(split: Split, folder: Path) -> Iterator[Check]:
    with np.load(folder / "patches.npz") as archive:
        is_flipped = archive["flip"]
    y, rounds = split.y ^ is_flipped, [10, 50, 200, 400]
    models = [boostcore.train(split.X, y, "adaboost", n_estimators=n) for n in rounds]
    shares = [round(float(row_weights(model, split.X, y)[is_flipped].sum()), 3) for model in models]
    what = f"`adaboost`, {is_flipped.mean():.1%} of labels flipped: their weight after rounds {rounds}"
    yield what, shares, [0.287, 0.37, 0.396, 0.395]
    models = [models[-1], boostcore.train(split.X, y, "adaboost", n_estimators=400, learning_rate=0.1)]
    errors = [int((model.predict(split.X_test) != split.y_test).sum()) for model in models]
    yield "test errors after round 400, at rates 1 and 0.1", errors, [260, 186]


def gentleboost_c_on_satimage(split: Split) -> Iterator[Check]:
    published = 175  # 8.75% of the test rows
    for max_step in (4, 2, None):
        settings = {"loss_params": {"max_step": max_step}, "l2_regularization": 0}
        model = boostcore.train(split.X, split.y, "gentleboost-c", n_estimators=100, **settings)
        errors = (model.predict(split.X_test) != split.y_test).sum()
        reference = f"{published}; holds up to {most_errors_allowed(published)}"
        yield f"`gentleboost-c`, `max_step={max_step}`: test errors", errors, reference


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER", required=True, help="see README.md")
    folder = parser.parse_args(arguments).data
    for name, split in load_each(["patches", "satimage"], folder):
        if name == "patches":
            checks = [
                *adaboost_on_patches(split),
                *samme_against_scikit_learn(split),
                *flipped_labels(split, folder),
            ]
        else:
            checks = list(gentleboost_c_on_satimage(split))
        print_table([name, "boostcore", "Reference"], checks)


if __name__ == "__main__":
    main()
