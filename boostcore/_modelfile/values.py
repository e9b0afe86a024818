"""Parameter values as strict JSON. What JSON lacks is an object whose one key names the type."""

import base64
import json
import math
import re
from typing import Any

import numpy as np

from boostcore._modelfile.parts import Unsaved

_MAX_DEPTH = 32
_DTYPE = re.compile(r"[<|][biufcU][1-9][0-9]{0,5}")
_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}


def to_json(value: Any) -> Any:
    """A value with any part that is not plain data, such as a function, leaves only its type's name."""
    try:
        return _encode(value, _MAX_DEPTH)
    except TypeError:
        return {"unsaved": value.type_name if isinstance(value, Unsaved) else type(value).__name__}


def is_unsaved(item: Any) -> bool:
    return type(item) is dict and "unsaved" in item


def from_json(item: Any) -> Any:
    if type(item) is list:
        return [from_json(part) for part in item]
    if type(item) is not dict:
        return item
    match list(item.items()):
        case [("float", "inf" | "-inf" | "nan" as text)]:
            return float(text)
        case [("dict", list(pairs))]:
            return dict(from_json(pairs))
        case [(kind, list(parts))] if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](from_json(parts))
        case [("numpy", [str(dtype), list() | None as shape, str(data)])] if _DTYPE.fullmatch(dtype):
            return _decode_numpy(dtype, shape, base64.b64decode(data, validate=True))
        case [("unsaved", str(type_name))]:
            return Unsaved(type_name)
    raise ValueError("a parameter's value is of no known type")


def _encode(value: Any, depth: int) -> Any:
    # Exact types only: a subclass such as an enum would come back as something else.
    kind = type(value)
    if depth == 0:
        raise TypeError("nested too deeply, or in itself")
    if value is None or kind in (bool, int, str):
        return value
    if kind is float:
        return value if math.isfinite(value) else {"float": str(value)}
    if kind is np.ndarray or isinstance(value, np.generic):
        return {"numpy": _encode_numpy(value)}
    if kind is dict:
        return {"dict": [_encode(list(pair), depth - 1) for pair in value.items()]}
    if kind is list or kind in _COLLECTIONS.values():
        parts = [_encode(part, depth - 1) for part in value]
        if kind in (set, frozenset):
            parts.sort(key=json.dumps)  # a set's own order differs between processes
        return parts if kind is list else {kind.__name__: parts}
    raise TypeError("not plain data")


def _encode_numpy(value: np.ndarray | np.generic) -> list[Any]:
    array = np.asarray(value, value.dtype.newbyteorder("<"))
    if not _DTYPE.fullmatch(array.dtype.str):
        raise TypeError("not an array of numbers or text")
    shape = list(array.shape) if isinstance(value, np.ndarray) else None
    return [array.dtype.str, shape, base64.b64encode(array.tobytes()).decode()]


def _decode_numpy(dtype: str, shape: list[int] | None, data: bytes) -> Any:
    if "U" in dtype:
        data.decode("utf-32-le", "surrogatepass")  # NumPy does not check code points
    array = np.frombuffer(data, dtype)
    return array.reshape(())[()] if shape is None else array.reshape(shape).copy()
