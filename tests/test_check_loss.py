import itertools
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from plain_loss import Plain, variant, with_derivatives

import boostcore
from boostcore.plugin import BaseClassSearch, Link, RegressionLoss, Statistics, Step, exp, softmax
from boostcore.testing import check_loss


def test_every_registered_loss_passes(every_loss):
    check_loss(every_loss)


class Huber(RegressionLoss):
    max_step = 1.0

    def loss(self, y, scores):
        size = np.abs(scores[0] - y)
        return np.where(size < 1, size**2 / 2, size - 0.5)

    def derivatives(self, y, scores):
        return (scores - y).clip(-1, 1), 1.0 * (np.abs(scores - y) < 1)


class Gamma(RegressionLoss):
    def loss(self, y, scores):
        return y * exp(-scores[0]) + scores[0] - np.log(y)

    def derivatives(self, y, scores):
        return 1 - y * exp(-scores), y * exp(-scores)


class Voting(Plain):
    """A round of its own, and no derivatives."""

    def statistics(self, fit, scores):
        return Statistics(self.loss(fit.y, scores))

    def round(self, fit):
        trees = fit.grow_on_classes(fit.statistics.loss)
        weights = trees.class_weights(fit.n_outputs)
        return Step(trees, weights / np.maximum(weights.sum(axis=2, keepdims=True), 1e-9))


class WeighsTwice(Plain):
    def statistics(self, fit, scores):
        loss, gradient, hessian, _ = super().statistics(fit, scores)
        weights = 1 if fit.sample_weight is None else fit.sample_weight
        return Statistics(loss, gradient * weights, hessian * weights)


class IgnoresWeights(Huber):
    def leaf_values(self, fit, trees):
        leaves, size = trees.leaf_of_row(0), trees.gradient.size
        sums = np.bincount(leaves, fit.y - fit.scores[0], size)
        return (sums / np.bincount(leaves, minlength=size).clip(1))[None]


class Remembers(Plain):
    def start(self, fit):
        self.n_rows = fit.n_rows
        return super().start(fit)


class CountsFits(Plain):
    fits = itertools.count()

    def start(self, fit):
        return np.arange(fit.n_outputs) * next(self.fits) / 10


class CountsRounds(Plain):
    def leaf_values(self, fit, trees):
        fit.n_calls = getattr(fit, "n_calls", 0) + 1
        return super().leaf_values(fit, trees) / fit.n_calls


class OnePass(Plain):
    def statistics(self, fit, scores):
        return Statistics(self.loss(fit.y, scores), *Plain().derivatives(fit.y, scores))


class Rescales(Plain):
    def __init__(self, percent=50):
        self.percent = percent / 100


class Renames(Plain):
    def __init__(self, size=1):
        self.width = size


@dataclass
class Holds(Plain):
    thing: object = None


def set_afterwards():
    loss = Plain()
    loss.max_step = 0.01
    return loss


def guess_layout(self, y, scores):
    return Plain().loss(y, scores.T if len(scores) == len(y) else scores)


def transpose_if_square(g, h, c):
    return g.T if len(g) == len(g.T) else g, h


def naive_softmax(scores):
    return np.exp(scores) / np.exp(scores).sum(axis=0)


@pytest.mark.parametrize(
    "loss",
    [
        Plain,
        Plain(),
        Huber,
        Voting,
        OnePass,
        Holds([1, "a"]),
        variant(probabilities=lambda _, scores: softmax(scores), has_monotone_link=True),
        variant(Huber, calibrates_by="shift"),
        type("Abc", (BaseClassSearch, Plain), {}),
        variant(probabilities=lambda _, scores: softmax(2 * scores)),
        with_derivatives(lambda g, h, c: (g, np.ones_like(h)), surrogates=("hessian",)),
        with_derivatives(lambda g, h, c: (g.clip(-0.5, 0.5), h), surrogates=("gradient",)),
    ],
)
def test_sound_losses_pass(loss):
    check_loss(loss)


class ReadsOldScores(RegressionLoss):
    init = "zero"

    def statistics(self, fit, scores):
        return Statistics((scores[0] - fit.y) ** 2 / 2, scores - fit.y, np.ones_like(fit.scores))


