"""One column of a file as text, with the line of each cell for messages."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NULLS = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", r"\N")
# These can name a category, so they mean "missing" only among numbers and dates.
NULLS_AMONG_NUMBERS = (*NULLS, "None", "none", "na", "-", "--", ".")


@dataclass(frozen=True)
class Cells:
    name: str
    text: pa.ChunkedArray
    lines: np.ndarray

    def without(self, spellings: Iterable[str]) -> "Cells":
        """The same column with these spellings as nulls."""
        missing = pc.is_in(self.text, pa.array(list(spellings), pa.string()))
        if not pc.any(missing).as_py():
            return self
        return replace(self, text=pc.if_else(missing, None, self.text))

    def matches(self, pattern: str) -> pa.ChunkedArray:
        return pc.match_substring_regex(self.text, f"^(?i:{pattern})$")

    def mostly(self, pattern: str) -> bool:
        """Whether over half of the cells match, or over half of the distinct values."""
        counts = pc.value_counts(self.text.drop_null())
        matching = pc.match_substring_regex(counts.field("values"), f"^(?i:{pattern})$")
        hits, rows = matching.to_numpy(zero_copy_only=False), counts.field("counts").to_numpy()
        return bool(2 * hits.sum() > len(hits) or 2 * rows[hits].sum() > rows.sum())

    def refuse(self, faulty: pa.ChunkedArray, problem: str) -> None:
        """Raise for the first faulty cell, if there is one."""
        row = pc.index(faulty, True).as_py()
        if row >= 0:
            value = self.text[row].as_py() or ""
            raise ValueError(f"line {self.lines[row]}, column {self.name!r}: {value[:60]!r} {problem}")
