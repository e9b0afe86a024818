"""From `monotonic_cst` and `interaction_cst` to constraints on the trees, or to why they cannot hold."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from boostcore._base.checks import is_integer, suggest
from boostcore._base.parameters import Parameters
from boostcore._core.records import FLAT
from boostcore._training.data import TrainingData
from boostcore._trees.constraints import Constraints, Interactions, Monotone
from boostcore.inputs import REGRESSION, Schema, Target
from boostcore.inputs._tables import describe_column
from boostcore.model import Model
from boostcore.plugin._loss import Loss
from boostcore.plugin._registry import Origin

_MOST_ON_PATH = {"no_interactions": 1, "pairwise": 2}


def resolve_constraints(
    parameters: Parameters, data: TrainingData, loss: Loss, origin: Origin
) -> Constraints:
    monotone = _monotone(parameters.monotonic_cst, data.schema, data.target)
    if monotone:
        _check_link(monotone, data.target, loss, origin)
    return Constraints(monotone, _interactions(parameters.interaction_cst, data.schema))


def check_continuing(constraints: Constraints, model: Model) -> None:
    """New trees cannot undo what the earlier ones do."""
    if constraints.monotone and model.n_rounds:
        new, old = (
            constraints.monotone,
            _monotone(model.params.get("monotonic_cst"), model.schema, model.target),
        )
        for feature in np.intersect1d(
            np.flatnonzero(new.slots >= 0), model.forest.splits["feature"]
        ).tolist():
            wanted = new.directions[:, new.slots[feature]]
            had = old.directions[:, old.slots[feature]] if old and old.slots[feature] >= 0 else 0 * wanted
            if ((wanted != 0) & (had != wanted) & (had != FLAT)).any():
                column = _describe(model.schema, feature)
                raise ValueError(f"monotonic_cst cannot hold for {column}, which init_model uses without it")
    if constraints.interactions:
        for path in _paths(model):
            if not constraints.interactions.allows(path):
                columns = " and ".join(_describe(model.schema, feature) for feature in sorted(path))
                raise ValueError(
                    f"interaction_cst cannot hold, since a tree of init_model combines {columns}"
                )


def _paths(model: Model) -> Iterable[set[int]]:
    splits = iter(model.forest.splits[["leaf", "feature"]].tolist())
    for n_leaves in model.forest.shapes["n_leaves"].tolist():
        paths: list[set[int]] = [set()]
        for _, (leaf, feature) in zip(range(n_leaves - 1), splits, strict=False):
            paths[leaf] = paths[leaf] | {feature}
            paths.append(paths[leaf])
            yield paths[leaf]


def _describe(schema: Schema, feature: int) -> str:
    return describe_column(schema.names[feature] if schema.names else None, feature)


def _find(what: str, key: Any, names: Iterable[str] | None, count: int, among: str) -> int:
    """By name, or by position."""
    known = list(names or ())
    is_position = is_integer(key) and 0 <= key < count
    if key in known or (is_integer(key) and str(key) in known):  # a frame's names may be numbers
        if is_position and known[key] != str(key):
            raise ValueError(
                f"{what} has {key}, which among {among} is the name of one and the position of another. "
                f"Give the name as text: '{key}' or {known[key]!r}"
            )
        return known.index(str(key))
    if is_position:
        return int(key)
    hint = (
        suggest(key, known) if known and isinstance(key, str) else f"Give a position from 0 to {count - 1}."
    )
    raise ValueError(f"{what} names {key!r}, which is not one of {among}. {hint}")


def _monotone(given: Any, schema: Schema, target: Target) -> Monotone | None:
    if given is None:
        return None
    if isinstance(given, Mapping):
        found = [_find("monotonic_cst", key, schema.names, schema.n_features, "X's columns") for key in given]
        if len(set(found)) < len(found):
            raise ValueError("monotonic_cst names a column twice")
        given = dict(zip(found, given.values(), strict=True))
    elif len(given) == schema.n_features:
        given = dict(enumerate(given))
    else:
        raise ValueError(f"monotonic_cst has {len(given)} entries, but X has {schema.n_features} columns")
    slots, level_counts = np.full(schema.n_features, -1, np.int32), schema.level_counts
    columns: list[np.ndarray] = []
    for feature, wanted in sorted(given.items()):
        what = f"monotonic_cst for {_describe(schema, feature)}"
        if not wanted or not (directions := _directions(wanted, target, what)).any():
            continue
        if level_counts[feature] >= 0:
            raise ValueError(
                f"{what} cannot hold, since categories have no order. Give the column as numbers"
            )
        slots[feature] = len(columns)
        columns.append(directions)
    return Monotone(slots, np.column_stack(columns)) if columns else None


def _directions(wanted: Any, target: Target, what: str) -> np.ndarray:
    """One feature's direction in each score."""
    directions = np.zeros(target.n_outputs, np.int8)
    if target.has_class_scores:
        return _class_directions(wanted, target, what)
    if not isinstance(wanted, Mapping):
        return directions + np.int8(wanted)
    if target.n_classes:
        raise ValueError(f"{what} must be -1, 0 or 1, since the loss has no score for each class")
    names = target.names if target.n_outputs == target.n_columns else None
    for key, sign in wanted.items():
        directions[_find(what, key, names, target.n_outputs, "the targets or scores")] = sign
    return directions