FAULTY = [
    (with_derivatives(lambda g, h, c: (-g, h)), "the gradient of class 1 .* wrong sign"),
    (with_derivatives(lambda g, h, c: (g, -h)), "the hessian of class 1 .* wrong sign"),
    (with_derivatives(lambda g, h, c: (g, 2 * h)), "off by a factor of 2"),
    (with_derivatives(lambda g, h, c: (1.001 * g, h)), "off by a factor of 1.001"),
    (with_derivatives(lambda g, h, c: (g.T, h.T)), "the gradient has shape .* transposed"),
    (with_derivatives(transpose_if_square), "the gradient of class 1 .* of 2, but finite differences"),
    (with_derivatives(lambda g, h, c: (g.T.reshape(g.shape), h)), "the gradient of class 1"),
    # Right where all scores are zero, and nowhere else.
    (
        with_derivatives(lambda g, h, c: (g, 0 * h + (len(h) - 1) / len(h) ** 2)),
        'add "hessian" to surrogates',
    ),
    (with_derivatives(lambda g, h, c: (g, h, 1 - c)), r"5 classes: -coupling\[0\] \* coupling\[1\]"),
    (with_derivatives(lambda g, h, c: (g, h - 0.1), surrogates=("hessian",)), "the hessian is negative"),
    (with_derivatives(lambda g, h, c: (-g, h), surrogates=("gradient",)), "gradient has the wrong sign"),
    (with_derivatives(lambda g, h, c: (g.astype(str), h)), "not real numbers"),
    (with_derivatives(lambda g, h, c: (g, None)), "the hessian is missing"),
    (with_derivatives(lambda g, h, c: (g * np.nan, h)), "the gradient is NaN"),
    (variant(Huber, derivatives=lambda _, y, s: (y - s, np.ones_like(s))), "real targets: the gradient"),
    (variant(Huber, max_step=None, l2_regularization=0), "if the hessian can vanish, set max_step"),
    (variant(surrogates="hessian"), "surrogates must be a tuple"),
    (variant(loss=guess_layout), "always .outputs, rows."),
    (variant(loss=lambda _, y, s: Plain().loss(y, s) / len(y)), "that row alone"),
    (variant(loss=lambda _, y, s: Plain().loss(y, s).mean()), r"the loss has shape \(\)"),
    (variant(loss=lambda _, y, s: np.subtract(s, 1, out=s)), "read-only"),
    (variant(loss=lambda _, y, s: -np.log(naive_softmax(s)[y, range(len(y))])), "not finite at scores near"),
    (variant(Voting, statistics=lambda _, fit, s: Statistics(s[0] ** 2)), "give different losses"),
    (variant(leaf_values=lambda _, fit, trees: trees.gradient), "leaf values have the wrong sign"),
    (variant(leaf_values=lambda _, fit, trees: 0 * trees.gradient), "does not lower the loss"),
    (variant(probabilities=lambda _, s: naive_softmax(s)), "near 1000 is NaN"),
    (variant(probabilities=lambda _, s: 1 / (1 + exp(-s))), "does not sum to 1"),
    (variant(probabilities=lambda _, s: softmax(-s)), "Check the link"),
    (variant(probabilities=lambda _, s: softmax(2 * s), link=lambda *_: Link("softmax")), "differs from"),
    (variant(contract_version=2), "contract version 2"),
    (WeighsTwice, "must leave out the sample weights"),
    (IgnoresWeights, "weight 2 does not act as a repeated row"),
    (Remembers, "keeps state in self.n_rows"),
    (CountsFits, "keeps state between fits"),
    (CountsRounds, "differ from 4 rounds in one run"),
    (variant(OnePass, derivatives=lambda _, y, s: (s, s)), r"derivatives\(\) is never called"),
    (Rescales, "must keep them as given"),
    (Renames, "keep its parameter 'size' as self.size"),
    (Holds(np.ones(2)), "cannot be saved as JSON"),
    (variant(check_targets=lambda _, y: y >= 0), "call check_rows"),
    (variant(count_outputs=lambda *_: 0), r"count_outputs\(\) must be"),
    (variant(count_outputs=lambda _, width: width + 1), "needs a score for each class"),
    (variant(start_state=lambda *_: [0.0]), "must return a dict"),
    (variant(loss=lambda _, y, s: Plain().loss(y, s) - 0.5), "Set converged_at"),
    (variant(Huber, stops_on="eval_error"), "stops_on must be"),
    (ReadsOldScores, "no attribute 'scores'"),
    (variant(Huber, probabilities=lambda _, s: -s, has_monotone_link=True), "raising score 0"),
    (variant(probabilities=lambda _, s: softmax(-s), has_monotone_link=True), "raising score 0"),
    (variant(Huber, calibrates_by="shift", start=lambda *_: np.ones(1)), "ignores fit.offset"),
    (variant(type(boostcore.get_loss("multilabel")), link=lambda *_: Link("softmax")), "no likelier"),
    (set_afterwards(), "Every setting must be a parameter"),
]


@pytest.mark.parametrize(("loss", "cause"), FAULTY, ids=[cause for _, cause in FAULTY])
def test_a_fault_is_rejected_with_its_cause(loss, cause):
    with pytest.raises(AssertionError, match=cause):
        check_loss(loss)


def test_an_abc_form_needs_a_loss_that_ignores_a_common_shift():
    class Squares(boostcore.plugin.Loss):
        def loss(self, y, scores):
            return ((scores - np.eye(len(scores))[:, y]) ** 2).sum(axis=0) / 2

        def derivatives(self, y, scores):
            return scores - np.eye(len(scores))[:, y], np.ones_like(scores)

    check_loss(Squares)
    with pytest.raises(AssertionError, match="when a constant is added"):
        check_loss(type("Abc", (BaseClassSearch, Squares), {}))


def test_a_loss_on_one_score_needs_the_link_that_it_implies():
    class Logistic(boostcore.plugin.Loss):
        def loss(self, y, scores):
            return np.logaddexp(0, (1 - 2 * y) * scores[1])

        def derivatives(self, y, scores):
            p = 1 / (1 + exp(-scores))
            return p - y, p * (1 - p)

    with pytest.raises(AssertionError, match=r"reads scores\[1\] alone"):
        check_loss(Logistic, n_classes=[2])
    check_loss(variant(Logistic, link=lambda *_: Link("softmax", 0.5)), n_classes=[2])


def test_a_loss_may_be_checked_on_its_own_domain():
    binary = with_derivatives(lambda g, h, c: (g[:2], h[:2]))
    check_loss(binary, n_classes=[2])
    check_loss(Gamma, targets=np.exp)
    for loss in (binary, Gamma):
        with pytest.raises(AssertionError):
            check_loss(loss)
    with pytest.raises(ValueError, match="at least one"):
        check_loss(binary, n_classes=[])


def test_it_works_without_pytest_and_with_asserts_off():
    script = """
import sys; sys.modules["pytest"] = None
import boostcore
class Uphill(type(boostcore.get_loss("mart"))):
    def leaf_values(self, fit, trees): return 0 * trees.gradient
boostcore.testing.check_loss(Uphill)
"""
    result = subprocess.run([sys.executable, "-O", "-c", script], capture_output=True, text=True, check=False)
    assert "AssertionError: loss 'Uphill', with 2 classes: training does not lower" in result.stderr
