"""The progress bar."""

import sys
import time
from collections.abc import Sequence
from typing import Any

_SECONDS_BEFORE_SHOWING = 2.0


class ProgressBar:
    """Unless `verbose` decides, it appears once a fit has proved long, so short ones never import tqdm."""

    def __init__(self, name: str, n_rounds: int, verbose: bool | None, shown: Sequence[str]) -> None:
        """`shown` names the entries of the history that follow the bar."""
        self._shown = shown
        self._name, self._n_rounds, self._verbose = name, n_rounds, verbose
        self._show_at = time.monotonic() + (0 if verbose else _SECONDS_BEFORE_SHOWING)
        self._bar: Any = None

    def update(self, n_done: int, record: dict[str, Any]) -> None:
        if self._verbose is False or time.monotonic() < self._show_at:
            return
        if self._bar is None:
            self._bar = self._open(n_done)
        self._bar.set_postfix({name: record[name] for name in self._shown if name in record}, refresh=False)
        self._bar.update(n_done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _open(self, n_done: int) -> Any:
        from tqdm.auto import tqdm

        # tqdm hides itself when stderr is not a terminal, which a notebook's never is.
        always = self._verbose or "ipykernel" in sys.modules
        disable = False if always else None
        return tqdm(desc=self._name, total=self._n_rounds, initial=n_done, unit="round", disable=disable)
