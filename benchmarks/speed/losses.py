"""What the other losses cost: abc rounds, stumps, the remaining built-ins, and a plugin."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.ensemble import AdaBoostClassifier

import boostcore
from benchmarks.datasets import Split
from benchmarks.speed.bench import Bench
from benchmarks.speed.contenders import DEFAULT, LIGHTGBMS, PLAIN, fit_ours, time_round
from benchmarks.speed.rows import Row, cost, errors_of, speedup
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

    The mean round, without the presort, in fits of a tenth of the rounds. The ratio is abc-logit's time over
    robust-logit's.
    """
    for name, split in bench.splits("letter15k", "poker25k", "mnist10k", "covertype70k", "continuous100k"):
        targets = {"auto": 3.5, "all": 0.55 * split.n_classes}
        one_round = partial(time_round, split, bench.few_rounds)
        calls = {search: partial(one_round, DEFAULT, loss_params={"search": search}) for search in targets}
        timings = bench.race({PLAIN: partial(one_round, PLAIN), **calls})
        for search, target in targets.items():
            yield cost(f'{name}, `search="{search}"`', timings[search], timings[PLAIN], target)


def stumps(bench: Bench) -> Iterator[Row]:
    """Stumps

    The whole call divided by its stumps. scikit-learn's AdaBoostClassifier has one thread and runs a tenth of
    the rounds, so its errors are those of a smaller model. The ratio is its time over ours.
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
        for timing in timings:
            ours = timing.per(timing.result.n_trees)
            yield speedup(f"{name}, `{ours.name}`", ours, peer, 30, errors_of(split, ours, peer))


def other_losses(bench: Bench) -> Iterator[Row]:
    """The other built-in losses

    The mean tree, without the presort, in fits of a tenth of the rounds. A regression loss fits the class
    number plus the first feature, beside robust-logit on odd against even classes, which also grows one tree
    a round. The ratio is the loss's time over robust-logit's.
    """
    names = [name for name, origin in registered_losses().items() if origin.distribution == BUILT_IN]
    losses = {name: boostcore.get_loss(name) for name in names if name != PLAIN}
    regressions = [name for name, loss in losses.items() if loss.is_regression]
    classifiers = [
        name for name, loss in losses.items() if not (loss.is_regression or isinstance(loss, BaseClassSearch))
    ]
    for name, split in bench.splits("letter15k", "continuous100k"):
        yield from _per_tree(bench, name, classifiers, split, split)
        values, two_classes = split._replace(y=split.y + split.X[:, 0]), split._replace(y=split.y % 2)
        yield from _per_tree(bench, name, regressions, values, two_classes)


def plugin(bench: Bench) -> Iterator[Row]:
    """A softmax plugin in plain NumPy

    The ratio is the time of LightGBM with its built-in loss over ours.
    """
    for name, split in bench.splits("letter15k", "mnist10k"):
        calls = {"plugin": partial(fit_ours, split, bench.rounds, NumpySoftmax())}
        timings, peer = bench.race_peers(name, split, calls, peers=LIGHTGBMS)
        yield bench.against_peer(name, split, timings["plugin"], peer, 1)


def _per_tree(bench: Bench, name: str, losses: list[str], split: Split, baseline: Split) -> Iterator[Row]:
    one_tree = partial(time_round, rounds=bench.few_rounds, per_tree=True)
    calls = {loss: partial(one_tree, split, loss=loss) for loss in losses}
    timings = bench.race({PLAIN: partial(one_tree, baseline, loss=PLAIN), **calls})
    for loss in losses:
        yield cost(f"{name}, `{loss}`", timings[loss], timings[PLAIN], 1.5)
