"""Peak memory, and how time and memory grow with the work."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks import generated
from benchmarks.datasets import Split
from benchmarks.generated import Rows
from benchmarks.speed import probe
from benchmarks.speed.bench import Bench, shown
from benchmarks.speed.contenders import COLUMN_WISE, DEFAULT, fit_ours, fit_peer
from benchmarks.speed.rows import Result, Row, against, relative_time, timed, verdict, with_shape
from benchmarks.speed.timing import Timing

MEMORY_SETS = ("mnist10k", "poker525k", "continuous100k", "binary1m", "sparse100k", "classes200", "wide2k")
BASE_SHAPE = {"n_rows": 50_000, "n_features": 20, "n_classes": 5}
MB = 1e6
MOST_GROWTH = 12


def ten_million(bench: Bench) -> Iterator[Result]:
    """Ten million rows

    Each contender runs once, in a new process. The peers are chosen by their times on a twentieth of the
    rows, and column-wise LightGBM, which needs less memory than row-wise, always runs. Memory is the most
    that training adds to that of its loaded input.
    """
    if not _can_measure(bench):
        return
    n_rows, rounds = bench.limited(10_000_000), bench.share_of_rounds(20)
    split = _generate(generated.continuous, n_rows, 30, 2)
    part = split._replace(X=split.X[: n_rows // 20], y=split.y[: n_rows // 20])
    screened = bench.screen("ten million rows", part, rounds, bench.peers)
    names = list(dict.fromkeys([shown(list(screened.values()))[0].name, COLUMN_WISE]))
    fits = [partial(fit_ours, rounds=rounds), *(partial(fit_peer, name, rounds=rounds) for name in names)]
    ours, *theirs = probe.measure(split, fits)
    work = Timing(f"{with_shape('generated', split)}, {rounds} rounds", ours.runs)
    by_time = sorted(zip(names, theirs, strict=True), key=lambda pair: pair[1].runs)
    for place, (name, peer) in enumerate(by_time):
        result = against(work, Timing(name, peer.runs), 2, is_first=place == 0)
        note = f"It takes {_show(peer.peak)} to our {_show(ours.peak)}"
        if name == COLUMN_WISE:
            note += ": met" if ours.peak < peer.peak else ": **missed**"
        yield result._replace(error=ours.error * (place == 0), its_error=peer.error, note=note)


def tenfold(bench: Bench) -> Iterator[Result]:
    """Ten times the leaves, classes or columns

    The peer here is boostcore itself on a tenth of the work, so a speedup of 1/12 is the least that meets the
    target. Fits have a tenth of the usual rounds, an L2 penalty of 1 and generated rows.
    """

    def fit(make: Callable[..., Rows], n_rows: int, *shape: int, **settings: Any) -> Callable[[], Any]:
        split = _generate(make, n_rows, *shape)
        return partial(fit_ours, split, bench.few_rounds, l2_regularization=1, **settings)

    cases: list[tuple[str, int, Callable[[int], Callable[[], Any]]]] = [
        (
            "leaves",
            400,
            lambda size: fit(generated.continuous, bench.limited(200_000), 28, 2, max_leaf_nodes=size),
        ),
        ("classes", 75, lambda size: fit(generated.clusters, max(bench.limited(15_000), 1600), 20, size)),
        ("columns", 2000, lambda size: fit(generated.continuous, bench.limited(2000), size, 2)),
    ]
    for what, size, fit_of in cases:
        large, small = bench.race({f"{n:,} {what}": fit_of(n) for n in (10 * size, size)}).values()
        growth = large.seconds / small.seconds
        target = verdict(f"1/{MOST_GROWTH}", growth <= MOST_GROWTH)
        yield against(large, small, None)._replace(speedup=f"1/{growth:.1f}", target=target)


def memory(bench: Bench) -> Iterator[Row]:
    """Peak memory

    This is the most resident memory that training adds to that of its loaded input. Each set is trained in a
    new process, with abc-logit and a tenth of the usual rounds.
    """
    if not _can_measure(bench):
        return
    for name, split in bench.splits(*MEMORY_SETS):
        yield Row(with_shape(name, split), peak_memory=_show(_measure(bench, split, 1).peak))


def scaling(bench: Bench) -> Iterator[Row]:
    """Ten times the data

    Each shape has continuous features and is trained in a new process, with abc-logit and a tenth of the
    usual rounds. Relative memory is the row's peak memory divided by the baseline's.
    """
    if not _can_measure(bench):
        return
    shape = BASE_SHAPE | {"n_rows": bench.limited(BASE_SHAPE["n_rows"])}
    data = "{n_rows:,} x {n_features}, {n_classes} classes".format(**shape)
    base_peak, base_runs, _ = _measure(
        bench, _generate(generated.continuous, *shape.values()), 3 * bench.repeats
    )
    base = Timing("this shape", base_runs)
    yield timed(base, data=data, peak_memory=_show(base_peak))
    for dimension, size in shape.items():
        split = _generate(generated.continuous, *(shape | {dimension: 10 * size}).values())
        peak, runs, _ = _measure(bench, split, bench.repeats)
        row = relative_time(Timing(f"ten times the {dimension.removeprefix('n_')}", runs), base)
        yield row._replace(peak_memory=_show(peak), relative_memory=f"{peak / max(base_peak, 1):.2f}")


def _generate(make: Callable[..., Rows], n_rows: int, *shape: int) -> Split:
    n_tested = max(1, min(n_rows // 10, 20_000))
    X, y = make(n_rows + n_tested, *shape)
    return Split(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])


def _can_measure(bench: Bench) -> bool:
    if not probe.STATUS.exists():
        bench.notes.append("Skipped: peak memory is read from Linux's /proc.")
    return probe.STATUS.exists()


def _measure(bench: Bench, split: Split, repeats: int) -> probe.Measured:
    return probe.measure(split, [partial(fit_ours, rounds=bench.few_rounds, loss=DEFAULT)], repeats)[0]


def _show(n_bytes: float) -> str:
    return f"{n_bytes / MB:,.1f} MB"
