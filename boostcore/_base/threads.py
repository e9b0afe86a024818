"""How many threads to use, and the team that the running call has."""

import functools
from contextvars import ContextVar, Token

from boostcore._core.team import Team

_current: ContextVar[Team | None] = ContextVar("team", default=None)


@functools.cache
def _usable_cpus() -> int:
    import joblib

    return joblib.cpu_count()  # respects affinity and a container's quota


def count_threads(n_jobs: int | None) -> int:
    """None and -1 mean every usable processor, -2 all but one, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(1, _usable_cpus() + 1 + (n_jobs or -1))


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
