"""The progress bar."""

import sys
import time
from collections.abc import Mapping, Sequence
from typing import Any

_SECONDS_BEFORE_SHOWING = 2.0


class ProgressBar:
    """Counts the rounds of all the fits of one call.

    Unless `verbose` decides, it appears once the call has proved long, so short ones never import tqdm.
    """

    def __init__(self, verbose: bool | None) -> None:
        self._verbose = verbose
        self._show_at = time.monotonic() + (0 if verbose else _SECONDS_BEFORE_SHOWING)
        self._name, self._n_done, self._n_rounds = "", 0, 0
        self._shown: Sequence[str] = ()
        self._bar: Any = None

    def expect(self, name: str, n_more_rounds: int, shown: Sequence[str] = ()) -> None:
        """Say what comes next. `shown` names the entries of the history that follow the bar."""
        self._name, self._n_rounds, self._shown = name, self._n_done + n_more_rounds, shown
        if self._bar is not None:
            self._bar.desc, self._bar.total = name, self._n_rounds

    def count_round(self, record: Mapping[str, Any], n_rounds: int = 1) -> None:
        self._n_done += n_rounds
        if self._verbose is False or time.monotonic() < self._show_at:
            return
        if self._bar is None:
            self._bar = self._open()
        self._bar.set_postfix({name: record[name] for name in self._shown if name in record}, refresh=False)
        self._bar.update(self._n_done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _open(self) -> Any:
        from tqdm.auto import tqdm

        # tqdm hides itself when stderr is not a terminal, which a notebook's never is.
        always = self._verbose or "ipykernel" in sys.modules
        disable = False if always else None
        return tqdm(
            desc=self._name, total=self._n_rounds, initial=self._n_done, unit="round", disable=disable
        )
