"""Print the loss and CPU time of boostcore's default call beside other libraries' defaults, as Markdown."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

import joblib

from benchmarks.command import chosen, describe_machine, make_parser, names_from, positive
from benchmarks.datasets import Folder, MissingData
from benchmarks.tables import protocol
from benchmarks.tables.libraries import LIBRARIES, module_of
from benchmarks.tables.measuring import guess_cost, measure
from benchmarks.tables.report import BASELINE, print_report
from benchmarks.tables.results import Result, Results, append_row, open_results

Job = tuple[str, str]  # a table and a library


def main(arguments: Sequence[str] | None = None) -> int:
    options, kept = parse(arguments)
    libraries = chosen(LIBRARIES, options.libraries)
    shown = {BASELINE, *libraries}
    results = {
        (table, library): result
        for (table, library), result in kept.items()
        if table in options.tables and library in shown and library not in options.again
    }
    installed = [library for library in libraries if find_spec(module_of(library))]
    print(
        describe_machine(LIBRARIES[library] for library in installed if module_of(library) != "boostcore"),
        end="\n\n",
    )
    for library in libraries:
        if library not in installed:
            print(f"{LIBRARIES[library]}: skipped, it is not installed\n")
    if not protocol.table_names(options.data):
        print("The real tables: skipped, they need tables/*.parquet in the --data folder\n")
    n_failed = 0
    for outcome in run(plan(options.tables, installed, results, options.data), options.data, options.workers):
        if isinstance(outcome, str):
            n_failed += 1
            print(outcome, end="\n\n", flush=True)
            continue
        results[outcome.table, outcome.library] = outcome
        if options.results:
            append_row(options.results, outcome)
        print(f"({outcome.table}, {outcome.library}: {outcome.cpu_seconds:.2f} s a fit)", file=sys.stderr)
    print_report(results)
    return 1 if n_failed else 0


def parse(arguments: Sequence[str] | None) -> tuple[argparse.Namespace, Results]:
    """The options, and the results that their file already holds."""
    parser = make_parser(__doc__)
    add, libraries = parser.add_argument, names_from(LIBRARIES)
    add("--tables", help="tables and large sets, such as wine,letter15k (default: all)")
    add("--libraries", type=libraries, help=f"some of {','.join(LIBRARIES)}")
    add(
        "--workers",
        type=positive,
        default=1,
        metavar="N",
        help="processes that fit side by side (default: 1)",
    )
    add(
        "--results",
        type=Path,
        metavar="FILE",
        help="a CSV file that keeps results, and supplies earlier ones",
    )
    add(
        "--again",
        type=libraries,
        default=[],
        metavar="LIBRARIES",
        help="measure these although FILE has them",
    )
    options = parser.parse_args(arguments)
    if left_out := set(options.again) - set(options.libraries or LIBRARIES):
        parser.error(f"--again names {', '.join(sorted(left_out))}, which --libraries leaves out")
    names = [*protocol.table_names(options.data), *protocol.LARGE_SETS]
    try:
        options.tables = chosen(names, names_from(names)(options.tables) if options.tables else None)
    except argparse.ArgumentTypeError as error:
        parser.error(f"argument --tables: {error}")
    try:
        return options, open_results(options.results) if options.results else {}
    except (OSError, ValueError) as error:
        parser.error(f"cannot keep results in {options.results}: {error}")


def plan(tables: list[str], libraries: list[str], done: Results, folder: Folder) -> list[Job]:
    """What is left to measure, with the longest first so that no worker ends long after the others."""
    costs: dict[Job, float] = {}
    for table in tables:
        if wanted := [library for library in libraries if (table, library) not in done]:
            try:
                folds = protocol.load_folds(table, folder)
            except MissingData as error:
                print(f"{table}: skipped, {error}\n")
            else:
                costs |= {(table, library): guess_cost(library, folds) for library in wanted}
    return sorted(costs, key=costs.__getitem__, reverse=True)


def run(jobs: list[Job], folder: Folder, n_workers: int) -> Iterator[Result | str]:
    """Each job's result as it ends, or why it failed: one failure must not cost a long run."""

    def attempt(table: str, library: str) -> Result | str:
        try:
            return measure(table, library, folder)
        except Exception as error:
            return f"{table}: {LIBRARIES[library]} failed with {type(error).__name__}: {error}"

    parallel = joblib.Parallel(n_workers, return_as="generator_unordered", batch_size=1)
    return parallel(joblib.delayed(attempt)(*job) for job in jobs)


if __name__ == "__main__":
    sys.exit(main())
