"""What the exports share: a model's trees in the scores that a target adds up, its link and its metadata."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from boostcore._base.link import Link
from boostcore._base.numerics import Floats
from boostcore._core.records import SPLIT
from boostcore._trees.forest import Tree
from boostcore.model import Model


class ExportError(ValueError):
    """The target cannot express the model. The message names what would work."""


def mapped_trees(model: Model, transform: Callable[[Floats], Floats]) -> Iterator[Tree]:
    """The trees after a linear map of their leaves, from (scores, leaves) to (leaves, outputs).

    There is always one, as no target takes an empty ensemble. Dense leaves are large with many classes, so
    keep only what the target needs of each.
    """
    n_scores = len(model.start)
    nothing = Tree(np.empty(0, SPLIT), {}, np.zeros((1, n_scores)), np.ones(1))
    for tree in model.forest.trees(n_scores) if model.n_trees else [nothing]:
        yield tree._replace(values=transform(tree.values.T).reshape(len(tree.values), -1))


def decision_start(model: Model) -> Floats:
    """What `decision_trees` must be added to for `decision_function`."""
    return model.decisions_from(model.start[:, None]).flatten()


def decision_trees(model: Model) -> Iterator[Tree]:
    return mapped_trees(model, model.decisions_from)


def standard_link(model: Model, target: str) -> Link:
    if model.link is None:
        raise ExportError(
            f"the link of {model.origin} is Python code, which {target} cannot hold. "
            'Pass only="scores" to export the raw scores'
        )
    return model.link


def describe(model: Model) -> dict[str, Any]:
    """What a reader needs to encode the input and name the outputs, as JSON values."""
    names = {"targets": list(model.target.names)} if model.target.names else {}
    return names | {
        "loss": model.origin.name,
        "columns": model.schema.to_json(),
        "classes": None if model.classes_ is None else model.classes_.tolist(),
    }
