"""Keep a loss's state through a run, so that a model of any of its rounds can have it."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from boostcore._base.numerics import Floats
from boostcore._modelfile.state import State
from boostcore.plugin._fit import Fit
from boostcore.plugin._loss import Loss, set_state


class StateLog:
    def __init__(self, loss: Loss, fit: Fit, earlier: State | None) -> None:
        """Give the loss its first state: that of the model being continued, where that fits these rows."""
        self._loss, self._digest = loss, zlib.crc32(fit.y.tobytes())
        state = _as_arrays(loss.start_state(fit))
        self._by_round: dict[str, list[Floats]] = {}
        earlier = earlier or State({})
        by_row = earlier.by_row if earlier.rows_digest == self._digest else {}
        for name, value in state.items():
            if value.ndim < 2:
                known = earlier.by_round.get(name)
                fits = known is not None and known.shape[1:] == value.shape
                self._by_round[name] = (
                    list(known) if known is not None and fits else [value] * (fit.round_index + 1)
                )
                state[name] = self._by_round[name][-1]
            elif value.shape != (fit.n_outputs, fit.n_rows):
                raise ValueError(
                    f"the state {name!r} must be a number, a flat array, or shaped like the scores"
                )
            elif name in by_row and by_row[name].shape == value.shape:
                state[name] = by_row[name]
        set_state(loss, state)
        self._by_row = {fit.round_index: self._current_by_row()}

    def record(self, n_rounds: int, best_n_rounds: int) -> None:
        """Arrays by row are kept only for the rounds that the model may yet end with."""
        for name, values in self._by_round.items():
            values.append(self._loss.state[name])
        kept = {n: state for n, state in self._by_row.items() if n in (best_n_rounds, n_rounds - 1)}
        self._by_row = kept | {n_rounds: self._current_by_row()}

    def after(self, n_rounds: int) -> State:
        by_round = {name: np.array(values[: n_rounds + 1]) for name, values in self._by_round.items()}
        by_row = self._by_row.get(n_rounds, {})
        return State(by_round, by_row, self._digest if by_row else 0)

    def _current_by_row(self) -> dict[str, Floats]:
        return {name: value for name, value in self._loss.state.items() if name not in self._by_round}


def changed_state(state: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    changes = _as_arrays(changes)
    for name, value in changes.items():
        if name not in state:
            raise ValueError(f"the step sets the state {name!r}, which start_state() does not give")
        if value.shape != np.shape(state[name]):
            raise ValueError(
                f"the state {name!r} has shape {value.shape}, but began with {np.shape(state[name])}"
            )
    return {**state, **changes}


def _as_arrays(state: Any) -> dict[str, Floats]:
    """Copies, since the loss may go on to reuse its own."""
    if not isinstance(state, Mapping):
        raise ValueError(f"start_state() must return a dict, not {type(state).__name__}")
    arrays = {name: np.asarray(value) for name, value in state.items()}
    for name, array in arrays.items():
        if not isinstance(name, str) or array.dtype.kind not in "biuf" or np.isnan(array).any():
            raise ValueError(f"the state {name!r} must have a name that is text, and hold numbers, none NaN")
    return {name: np.array(array, np.float64, order="C") for name, array in arrays.items()}
