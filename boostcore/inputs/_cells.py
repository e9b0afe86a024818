"""One column's content in a form that no longer depends on the library it came from.

Throughout, `what` names the column for error messages: "column 'age'", "y".
"""

import datetime
import itertools
import numbers
from collections import defaultdict
from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

EXACT_INTEGERS = 2**53  # float64 holds every integer up to here

TimeKind: TypeAlias = Literal["datetime", "duration"]

_EPOCH, _EPOCH_UTC = datetime.datetime(1970, 1, 1), datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9, "ps": 10**12, "fs": 10**15, "as": 10**18}


class Numbers(NamedTuple):
    """Booleans, integers or floats in their own dtype. NaN and the rows in `missing` are gaps."""

    data: np.ndarray
    missing: np.ndarray | None = None


class Times(NamedTuple):
    """Seconds since 1970 in UTC, or seconds of a duration. NaN is a gap."""

    kind: TimeKind
    seconds: np.ndarray


class Coded(NamedTuple):
    """Row i holds `values[codes[i]]`. Code -1 and the value None are gaps.

    Values are plain Python text, bytes and numbers. Some may be repeated, or used by no row.
    """

    values: list[Any]
    codes: np.ndarray
    declared_category: bool = False  # by the column's dtype, whatever its values are
    declared_text: bool = False  # by the column's dtype, even if it holds only gaps

    def spread(self, per_value: Any, gap: Any, dtype: Any) -> np.ndarray:
        """Give each row its value's entry in `per_value`, or `gap` for code -1."""
        table = np.empty(len(self.values) + 1, dtype)
        table[:-1] = per_value
        table[-1] = gap
        return table.take(self.codes)

    def counts(self, rows: np.ndarray | None = None) -> dict[Any, int]:
        """Count the rows of each value that occurs in the mask `rows`, gaps aside."""
        codes = self.codes if rows is None else self.codes[rows]
        tally = np.bincount(codes.astype(np.intp) + 1, minlength=len(self.values) + 1)[1:]
        counts = add_up(list(itertools.compress(self.values, tally.tolist())), tally[tally > 0].tolist())
        counts.pop(None, None)
        return counts


Cells: TypeAlias = Numbers | Times | Coded


def add_up(keys: Sequence[Any], counts: Collection[int]) -> dict[Any, int]:
    """The total count of each key. Most often all keys differ, which needs no loop in Python."""
    totals = dict(zip(keys, counts, strict=True))
    if len(totals) < len(keys):
        totals = dict.fromkeys(totals, 0)
        for key, count in zip(keys, counts, strict=True):
            totals[key] += count
    return totals


def is_text(value: Any) -> bool:
    return isinstance(value, (str, bytes))


def read_array(array: np.ndarray, what: str) -> Cells:
    """Read a 1-D array of any dtype, masked or not."""
    missing = None
    if hasattr(array, "mask"):
        array, missing = np.asarray(array), np.ma.getmaskarray(array)
    kind = array.dtype.kind
    if kind in "biuf":
        return Numbers(array, missing)
    if kind in "Mm":
        seconds = _to_seconds(array)
        if missing is not None:
            seconds[missing] = np.nan
        return Times("datetime" if kind == "M" else "duration", seconds)
    if kind == "c":
        raise _complex_error(what)
    objects = array.tolist()
    if missing is not None:
        objects = [None if gap else value for value, gap in zip(objects, missing.tolist(), strict=True)]
    return read_objects(objects, what)


def read_objects(objects: Sequence[Any], what: str) -> Cells:
    """Read one Python object per row."""
    code_of: dict[Any, int] = defaultdict(itertools.count().__next__)
    try:
        codes = np.fromiter(map(code_of.__getitem__, objects), np.intp, len(objects))
    except TypeError:  # a cell cannot be hashed: _plain names it
        return read_coded(objects, np.arange(len(objects)), what)
    return read_coded(list(code_of), codes, what)


def read_coded(
    objects: Sequence[Any], codes: np.ndarray, what: str, *, category: bool = False, text: bool = False
) -> Cells:
    """Read rows that are given as positions in `objects`. The keywords say what the dtype declares."""
    coded = Coded([v if type(v) is str else _plain(v, what) for v in objects], codes, category, text)
    if Times not in map(type, coded.values):
        return coded
    kinds = {getattr(value, "kind", None) for value in coded.values if value is not None}
    if len(kinds) > 1:
        raise ValueError(f"{what} mixes dates or durations with values of another type")
    seconds = [np.nan if value is None else value.seconds[0] for value in coded.values]
    kind: TimeKind = "datetime" if "datetime" in kinds else "duration"
    return Times(kind, coded.spread(seconds, np.nan, np.float64))


