"""Find the rows of a text file that are no observations: empty rows, rows of dashes, and summaries."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boostcore.files._values import ValueReader
from boostcore.inputs._text import DASHES, NULLS, NUMBER_LIKE, matches

_LAST_ROWS = 8
_PROBLEM = "marks a row of totals or another summary. Remove it, or give --text if it is a real row."
_STATISTICS: dict[str, Any] = {"total": np.sum, "sum": np.sum, "count": len, "min": np.min, "max": np.max}
_STATISTICS |= {"average": np.mean, "avg": np.mean, "mean": np.mean, "median": np.median, "std": np.std}
_SUMMARY = re.compile(rf"(?:grand |overall |sub-?)?({'|'.join(_STATISTICS)})(?:s|imum)?[.:]?", re.IGNORECASE)


def blank_rows(table: pa.Table, spellings: Sequence[str]) -> np.ndarray:
    blank = np.ones(len(table), bool)
    for cells in table.columns:
        blank &= np.asarray(pc.is_in(cells, pa.array(spellings)))
        if not blank.any():
            break
    return blank


def without_valueless_rows(table: pa.Table, features: list[str], target: str) -> pa.Table:
    """A row with no value in any feature stays only if its target is a number or a class with other rows."""
    blank, labels = blank_rows(table.select(features), NULLS + DASHES), table[target]
    counts = Counter(labels.filter(blank).to_pylist())
    odd = pa.array([label for label, n in counts.items() if n == 1 or label in NULLS + DASHES], pa.string())
    odd = odd.filter(pc.invert(pc.or_(matches(odd, NUMBER_LIKE), pc.is_in(odd, labels.filter(~blank)))))
    if n_rows := sum(counts[label] for label in odd.to_pylist() if label):
        warnings.warn(f"{n_rows} row(s) with no value in any feature are left out.", stacklevel=2)
    return table.filter(pc.invert(pc.is_in(labels, odd))) if len(odd) else table


def refuse_summary(table: pa.Table, X: pa.Table, target: str, reader: ValueReader) -> None:
    """Refuse a row near the end that names a statistic, and holds it in the number columns of X."""
    start, numbers = max(len(table) - _LAST_ROWS, 1), [c for c in X.columns if c.type == pa.float64()]
    for name, cells in zip(table.column_names, table.columns, strict=True):
        for row, word in enumerate(map(_SUMMARY.fullmatch, cells[start:].to_pylist()), start):
            # A word that other rows share is a class or a level.
            if word and pc.sum(is_row := pc.equal(cells, word[0])).as_py() == 1:
                statistic = _STATISTICS[word[1].lower()]
                held = [c[: row + 1].drop_null().to_numpy() for c in numbers if c[row].is_valid]
                with np.errstate(all="ignore"):
                    off = np.array([abs(v[-1] - statistic(v[:-1])) / v[:-1].std() for v in held if np.ptp(v)])
                is_extreme = statistic in (np.min, np.max)  # people's names too, so every number must fit
                fits = len(off) and all(off <= 0.01) if is_extreme else 2 * sum(off <= 0.25) > len(off)
                if fits or (row == len(table) - 1 and (statistic is np.sum or name == target)):
                    reader.refuse(name, cells, is_row, _PROBLEM)
