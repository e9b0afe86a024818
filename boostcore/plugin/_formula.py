"""Compile a function written in NumPy, by calling it once on stand-ins for its arrays."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from boostcore._core.formulas import OPERATIONS, Program

_ALLOWED = f"a formula may use only numbers, its arguments and NumPy's {', '.join(OPERATIONS)}"


class _Term(NDArrayOperatorsMixin):
    """A place in `terms`, to which each operation on it adds another."""

    def __init__(self, terms: list[Any], term: Any) -> None:
        self.terms, self.place = terms, len(terms)
        terms.append(term)

    def place_of(self, value: Any) -> int:
        if not isinstance(value, (_Term, int, float, np.number)):
            raise ValueError(f"{_ALLOWED}, not a {type(value).__name__} from elsewhere")
        return value.place if isinstance(value, _Term) else _Term(self.terms, float(value)).place

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Any, **options: Any) -> "_Term":
        if function.__name__ not in OPERATIONS or method != "__call__" or options:
            raise ValueError(f"{_ALLOWED}, and none in place; not this use of {function.__name__}")
        return _Term(self.terms, (function.__name__, *map(self.place_of, operands)))

    def __array__(self, *arguments: Any, **options: Any) -> Any:
        raise ValueError(_ALLOWED)

    def __bool__(self) -> bool:
        raise ValueError(f"{_ALLOWED}, so it cannot branch on an array")


@functools.lru_cache(256)
def compile_formula(
    formula: Callable[..., Any], n_arrays: int, numbers: tuple[tuple[str, float], ...]
) -> Program:
    terms: list[Any] = []
    arrays = [_Term(terms, None) for _ in range(n_arrays)]
    results = formula(*arrays, **dict(numbers))
    places = [
        arrays[0].place_of(result) for result in (results if isinstance(results, tuple) else (results,))
    ]
    return Program(n_arrays, terms[n_arrays:], places)
