"""What can be read off a trained model: its margins, its hardest rows and the features that it chose."""

from itertools import chain
from typing import Any

import numpy as np

from boostcore import inputs
from boostcore._base.numerics import Floats
from boostcore._base.threads import Threads
from boostcore._trees.forest import Forest
from boostcore.model import Model
from boostcore.plugin._fit import check_shapes


def margins(model: Model, X: Any, y: Any, n_rounds: int | None = None, *, offset: Any = None) -> Floats:
    """Each row's score for its own class less its best other score, scaled to lie from -1 to 1.

    A positive margin is a right prediction. The scale is the largest lead that the trees could give a class:
    for two-class AdaBoost and for SAMME, that of a unanimous vote.
    """
    if not model.target.has_class_scores:
        kind = f"is a {model.target.task} loss" if model.classes_ is None else "has no score for each class"
        raise ValueError(f"{model.origin} {kind}, so the model has no margins")
    scores = model.raw_scores(X, n_rounds, offset=offset)
    own_cells = model.target.encode(y, scores.shape[1]), np.arange(scores.shape[1])
    own_scores = scores[own_cells]
    scores[own_cells] = -np.inf
    forest = model.forest.first_rounds(model.n_rounds if n_rounds is None else n_rounds)
    scale = np.ptp(model.start) + _largest_lead(forest, len(scores))
    return ((own_scores - scores.max(axis=0)) / (scale or 1)).clip(-1, 1)  # rounding may overshoot


def row_weights(model: Model, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Floats:
    """Each row's share of the model's loss. The heaviest rows are the first to check for wrong labels.

    For an AdaBoost on its training rows, these are the weights that its next round would use. The model's
    `class_weight` is applied.
    """
    scores, loss = model.raw_scores(X, offset=offset), model.get_loss()
    if loss.depends_on != "row":
        raise ValueError(
            f"under {model.origin} the rows depend on each other, so none has a share of its own"
        )
    n_rows = scores.shape[1]
    weights = inputs.check_weights(sample_weight, n_rows)
    weights = inputs.class_weights(model.class_weight, y, n_rows, weights)
    targets = model.target.encode(y, n_rows, None if weights is None else weights > 0)
    if model.classes_ is not None:  # any class will do for a label of weight zero, which may be none
        targets = targets.clip(0)
    with Threads(model.n_jobs), model.origin.blame("in its loss"):
        losses = loss.row_weights(targets, scores)
        check_shapes((n_rows,), loss=losses)
    if losses.min() < 0:
        raise ValueError(f"{model.origin} is negative on some rows, so they have no share of it")
    shares = _as_shares(np.minimum(losses, np.finfo(float).max))
    return shares if weights is None else _as_shares(shares * _as_shares(weights))


def chosen_features(model: Model) -> list[int] | list[str]:
    """The columns split on, in order of first use: by name, or if X had no names, by position.

    A split on a derived feature uses all its columns.
    """
    names, formulas = model.schema.names, dict(enumerate(model.schema.derived.formulas, model.n_features_in_))
    split_on = dict.fromkeys(model.forest.splits["feature"].tolist())
    read = (formulas[each].terms["column"].tolist() if each in formulas else [each] for each in split_on)
    features = list(dict.fromkeys(chain.from_iterable(read)))
    return [names[feature] for feature in features] if names else features


def _largest_lead(forest: Forest, n_classes: int) -> float:
    """A bound on how far the trees can put one class's score above another's."""
    n_leaves, width, output, base = (forest.shapes[name] for name in ("n_leaves", "width", "output", "base"))
    sizes = n_leaves.astype(np.int64) * width
    starts, is_scalar = np.cumsum(sizes) - sizes, width == 1
    # A tree with scalar leaves moves its class, and its base, by at most its largest leaf.
    largest = np.maximum.reduceat(np.abs(forest.values), starts) * is_scalar
    reach = np.bincount(output, largest, n_classes) + np.bincount(base + 1, largest, n_classes + 1)[1:]
    lead = np.sort(reach)[-2:].sum()
    for tree in np.flatnonzero(~is_scalar).tolist():
        lead += np.ptp(forest.values[starts[tree] :][: sizes[tree]].reshape(width[tree], -1), axis=0).max()
    return float(lead)


def _as_shares(values: Floats) -> Floats:
    """Equal shares if all are zero."""
    scaled = values / values.max() if values.any() else np.ones(len(values))
    return scaled / scaled.sum()
