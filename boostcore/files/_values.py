"""Cast columns of text to numbers, dates and categories, refusing what could be read in two ways."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boostcore.files._columns import default_name
from boostcore.files._options import ReadOptions
from boostcore.inputs import Column, Notation
from boostcore.inputs import _text as spelling
from boostcore.inputs._text import GROUPING, NULLS, NULLS_AMONG_NUMBERS, NUMBER, matches

_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_EITHER_ORDER = ("%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y")
# DuckDB's sniffer reads 01/02/2024 as day first without a word, so both orders are tried.
_DATE_ORDERS = {
    name: [date + time for date in (*(mark.join(order) for mark in "/.-"), *_EITHER_ORDER) for time in _TIMES]
    for name, order in {"day first": ("%d", "%m", "%Y"), "month first": ("%m", "%d", "%Y")}.items()
}
_NO_MARKS = "[^-/.,:]+"
_TEXT = (pa.string(), pa.large_string())
_ADVICE = "Correct it, or give --null if it means missing, --text for categories, or --skip for a title."


@cache
def _database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})


@lru_cache
def _among(spellings: tuple[str, ...]) -> Any:
    return pc.SetLookupOptions(pa.array(spellings, pa.string()))


class ValueReader:
    """Casts the columns of one file. The decimal mark and date orders carry over between tables.

    The `trained` notation decides only what the options and the file's own cells leave open.
    """

    def __init__(self, options: ReadOptions, separator: str | None, trained: Notation | None) -> None:
        self.rows_above = 0  # for messages
        self._options, self.separator, self._mark = options, separator, options.decimal
        self._date_orders: dict[str, list[str]] = {}  # by column: those that fit every cell so far
        self._trained = trained or Notation()
        # A file with another separator was saved in another way, maybe with another mark.
        self._usual_mark = self._trained.decimal if self._trained.separator == separator else None
        self._assumed_order = False
        self._nulls = tuple(dict.fromkeys([*self._trained.nulls, *options.nulls]))

    def notation(self) -> Notation:
        """What the options and the cells have settled. Columns that differ in date order settle nothing."""
        settled = {orders[0] for orders in self._date_orders.values() if len(orders) == 1}
        settled = settled or {self._trained.dates or ""}
        dates = settled.pop() if len(settled) == 1 else None
        mark = self._mark or self._usual_mark
        return Notation(self.separator, mark, dates or None, self._nulls, self._trained.offsets)

    def infer(self, name: str, text: Any) -> Column:
        """A feature's kind, from all of its cells."""
        present = self._present(text).drop_null()
        if not len(present):
            return Column(name, "category" if pc.count(self._present(text, NULLS)).as_py() else "number")
        if (given := self._options.date_format) and not _parse_dates(present[:9], [given]).null_count:
            return Column(name, "datetime")
        if _plain_numbers(present) is None:
            return Column(name, spelling.kind_of_text(*pc.value_counts(present).flatten()))
        if spelling.are_codes(present):
            advice = "Name it in --number to read numbers, or in --text to confirm."
            warnings.warn(f"Column {name!r} has leading zeros, so it is categories. {advice}", stacklevel=2)
            return Column(name, "category")
        return Column(name)

    def settle_mark(self, columns: Iterable[tuple[str, Any]]) -> None:
        """Take the decimal mark from the first of these number columns that shows it."""
        unclear = []
        for name, text in () if self._mark else columns:
            marked = pc.match_substring_regex(text, r"\d[.,]|[.,]\d")
            points, commas = (pc.sum(matches(text.filter(marked), NUMBER[m])).as_py() for m in ".,")
            if points != commas:
                self._mark = "." if points > commas else ","
                return
            if points:  # Semicolons come from the locales that write a thousand as 1.000.
                may_group = self.separator == ";" or self._trained.decimal == ","
                unclear.append((name, text, marked if may_group else matches(text, ".*,.*")))
        if unclear and self._usual_mark:
            self._mark = self._usual_mark
            return
        for name, text, faulty in unclear:
            self.refuse(name, text, faulty, "could have a decimal or a thousands mark. Give --decimal . or ,")
            self._mark = "."

    def conform(self, table: Any, names: list[str], columns: Sequence[Column], stated: Any = ()) -> Any:
        """The cells of `names` as `columns` describe them. Where the user `stated` text, NA is a category."""
        pairs = list(zip(names, columns, strict=True))
        text = {  # Parquet's stored types are kept, unless the column is known as text.
            name: table[name].cast(pa.string())
            for name, column in pairs
            if table[name].type in _TEXT or name in stated or column.level_type == "text"
        }
        self.settle_mark((name, text[name]) for name, column in pairs if name in text and _is_numeric(column))
        arrays = [self._cast(n, text[n], c, n in stated) if n in text else table[n] for n, c in pairs]
        return pa.table(arrays, names=[column.name or default_name(i) for i, column in enumerate(columns)])

    def _cast(self, name: str, text: Any, column: Column, literal: bool) -> Any:
        if column.kind == "duration" or (column.levels and column.level_type == "mixed"):
            raise ValueError(f"the model's column {name!r} holds durations or mixed types: use a data frame.")
        if column.kind == "datetime":
            return self._dates(name, self._present(text))
        if _is_numeric(column):
            return self._numbers(name, self._present(text))
        present = self._present(text, ("",) if literal and not column.levels else NULLS)
        # A model trained on a data frame may have padded levels, and cells are trimmed.
        levels = {unicodedata.normalize("NFC", level).strip(): level for level in column.levels}
        levels |= {level: level for level in column.levels}
        found = pc.index_in(self._present(text, ()), pa.array(levels, pa.string()))
        return pc.coalesce(pa.array(levels.values(), pa.string()).take(found), present)

    def labels(self, name: str, text: Any) -> Any:
        """A target as numbers if that keeps its labels as written, or if it has fractions."""
        text = self._present(text, NULLS)
        written = text.unique().drop_null()
        if not pc.all(matches(written, spelling.ANY_NUMBER)).as_py():
            _warn_of_near_twins(written.to_pylist())
            return text
        if pc.all(matches(written, r"0|-?[1-9]\d{0,17}")).as_py():
            return text.cast(pa.int64())
        if pc.all(matches(written, r"[-+]?\d+")).as_py():
            return text
        self.settle_mark([(name, text)])
        values = self._numbers(name, text)
        distinct = values.unique().drop_null().to_numpy()
        prints_otherwise = len(written) == len(distinct) and not pc.all(matches(written, r"-?\d+\.0")).as_py()
        return text if prints_otherwise and np.all(distinct == np.floor(distinct)) else values

    def refuse(self, name: str, text: Any, faulty: Any, problem: str) -> None:
        """Raise for the first faulty cell, if there is one."""
        if (row := pc.index(faulty, True).as_py()) >= 0:
            value = str(text[row].as_py() or "")[:60]
            raise ValueError(f"data row {self.rows_above + row + 1}, column {name!r}: {value!r} {problem}")

    def _present(self, text: Any, nulls: Sequence[str] = NULLS_AMONG_NUMBERS) -> Any:
        missing = pc.is_in(text, options=_among((*nulls, *self._nulls)))
        return pc.if_else(missing, None, text) if pc.any(missing).as_py() else text

    def _numbers(self, name: str, text: Any) -> Any:
        mark = self._mark or "."
        if mark == "," or (values := _plain_numbers(text)) is None:
            if pc.all(matches(text, "true|false")).as_py():  # a data frame's booleans train as numbers
                return text.cast(pa.bool_()).cast(pa.float64())
            problem = f"is not a number with the decimal mark {mark!r} (--decimal). {_ADVICE}"
            self.refuse(name, text, pc.invert(matches(text, NUMBER[mark])), problem)
            plain = pc.replace_substring_regex(text, f"[{GROUPING[mark]}]", "")
            values = pc.replace_substring(pc.replace_substring(plain, mark, "."), "\u2212", "-").cast("f8")
        if (pc.max(pc.abs(values)).as_py() or 0) < 2**53 or not pc.all(matches(text, r"-?\d+")).as_py():
            return values
        too_long = pc.greater_equal(pc.abs(values), 2.0**63)
        self.refuse(name, text, too_long, "has too many digits. Name the column in --text or --ignore.")
        return text.cast(pa.int64())  # float64 may have merged integers, which training must get to see

    def _dates(self, name: str, text: Any) -> Any:
        given, usual = self._options.date_format, self._trained.dates
        if not given and usual in (None, *_DATE_ORDERS):
            with suppress(pa.ArrowInvalid):  # plain ISO 8601, the usual case
                text[:100].cast(pa.timestamp("us"))
                return text.cast(pa.timestamp("us"))
        orders = self._date_orders.get(name, [given] if given else dict.fromkeys([usual, *_DATE_ORDERS]))
        readings = {order: _parse_dates(text, _DATE_ORDERS.get(order, [order])) for order in orders if order}
        best = min(readings.values(), key=lambda dates: dates.null_count)
        problem = f"is not a date in the column's format (--date-format). {_ADVICE}"
        self.refuse(name, text, pc.and_(best.is_null(), text.is_valid()), problem)
        fitting = [order for order, dates in readings.items() if dates.null_count == best.null_count]
        if usual in fitting and not all(readings[order].equals(best) for order in fitting):
            fitting, self._assumed_order = fitting[:1], True  # the usual order comes first
        problem = "could be day first or month first. Give --date-format, such as %d/%m/%Y or %m/%d/%Y."
        self.refuse(name, text, pc.not_equal(best, readings[fitting[-1]]), problem)
        self._date_orders[name] = fitting
        if self._assumed_order and any(usual not in orders for orders in self._date_orders.values()):
            raise ValueError(f"some dates are unlike training's ({usual}), and others {problem}")
        return best


