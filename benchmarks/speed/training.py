"""Whole training calls, beside the fastest peer's."""

from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean
from typing import Any

from benchmarks.command import chosen
from benchmarks.speed.bench import Bench, fit_results, shown
from benchmarks.speed.contenders import PLAIN, XGBOOST, fit_ours, fit_peer
from benchmarks.speed.rows import Result, Row, speedup, timed, verdict, with_shape
from benchmarks.speed.timing import Calls, project
from benchmarks.tables.protocol import load_folds, table_names

MAIN_SETS = ("letter4k", "letter15k", "poker25k", "poker525k", "mnist10k", "covertype70k", "continuous100k")
PERCENT_OF_ROUNDS = {"covertype70k": 10, "poker525k": 3, "binary1m": 10}  # for large trees
HOPELESS = 3  # a peer this many times slower than the matched one is not tried with larger trees
LEAST_TABLE_ROWS = 2000


def multi_class(bench: Bench) -> Iterator[Result]:
    """Many classes

    boostcore grows a tree for each class, as all the peers but CatBoost do.
    """
    over_fastest, over_matched = [], []
    for name, split in bench.splits(*MAIN_SETS):
        results = bench.compare(name, with_shape(name, split), split, target=2.5)
        over_fastest.append(float(results[0].speedup))
        over_matched.append(float(results[-1].speedup))
        yield from results
    if over_fastest:
        mean = geometric_mean(over_fastest)
        work = f"Geometric mean of {len(over_fastest)} sets"
        yield Result(work, peer="the fastest", speedup=f"{mean:.2f}", target=verdict(4, mean >= 4))
        yield Result(peer="the fastest with matched trees", speedup=f"{geometric_mean(over_matched):.2f}")


def large_trees(bench: Bench) -> Iterator[Result]:
    """Large trees

    A peer that takes three times as long as the fastest with matched trees is not tried with larger trees on
    that set.
    """
    for name, split in bench.splits(*PERCENT_OF_ROUNDS):
        rounds, peers = bench.share_of_rounds(PERCENT_OF_ROUNDS[name]), bench.peers
        for n_leaves in (255, 1023, 4095):
            screened = bench.screen(name, split, rounds, peers, max_leaf_nodes=n_leaves)
            limit = HOPELESS * shown(list(screened.values()))[-1].seconds
            peers = [peer for peer, timing in screened.items() if timing.seconds <= limit]
            work = f"{name}, {n_leaves:,} leaves, {rounds} rounds"
            yield from bench.compare(name, work, split, 2, rounds, screened, max_leaf_nodes=n_leaves)


def real_tables(bench: Bench) -> Iterator[Result]:
    """Real tables

    Each table of 2,000 rows or more is trained on two thirds of its rows, as a data frame, and tested on the
    rest. oneDAL and CatBoost get an array that is made before the clock starts, with categories as numbers.
    """
    for name in chosen(table_names(bench.folder), bench.sets):
        split = load_folds(name, bench.folder)[0]
        if len(split.y) + len(split.y_test) >= LEAST_TABLE_ROWS:
            split = bench.cut(split)
            for penalty in (0, 1):
                work = f"{with_shape(name, split)}, L2 {penalty}"
                yield from bench.compare(name, work, split, target=2, l2_regularization=penalty)


def distinct_values(bench: Bench) -> Iterator[Result]:
    """Many distinct values

    These sets are the hardest for exact splits. The peers put each feature's values into bins.
    """
    for name, split in bench.splits("binary1m"):
        fit = partial(fit_ours, split, bench.rounds)
        calls = {with_shape(name, split): fit, f"{name}, `max_bins=255`": partial(fit, max_bins=255)}
        (exact, binned), peers = bench.race_peers(name, split, calls, bench.rounds)
        yield from fit_results(exact, peers, split, target=2)
        yield from fit_results(binned, peers, split, target=3)
    for name, split in bench.splits("heavy-tails300k", "spectra20k", "ledger150k"):
        yield from bench.compare(name, with_shape(name, split), split, target=2)


def shapes(bench: Bench) -> Iterator[Result]:
    """Other shapes

    These are a data frame, a sparse matrix, and generated sets that imitate other kinds of table. On 200
    classes every contender has an L2 penalty of 1, without which the peers diverge.
    """
    names = ("census-income", "sparse100k", "rows500", "wide2k", "counts60k", "categories40k", "survey200k")
    for name, split in bench.splits(*names, "classes200"):
        penalty = int(name == "classes200")
        yield from bench.compare(name, with_shape(name, split), split, None, l2_regularization=penalty)


def exact(bench: Bench) -> Iterator[Row]:
    """Exact splits

    XGBoost's exact method tries every threshold, as boostcore does. It cannot limit leaves, so it grows to
    depth 4, which gives at most 16 leaves to boostcore's 20. Its time is estimated from fits of one round and
    of four, with its set-up counted once.
    """
    settings: dict[str, Any] = {"tree_method": "exact", "enable_categorical": False}
    settings |= {"grow_policy": "depthwise", "max_leaves": 0, "max_depth": 4}
    for name, split in bench.splits("continuous100k"):
        fit_xgboost = partial(fit_peer, XGBOOST, split, **settings)
        calls: Calls = {
            PLAIN: partial(fit_ours, split, bench.rounds),
            "XGBoost exact": partial(project, fit_xgboost, 4, bench.rounds),
        }
        ours, theirs = bench.race(calls).values()
        yield timed(theirs, data=name)
        yield speedup(ours, theirs)


def threads(bench: Bench) -> Iterator[Row]:
    """Two threads against one

    The loss is robust-logit. The number of threads never changes the model.
    """
    for name, split in bench.splits("letter15k", "mnist10k", "covertype70k", "continuous100k"):
        fit = partial(fit_ours, split, bench.rounds)
        two, one = bench.race({"two threads": fit, "one thread": partial(fit, n_jobs=1)}).values()
        yield timed(one, split, data=name)
        yield speedup(two, one, split)
