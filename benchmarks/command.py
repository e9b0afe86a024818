"""What the benchmark commands share: their options, and their Markdown."""

import argparse
import platform
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import cpuinfo
import joblib

from boostcore._core.dispatch import VECTOR_LEVEL


def make_parser(description: str | None, rounds: int | None = None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="the data files; see README.md")
    if rounds:
        parser.add_argument("--rounds", type=positive, default=rounds, help=f"at most (default: {rounds})")
    return parser


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def names_from(choices: Collection[str]) -> Callable[[str], list[str]]:
    """An option type for names with commas between them."""

    def parse(text: str) -> list[str]:
        names = [name.strip() for name in text.split(",")]
        for name in names:
            if name not in choices:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(choices)}")
        return names

    return parse


def chosen(names: Collection[str], only: Collection[str] | None) -> list[str]:
    return [name for name in names if only is None or name in only]


def table_row(cells: Iterable[object]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def print_table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Print each row as soon as it comes."""
    print("", table_row(header), "|---" * len(header) + "|", sep="\n", flush=True)
    for row in rows:
        print(table_row(row), flush=True)
    print()


def describe_machine(peers: Iterable[str] = ("LightGBM", "XGBoost")) -> str:
    processor = cpuinfo.get_cpu_info().get("brand_raw", platform.machine())
    versions = {name: version(name) for name in ("boostcore", "numpy", "scikit-learn")}
    versions |= {name: import_module(name.lower()).__version__ for name in peers}
    return (
        f"{processor} ({VECTOR_LEVEL} kernels), {joblib.cpu_count()} usable processors, "
        f"{platform.system()} {platform.machine()}; "
        f"Python {platform.python_version()}, {', '.join(map(' '.join, versions.items()))}."
    )


def describe(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in settings.items())
