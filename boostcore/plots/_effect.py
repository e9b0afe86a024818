"""A feature's effect: the mean prediction when every row is given the same value of it."""

from typing import Any

import numpy as np

from boostcore._base.checks import check_integer, is_integer
from boostcore.inputs import REGRESSION, Column, Schema
from boostcore.model import Model
from boostcore.plots._drawing import (
    COLOURS,
    LITERAL,
    LONGEST_FORMULA,
    add_legend,
    add_row_counts,
    name_rows,
    open_axes,
    shorten,
)
from boostcore.plots._reading import as_model, find, name_outputs, read_weights

_MOST_LEVELS, _MOST_POINTS = 25, 80
_TIME_UNITS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
_YEARS = (-6.2e10, 2.53e11)  # in seconds, those that matplotlib can name


def partial_dependence(
    model: Any,
    X: Any,
    feature: str | int,
    *,
    output: Any = None,
    max_rows: int = 2000,
    sample_weight: Any = None,
    offset: Any = None,
    ax: Any = None,
) -> Any:
    """The mean prediction or probability against one feature, over at most `max_rows` rows of X.

    output: A class, label, target or quantile, or a list of up to 8. By default the second of two classes,
        or else the 8 that the feature moves most.
    """
    model, max_rows = as_model(model), check_integer("max_rows", max_rows, 1)
    schema, index = model.schema, _find_feature(model.schema, feature)
    matrix, offset = model._encode(X, offset)
    if index >= schema.n_features:
        model, matrix = model._widened(), schema.derived.append_to(matrix)
    weights = read_weights(sample_weight, matrix.shape[0])
    rows, column = np.flatnonzero(weights), model.schema.columns[index]
    values = matrix[:, index] if isinstance(matrix, np.ndarray) else matrix[:, [index]].toarray()[:, 0]
    values, name = values[rows].astype(float), shorten(schema.feature_name(index), LONGEST_FORMULA)
    is_category = column.kind == "category"
    grid = _commonest_levels(values) if is_category else _spread_values(values, column)
    if not len(grid) and not is_category:
        raise ValueError(f"{name!r} has no value in X that an axis can show")
    rows = np.sort(np.random.default_rng(0).choice(rows, min(max_rows, len(rows)), replace=False))
    tried, offset = (
        [*grid, np.nan] if np.isnan(values).any() else grid,
        None if offset is None else offset[:, rows],
    )
    means = _mean_predictions(model, matrix[rows], index, tried, weights[rows], offset)

    names = name_outputs(model, len(means))
    outputs = _choose_outputs(model, [*names], means, output)
    labels = [shorten([*names.values()][each], 30) for each in outputs]
    measure = "Mean prediction" if model.target.task == REGRESSION else "Mean probability"
    measure += f" of {labels[0]}" * (len(means) > len(labels) == 1)
    ax, lines = (_draw_levels if is_category else _draw_curves)(
        ax, column, values, grid, means[outputs], name, measure
    )
    if len(lines) > 1:
        title = f"The {len(lines)} of {len(means):,}\nthat move most" * (
            output is None and len(lines) < len(means)
        )
        place = {"loc": "upper left", "bbox_to_anchor": (1.12, 1), "frameon": False}
        add_legend(ax, dict(zip(lines, labels, strict=True)), title=title, **place)
    return ax


def _find_feature(schema: Schema, feature: Any) -> int:
    if isinstance(feature, str) and feature in schema.derived_names:
        return schema.n_features + schema.derived_names.index(feature)
    names = None if is_integer(feature) else schema.names
    return find("feature", feature, names or range(schema.n_split_features))


def _choose_outputs(model: Model, keys: list[Any], means: np.ndarray, output: Any) -> list[int]:
    if output is None:
        moved_most = np.argsort(-np.ptp(means, axis=1), kind="stable")[: len(COLOURS)]
        return [1] if model.target.n_classes == 2 else sorted(moved_most)
    listed = output if np.ndim(output) else [output]
    if not 0 < len(listed) <= len(COLOURS):
        raise ValueError(f"output must list from 1 to {len(COLOURS)}, not {len(listed)}")
    return [find("output", each, keys, model.classes_ is None) for each in listed]


def _commonest_levels(codes: np.ndarray) -> np.ndarray:
    levels, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    return levels[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]


