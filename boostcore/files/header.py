"""Tell a header from a first row of data."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from boostcore.files.cells import NULLS_AMONG_NUMBERS, Cells
from boostcore.files.columns import is_position
from boostcore.files.dates import DATE_LIKE
from boostcore.files.numbers import NUMBER_LIKE


def is_header(
    first: list[str],
    below: list[list[str]],
    names: Collection[str],
    levels: Collection[str],
    nulls: Sequence[str],
) -> bool:
    """Decide from the expected names and levels, then from how the row differs from those below it."""
    expected = {name.strip().casefold() for name in names if name and not is_position(name)}
    if expected & {cell.casefold() for cell in first}:
        return True
    below = [row for row in below if len(row) == len(first)]
    missing = {*NULLS_AMONG_NUMBERS, *nulls}
    values = _numbers_and_dates({cell for row in (first, *below) for cell in row})
    word_over_values = new_level = known_level = False
    for index, cell in enumerate(first):
        if cell in missing or cell in values:
            continue
        column = [row[index] for row in below if row[index] not in missing]
        if 2 * sum(other in values for other in column) > len(column):
            word_over_values |= cell not in column
        elif cell in column or cell in levels:
            known_level = True
        else:
            new_level |= len(column) >= 4 * len(set(column)) > 0
    counts_columns = len(first) > 2 and first[:-1] == [str(index) for index in range(len(first) - 1)]
    like_header = word_over_values or (not known_level and (new_level or counts_columns))
    like_data = any(cell in values for cell in first) or (known_level and not word_over_values)
    if like_header != like_data:
        return like_header
    raise ValueError(
        f"the row that starts {', '.join(first[:4])[:80]!r} could be column names or data. Give --header "
        "or --no-header, with --skip if the table starts lower down."
    )


def _numbers_and_dates(texts: set[str]) -> set[str]:
    cells = Cells("", pa.chunked_array([list(texts)], pa.string()), np.empty(0))
    return set(cells.text.filter(cells.matches(f"{NUMBER_LIKE}|{DATE_LIKE}")).to_pylist())
