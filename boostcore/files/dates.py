"""Dates and times written as text, parsed by DuckDB."""

from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from boostcore.files.cells import Cells

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_FULL_DATE = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
    rf"|\d\d?[- ]{_MONTH}[- ]\d{{4}}|{_MONTH} \d\d?,? \d{{4}})"
)
_SHORT_YEAR_DATE = rf"\d\d?[-/](?:\d\d?|{_MONTH})[-/]\d\d|\d\d\.\d\d\.\d\d"
_TIME = r"(?:[ t]\d.*)?"
DATE_LIKE = f"(?:{_FULL_DATE}|{_SHORT_YEAR_DATE}){_TIME}"


def _with_times(*dates: str) -> list[str]:
    times = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
    return [date + time for date, time in product(dates, times)]


_EITHER_ORDER = ("%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y")
_DAY_FIRST = _with_times("%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", *_EITHER_ORDER)
_MONTH_FIRST = _with_times("%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y", *_EITHER_ORDER)

_ISO = "case when regexp_matches(cell, '^[0-9]{4}[-/]') then try_cast(cell as timestamptz) end"
_FORMATTED = "try_strptime(cell, $formats)::timestamptz"


class DateReader:
    """Reads one column, batch by batch, and remembers which orders of day and month still fit it."""

    def __init__(self, date_format: str | None) -> None:
        self._given = date_format is not None
        self._candidates = [_DAY_FIRST, _MONTH_FIRST] if date_format is None else [[date_format]]

    def recognises(self, cells: Cells) -> bool:
        """Whether most cells are in the format that the user gave."""
        if not self._given:
            return False
        parsed = self._parse(cells.text, self._candidates[0])
        return 2 * pc.count(parsed).as_py() > pc.count(cells.text).as_py()

    def read(self, cells: Cells, advice: str = "") -> pa.ChunkedArray:
        problem = (
            f"is not a date in the column's format. Correct it, or give --date-format or --null{advice}."
        )
        if not self._given:  # %Y would take 24 for the year 24
            cells.refuse(pc.invert(cells.matches(_FULL_DATE + _TIME)), problem)
        readings = [(formats, self._parse(cells.text, formats)) for formats in self._candidates]
        best = min((values for _, values in readings), key=lambda values: values.null_count)
        cells.refuse(pc.and_(best.is_null(), cells.text.is_valid()), problem)
        readings = [reading for reading in readings if reading[1].null_count == best.null_count]
        cells.refuse(
            pc.not_equal(best, readings[-1][1]),
            "could be day first or month first. Give --date-format, such as %d/%m/%Y or %m/%d/%Y.",
        )
        self._candidates = [formats for formats, _ in readings]
        return best

    def _parse(self, text: pa.ChunkedArray, formats: list[str]) -> pa.ChunkedArray:
        """UTC timestamps from ISO 8601 or the first format that fits; null where none does."""
        import duckdb

        attempts = f"{_FORMATTED}, {_ISO}" if self._given else f"{_ISO}, {_FORMATTED}"
        query = f"select coalesce({attempts})::timestamp from cells"
        distinct = text.unique()
        with duckdb.connect(
            config={"autoinstall_known_extensions": False, "enable_external_access": False}
        ) as connection:
            connection.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
            connection.register("cells", pa.table({"cell": distinct}))
            try:
                parsed = pa.table(connection.sql(query, params={"formats": formats})).column(0)
            except duckdb.InvalidInputException as error:
                raise ValueError(f"--date-format is not valid: {str(error).splitlines()[0]}") from None
        return parsed.take(pc.index_in(text, distinct))
