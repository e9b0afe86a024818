"""What the other losses cost: abc rounds, stumps, the remaining built-ins, and a plugin."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.ensemble import AdaBoostClassifier

import boostcore
from benchmarks.datasets import Split
from benchmarks.speed.bench import Bench, fit_results
from benchmarks.speed.contenders import DEFAULT, LIGHTGBMS, PLAIN, fit_ours, time_round
from benchmarks.speed.rows import Result, Row, relative_times, speedup, timed
from boostcore.plugin import BaseClassSearch, Floats, Loss
from boostcore.plugin._registry import BUILT_IN, registered_losses


class NumpySoftmax(Loss):
    """The softmax log loss as a newcomer would write it, with none of boostcore's compiled helpers."""

    def loss(self, y: np.ndarray, scores: Floats) -> Floats:
        shifted = scores - scores.max(axis=0)
        return np.log(np.exp(shifted).sum(axis=0)) - shifted[y, np.arange(len(y))]

    def derivatives(self, y: np.ndarray, scores: Floats) -> tuple[Floats, ...]:
        p = np.exp(scores - scores.max(axis=0))
        p /= p.sum(axis=0)
        return p - (np.arange(len(scores))[:, None] == y), p * (1 - p)


def abc_rounds(bench: Bench) -> Iterator[Row]:
    """An abc round

    The time is that of an average round, in fits of a tenth of the usual rounds. It leaves out the sorting
    of the features before the first round. `search` sets how many base classes abc-logit tries in a round.
    """
    for name, split in bench.splits("letter15k", "poker25k", "mnist10k", "covertype70k", "continuous100k"):
        one_round = partial(time_round, split, bench.few_rounds)
        calls = {
            f'{DEFAULT}, `search="{search}"`': partial(one_round, DEFAULT, loss_params={"search": search})
            for search in ("auto", "all")
        }
        yield from relative_times(name, *bench.race({PLAIN: partial(one_round, PLAIN), **calls}).values())


def stumps(bench: Bench) -> Iterator[Row]:
    """Stumps

    A stump is a tree with one split. The time is that of the whole call divided by the number of stumps.
    scikit-learn's AdaBoostClassifier has one thread and runs a tenth of the rounds, so its errors are those
    of a smaller model.
    """
    settings = {"max_leaf_nodes": 2, "learning_rate": 1.0, "min_samples_leaf": 1}
    for name, split in bench.splits("patches", "letter15k", "mnist10k"):
        calls = {
            loss: partial(fit_ours, split, bench.rounds, loss, **settings) for loss in ("adaboost", "samme")
        }
        adaboost = AdaBoostClassifier(n_estimators=bench.few_rounds, random_state=0)
        *timings, peer = bench.race(
            calls | {"scikit-learn": partial(adaboost.fit, split.X, split.y)}
        ).values()
        peer = peer.per(len(adaboost.estimators_))
        yield timed(peer, split, data=name)
        for timing in timings:
            yield speedup(timing.per(timing.result.n_trees), peer, split)


def other_losses(bench: Bench) -> Iterator[Row]:
    """The other built-in losses

    The time is that of an average tree, in fits of a tenth of the usual rounds, without the sorting of the
    features. samme and samme-r are left out, since one of their trees does the work of a whole round.
    squared-error fits the class number plus the first feature. Its baseline is robust-logit telling odd
    classes from even ones, which also grows one tree a round.
    """
    names = [name for name, origin in registered_losses().items() if origin.distribution == BUILT_IN]
    losses = {name: boostcore.get_loss(name) for name in names if name not in (PLAIN, "samme", "samme-r")}
    regressions = [name for name, loss in losses.items() if name == "squared-error"]
    classifiers = [
        name
        for name, loss in losses.items()
        if loss.task == "classification" and not isinstance(loss, BaseClassSearch)
    ]
    for name, split in bench.splits("letter15k", "continuous100k"):
        yield from _per_tree(bench, name, classifiers, split, split)
        values, two_classes = split._replace(y=split.y + split.X[:, 0]), split._replace(y=split.y % 2)
        yield from _per_tree(bench, f"{name}, one tree a round", regressions, values, two_classes)


def plugin(bench: Bench) -> Iterator[Result]:
    """A softmax plugin in plain NumPy

    The plugin computes the softmax log loss with none of boostcore's compiled helpers. LightGBM uses its
    built-in loss.
    """
    for name, split in bench.splits("letter15k", "mnist10k"):
        calls = {name: partial(fit_ours, split, bench.rounds, NumpySoftmax())}
        screened = bench.screen(name, split, bench.rounds, LIGHTGBMS)
        [ours], peers = bench.race_peers(name, split, calls, bench.rounds, screened)
        yield from fit_results(ours, peers, split, target=None)


def _per_tree(bench: Bench, name: str, losses: list[str], split: Split, baseline: Split) -> Iterator[Row]:
    one_tree = partial(time_round, rounds=bench.few_rounds, per_tree=True)
    calls = {loss: partial(one_tree, split, loss=loss) for loss in losses}
    timings = bench.race({PLAIN: partial(one_tree, baseline, loss=PLAIN), **calls})
    return relative_times(name, *timings.values())
