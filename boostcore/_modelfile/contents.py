"""A model as a header and arrays, and back again with every field checked."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from boostcore._base.link import Link
from boostcore._base.parameters import KEPT_PARAMETERS, Parameters
from boostcore._modelfile import values
from boostcore._modelfile.container import ArrayReader
from boostcore._modelfile.parts import Parts
from boostcore._modelfile.tuning import Tuning
from boostcore._trees.forest import DTYPES, LARGEST_SCORE, Forest
from boostcore.inputs import Notation, Schema
from boostcore.inputs._labels import classes_from_json, classes_to_json
from boostcore.plugin._registry import Origin

_HISTORY_DTYPE = np.dtype("<f8")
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
_LINK_FIELDS = {"kind": (str,), "scale": (float,)}


def describe(model: Parts) -> tuple[dict[str, Any], list[np.ndarray]]:
    forest = {name: getattr(model.forest, name) for name in DTYPES}
    history = {name: np.asarray(column, _HISTORY_DTYPE) for name, column in model.history.items()}
    header = {
        "loss": asdict(model.origin) | {"params": _parameters_to_json(model.loss_params)},
        "params": _parameters_to_json(model.params),
        "stop_reason": model.stop_reason,
        "classes": None if model.classes_ is None else classes_to_json(model.classes_),
        "link": None if model.link is None else asdict(model.link),
        "centres_scores": model.centres_scores,
        "start": model.start.tolist(),
        "schema": model.schema.to_json(),
        "forest": {name: len(array) for name, array in forest.items()},
        "history": {name: list(column.shape) for name, column in history.items()},
    }
    header |= {name: part.to_json() for name in _OPTIONAL_PARTS if (part := getattr(model, name)) is not None}
    return header, [*forest.values(), *history.values()]


def unsaved_parameters(header: dict[str, Any]) -> list[str]:
    return [name for name, item in header["loss"]["params"].items() if values.is_unsaved(item)]


def rebuild(header: Any, arrays: ArrayReader) -> Parts:
    _check_fields("the header", header, _HEADER_FIELDS, optional=_OPTIONAL_PARTS.keys())
    loss = _check_fields("loss", header["loss"], _LOSS_FIELDS)
    link = None if header["link"] is None else Link(**_check_fields("link", header["link"], _LINK_FIELDS))
    classes = None if header["classes"] is None else classes_from_json(header["classes"])
    schema = Schema.from_json(header["schema"])
    start = _read_start(header["start"], classes)
    lengths = _check_fields("forest", header["forest"], dict.fromkeys(DTYPES, (int,)))
    forest = Forest(*(arrays.take(name, dtype, lengths[name]) for name, dtype in DTYPES.items()))
    forest.check(schema.level_counts, len(start))
    history = _read_history(header["history"], arrays, forest.n_rounds)
    arrays.finish()
    return Parts(
        forest=forest,
        start=start,
        schema=schema,
        classes_=classes,
        link=link,
        centres_scores=header["centres_scores"],
        origin=Origin(loss["name"], loss["distribution"]),
        loss_params=_parameters_from_json(loss["params"]),
        params=_read_training_parameters(header["params"]),
        history=history,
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


def _read_start(scores: list[Any], classes: np.ndarray | None) -> np.ndarray:
    # A regression's start is in the target's units, which may be as large as floats go.
    n_outputs, largest = (1, math.inf) if classes is None else (len(classes), LARGEST_SCORE)
    if len(scores) != n_outputs or not all(type(s) is float and abs(s) < largest for s in scores):
        raise ValueError(f"start must hold {n_outputs} finite score(s)")
    return np.array(scores)


def _read_history(shapes: dict[str, Any], arrays: ArrayReader, n_rounds: int) -> dict[str, np.ndarray]:
    if shapes.get("train_loss") != [n_rounds]:
        raise ValueError("the history must have a train_loss for each round")
    history = {}
    for name, shape in shapes.items():
        is_shape = type(shape) is list and len(shape) <= 2 and all(type(n) is int and n >= 0 for n in shape)
        if not is_shape or shape[:1] != [n_rounds]:
            raise ValueError(f"the history's {name!r} must have an entry for each round")
        history[name] = arrays.take(name, _HISTORY_DTYPE, math.prod(shape)).reshape(shape).copy()
    return history