def _class_directions(wanted: Any, target: Target, what: str) -> np.ndarray:
    """A class's probability rises if its score rises and all others fall."""
    classes = np.asarray(target.classes).tolist()
    if not isinstance(wanted, Mapping):
        if len(classes) > 2:
            raise ValueError(
                f"{what} must name the class that it is about, as in {{{classes[0]!r}: {wanted}}}"
            )
        wanted = {classes[1]: wanted}
    directions = np.zeros(len(classes), np.int8)
    for label, sign in wanted.items():
        if label not in classes:
            raise ValueError(f"{what} names {label!r}, which is not one of the classes {target.classes}")
        if sign and list(wanted.values()).count(sign) > 1:
            raise ValueError(
                f"{what} cannot hold: a class's probability is steered by moving its score against "
                "all others, so only one class can rise, and one fall"
            )
        own = np.where(np.arange(len(classes)) == classes.index(label), sign, -sign).astype(np.int8)
        if sign:
            directions = np.where((directions == 0) | (directions == own), own, np.int8(FLAT))
    return directions


def _check_link(monotone: Monotone, target: Target, loss: Loss, origin: Origin) -> None:
    link = loss.link(target.n_outputs)
    if link is None and not loss.has_monotone_link:
        cause = "has a link of its own, and does not say that it is monotone (has_monotone_link)"
    elif link and link.kind == "coherence" and target.n_outputs > 2:
        cause = "has a link under which a class's probability can fall while its score rises"
    elif link and link.kind == "sorted" and np.ptp(monotone.directions, axis=0).any():
        cause = "sorts its predictions, so a column must move all of them the same way"
    elif link and target.task == REGRESSION and link.kind in ("softmax", "one-vs-rest", "coherence"):
        cause = "has a link in which each prediction depends on all scores"
    else:
        return
    raise ValueError(f"monotonic_cst cannot hold: {origin} {cause}")


def _interactions(given: Any, schema: Schema) -> Interactions | None:
    if given is None or isinstance(given, str):
        return Interactions(None, _MOST_ON_PATH[given]) if given else None
    place = {name: index for index, name in enumerate(schema.names or ())}

    def find(key: Any) -> int:
        found = place.get(key)  # a list of all pairs is long
        return (
            _find("interaction_cst", key, place, schema.n_features, "X's columns") if found is None else found
        )

    sets = [sorted(set(map(find, members))) for members in given]
    rest = sorted(set(range(schema.n_features)).difference(*sets))  # they form one more, as in scikit-learn
    return Interactions([*sets, rest])
