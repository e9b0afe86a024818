"""What was observed against what was predicted, in bins of the prediction."""

from contextlib import suppress
from typing import Any

import numpy as np

from boostcore._base.checks import check_choice, check_integer
from boostcore.inputs import REGRESSION
from boostcore.model import Model
from boostcore.plots._drawing import COLOURS, LITERAL, add_legend, add_row_counts, open_axes, shorten
from boostcore.plots._reading import as_model, find, name_outputs, quantile_levels, read_weights
from boostcore.plugin._registry import PluginError

_Z = 1.959964  # standard errors to each side of a 95% interval


def calibration(
    model: Any,
    X: Any,
    y: Any,
    *,
    output: Any = None,
    bins: int = 10,
    strategy: str | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    ax: Any = None,
) -> Any:
    """The mean outcome against the mean prediction in each bin, with 95% intervals and counts of rows.

    output: The class, label, target or quantile. By default the second of two classes, each row's most
        probable of more, or else the first.
    strategy: "uniform" for equal widths, the default for probabilities, or "quantile" for equal counts.
    """
    model, bins = as_model(model), check_integer("bins", bins, 1, 1000)
    has_values, levels = model.target.task == REGRESSION, quantile_levels(model)
    strategy = ("quantile" if has_values else "uniform") if strategy is None else strategy
    is_uniform = check_choice("strategy", strategy, ("uniform", "quantile")) == "uniform"
    predictions = (model.predict if has_values else model.predict_proba)(X, offset=offset)
    weights = read_weights(sample_weight, len(predictions))
    kept = weights > 0
    predictions = predictions.reshape(len(kept), -1)[kept]
    if has_values and not levels:
        _require_predictions_of_y(model, predictions.shape[1], output)
    y = model.target.encode(y, len(kept), kept)[..., kept]
    predicted, observed, level, x_name, y_name = _pair(model, predictions, y, output)

    edges = np.linspace(0, 1, bins + 1)
    if has_values or not is_uniform:
        edges = np.quantile([predicted.min(), predicted.max()] if is_uniform else predicted, edges)
    bin_of_row = np.searchsorted(edges[1:-1], predicted)
    x, mean, low, high = _summarise(bin_of_row, predicted, observed, weights[kept])

    ax = open_axes(ax, (6.5, 6))
    span = edges[[0, -1]] if is_uniform else x[[0, -1]]
    (ideal,) = ax.plot(span, [level] * 2 if level else span, "k_--", lw=1, ms=3)
    (curve,) = ax.plot(x, mean, "o-", color=COLOURS[0], ms=5)
    ax.vlines(x, low, high, color=COLOURS[0], linewidth=1.2)
    labels = {curve: "Model, with 95% intervals", ideal: "Perfect calibration"}
    add_legend(ax, labels, title=f"{len(predicted):,} rows in {len(x)} bin" + "s" * (len(x) > 1))
    ax.set_xlabel(x_name, **LITERAL)
    ax.set_ylabel(y_name, **LITERAL)
    if is_uniform and bins <= 15:
        strip = add_row_counts(ax, edges, counts := np.bincount(bin_of_row, minlength=bins))
        strip.bar_label(strip.containers[0], [f"{n:,}" if n else "" for n in counts], size="x-small")
        strip.set_yticks([])
    else:  # bars of one height would hide where the rows lie, and the outermost reach far
        add_row_counts(ax, *np.histogram(predicted, 40, ax.set_xlim(ax.get_xlim()))[::-1])
    return ax


def _require_predictions_of_y(model: Model, count: int, output: Any) -> None:
    with suppress(PluginError):  # a model with a standard link predicts without its plugin
        if model.get_loss().depends_on != "row":
            raise ValueError(f"{model.origin} only ranks rows, so its predictions are not values of y")
    if count != (n_columns := model.target.n_columns) and (output is None or n_columns > 1):
        raise ValueError(
            f"{model.origin} makes {count} prediction(s) for {n_columns} column(s) of y. "
            "If y has one column and one prediction is its mean, give that one's position as output"
        )


def _pair(model: Model, predictions: Any, y: Any, output: Any) -> tuple[Any, Any, float | None, str, str]:
    """Each row's prediction and outcome, the quantile if any, and the axes' names. An event is boolean."""
    n_classes, names = model.target.n_classes, name_outputs(model, predictions.shape[1])
    if output is None and n_classes > 2:
        is_right = predictions.argmax(axis=1) == y
        return predictions.max(axis=1), is_right, None, "Probability of the top class", "Share that is right"
    index = int(n_classes == 2) if output is None else find("output", output, [*names], not n_classes)
    predicted, name, y = (
        predictions[:, index],
        shorten([*names.values()][index]),
        y[index] if y.ndim > 1 else y,
    )
    if model.target.task != REGRESSION:
        happened = y == (index if n_classes else 1)
        return predicted, happened, None, f"Predicted probability of {name}", "Observed share"
    if levels := quantile_levels(model):
        return (
            predicted,
            y <= predicted,
            levels[index],
            f"Predicted {name}",
            "Share of targets at or below it",
        )
    return predicted, y, None, "Prediction" + f" of {name}" * (len(names) > 1), "Mean target"


def _summarise(bin_of_row: Any, predicted: Any, observed: Any, weights: Any) -> tuple[Any, Any, Any, Any]:
    """For each bin with rows: the mean prediction, the mean outcome, and the ends of its interval."""
    group = np.unique(bin_of_row, return_inverse=True)[1]
    shares = weights / np.bincount(group, weights)[group]
    x, mean = np.bincount(group, shares * predicted), np.bincount(group, shares * observed)
    n = 1 / np.bincount(group, shares**2)  # Kish's effective number of rows
    if observed.dtype == bool:  # Wilson's interval, which holds up at shares near 0 and 1
        centre = (n * mean + _Z**2 / 2) / (n + _Z**2)
        reach = _Z * np.sqrt(n * mean * (1 - mean) + _Z**2 / 4) / (n + _Z**2)
        return x, mean, centre - reach, centre + reach
    variance = np.bincount(group, shares * (observed - mean[group]) ** 2)
    reach = _Z * np.sqrt(variance / np.where(n > 1, n - 1, np.nan))
    return x, mean, mean - reach, mean + reach
