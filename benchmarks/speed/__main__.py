"""Print boostcore's speed and memory beside its peers', as Markdown."""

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
from benchmarks.speed.contenders import DEFAULT, PEERS, SETTINGS, THREADS, fit_ours, fit_peer
from benchmarks.speed.rows import MAX_TEST_ROWS, Row, print_rows

Section = Callable[[Bench], Iterator[Row]]
SECTIONS: dict[str, Section] = {
    "train": training.main_sets,
    "exact": training.exact,
    "binary": training.binary,
    "shapes": training.shapes,
    "abc": losses.abc_rounds,
    "reach": reach.reach,
    "stumps": losses.stumps,
    "losses": losses.other_losses,
    "plugin": losses.plugin,
    "predict": prediction.predict,
    "explain": explanation.explain,
    "threads": training.threads,
    "memory": resources.memory,
    "scaling": resources.scaling,
    "interfaces": interfaces.interfaces,
    "import": interfaces.importing,
    "further": training.further,
}
REPEATS, BUDGET_SECONDS = 3, 5


def main(arguments: Sequence[str] | None = None) -> None:
    parser = make_parser(__doc__, rounds=100)
    parser.add_argument("--only", type=names_from(SECTIONS), help=f"some of {','.join(SECTIONS)}")
    parser.add_argument("--sets", type=names_from(datasets.SPLITS), help="data sets: letter15k,mnist10k")
    parser.add_argument(
        "--repeats", type=positive, help=f"runs of everything (default: {REPEATS}, and fewer of slow work)"
    )
    options = parser.parse_args(arguments)
    budget = math.inf if options.repeats else BUDGET_SECONDS
    bench = Bench(options.data, options.sets, options.rounds, options.repeats or REPEATS, budget)
    print(describe_machine(), describe_method(bench), sep="\n\n", end="\n\n")
    warm_up()
    with threadpool_limits(THREADS, "openmp"):  # scikit-learn has no other setting for its threads
        for name in chosen(SECTIONS, options.only):
            start = time.perf_counter()
            print_section(SECTIONS[name], bench)
            print(f"({name} took {time.perf_counter() - start:.0f} s)", file=sys.stderr)


def describe_method(bench: Bench) -> str:
    return (
        f"Unless a section says otherwise, a time is for the whole training call, with {THREADS} threads, "
        f"{bench.rounds} rounds, {SETTINGS['max_leaf_nodes']} leaves, {SETTINGS['min_samples_leaf']} rows or "
        f"more in a leaf and a learning rate of {SETTINGS['learning_rate']}. It is the median of runs that "
        f"alternate between the contenders. The peer shown is the fastest of {', '.join(PEERS)}. Fits of 1 "
        f"and {bench.few_rounds} rounds estimate each peer's time, and those within {SCREEN_MARGIN - 1:.0%} "
        f"of the fastest run in full. Errors are counted on at most {MAX_TEST_ROWS:,} test rows.\n\n"
        "A row that names its data is the baseline of the rows below it. Speedup is the baseline's time "
        "divided by the row's, and relative time is the row's divided by the baseline's."
    )


def warm_up() -> None:
    """Finish every library's imports and start its threads."""
    split = datasets.load("rows500")
    fit_ours(split, 2, DEFAULT).predict(split.X)
    for peer in PEERS:
        fit_peer(peer, split, 2).predict(split.X)


def print_section(section: Section, bench: Bench) -> None:
    print("###", inspect.getdoc(section))
    print_rows(section(bench))
    while bench.notes:
        print(bench.notes.pop(0), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
