"""A model as an ONNX graph, all in double precision: trees, scores, link and label."""

import json
import math
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from boostcore._base.link import Link
from boostcore._base.numerics import Floats, exp
from boostcore._version import __version__
from boostcore.export._ensemble import describe, mapped_trees, standard_link
from boostcore.export._onnx_trees import ensemble_attributes
from boostcore.inputs import MULTILABEL, Target
from boostcore.model import Model

_OPSETS = {"": 21, "ai.onnx.ml": 5}
_ROWS = "rows"


class _Graph:
    """Collects nodes. A value is known by its name, and any other operand becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []

    def add(self, operator: str, *operands: Any, n_results: int = 1, **attributes: Any) -> str:
        """Return the first result."""
        name = f"{operator}_{len(self.nodes)}"
        inputs = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        results = [name, *(f"{name}_{index}" for index in range(1, n_results))]
        self.nodes.append(helper.make_node(operator, inputs, results, name, **attributes))
        return name

    def over_classes(self, operator: str, value: str) -> str:
        return self.add(operator, value, np.array([1], np.int64))

    def column(self, value: str, index: int | list[int]) -> str:
        return self.add("Gather", value, np.array(index, np.int64), axis=1)

    def input(self, name: str, width: int) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.DOUBLE, [_ROWS, width]))
        return name

    def output(self, name: str, value: str, *shape: int, kind: int = onnx.TensorProto.DOUBLE) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name], name))
        self.outputs.append(helper.make_tensor_value_info(name, kind, [_ROWS, *shape]))

    def _constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant_{len(self.constants)}"))
        return self.constants[-1].name


def build(model: Model, with_link: bool) -> onnx.ModelProto:
    link = standard_link(model, "ONNX") if with_link else None
    graph, target = _Graph(), model.target
    graph.input("X", model.n_features_in_)
    raw, decisions = _add_scores(graph, model)
    # `decision_function` has no second axis for a single score, unless that is a label's.
    width = model.decisions_from(model.start[:, None]).shape[1:]
    if link is not None:
        linked = _add_link(graph, raw, link, target.n_outputs)
        _add_predictions(graph, linked, raw if link.saturates else linked, target, width)
    graph.output("scores", decisions, *width)
    exported = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "boostcore", graph.inputs, graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()],
        producer_name="boostcore",
        producer_version=__version__,
    )
    helper.set_model_props(exported, {key: json.dumps(value) for key, value in describe(model).items()})
    return exported


def _add_scores(graph: _Graph, model: Model) -> tuple[str, str]:
    """Return the scores that the link takes, of shape (rows, outputs), and `decision_function`."""
    target = model.target

    def to_targets(scores: Floats) -> Floats:
        # A two-class tree adds to one score what it takes from the other, which is one target in this basis.
        if target.is_mirrored:
            return np.column_stack([model.decisions_from(scores), scores.mean(axis=0)])
        return scores.T

    attributes = ensemble_attributes(mapped_trees(model, to_targets))
    sums = graph.add("TreeEnsemble", "X", domain="ai.onnx.ml", n_targets=target.n_outputs, **attributes)
    sums = graph.add("Add", sums, to_targets(model.start[:, None]))
    if target.has_offset:
        offset = graph.input("offset", 1 if target.is_mirrored else target.n_outputs)
        sums = graph.add("Add", sums, graph.add("Mul", offset, [0.5, 0.0]) if target.is_mirrored else offset)
    if target.n_outputs == 1 and target.task != MULTILABEL:
        return sums, graph.column(sums, 0)
    if target.is_mirrored:
        opposed = graph.add("Mul", graph.column(sums, [0]), [-1.0, 1.0])
        return graph.add("Add", opposed, graph.column(sums, [1])), graph.column(sums, 0)
    if model.centres_scores:
        return sums, graph.add("Sub", sums, graph.over_classes("ReduceMean", sums))
    return sums, sums


def _add_link(graph: _Graph, raw: str, link: Link, n_outputs: int) -> str:
    """`Link.__call__` as nodes. The ensemble's own post_transform is unreliable in onnxruntime."""
    scaled = raw if link.scale == 1 else graph.add("Mul", raw, link.scale)
    if link.kind == "identity":
        return scaled
    if link.kind == "exp":
        return _add_exp(graph, scaled)
    if link.kind == "sigmoid":
        return graph.add("Reciprocal", graph.add("Add", _add_exp(graph, graph.add("Neg", scaled)), 1.0))
    if link.kind == "sorted":
        return graph.add("TopK", scaled, np.array([n_outputs], np.int64), n_results=2, axis=1, largest=0)
    if link.kind == "softmax":
        return graph.add("Softmax", scaled, axis=1)
    is_coherence = link.kind == "coherence"
    shares = _add_coherence(graph, scaled, link.scale) if is_coherence else _add_sigmoids(graph, scaled)
    return graph.add("Div", shares, graph.over_classes("ReduceSum", shares))


def _add_exp(graph: _Graph, value: str) -> str:
    """Held to the range that our own exp has."""
    return graph.add("Exp", graph.add("Min", graph.add("Max", value, -708.0), 709.0))


def _add_sigmoids(graph: _Graph, scaled: str) -> str:
    # The common factor exp(-shift) keeps the sigmoids apart when all are tiny.
    shift = graph.add("Min", graph.over_classes("ReduceMax", scaled), 0.0)
    gaps = graph.add("Exp", graph.add("Sub", shift, scaled))
    return graph.add("Reciprocal", graph.add("Add", graph.add("Exp", shift), gaps))


def _add_coherence(graph: _Graph, scaled: str, scale: float) -> str:
    # Our softmax never underflows to zero, and with a large scale its floor shows in the result.
    q = graph.add("Max", graph.add("Softmax", scaled, axis=1), exp([-math.inf]))
    # 1 - q would round to zero for a confident class, so it is summed from the others.
    is_top = graph.add("Greater", q, 0.5)
    rest = graph.over_classes("ReduceSum", graph.add("Where", is_top, 0.0, q))
    others = graph.add("Where", is_top, rest, graph.add("Sub", 1.0, q))
    own = graph.add("Mul", q, math.exp(-scale))
    return graph.add("Mul", q, graph.add("Add", others, own))


def _add_predictions(graph: _Graph, linked: str, ranked: str, target: Target, width: tuple[int, ...]) -> None:
    if target.task == MULTILABEL:
        kind = onnx.TensorProto.INT64
        graph.output(
            "label", graph.add("Cast", graph.add("Greater", linked, 0.5), to=kind), *width, kind=kind
        )
        graph.output("probabilities", linked, *width)
        return
    if (classes := target.classes) is None:
        graph.output("prediction", linked if width else graph.column(linked, 0), *width)
        return
    labels = classes.astype(object) if classes.dtype.kind == "U" else classes
    label = graph.add("Gather", labels, graph.add("ArgMax", ranked, axis=1, keepdims=0))
    graph.output("label", label, kind=helper.np_dtype_to_tensor_dtype(labels.dtype))
    graph.output("probabilities", linked, len(classes))