def _spread_values(values: np.ndarray, column: Column) -> np.ndarray:
    """Values that occur: half evenly spaced, and half where the rows lie. Far outliers are left out."""
    low, high = _YEARS if column.kind == "datetime" else (-1e300, 1e300)
    values = values[(low < values) & (values < high)]
    if len(distinct := np.unique(values)) <= _MOST_POINTS:
        return distinct
    # The distinct values count too, because nearly all rows may hold the same one.
    ends = np.array([np.quantile(each, [0.01, 0.99], method="nearest") for each in (values, distinct)])
    even = distinct[np.searchsorted(distinct, np.linspace(ends.min(), ends.max(), _MOST_POINTS // 2))]
    return np.union1d(even, np.quantile(values, np.linspace(0.01, 0.99, _MOST_POINTS // 2), method="nearest"))


def _mean_predictions(model: Model, sample: Any, index: int, grid: Any, weights: Any, offset: Any) -> Any:
    """Of shape (outputs, grid). It overwrites the feature in `sample`."""
    if isinstance(sample, np.ndarray):
        cells, place = sample, np.s_[:, index]
    else:  # store the feature in every row; adding NaN cannot cancel an entry
        n_rows, sample = len(weights), sample.tocsr()
        gaps = np.full(n_rows, np.nan), np.full(n_rows, index), np.arange(n_rows + 1)
        sample = sample + type(sample)(gaps, sample.shape)
        cells, place = sample.data, sample.indices == index
    means = []
    for value in grid:
        cells[place] = value
        predictions, _ = next(model.outputs_at(sample, [model.n_rounds], offset))
        means.append(np.average(predictions, axis=1, weights=weights))
    return np.transpose(means)


def _draw_levels(ax: Any, column: Column, codes: Any, grid: Any, means: Any, name: str, measure: str) -> Any:
    order = np.argsort(-means[0, : len(grid)], kind="stable")
    levels = [column.levels[int(code)] for code in grid[order]]
    counts = [np.count_nonzero(codes == code) for code in grid[order]]
    if has_missing := means.shape[1] > len(grid):
        order, counts = np.append(order, len(grid)), [*counts, np.isnan(codes).sum()]
        levels.append("(missing or unknown)" if column.levels else "(any level: no tree uses it)")
    ax, lines = open_axes(ax, (8 + 2 * (len(means) > 1), 1.6 + 0.26 * max(len(levels), len(means)))), []
    for mean, colour in zip(means, COLOURS, strict=False):
        lines += ax.plot(mean[order], range(len(order)), "o", color=colour)
    if has_missing and len(grid):
        ax.axhline(len(grid) - 0.5, color="#777777", linewidth=0.8, linestyle="--")
    name_rows(ax, levels)
    side = ax.secondary_yaxis("right")
    side.set_ticks(range(len(counts)), [f"{count:,}" for count in counts], size="small", color="#555555")
    side.tick_params(length=0)
    side.spines[:].set_visible(False)
    ax.text(1.01, 1, "Rows", transform=ax.transAxes, va="bottom", size="small", color="#555555")
    n_levels = len(np.unique(codes[~np.isnan(codes)]))
    note = f"\nThe {len(grid)} commonest of {n_levels:,} levels" * (n_levels > len(grid))
    ax.set_title(name + note, loc="left", size="medium", **LITERAL)
    ax.set_xlabel(measure, **LITERAL)
    return ax, lines


def _draw_curves(ax: Any, column: Column, values: Any, grid: Any, means: Any, name: str, measure: str) -> Any:
    ax, lines, x = open_axes(ax), [], grid
    step = max(np.diff(grid).min(), np.ptp(grid) / 1e6) if len(grid) > 1 else max(1, abs(grid[0]) / 1e6)
    width = step * np.ceil((np.ptp(grid) / step + 1) / 50)  # so that each bar spans as many whole numbers
    n_bars = np.ceil((np.ptp(grid) + step / 2) / width)
    counts, edges = np.histogram(values, grid[0] - step / 2 + width * np.arange(n_bars + 1))
    if column.kind == "datetime":
        from matplotlib.dates import ConciseDateFormatter

        x, edges = ((seconds * 1e6).astype("datetime64[us]") for seconds in (grid, edges.clip(*_YEARS)))
        ax.set_xlim(edges[0], edges[-1])
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    elif column.kind == "duration":
        unit = next((unit for unit, size in _TIME_UNITS.items() if np.abs(grid).max() > 2 * size), "seconds")
        x, edges, name = grid / _TIME_UNITS[unit], edges / _TIME_UNITS[unit], f"{name}, in {unit}"
    elif ax.get_xscale() == "linear":
        ax.locator_params(axis="x", integer=not (grid % 1).any(), min_n_ticks=1)
    for mean, colour in zip(means, COLOURS, strict=False):
        lines += ax.plot(x, mean[: len(grid)], color=colour, marker="o", ms=4 if len(grid) <= 30 else 0)
    add_row_counts(ax, edges, counts)
    if means.shape[1] > len(grid):
        side = ax.inset_axes([1.03, 0, 0.08, 1], sharey=ax, facecolor="#f1f2f4")
        side.scatter(np.zeros(len(means)), means[:, -1], c=COLOURS[: len(means)])
        side.set_xticks([0], [f"missing\n{np.isnan(values).sum():,} rows"], size="small")
        side.tick_params(left=False, labelleft=False)
        side.yaxis.get_offset_text().set_visible(False)
        side.spines[["top", "right", "left"]].set_visible(False)
    ax.set_xlabel(name, **LITERAL)
    ax.set_ylabel(measure, **LITERAL)
    return ax, lines
