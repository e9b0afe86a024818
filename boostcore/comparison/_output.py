"""What `compare` returns: the results, with the ways to show and write them."""

import os
from typing import Any

from boostcore._base.atomic import open_atomically
from boostcore.comparison import _report as report
from boostcore.comparison import _tables as tables
from boostcore.comparison._result import Results
from boostcore.comparison._verdict import verdict

Destination = str | os.PathLike[str] | None


class Comparison(Results):
    """Iterates over its results, setting by setting and in the order that the losses were given."""

    @property
    def verdict(self) -> str:
        """Which is best, which cannot be told apart from it, and whether it beats the baseline."""
        return verdict(self)

    def to_records(self) -> list[dict[str, Any]]:
        """The table's rows as dicts, which `pandas.DataFrame` takes."""
        return tables.as_records(self)

    def to_csv(self, path: Destination = None) -> str:
        return _written(tables.as_csv(self), path)

    def to_json(self, path: Destination = None) -> str:
        return _written(tables.as_json(self), path)

    def to_html(self, path: Destination = None) -> str:
        """A report in one file. It needs matplotlib, and `curves=True` for the plots by round."""
        return _written(report.as_page(self), path)

    def __repr__(self) -> str:
        return tables.as_text(self)

    def _repr_html_(self) -> str:
        return report.as_fragment(self)


def _written(text: str, path: Destination) -> str:
    if path is not None:
        with open_atomically(path) as file:
            file.write(text.encode(errors="backslashreplace"))
    return text