def _is_numeric(column: Column) -> bool:
    return column.kind == "number" or column.level_type == "numbers"


def _warn_of_near_twins(labels: list[str]) -> None:
    seen: dict[str, str] = {}
    for label in labels:
        twin = seen.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        if twin != label:
            warnings.warn(f"The labels {twin!r} and {label!r} look alike, but are two classes.", stacklevel=2)
            return


def _plain_numbers(text: Any) -> Any:
    """The column as float64 if it needs no cleaning. Arrow is slow to fail, so a few cells go first."""
    with suppress(pa.ArrowInvalid):
        text[:100].cast(pa.float64())
        return text.cast(pa.float64())
    return None


def _parse_dates(text: Any, formats: list[str]) -> Any:
    """UTC times from the first format that fits or from ISO 8601, and null where none does."""
    distinct = text.unique()
    iso = r"case when regexp_matches(cell, '^\d{4}[-/]') then try_cast(cell as timestamptz) end"
    formatted = "try_strptime(cell, $formats)::timestamptz"
    order = f"{formatted}, {iso}" if len(formats) == 1 else f"{iso}, {formatted}"
    if len(formats) > 1:  # each failure is slow, and a format fits only cells with its own punctuation
        marks = set(pc.replace_substring_regex(distinct, _NO_MARKS, "").unique().to_pylist())
        formats = [form for form in formats if re.sub(_NO_MARKS, "", form) in marks] or formats[:1]
    # %Y would take 24 for the year 24.
    sql = f"select if(year(t) > 99, t, null) from (select coalesce({order})::timestamp t from cells)"
    try:
        with _database().cursor() as connection:
            connection.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
            connection.register("cells", pa.table({"cell": distinct}))
            dates = connection.sql(sql, params={"formats": formats}).to_arrow_table()[0]
        return dates.take(pc.index_in(text, distinct))
    except duckdb.Error as error:
        raise ValueError(f"--date-format is not valid: {str(error).splitlines()[0]}") from None
