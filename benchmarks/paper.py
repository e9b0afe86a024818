"""Reproduce the test errors of mart, abc-mart, robust-logit and abc-logit in Li (2010)."""

import time
from collections.abc import Sequence

import boostcore
from benchmarks.command import chosen, make_parser, names_from, print_table
from benchmarks.datasets import Split, load_each
from benchmarks.published import AOSO, ERRORS, LOSSES, most_errors_allowed


def train_as_published(name: str, split: Split, loss: str, rounds: int) -> boostcore.Model:
    """Training also ends by itself where the paper's does, at a summed loss of 1e-14."""
    return boostcore.train(
        split.X,
        split.y,
        loss=loss,
        loss_params={"init": "zero"} | ({"search": "all"} if loss.startswith("abc-") else {}),
        n_estimators=rounds,
        max_leaf_nodes=6 if name == "poker25k" else 20,
        learning_rate=0.1,
        min_samples_leaf=10,
        l2_regularization=0,
    )


def reproduce(name: str, split: Split, loss: str, rounds: int) -> str:
    """Print one cell of the table with its details, and return it."""
    start = time.perf_counter()
    model = train_as_published(name, split, loss, rounds)
    seconds = time.perf_counter() - start
    errors, published = (model.predict(split.X_test) != split.y_test).sum(), ERRORS[name][loss]
    allowed = most_errors_allowed(published)
    cell = f"{errors} ({published}), " + ("holds" if errors <= allowed else f"**misses** {allowed}")
    print(f"{name} {loss}: {cell}; {model.n_rounds} rounds, {seconds:.1f} s, {model.stop_reason}", flush=True)
    return cell


def main(arguments: Sequence[str] | None = None) -> None:
    parser = make_parser(__doc__, rounds=10_000)
    parser.add_argument(
        "--only", type=names_from([*ERRORS, *LOSSES]), default=[], help="splits and losses: letter2k,mart"
    )
    options = parser.parse_args(arguments)
    losses, names = chosen(LOSSES, options.only) or LOSSES, chosen(ERRORS, options.only) or ERRORS
    rows = [
        [name, *(reproduce(name, split, loss, options.rounds) for loss in losses), ERRORS[name][AOSO]]
        for name, split in load_each(names, options.data)
    ]
    print_table(["Split", *losses, f"{AOSO}, published"], rows)
    print(
        f"Test errors after at most {options.rounds:,} rounds, with the paper's in brackets. A result holds "
        "if it is at most the paper's count plus the larger of 6% and three times the count's square root."
    )


if __name__ == "__main__":
    main()
