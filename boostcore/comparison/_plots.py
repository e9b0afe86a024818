"""Plots of a comparison. Names are drawn with parse_math=False, so that a dollar sign stays one."""

import importlib.util
from collections.abc import Sequence
from typing import Any

import numpy as np

from boostcore._base.checks import check_choice
from boostcore.comparison._measures import AXIS_NAMES, FIELDS
from boostcore.comparison._result import Result, Results
from boostcore.comparison._tables import format_p, printable
from boostcore.comparison._verdict import SIGNIFICANT

FIGURE_SIZE = (9.0, 5.0)

# Dark enough to read as text. The three lengths share no factor, so the combinations are slow to repeat.
_COLOURS = (
    *("#1f5fbf", "#d62728", "#1a8f3c", "#e07b00", "#8e44ad", "#008c99", "#7a4a21"),
    *("#d6339a", "#6f7d00", "#16235a", "#8b0f3a", "#4a9be0", "#777777", "#000000", "#e8695a", "#b39500"),
)
_MARKERS = ("o", "s", "^", "D", "v", "P", "X")
_DASHES = ("-", (0, (5, 1.5)), (0, (1.2, 1.2)))
_LONGEST_NAME = 28


def require_matplotlib() -> None:
    if importlib.util.find_spec("matplotlib") is None:
        raise ImportError("plots and the HTML report need matplotlib: pip install 'boostcore[plot]'")


def error_by_round(comparison: Results, ax: Any = None) -> Any:
    """Test error against rounds."""
    ax = _draw_curves(comparison, "test_error", ax, comparison.baseline.error)
    _label_y(ax, f"Test {AXIS_NAMES[comparison.kind][0]}", "error_rate" in FIELDS[comparison.kind])
    return ax


def loss_by_round(comparison: Results, ax: Any = None, rows: str = "training") -> Any:
    """Log loss or RMSE on the "training" or "test" rows against rounds, whatever each loss minimises."""
    is_test, baseline = check_choice("rows", rows, ("training", "test")) == "test", comparison.baseline
    level = (baseline.log_loss or baseline.error) if is_test else np.inf
    ax = _draw_curves(comparison, "test_loss" if is_test else "train_loss", ax, level)
    _label_y(ax, f"{rows.title()} {AXIS_NAMES[comparison.kind][1]}")
    return ax


def error_by_time(comparison: Results, ax: Any = None) -> Any:
    """The measure that ranks the results against training time."""
    ax, results, criterion = _axes(ax), comparison.distinct().ranked(), comparison.criterion
    for result in results:
        ax.plot(result.train_seconds, result.score, **_style(comparison, result) | {"markersize": 8})
    ax.set_xlabel("Training time in seconds")
    ax.set_xscale("log")
    _number_log_x(ax)
    _scale_y(ax, [result.score for result in results])
    _label_y(ax, f"Test {printable(criterion.label)}", criterion.column == "error_rate")
    _name_points(ax, comparison, results, [(result.train_seconds, result.score) for result in results])
    return ax


def p_value_matrix(comparison: Results, ax: Any = None, test: str = "paired") -> Any:
    """For each pair, the one-sided P-value that the row's loss is better than the column's."""
    comparison = comparison.distinct()
    ax, names = _axes(ax), [_name(result) for result in comparison.ranked()]
    values = comparison.p_values(test).T
    for row, column in zip(*np.triu_indices(len(names), 1), strict=True):
        p = values[row, column]
        fill = "#1f5fbf" if p < 0.001 else "#b9d3f5" if p < SIGNIFICANT else "#f1f1f1"
        ax.fill(column + np.array([-1, 1, 1, -1]) * 0.48, row + np.array([-1, -1, 1, 1]) * 0.46, color=fill)
        ink = "white" if p < 0.001 else "black"
        ax.text(column, row, format_p(p), ha="center", va="center", color=ink, size=min(10, 120 / len(names)))
    last = max(len(names) - 1, 1)
    ax.set_xticks(range(1, len(names)), names[1:], rotation=35, ha="left", parse_math=False)
    ax.set_yticks(range(len(names) - 1), names[:-1], parse_math=False)
    ax.set(xlim=(0.5, last + 0.5), ylim=(last - 0.5, -0.5), frame_on=False)
    ax.tick_params(length=0, labeltop=True, labelbottom=False, labelright=True, labelleft=False)
    ax.grid(False)
    return ax


def margin_distribution(comparison: Results, ax: Any = None) -> Any:
    """Each loss's `diagnostics.margins` on the test rows: 1st to 99th percentile, middle half and median."""
    results = comparison.distinct().ranked()
    measured = [(result, result.margins) for result in results if result.margins is not None]
    if not measured:
        raise ValueError("margins need classes, and compare(..., curves=True)")
    ax = _axes(ax)
    for row, (result, margins) in enumerate(measured):
        low, lower, median, upper, high = np.quantile(margins, [0.01, 0.25, 0.5, 0.75, 0.99])
        colour = _style(comparison, result)["color"]
        ax.hlines([row, row], [low, lower], [high, upper], color=colour, linewidths=[1.5, 11])
        ax.plot(median, row, "|", color="white", markersize=11, markeredgewidth=1.5)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(range(len(measured)), [_name(result) for result, _ in measured], parse_math=False)
    ax.set(xlabel="Margin on the test rows (below 0 is an error)", ylim=(len(measured) - 0.5, -0.5))
    ax.grid(False, axis="y")
    return ax


