"""Cast columns of text to numbers, dates and categories, refusing what could be read in two ways."""

import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from boostcore.files._options import ReadOptions
from boostcore.inputs import Column, Notation

NULLS = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", r"\N")
# These can name a category, so they mean "missing" only among numbers and dates.
NULLS_AMONG_NUMBERS = (*NULLS, "None", "none", "na", "-", "--", ".")

_GROUPING = {".": ", '\u00a0\u202f", ",": ". '\u00a0\u202f"}
_NUMBER = {
    mark: rf"[-+\x{{2212}}]?(?:(?:(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:e[-+]?\d+)?|inf|infinity)"
    for mark, groups in _GROUPING.items()
}
_ANY_NUMBER = "|".join(_NUMBER.values())
# Wider than what is read: $5, 5%, 5 kg and (5) must get a message instead of becoming categories.
NUMBER_LIKE = (
    rf"{_ANY_NUMBER}|[-+(]?(?:\p{{Sc}} ?)?-?\p{{Nd}}+(?:[.{_GROUPING['.']}]\p{{Nd}}{{2,3}})*"
    r"(?:[.,\x{ff0e}]\p{Nd}+\pL{0,3})?(?:\pZ?[%\p{Sc}]|\pZ\PN{1,4})?[-)]?"
)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE_LIKE = (
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](?:\d\d?|{_MONTH})[-/. ]\d{{4}}|{_MONTH} \d\d?,? \d{{4}}"
    rf"|\d\d?[-/](?:\d\d?|{_MONTH})[-/]\d\d|\d\d\.\d\d\.\d\d)(?:[ t]\d.*)?"
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_EITHER_ORDER = ("%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y")
# DuckDB's sniffer reads 01/02/2024 as day first without a word, so both orders are tried.
_DATE_ORDERS = {
    name: [date + time for date in (*(mark.join(order) for mark in "/.-"), *_EITHER_ORDER) for time in _TIMES]
    for name, order in {"day first": ("%d", "%m", "%Y"), "month first": ("%m", "%d", "%Y")}.items()
}
_ADVICE = "Correct it, or give --null if it means missing, --text for categories, or --skip for a title."


@cache
def _database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})


def query(sql: str, cells: pa.Table | None = None, **parameters: Any) -> pa.Table:
    with _database().cursor() as connection:
        connection.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
        if cells is not None:
            connection.register("cells", cells)
        return connection.sql(sql, params=parameters).to_arrow_table()


def matches(text: Any, pattern: str) -> Any:
    return pc.match_substring_regex(text, f"^(?i:{pattern})$")


