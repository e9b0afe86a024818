"""How many threads to use, and the team that the running call has."""

import functools
import os
from contextvars import ContextVar, Token

from boostcore._core.team import Team

_current: ContextVar[Team | None] = ContextVar("team", default=None)


@functools.cache
def _usable_cpus() -> int:
    import joblib

    return joblib.cpu_count()  # respects affinity and a container's quota


def count_threads(n_jobs: int | None) -> int:
    """-1 means every usable processor, -2 all but one, and so on. None is -1 within OMP_NUM_THREADS."""
    if n_jobs is None:
        # joblib and Dask give each worker its share this way. In a list, the first is for the outer level.
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        return min(int(limit), _usable_cpus()) if limit.isdecimal() and int(limit) else _usable_cpus()
    return n_jobs if n_jobs > 0 else max(1, _usable_cpus() + 1 + n_jobs)


class Threads:
    """A `with` block whose compiled work, a plugin's included, runs on one team of threads."""

    _token: Token[Team | None]

    def __init__(self, n_jobs: int | None) -> None:
        self.team = Team(count_threads(n_jobs))

    def __enter__(self) -> Team:
        self._token = _current.set(self.team)
        return self.team

    def __exit__(self, *exception: object) -> None:
        _current.reset(self._token)


def current_team() -> Team:
    return _current.get() or Team(1)
