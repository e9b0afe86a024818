"""Plots that need no data: the history of training, and the importances."""

from typing import Any

import numpy as np

from boostcore._base.checks import check_integer
from boostcore.inputs import REGRESSION
from boostcore.inspection import gain_shares
from boostcore.plots._drawing import (
    COLOURS,
    LITERAL,
    LONGEST_FORMULA,
    LONGEST_NAME,
    add_legend,
    name_rows,
    open_axes,
    shorten,
)
from boostcore.plots._reading import as_model


def learning_curves(model: Any, metric: str = "loss", *, ax: Any = None) -> Any:
    """A metric against rounds for every set that has it, or else that entry of `model.history`."""
    model = as_model(model)
    if not model.n_rounds:
        raise ValueError(f"the model has no rounds, so it has no history ({model.stop_reason})")
    curves = {name: column for name, column in model.history.items() if column.ndim == 1}
    # Entries are called set_metric. "eval_log" is no set, since it lacks the metrics that every set has.
    shared = ["error"] * (model.target.task != REGRESSION) + model.params.get("eval_metric", [])
    stems = [name.removesuffix("_loss") for name in curves if name.endswith("_loss") and name != "train_loss"]
    sets = ["train", *(stem for stem in stems if all(f"{stem}_{each}" in curves for each in shared))]
    shown = [(index, entry) for index, name in enumerate(sets) if (entry := f"{name}_{metric}") in curves]
    if not shown and str(metric) not in curves:
        raise ValueError(
            f"the history has no curve for {metric!r}, only {', '.join(curves)}. "
            "Training records a metric if it gets an eval_set and names the metric in eval_metric"
        )
    ax, lines = open_axes(ax), {}
    for index, name in shown or [(0, metric)]:
        values, (lap, colour) = curves[name], divmod(index, len(COLOURS))
        last = len(values) - 1 - np.isnan(values[::-1]).argmin()
        style = {"color": COLOURS[colour], "ls": ("-", "--", ":")[lap % 3], "marker": "o", "ms": 4}
        (line,) = ax.plot(np.arange(len(values)) + 1, values, markevery=[last], **style)
        lines[line] = f"{shorten(name)}, ends at {values[last]:.4g}"
    add_legend(ax, lines)
    ax.set_xlabel("Round")
    if ax.get_xscale() == "linear":
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.set_ylabel(shorten(f"Loss ({model.origin.name})" if metric == "loss" else metric), **LITERAL)
    return ax


def importances(model: Any, *, max_features: int = 20, ax: Any = None) -> Any:
    """The largest of `model.importances()`, which are shares of the gain of all splits."""
    model, max_features = as_model(model), check_integer("max_features", max_features, 1, 500)
    shares = gain_shares(model.forest, model.schema)
    if not shares.any():
        raise ValueError("the model has no split with a gain, so no feature has any importance")
    n_shown = min(int(np.count_nonzero(shares)), max_features)
    shown, rest = np.split(np.argsort(-shares, kind="stable"), [n_shown])
    ax = open_axes(ax, (8, 1.2 + 0.26 * len(shown)))
    bars = ax.barh(range(len(shown)), shares[shown], color=COLOURS[0])
    ax.bar_label(bars, fmt="{:.1%}", padding=3, size="small")
    names = list(map(model.schema.feature_name, shown))
    name_rows(ax, names, LONGEST_FORMULA if model.schema.derived else LONGEST_NAME)
    note = f"\nNot shown: {len(rest):,} of {len(shares):,} features, with {shares[rest].sum():.1%} in all"
    ax.set_xlabel("Share of the gain of all splits" + note * bool(len(rest)))
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    ax.margins(x=0.12)
    ax.grid(False, axis="y")
    return ax