class ValueReader:
    """Casts the columns of one file. The decimal mark and date orders carry over between tables.

    The `trained` notation decides only what the options and the file's own cells leave open.
    """

    def __init__(self, options: ReadOptions, separator: str | None, trained: Notation | None) -> None:
        self.rows_above = 0  # for messages
        self._options, self._separator, self._mark = options, separator, options.decimal
        self._warned: set[str] = set()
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
        return Notation(self._separator, self._mark or self._usual_mark, dates or None, self._nulls)

    def infer(self, name: str, text: Any) -> Column:
        """A feature's kind, from all of its cells."""
        present = self._present(text).drop_null()
        if not len(present):
            return Column(name, "category" if pc.count(self._present(text, NULLS)).as_py() else "number")
        if (
            self._options.date_format
            and not _parse_dates(present[:9], [self._options.date_format]).null_count
        ):
            return Column(name, "datetime")
        if _plain_numbers(present) is None:
            if _mostly(present, DATE_LIKE):
                return Column(name, "datetime")
            return Column(name, "number" if _mostly(present, NUMBER_LIKE) else "category")
        if _are_codes(present):
            advice = "Name it in --number to read numbers, or in --text to confirm."
            warnings.warn(f"Column {name!r} has leading zeros, so it is categories. {advice}", stacklevel=2)
            return Column(name, "category")
        return Column(name)

    def settle_mark(self, columns: Iterable[tuple[str, Any]]) -> None:
        """Take the decimal mark from the first of these number columns that shows it."""
        unclear = []
        for name, text in () if self._mark else columns:
            marked = pc.match_substring_regex(text, r"\d[.,]|[.,]\d")
            points, commas = (pc.sum(matches(text.filter(marked), _NUMBER[m])).as_py() for m in ".,")
            if points != commas:
                self._mark = "." if points > commas else ","
                return
            if points:  # Semicolons come from the locales that write a thousand as 1.000.
                may_group = self._separator == ";" or self._trained.decimal == ","
                unclear.append((name, text, marked if may_group else matches(text, ".*,.*")))
        if unclear and self._usual_mark:
            self._mark = self._usual_mark
            return
        for name, text, faulty in unclear:
            self.refuse(name, text, faulty, "could have a decimal or a thousands mark. Give --decimal . or ,")
            self._mark = "."

    def cast(self, name: str, text: Any, column: Column, literal: bool = False) -> Any:
        """The cells as `column` describes them. In `literal` text, NA is a category like any other."""
        if column.kind == "duration" or len({isinstance(level, str) for level in column.levels}) > 1:
            raise ValueError(f"the model's column {name!r} holds durations or mixed types: use a data frame.")
        if column.kind == "datetime":
            return self._dates(name, self._present(text))
        if holds_numbers(column):
            return self._numbers(name, self._present(text))
        if column.levels:
            return self._categories(name, text, column.levels)
        return self._present(text, ("",) if literal else NULLS)

    def labels(self, name: str, text: Any) -> Any:
        """A target as numbers if that keeps its labels as written, or if it has fractions."""
        text = self._present(text, NULLS)
        written = text.unique().drop_null()
        if not pc.all(matches(written, _ANY_NUMBER)).as_py():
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
        missing = pc.is_in(text, pa.array([*nulls, *self._nulls], pa.string()))
        return pc.if_else(missing, None, text) if pc.any(missing).as_py() else text

    def _categories(self, name: str, text: Any, levels: Sequence[Any]) -> Any:
        values = _match_levels(self._present(text, ()), levels)
        unseen = self._present(text.filter(values.is_null()), NULLS).drop_null()
        if len(unseen) and name not in self._warned:
            self._warned.add(name)
            example = (
                f"Column {name!r} has values that the model does not know, such as {unseen[0].as_py()!r}."
            )
            warnings.warn(f"{example} They count as missing.", stacklevel=2)
        return values

    def _numbers(self, name: str, text: Any) -> Any:
        mark = self._mark or "."
        if mark == "," or (values := _plain_numbers(text)) is None:
            if pc.all(matches(text, "true|false")).as_py():  # a data frame's booleans train as numbers
                return text.cast(pa.bool_()).cast(pa.float64())
            problem = f"is not a number with the decimal mark {mark!r} (--decimal). {_ADVICE}"
            self.refuse(name, text, pc.invert(matches(text, _NUMBER[mark])), problem)
            plain = pc.replace_substring_regex(text, f"[{_GROUPING[mark]}]", "")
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


def holds_numbers(column: Column) -> bool:
    return column.kind == "number" or (
        column.level_type == "numbers" and bool not in map(type, column.levels)
    )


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


def _mostly(text: Any, pattern: str) -> bool:
    """Whether over half of the cells match, or over half of the distinct values."""
    counts = pc.value_counts(text)
    hits, rows = np.asarray(matches(counts.field("values"), pattern)), np.asarray(counts.field("counts"))
    return bool(2 * hits.sum() > len(hits) or 2 * rows[hits].sum() > rows.sum())


def _are_codes(text: Any) -> bool:
    """Whether the column is all digits, some with a leading zero, such as 007."""
    return bool(pc.all(pc.ascii_is_decimal(text)).as_py() and pc.any(matches(text, r"0\d+")).as_py())


def _parse_dates(text: Any, formats: list[str]) -> Any:
    """UTC times from the first format that fits or from ISO 8601, and null where none does."""
    distinct = text.unique()
    iso = r"case when regexp_matches(cell, '^\d{4}[-/]') then try_cast(cell as timestamptz) end"
    formatted = "try_strptime(cell, $formats)::timestamptz"
    order = f"{formatted}, {iso}" if len(formats) == 1 else f"{iso}, {formatted}"
    # %Y would take 24 for the year 24.
    sql = f"select if(year(t) > 99, t, null) from (select coalesce({order})::timestamp t from cells)"
    try:
        return query(sql, pa.table({"cell": distinct}), formats=formats)[0].take(pc.index_in(text, distinct))
    except duckdb.InvalidInputException as error:
        raise ValueError(f"--date-format is not valid: {str(error).splitlines()[0]}") from None


def _match_levels(text: Any, levels: Sequence[Any]) -> Any:
    """Each cell as the level that it spells. Other cells are null, as the model would treat them."""
    if all(isinstance(level, bool) for level in levels):
        text, spellings = pc.utf8_lower(text), {"true": True, "false": False, "1": True, "0": False}
    else:  # A model trained on a data frame may have padded levels, and cells are trimmed.
        spellings = {unicodedata.normalize("NFC", level).strip(): level for level in levels}
        spellings |= {level: level for level in levels}
    return pa.array(spellings.values()).take(pc.index_in(text, pa.array(spellings.keys())))
