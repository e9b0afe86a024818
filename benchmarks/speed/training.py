"""Whole training calls, beside the fastest peer's."""

from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean
from typing import Any

from benchmarks.speed.bench import Bench
from benchmarks.speed.contenders import DEFAULT, PEERS, PLAIN, fit_ours, fit_peer
from benchmarks.speed.rows import Row, relative_time, speedup, timed, with_shape
from benchmarks.speed.timing import Calls, project

MAIN_SETS = ("letter4k", "letter15k", "poker25k", "poker525k", "mnist10k", "covertype70k", "continuous100k")
FURTHER_SETS = (
    "wide2k",
    "heavy-tails300k",
    "counts60k",
    "categories40k",
    "survey200k",
    "spectra20k",
    "ledger150k",
)
PLAIN_LOSSES = (PLAIN, "mart")


def main_sets(bench: Bench) -> Iterator[Row]:
    """Training

    robust-logit and mart grow a tree for each class, as the peers do. Untuned, abc-logit grows
    several candidate rounds and keeps one. Its time is given relative to robust-logit's, not to the peer's.
    """
    speedups: dict[str, list[float]] = {loss: [] for loss in PLAIN_LOSSES}
    costs = []
    for name, split in bench.splits(*MAIN_SETS):
        calls = {loss: partial(fit_ours, split, bench.rounds, loss) for loss in (*PLAIN_LOSSES, DEFAULT)}
        timings, peer = bench.race_peers(name, split, calls, in_full=(*PLAIN_LOSSES, *PEERS))
        yield from bench.against_peer(with_shape(name, split), split, peer, *(timings[n] for n in speedups))
        yield relative_time(timings[DEFAULT], timings[PLAIN], split)
        for loss, values in speedups.items():
            values.append(peer.seconds / timings[loss].seconds)
        costs.append(timings[DEFAULT].seconds / timings[PLAIN].seconds)
    if costs:
        yield Row(f"Geometric mean of {len(costs)} sets", "the fastest peer")
        for loss, values in speedups.items():
            yield Row(measured=loss, speedup=f"{geometric_mean(values):.2f}")
        yield Row(measured=DEFAULT, relative_time=f"{geometric_mean(costs):.2f}")


def exact(bench: Bench) -> Iterator[Row]:
    """Exact splits

    XGBoost's exact method tries every threshold, as boostcore does. It cannot limit leaves, so it grows to
    depth 4, which gives at most 16 leaves to boostcore's 20. Its time is estimated from fits of one round and
    of four, with its set-up counted once.
    """
    settings: dict[str, Any] = {"tree_method": "exact", "enable_categorical": False}
    settings |= {"grow_policy": "depthwise", "max_leaves": 0, "max_depth": 4}
    for name, split in bench.splits("continuous100k"):
        fit_xgboost = partial(fit_peer, "XGBoost hist", split, **settings)
        calls: Calls = {
            PLAIN: partial(fit_ours, split, bench.rounds),
            "XGBoost exact": partial(project, fit_xgboost, 4, bench.rounds),
        }
        ours, theirs = bench.race(calls).values()
        yield timed(theirs, data=name)
        yield speedup(ours, theirs)


def binary(bench: Bench) -> Iterator[Row]:
    """Two classes, a million rows

    The peers put each feature's values into bins. boostcore runs with exact splits, and then with bins.
    """
    for name, split in bench.splits("binary1m"):
        fit = partial(fit_ours, split, bench.rounds)
        calls = {PLAIN: fit, f"{PLAIN}, `max_bins=255`": partial(fit, max_bins=255)}
        timings, peer = bench.race_peers(name, split, calls)
        yield from bench.against_peer(with_shape(name, split), split, peer, *(timings[n] for n in calls))


def shapes(bench: Bench) -> Iterator[Row]:
    """A data frame, a sparse matrix, 200 classes and 500 rows

    On 200 classes, peers with no L2 penalty diverge and stop splitting, so they do less work than they were
    given. That set is therefore run again with a penalty of 1 for every contender.
    """
    yield from _plain_loss(bench, ("census-income", "sparse100k", "rows500", "classes200"))
    yield from _plain_loss(bench, ("classes200",), l2_regularization=1.0)


def further(bench: Bench) -> Iterator[Row]:
    """Further shapes

    These generated sets imitate other kinds of table: very wide, heavy-tailed, counts, categories and so on.
    """
    return _plain_loss(bench, FURTHER_SETS)


def threads(bench: Bench) -> Iterator[Row]:
    """Two threads against one

    The loss is robust-logit. The number of threads never changes the model.
    """
    for name, split in bench.splits("letter15k", "mnist10k", "covertype70k", "continuous100k"):
        fit = partial(fit_ours, split, bench.rounds)
        two, one = bench.race({"two threads": fit, "one thread": partial(fit, n_jobs=1)}).values()
        yield timed(one, split, data=name)
        yield speedup(two, one, split)


def _plain_loss(bench: Bench, names: tuple[str, ...], **settings: Any) -> Iterator[Row]:
    for name, split in bench.splits(*names):
        suffix = "".join(f", `{setting}={value}`" for setting, value in settings.items())
        calls = {PLAIN: partial(fit_ours, split, bench.rounds, **settings)}
        timings, peer = bench.race_peers(name + suffix, split, calls, **settings)
        yield from bench.against_peer(with_shape(name, split) + suffix, split, peer, timings[PLAIN])
