"""The test errors of thorough tuning beside the best published figures."""

import time
from collections.abc import Sequence

import boostcore
from benchmarks.command import chosen, describe_machine, make_parser, names_from, print_table
from benchmarks.datasets import Split, load_each
from benchmarks.published import ERRORS

SETS = ("letter2k", "letter4k", "letter15k", "mnist10k")


def measure(name: str, split: Split, n_rounds: int | None) -> list[object]:
    start = time.process_time()
    model = boostcore.train(
        split.X,
        split.y,
        tuning="thorough",
        eval_metric="error",
        n_estimators=n_rounds,
        n_jobs=1,
        verbose=False,
    )
    seconds = time.process_time() - start
    errors = (model.predict(split.X_test) != split.y_test).sum()
    size = f"{model.n_trees:,}", f"{len(model.schema.derived):,}", f"{model.forest.n_bytes / 1e6:.0f}"
    return [name, errors, min(ERRORS[name].values()), f"{seconds:.0f}", *size]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--sets", type=names_from(SETS), help="such as letter2k,mnist10k")
    parser.add_argument("--rounds", type=int, help="of each fit (default: tuned)")
    options = parser.parse_args(arguments)
    print(describe_machine(()))
    splits = load_each(chosen(SETS, options.sets), options.data)
    print_table(
        ["Split", "Test errors", "Best published", "CPU seconds", "Trees", "Derived features", "MB of trees"],
        (measure(name, split, options.rounds) for name, split in splits),
    )


if __name__ == "__main__":
    main()
