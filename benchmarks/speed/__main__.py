"""Print boostcore's speed and memory beside its peers', as Markdown."""

import argparse
import inspect
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence

from threadpoolctl import threadpool_limits

from benchmarks import datasets
from benchmarks.command import chosen, describe_machine, make_parser, names_from, positive
from benchmarks.speed import explanation, interfaces, losses, prediction, reach, resources, training
from benchmarks.speed.bench import SCREEN_MARGIN, Bench
from benchmarks.speed.contenders import DEFAULT, PEERS, SETTINGS, fit_ours, fit_peer, is_installed
from benchmarks.speed.rows import MAX_TEST_ROWS, Result, Row, print_rows
from benchmarks.tables.protocol import table_names

Section = Callable[[Bench], Iterator[Row] | Iterator[Result]]
TARGETS: dict[str, Section] = {
    "classes": training.multi_class,
    "leaves": training.large_trees,
    "tables": training.real_tables,
    "distinct": training.distinct_values,
    "rows": resources.ten_million,
    "predict": prediction.predict,
    "reach": reach.reach,
    "tenfold": resources.tenfold,
}
OTHERS: dict[str, Section] = {
    "shapes": training.shapes,
    "exact": training.exact,
    "abc": losses.abc_rounds,
    "stumps": losses.stumps,
    "losses": losses.other_losses,
    "plugin": losses.plugin,
    "explain": explanation.explain,
    "threads": training.threads,
    "memory": resources.memory,
    "scaling": resources.scaling,
    "interfaces": interfaces.interfaces,
    "import": interfaces.importing,
}
SECTIONS = TARGETS | OTHERS
MODULES = list(dict.fromkeys(peer.module for peer in PEERS.values()))
REPEATS, BUDGET_SECONDS = 3, 3


def main(arguments: Sequence[str] | None = None) -> None:
    parser = make_parser(__doc__, rounds=100)
    parser.add_argument(
        "--only",
        type=names_from(SECTIONS),
        default=TARGETS,
        help=f"sections (default: {', '.join(TARGETS)}; the others are {', '.join(OTHERS)})",
    )
    parser.add_argument("--sets", help="data sets and real tables: letter15k,phoneme")
    parser.add_argument(
        "--peers", type=names_from(MODULES), default=MODULES, help=f"to train: some of {', '.join(MODULES)}"
    )
    parser.add_argument("--rows", type=positive, help="at most, in every set")
    parser.add_argument(
        "--repeats", type=positive, help=f"runs of everything (default: {REPEATS}, and fewer of slow work)"
    )
    options = parser.parse_args(arguments)
    try:
        sets = options.sets and names_from([*datasets.SPLITS, *table_names(options.data)])(options.sets)
    except argparse.ArgumentTypeError as error:
        parser.error(f"argument --sets: {error}")
    absent = [module for module in options.peers if not is_installed(module)]
    peers = [name for name, peer in PEERS.items() if peer.module in set(options.peers) - set(absent)]
    if not peers:
        parser.error(f"no peer is installed: {', '.join(absent)}")
    budget = math.inf if options.repeats else BUDGET_SECONDS
    bench = Bench(options.data, sets, peers, options.rounds, options.rows, options.repeats or REPEATS, budget)
    print(describe_machine(), describe_method(bench), sep="\n\n", end="\n\n")
    for module in absent:
        print(f"Skipped: {module} is not installed.", end="\n\n")
    warm_up(peers)
    with threadpool_limits(SETTINGS["n_jobs"], "openmp"):  # scikit-learn has no other setting for its threads
        for name in chosen(SECTIONS, options.only):
            start = time.perf_counter()
            print_section(SECTIONS[name], bench)
            print(f"({name} took {time.perf_counter() - start:.0f} s)", file=sys.stderr)


def describe_method(bench: Bench) -> str:
    return (
        "Unless a section says otherwise, a time is for the whole training call, with {n_jobs} threads, "
        "{rounds} rounds, {max_leaf_nodes} leaves, {min_samples_leaf} rows or more in a leaf, a learning "
        "rate of {learning_rate} and an L2 penalty of {l2_regularization}. ".format(
            rounds=bench.rounds, **SETTINGS
        )
        + "It is the median of runs that alternate between the contenders, whose number is in brackets. "
        f"The peers are {'; '.join(bench.peers)}. oneDAL and CatBoost grow to the depth whose number of "
        "leaves is nearest. Two short fits estimate each peer's time, and those within "
        f"{SCREEN_MARGIN - 1:.0%} of the fastest run in full. If the fastest grows to a depth or quantizes "
        "its gradients, a second line gives the fastest with matched trees. Errors are counted on at most "
        f"{MAX_TEST_ROWS:,} test rows. Speedup is the peer's time divided by boostcore's."
    )


def warm_up(peers: Sequence[str]) -> None:
    """Finish every library's imports and start its threads."""
    split = datasets.load("rows500")
    fit_ours(split, 2, DEFAULT).predict(split.X)
    for peer in peers:
        fit_peer(peer, split, 2).predict(split.X)


def print_section(section: Section, bench: Bench) -> None:
    print("###", inspect.getdoc(section))
    print_rows(section(bench))
    while bench.notes:
        print(bench.notes.pop(0), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
