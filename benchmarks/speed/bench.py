"""One run of the benchmark: its options, and how its sections find and race the fastest peer."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from benchmarks.command import chosen
from benchmarks.datasets import Folder, Split, load_each, take
from benchmarks.speed.contenders import PEERS, as_taken_by, fit_ours, fit_peer, note_sizes
from benchmarks.speed.rows import Result, against, describe_error
from benchmarks.speed.timing import Calls, Timing, fastest, project, race

SCREEN_MARGIN = 1.2  # peers estimated to be within this factor of the fastest get full runs
SHORT_FIT = 10  # up to this many rounds, an estimate would cost as much as a full run


@dataclass
class Bench:
    folder: Folder
    sets: Collection[str] | None
    peers: Collection[str]
    rounds: int
    rows: int | None  # at most, of each set's training rows and of its test rows
    repeats: int
    budget: float  # seconds after which a contender is not run again
    notes: list[str] = field(default_factory=list)  # printed below the current section's table

    @property
    def few_rounds(self) -> int:
        return max(2, self.rounds // 10)

    def share_of_rounds(self, percent: int) -> int:
        return max(1, self.rounds * percent // 100)

    def limited(self, n_rows: int) -> int:
        return min(n_rows, self.rows or n_rows)

    def splits(self, *names: str) -> Iterator[tuple[str, Split]]:
        for name, split in load_each(chosen(names, self.sets), self.folder, self.notes.append):
            yield name, self.cut(split)

    def cut(self, split: Split) -> Split:
        return Split(*(take(part, slice(self.rows)) for part in split)) if self.rows else split

    def race(self, calls: Calls) -> dict[str, Timing]:
        return race(calls, self.repeats, dict.fromkeys(calls, self.budget))

    def screen(
        self, name: str, split: Split, rounds: int, peers: Collection[str], **settings: Any
    ) -> dict[str, Timing]:
        """Each peer's time: a run if the fit is short, and otherwise an estimate, which has no model."""
        timings = {}
        for peer in peers:
            fit = partial(fit_peer, peer, as_taken_by(peer, split), **settings)
            try:
                if rounds <= SHORT_FIT:
                    timings[peer] = Timing(peer).run(partial(fit, rounds))
                else:
                    timings[peer] = Timing(peer, [project(fit, max(4, rounds // 12), rounds)])
            except Exception as refusal:  # each library has its own kind, as for sparse input or gaps
                note = f"{name}: {peer} refuses the input: {str(refusal).splitlines()[0]}"
                self.notes += [note] * (note not in self.notes)
        return timings

    def race_peers(
        self,
        name: str,
        split: Split,
        ours: Calls,
        rounds: int,
        screened: dict[str, Timing] | None = None,
        **settings: Any,
    ) -> tuple[list[Timing], list[Timing]]:
        """Our timings, and those of the peers to show. `settings` are the peers'."""
        if screened is None:
            screened = self.screen(name, split, rounds, self.peers, **settings)
        theirs = {
            peer: partial(fit_peer, peer, as_taken_by(peer, split), rounds, **settings)
            for peer in finalists(screened)
        }
        calls = {**ours, **theirs}
        begun = [screened[peer] for peer in theirs if screened[peer].result is not None]
        timings = race(calls, self.repeats, dict.fromkeys(calls, self.budget), begun)
        return [timings[work] for work in ours], shown([timings[peer] for peer in theirs])

    def compare(
        self,
        name: str,
        work: str,
        split: Split,
        target: float | None,
        rounds: int | None = None,
        screened: dict[str, Timing] | None = None,
        **settings: Any,
    ) -> list[Result]:
        """The rows for our plain loss and the peers, all with these settings."""
        rounds = rounds or self.rounds
        calls = {work: partial(fit_ours, split, rounds, **settings)}
        [ours], peers = self.race_peers(name, split, calls, rounds, screened, **settings)
        return fit_results(ours, peers, split, target)


def finalists(screened: dict[str, Timing]) -> list[str]:
    """The peers that may be the fastest, and the likeliest of those with matched trees."""
    leaders = shown(list(screened.values()))
    return [
        peer
        for peer, timing in screened.items()
        if timing in leaders or timing.seconds <= SCREEN_MARGIN * leaders[0].seconds
    ]


def shown(peers: list[Timing]) -> list[Timing]:
    """The fastest, and then the fastest with matched trees if that is another."""
    matched = [timing for timing in peers if PEERS[timing.name].is_matched]
    leaders = [fastest(group) for group in (peers, matched) if group]
    return list({timing.name: timing for timing in leaders}.values())


def fit_results(ours: Timing, peers: list[Timing], split: Split, target: float | None) -> list[Result]:
    return [
        against(ours, peer, target, is_first=peer is peers[0])._replace(
            error=describe_error(ours.result, split) if peer is peers[0] else "",
            its_error=describe_error(peer.result, as_taken_by(peer.name, split)),
            note=note_sizes(ours.result, peer.result),
        )
        for peer in peers
    ]
