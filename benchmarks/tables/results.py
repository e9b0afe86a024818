"""The results, and the CSV file that keeps them between runs."""

import csv
from pathlib import Path
from typing import NamedTuple


class Result(NamedTuple):
    table: str
    task: str
    library: str
    loss: float
    error_rate: float | None  # None for regression
    cpu_seconds: float  # for one fit, averaged over the folds


Results = dict[tuple[str, str], Result]  # by table and library


def open_results(path: Path) -> Results:
    """The newest row for each table and library. A new file gets its header."""
    if not path.exists() or not path.stat().st_size:
        append_row(path, Result._fields)
    with path.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    if tuple(header) != Result._fields:
        raise ValueError(f"its first line must be {','.join(Result._fields)}")
    return {
        (table, library): Result(
            table, task, library, float(loss), float(error) if error else None, float(cpu)
        )
        for table, task, library, loss, error, cpu in filter(None, rows)
    }


def append_row(path: Path, row: tuple[object, ...]) -> None:
    with path.open("a", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerow(row)
