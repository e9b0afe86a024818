"""A model as a header and arrays, and back again with every field checked."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from boostcore import limits
from boostcore._base.link import Link
from boostcore._base.parameters import KEPT_PARAMETERS, Parameters
from boostcore._modelfile import values
from boostcore._modelfile.container import ArrayReader
from boostcore._modelfile.parts import Parts
from boostcore._modelfile.state import State
from boostcore._modelfile.tuning import Tuning
from boostcore._trees.forest import DTYPES, LARGEST_SCORE, Forest
from boostcore.inputs import Derived, Notation, Schema, Target
from boostcore.inputs._derived import HEAD, TERM
from boostcore.inputs._labels import classes_from_json, classes_to_json
from boostcore.plugin._registry import Origin

_FLOAT = np.dtype("<f8")
_NULL = type(None)
_HEADER_FIELDS = {
    "loss": (dict,),
    "params": (dict,),
    "stop_reason": (str,),
    "classes": (dict, _NULL),
    "link": (dict, _NULL),
    "centres_scores": (bool,),
    "start": (list,),
    "schema": (dict,),
    "forest": (dict,),
    "history": (dict,),
}
# Parts that may be None, and are then left out. Each class has `to_json` and a checking `from_json`.
_OPTIONAL_PARTS: dict[str, Any] = {"notation": Notation, "tuning": Tuning}
_LOSS_FIELDS = {"name": (str,), "distribution": (str, _NULL), "params": (dict,)}
_STATE_FIELDS = {"by_round": (dict,), "by_row": (dict,), "rows_digest": (int,)}
_LINK_FIELDS = {"kind": (str,), "scale": (float,)}


def describe(model: Parts) -> tuple[dict[str, Any], list[np.ndarray]]:
    forest = {name: getattr(model.forest, name) for name in DTYPES}
    target, state, floats = model.target, model.state, [*model.history.values()]
    header = {
        "loss": asdict(model.origin) | {"params": _parameters_to_json(model.loss_params)},
        "params": _parameters_to_json(model.params),
        "stop_reason": model.stop_reason,
        "classes": None if target.classes is None else classes_to_json(target.classes),
        "link": None if model.link is None else asdict(model.link),
        "centres_scores": model.centres_scores,
        "start": model.start.tolist(),
        "schema": model.schema.to_json(),
        "forest": {name: len(array) for name, array in forest.items()},
        "history": _shapes_of(model.history),
    }
    header |= {name: part.to_json() for name in _OPTIONAL_PARTS if (part := getattr(model, name)) is not None}
    plain = Target.plain(target.classes)
    if (target.to_json(), target.n_outputs) != (plain.to_json(), plain.n_outputs):
        header["target"] = target.to_json()
    if state is not None:
        shapes = {"by_round": _shapes_of(state.by_round), "by_row": _shapes_of(state.by_row)}
        header["state"] = shapes | {"rows_digest": state.rows_digest}
        floats += [*state.by_round.values(), *state.by_row.values()]
    arrays = [*forest.values(), *(np.ascontiguousarray(array, _FLOAT) for array in floats)]
    if derived := model.schema.derived:
        header["derived"] = {"heads": len(derived.heads), "terms": len(derived.terms)}
        arrays += [derived.heads, derived.terms]
    return header, arrays


def _shapes_of(arrays: dict[str, Any]) -> dict[str, list[int]]:
    return {name: list(np.shape(array)) for name, array in arrays.items()}


def unsaved_parameters(header: dict[str, Any]) -> list[str]:
    return [name for name, item in header["loss"]["params"].items() if values.is_unsaved(item)]


def rebuild(header: Any, arrays: ArrayReader) -> Parts:
    _check_fields(
        "the header", header, _HEADER_FIELDS, optional={*_OPTIONAL_PARTS, "target", "state", "derived"}
    )
    loss = _check_fields("loss", header["loss"], _LOSS_FIELDS)
    link = None if header["link"] is None else Link(**_check_fields("link", header["link"], _LINK_FIELDS))
    classes = None if header["classes"] is None else classes_from_json(header["classes"])
    schema = Schema.from_json(header["schema"])
    target = Target.plain(classes)
    if "target" in header:
        target = Target.from_json(header["target"], classes, max(1, len(header["start"])))
    if link is not None and not target.suits_standard_links:
        raise ValueError("the link needs a score for each class or label")
    start = _read_start(header["start"], target)
    lengths = _check_fields("forest", header["forest"], dict.fromkeys(DTYPES, (int,)))
    forest = Forest(*(arrays.take(name, dtype, lengths[name]) for name, dtype in DTYPES.items()))
    history = _read_history(header["history"], arrays, forest.n_rounds)
    state = _read_state(header["state"], arrays, forest.n_rounds, len(start)) if "state" in header else None
    if "derived" in header:
        schema = Schema(schema.columns, _read_derived(header["derived"], arrays))
    forest.check(np.pad(schema.level_counts, (0, len(schema.derived)), constant_values=-1), len(start))
    arrays.finish()
    return Parts(
        forest=forest,
        start=start,
        schema=schema,
        target=target,
        link=link,
        centres_scores=header["centres_scores"],
        origin=Origin(loss["name"], loss["distribution"]),
        loss_params=_parameters_from_json(loss["params"]),
        params=_read_training_parameters(header["params"]),
        history=history,
        state=state,
        stop_reason=header["stop_reason"],
        **{name: part.from_json(header[name]) for name, part in _OPTIONAL_PARTS.items() if name in header},
    )


def _check_fields(
    what: str, found: Any, types: Mapping[str, tuple[type, ...]], optional: Iterable[str] = ()
) -> dict[str, Any]:
    if type(found) is not dict or found.keys() - optional != types.keys():
        raise ValueError(f"{what} must have just the fields {', '.join(types)}")
    for name, allowed in types.items():
        if type(found[name]) not in allowed:
            raise ValueError(f"{name} in {what} has the wrong type")
    return found


def _parameters_to_json(parameters: dict[str, Any]) -> dict[str, Any]:
    return {name: values.to_json(value) for name, value in parameters.items()}


def _parameters_from_json(items: dict[str, Any]) -> dict[str, Any]:
    return {name: values.from_json(item) for name, item in items.items()}


def _read_training_parameters(items: dict[str, Any]) -> dict[str, Any]:
    parameters = _parameters_from_json(items)
    if not parameters.keys() <= {*KEPT_PARAMETERS, "class_weight"}:
        raise ValueError("params holds an unknown parameter")
    Parameters(**parameters)
    if isinstance(pairs := parameters.get("class_weight"), list):
        dict(pairs)  # its labels and weights are checked when training continues
    return parameters


def _read_start(scores: list[Any], target: Target) -> np.ndarray:
    limits.check_limit("scores for each row", len(scores), limits.MAX_CLASSES)
    # A regression's start is in the target's units, which may be as large as floats go.
    largest = math.inf if target.classes is None else LARGEST_SCORE
    if len(scores) != target.n_outputs or not all(type(s) is float and abs(s) < largest for s in scores):
        raise ValueError(f"start must hold {target.n_outputs} finite score(s)")
    return np.array(scores)


def _read_history(shapes: dict[str, Any], arrays: ArrayReader, n_rounds: int) -> dict[str, np.ndarray]:
    if shapes.get("train_loss") != [n_rounds]:
        raise ValueError("the history must have a train_loss for each round")
    return _read_floats("history", shapes, arrays, n_rounds, "round")


def _read_state(fields: Any, arrays: ArrayReader, n_rounds: int, n_outputs: int) -> State:
    _check_fields("state", fields, _STATE_FIELDS)
    by_round = _read_floats("state", fields["by_round"], arrays, n_rounds + 1, "round")
    return State(
        by_round, _read_floats("state", fields["by_row"], arrays, n_outputs, "score"), fields["rows_digest"]
    )


def _read_derived(lengths: Any, arrays: ArrayReader) -> Derived:
    _check_fields("derived", lengths, {"heads": (int,), "terms": (int,)})
    heads, terms = arrays.take("heads", HEAD, lengths["heads"]), arrays.take("terms", TERM, lengths["terms"])
    return Derived.from_arrays(heads, terms)


def _read_floats(
    part: str, shapes: dict[str, Any], arrays: ArrayReader, length: int, entry: str
) -> dict[str, np.ndarray]:
    floats = {}
    for name, shape in shapes.items():
        is_shape = type(shape) is list and len(shape) <= 2 and all(type(n) is int and n >= 0 for n in shape)
        if not is_shape or shape[:1] != [length]:
            raise ValueError(f"the {part}'s {name!r} must have an entry for each {entry}")
        floats[name] = arrays.take(name, _FLOAT, math.prod(shape)).reshape(shape).copy()
    return floats
