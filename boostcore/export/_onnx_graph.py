"""A model as an ONNX graph, all in double precision: trees, scores, link and label."""

import json
import math

import numpy as np
import onnx
from onnx import helper

from boostcore._base.link import Link
from boostcore._base.numerics import Floats, exp
from boostcore._version import __version__
from boostcore.export._ensemble import describe, mapped_trees, standard_link
from boostcore.export._onnx_derived import append_derived
from boostcore.export._onnx_nodes import Graph
from boostcore.export._onnx_trees import ensemble_attributes
from boostcore.inputs import MULTILABEL, Target
from boostcore.model import Model

_OPSETS = {"": 21, "ai.onnx.ml": 5}


def build(model: Model, with_link: bool) -> onnx.ModelProto:
    link = standard_link(model, "ONNX") if with_link else None
    graph, target = Graph(), model.target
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


def _add_scores(graph: Graph, model: Model) -> tuple[str, str]:
    """Return the scores that the link takes, of shape (rows, outputs), and `decision_function`."""
    target = model.target

    def to_targets(scores: Floats) -> Floats:
        # A two-class tree adds to one score what it takes from the other, which is one target in this basis.
        if target.is_mirrored:
            return np.column_stack([model.decisions_from(scores), scores.mean(axis=0)])
        return scores.T

    attributes = ensemble_attributes(mapped_trees(model, to_targets))
    features = append_derived(graph, "X", model.schema.derived)
    sums = graph.add("TreeEnsemble", features, domain="ai.onnx.ml", n_targets=target.n_outputs, **attributes)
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


def _add_link(graph: Graph, raw: str, link: Link, n_outputs: int) -> str:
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


def _add_exp(graph: Graph, value: str) -> str:
    """Held to the range that our own exp has."""
    return graph.add("Exp", graph.add("Min", graph.add("Max", value, -708.0), 709.0))


def _add_sigmoids(graph: Graph, scaled: str) -> str:
    # The common factor exp(-shift) keeps the sigmoids apart when all are tiny.
    shift = graph.add("Min", graph.over_classes("ReduceMax", scaled), 0.0)
    gaps = graph.add("Exp", graph.add("Sub", shift, scaled))
    return graph.add("Reciprocal", graph.add("Add", graph.add("Exp", shift), gaps))


def _add_coherence(graph: Graph, scaled: str, scale: float) -> str:
    # Our softmax never underflows to zero, and with a large scale its floor shows in the result.
    q = graph.add("Max", graph.add("Softmax", scaled, axis=1), exp([-math.inf]))
    # 1 - q would round to zero for a confident class, so it is summed from the others.
    is_top = graph.add("Greater", q, 0.5)
    rest = graph.over_classes("ReduceSum", graph.add("Where", is_top, 0.0, q))
    others = graph.add("Where", is_top, rest, graph.add("Sub", 1.0, q))
    own = graph.add("Mul", q, math.exp(-scale))
    return graph.add("Mul", q, graph.add("Add", others, own))


def _add_predictions(graph: Graph, linked: str, ranked: str, target: Target, width: tuple[int, ...]) -> None:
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