def _axes(ax: Any) -> Any:
    if ax is None:
        require_matplotlib()
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=FIGURE_SIZE, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e8e8e8")
    ax.set_axisbelow(True)
    return ax


def _name(result: Result) -> str:
    name, half = printable(result.name), _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[-half:]}"


def _style(comparison: Results, result: Result) -> dict[str, Any]:
    """The same in every plot."""
    if result is comparison.baseline:
        return {"color": "black", "linewidth": 0.8}
    index = comparison.results.index(result)
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "linewidth": 1.4,
        "markersize": 4.5,
    }


def _draw_curves(comparison: Results, measure: str, ax: Any, baseline: float = np.inf) -> Any:
    curves = {result: result.curves for result in comparison.distinct().ranked() if result.curves}
    if not curves:
        raise ValueError("no curves were recorded: call compare(..., curves=True)")
    ax, ends, shown = _axes(ax), [], []
    for index, (result, curve) in enumerate(curves.items()):
        values = getattr(curve, measure)
        marked = sorted({*range(index % 5, len(values), 5), len(values) - 1})
        ax.plot(curve.rounds, values, markevery=marked, label=_name(result), **_style(comparison, result))
        ends.append((curve.rounds[-1], values[-1]))
        shown += values[curve.rounds >= curve.rounds[-1] / 25].tolist()  # the first rounds dwarf all
    ax.set_xlabel("Round")
    lengths = [last for last, _ in ends]
    if max(lengths) > 4 * min(lengths):  # or the short curves would be squeezed against the axis
        ax.set(xscale="log", xlim=(max(1, min(lengths) / 25), max(lengths) * 1.05))
        _number_log_x(ax)
        if max(shown) > min(shown):
            ax.set_ylim(min(shown) / 1.05, max(shown) * 1.05)
    else:
        ax.set_xlim(0, max(lengths) * 1.01)
        ax.xaxis.get_major_locator().set_params(integer=True)
    _scale_y(ax, [*shown, min(baseline, *shown)])
    named = list(curves)
    if baseline <= max(shown) * 1.1:  # further off, it would squeeze the curves
        ax.axhline(baseline, zorder=1, **_style(comparison, comparison.baseline))
        named, ends = [*named, comparison.baseline], [*ends, (max(lengths), baseline)]
    _name_points(ax, comparison, named, ends, "#b0b0b0" if len(set(lengths)) > 1 else None)
    return ax


def _number_log_x(ax: Any) -> None:
    ax.xaxis.get_major_locator().set_params(subs=(1, 2, 5))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.tick_params(axis="x", which="minor", labelbottom=False)


def _scale_y(ax: Any, values: Sequence[float]) -> None:
    """Logarithmic unless the range is narrow; linear near zero, which a converged loss reaches."""
    low, high = min(values, default=0), max(values, default=0)
    if low < 0:
        return
    if low < high / 1e4:
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(high) - 3), linscale=0.4)
        ax.set_ylim(0, high * 1.1)
    elif low < high / 3:
        ax.set_yscale("log")
        ax.set_ylim(low / 1.1, high * 1.1)


def _label_y(ax: Any, label: str, is_rate: bool = False) -> None:
    from matplotlib import ticker

    ax.set_ylabel(label, parse_math=False)
    if ax.get_yscale() == "log":
        low, high = ax.get_ylim()
        ax.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 3, 5, 7) if high < 200 * low else (1,)))
        ax.yaxis.set_minor_locator(ticker.NullLocator())
    ax.yaxis.set_major_formatter(lambda value, _: f"{100 * value:.4g}%" if is_rate else f"{value:g}")


def _name_points(
    ax: Any,
    comparison: Results,
    results: Sequence[Result],
    points: Sequence[tuple[Any, Any]],
    line_colour: str | None = None,
) -> None:
    """Write each name right of the plot, near its point's height and joined to it by a thin line.

    The line has the name's colour unless one is given, as where it could be taken for more of a curve.
    """
    ax.autoscale_view()
    heights = np.array([(ax.transScale + ax.transLimits).transform(point)[1] for point in points])
    order = np.argsort(heights, kind="stable")
    for index, height in zip(order, _spread(heights[order]), strict=True):
        colour = _style(comparison, results[index])["color"]
        line = {
            "arrowstyle": "-",
            "color": line_colour or colour,
            "linewidth": 0.6,
            "alpha": 0.7,
            "relpos": (0, 0.5),
        }
        ax.annotate(
            _name(results[index]),
            points[index],
            (1.06, height),
            textcoords="axes fraction",
            arrowprops=line | {"patchA": None, "shrinkA": 0},
            color=colour,
            va="center",
            parse_math=False,
            annotation_clip=False,
        )


def _spread(heights: np.ndarray) -> np.ndarray:
    """Move rising heights apart, within 0 to 1, until a line of text fits between neighbours."""
    gaps = np.arange(len(heights)) * min(0.045, 1 / max(len(heights), 1))
    pushed_up = np.maximum.accumulate(heights - gaps)
    pushed_down = np.minimum.accumulate((heights - gaps)[::-1])[::-1]
    return ((pushed_up + pushed_down) / 2).clip(0, 1 - gaps.max(initial=0)) + gaps
