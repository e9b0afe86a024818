"""Whole training calls, beside the fastest peer's."""

from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean
from typing import Any

from benchmarks.speed.bench import Bench
from benchmarks.speed.contenders import DEFAULT, PEERS, PLAIN, fit_ours, fit_peer
from benchmarks.speed.rows import Row, Target, cost, errors_of, speedup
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

    The ratio is the peer's time over ours. For the default loss, abc-logit, it is what that costs beside
    robust-logit.
    """
    ratios: dict[str, list[float]] = {loss: [] for loss in (*PLAIN_LOSSES, DEFAULT)}
    for name, split in bench.splits(*MAIN_SETS):
        calls = {loss: partial(fit_ours, split, bench.rounds, loss) for loss in ratios}
        timings, peer = bench.race_peers(name, split, calls, in_full=(*PLAIN_LOSSES, *PEERS))
        for loss in ratios:
            work, ours = f"{name}, `{loss}`", timings[loss]
            if loss == DEFAULT:
                row = cost(work, ours, timings[PLAIN], None, errors_of(split, ours, timings[PLAIN]))
            else:
                row = bench.against_peer(work, split, ours, peer, 2)
            ratios[loss].append(row.ratio)
            yield row
    for loss, values in ratios.items():
        if values:
            target = Target(3) if loss != DEFAULT and len(values) == len(MAIN_SETS) else None
            against = PLAIN if loss == DEFAULT else "the fastest peer"
            yield Row(
                f"Geometric mean of {len(values)}, `{loss}`", "", against, geometric_mean(values), target
            )


def exact(bench: Bench) -> Iterator[Row]:
    """Exact splits

    XGBoost's time is projected from one round and four, with its set-up counted once. Its exact method cannot
    limit leaves, so it grows to depth 4: at most 16 leaves to our 20. The ratio is its time over ours.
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
        yield speedup(f"{name}, `{PLAIN}`", ours, theirs, 20)


def binary(bench: Bench) -> Iterator[Row]:
    """Two classes, a million rows

    With robust-logit. The ratio is the peer's time over ours.
    """
    for name, split in bench.splits("binary1m"):
        fit = partial(fit_ours, split, bench.rounds)
        timings, peer = bench.race_peers(name, split, {PLAIN: fit, "binned": partial(fit, max_bins=255)})
        yield bench.against_peer(f"{name}, exact splits", split, timings[PLAIN], peer, 1)
        yield bench.against_peer(f"{name}, `max_bins=255`", split, timings["binned"], peer, 2)


def shapes(bench: Bench) -> Iterator[Row]:
    """A data frame, a sparse matrix, 200 classes and 500 rows

    With robust-logit. The ratio is the peer's time over ours. On 200 classes, peers with no L2 penalty
    diverge and stop splitting, so that set is run again with a penalty of 1 for every contender.
    """
    yield from _plain_loss(bench, ("census-income", "sparse100k", "rows500", "classes200"), 2)
    yield from _plain_loss(bench, ("classes200",), 2, l2_regularization=1.0)


def further(bench: Bench) -> Iterator[Row]:
    """Further shapes

    Generated sets that the targets do not name, with robust-logit. The ratio is the peer's time over ours.
    """
    return _plain_loss(bench, FURTHER_SETS, None)


def threads(bench: Bench) -> Iterator[Row]:
    """Two threads against one

    With robust-logit. The ratio is one thread's time over two threads'.
    """
    for name, split in bench.splits("letter15k", "mnist10k", "covertype70k", "continuous100k"):
        fit = partial(fit_ours, split, bench.rounds)
        two, one = bench.race({"two threads": fit, "one thread": partial(fit, n_jobs=1)}).values()
        yield speedup(name, two, one, 1.7, errors_of(split, two, one))


def _plain_loss(bench: Bench, names: tuple[str, ...], target: float | None, **settings: Any) -> Iterator[Row]:
    for name, split in bench.splits(*names):
        work = "{} ({:,} x {:,}, {} classes)".format(name, *split.X.shape, split.n_classes)
        suffix = "".join(f", `{setting}={value}`" for setting, value in settings.items())
        calls = {PLAIN: partial(fit_ours, split, bench.rounds, **settings)}
        timings, peer = bench.race_peers(name + suffix, split, calls, **settings)
        yield bench.against_peer(work + suffix, split, timings[PLAIN], peer, target)
