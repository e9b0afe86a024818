"""One run of the benchmark: its options, and what its sections share."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from benchmarks.command import chosen
from benchmarks.datasets import Folder, Split, load_each
from benchmarks.speed.contenders import PEERS, fit_peer, note_small_trees
from benchmarks.speed.rows import Row, speedup, timed
from benchmarks.speed.timing import Calls, Timing, fastest, project, race

SCREEN_MARGIN = 1.25  # peers projected to be within this factor of the fastest get full runs
SCREEN_SECONDS = 1.0  # and so do those projected to take less than this


@dataclass
class Bench:
    folder: Folder
    sets: Collection[str] | None
    rounds: int
    repeats: int
    budget: float  # seconds after which a contender is not run again
    notes: list[str] = field(default_factory=list)  # printed below the current section's table
    fits: dict[tuple[str, str], Timing] = field(default_factory=dict)  # by data set and contender
    _projections: dict[tuple[str, str], float | None] = field(default_factory=dict)

    @property
    def few_rounds(self) -> int:
        return max(2, self.rounds // 10)

    def splits(self, *names: str) -> Iterator[tuple[str, Split]]:
        return load_each(chosen(names, self.sets), self.folder, self.notes.append)

    def race(self, calls: Calls, in_full: Collection[str] = ()) -> dict[str, Timing]:
        """The contenders `in_full` get all their repeats, however long they take."""
        return race(calls, self.repeats, {name: self.budget for name in calls if name not in in_full})

    def race_peers(
        self,
        name: str,
        split: Split,
        ours: Calls,
        peers: Collection[str] = PEERS,
        in_full: Collection[str] = (),
        **settings: Any,
    ) -> tuple[dict[str, Timing], Timing]:
        """Our timings, and the fastest peer's. Other `settings` for the peers call for another `name`."""
        screened = self.screen(name, split, peers, **settings)
        theirs = {peer: partial(fit_peer, peer, split, self.rounds, **settings) for peer in screened}
        timings = self.race({**ours, **theirs}, in_full)
        self.fits |= {(name, contender): timing for contender, timing in timings.items()}
        return timings, fastest(timings[peer] for peer in theirs)

    def screen(self, name: str, split: Split, peers: Collection[str], **settings: Any) -> list[str]:
        """The peers that may be the fastest on this set, the likeliest first."""
        seconds = {peer: s for peer in peers if (s := self._project(name, split, peer, settings)) is not None}
        limit = max(SCREEN_MARGIN * min(seconds.values()), SCREEN_SECONDS)
        return sorted((peer for peer in seconds if seconds[peer] <= limit), key=seconds.__getitem__)

    def against_peer(self, data: str, split: Split, peer: Timing, *ours: Timing) -> Iterator[Row]:
        yield timed(peer, split, data=data, note=note_small_trees(peer.name, peer.result, split, self.rounds))
        for timing in ours:
            yield speedup(timing, peer, split)

    def _project(self, name: str, split: Split, peer: str, settings: dict[str, Any]) -> float | None:
        if (name, peer) not in self._projections:
            try:
                seconds = project(partial(fit_peer, peer, split, **settings), self.few_rounds, self.rounds)
            except (TypeError, ValueError) as refusal:  # such as scikit-learn's of sparse input
                self.notes.append(f"{name}: {peer} refuses the input: {str(refusal).splitlines()[0]}")
                seconds = None
            self._projections[name, peer] = seconds
        return self._projections[name, peer]