def as_coded(cells: Numbers | Coded) -> Coded:
    """List the distinct values exactly, so that large integers stay apart."""
    if isinstance(cells, Coded):
        return cells
    data = cells.data.astype(np.float64) if cells.data.dtype.itemsize > 8 else cells.data
    distinct, codes = np.unique(data, return_inverse=True)
    if cells.missing is not None:
        codes[cells.missing] = -1
    return Coded([value if value == value else None for value in distinct.tolist()], codes)


def write_floats(cells: Numbers | Coded, out: np.ndarray, what: str) -> None:
    """Write the cells into `out` as floats, with NaN for gaps. Text is an error."""
    if isinstance(cells, Numbers):
        out[:] = cells.data
        if cells.missing is not None:
            out[cells.missing] = np.nan
        return
    values = cells.values
    if not {str, bytes}.isdisjoint(map(type, values)):
        for text in filter(is_text, cells.counts()):
            raise ValueError(f"{what} must hold numbers, but holds text such as {text!r}")
        values = [None if is_text(value) else value for value in values]
    try:
        out[:] = cells.spread(values, np.nan, np.float64)  # None becomes NaN
    except OverflowError:
        raise ValueError(f"{what} holds an integer too large for float64") from None


def gaps(cells: Cells) -> np.ndarray:
    """Return the mask of the rows that hold no value."""
    if isinstance(cells, Coded):
        return cells.spread([value is None for value in cells.values], True, bool)
    if isinstance(cells, Times):
        return np.isnan(cells.seconds)
    return np.isnan(cells.data) if cells.missing is None else np.isnan(cells.data) | cells.missing


def has_large_values(floats: np.ndarray) -> bool:
    """Tell whether any value is past the range in which float64 holds every integer."""
    lowest, highest = np.fmin.reduce(floats, None, initial=0), np.fmax.reduce(floats, None, initial=0)
    return max(-float(lowest), float(highest)) >= EXACT_INTEGERS


def _plain(value: Any, what: str) -> Any:
    """Turn one cell into None, plain text, bytes or a number, or a Times of one row."""
    if value is None or type(value) in (int, bool):
        return value
    if isinstance(value, (float, np.floating)):
        return float(value) if value == value else None
    if isinstance(value, str):
        return str.__str__(value)  # str() would give an enum member's name
    if isinstance(value, bytes):
        return bytes(value)
    if isinstance(value, np.bool_):
        return bool(value)
    if type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):  # by name, to import no pandas
        return None
    value = getattr(value, "asm8", value)  # pandas' scalars, with their nanoseconds
    if isinstance(value, (np.datetime64, np.timedelta64)):
        return None if np.isnat(value) else read_array(np.array([value]), what)
    if isinstance(value, (datetime.date, datetime.time, datetime.timedelta)):
        return _read_time(value)
    if isinstance(value, Decimal) and not value.is_finite():
        return None if value.is_nan() else float(value)
    if isinstance(value, (numbers.Real, Decimal)):
        whole = int(value)  # type: ignore[arg-type]
        return whole if whole == value else float(value)
    if isinstance(value, numbers.Complex):
        raise _complex_error(what)
    raise TypeError(
        f"{what} holds a {type(value).__name__} value: "
        "each cell of this argument must be a string, a number, a date, a duration or missing"
    )


def _complex_error(what: str) -> ValueError:
    return ValueError(f"Complex data not supported: {what} holds complex numbers")


def _read_time(value: datetime.date | datetime.time | datetime.timedelta) -> Times:
    if isinstance(value, datetime.timedelta):
        span = value
    elif isinstance(value, datetime.datetime):
        span = value - (_EPOCH if value.utcoffset() is None else _EPOCH_UTC)
    elif isinstance(value, datetime.date):
        span = value - _EPOCH.date()
    else:
        span = datetime.datetime.combine(_EPOCH, value, tzinfo=None) - _EPOCH
    seconds = span.days * 86400 + span.seconds + span.microseconds / 10**6  # rounded as in _to_seconds
    return Times("datetime" if isinstance(value, datetime.date) else "duration", np.array([seconds]))


def _to_seconds(times: np.ndarray) -> np.ndarray:
    unit = np.datetime_data(times.dtype)[0]
    if unit not in _TICKS_PER_SECOND:
        unit = "s"
    ticks = times.astype(f"{times.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    # Whole seconds and the rest are converted apart, so an instant gives the same float in any unit.
    per_second = _TICKS_PER_SECOND.get(unit, 1)
    whole, rest = np.divmod(ticks, per_second)
    seconds = whole + rest / per_second
    seconds[np.isnat(times)] = np.nan
    return seconds
