"""Derived features as ONNX nodes, with the arithmetic of `_core/derived.pyx` step for step.

Every step is one correctly rounded operation, so a value that lies on a threshold here lies on it there.
MatMul and ReduceSum would leave the order of a sum to the runtime.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper

from boostcore.export._onnx_nodes import Graph
from boostcore.inputs import Derived, Formula
from boostcore.inputs._derived import TERM

_ZERO_TERM = Formula.of("sum", [0], low=0, high=0, fill=0).terms


def append_derived(graph: Graph, X: str, derived: Derived) -> str:
    """X and then its derived features. Those of one kind and about one length are computed together."""
    if not derived:
        return X
    groups = defaultdict(list)
    for index, formula in enumerate(derived.formulas):
        groups[formula.kind, (len(formula.terms) - 1).bit_length()].append(index)
    by_column, results = graph.add("Transpose", X), []
    for (kind, _), indices in groups.items():
        members = [derived.formulas[index].terms for index in indices]
        terms = np.tile(_ZERO_TERM, (max(map(len, members)), len(members)))
        for place, member in enumerate(members):
            terms[: len(member), place] = member
        results.append(_add_group(graph, by_column, kind, terms))
    order = np.argsort(np.concatenate([*groups.values()]))
    values = graph.add("Gather", graph.add("Concat", *results, axis=0), order)
    return graph.add("Concat", X, graph.add("Transpose", values), axis=1)


def _add_group(graph: Graph, by_column: str, kind: str, terms: np.ndarray) -> str:
    """From terms of shape (terms, features) to values of shape (features, rows)."""
    fields = {name: terms[name][..., None].astype(float) for name in TERM.names or ()}
    fields["column"] = np.ascontiguousarray(terms["column"])
    if (fields["level"] < 0).all():
        del fields["level"]
    first = _add_term(graph, by_column, {name: field[0] for name, field in fields.items()})
    if len(terms) != 2:
        return first if len(terms) == 1 else _add_rest_of_sum(graph, by_column, first, fields)
    second = _add_term(graph, by_column, {name: field[1] for name, field in fields.items()})
    if kind == "ratio":
        second = graph.add("Where", graph.add("Equal", second, 0.0), math.nan, second)
    return graph.add({"sum": "Add", "product": "Mul", "ratio": "Div"}[kind], first, second)


def _add_rest_of_sum(graph: Graph, by_column: str, first: str, fields: Mapping[str, np.ndarray]) -> str:
    """A loop, so that neither the graph nor the memory of a run grows with the number of terms."""
    body = Graph(prefix=f"{first}_")
    names, total = {name: body.prefix + name for name in fields}, body.prefix + "total"
    result = body.add("Add", total, _add_term(body, by_column, names))

    def declare(name: str, dtype: Any = float) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), None)

    inputs = [declare(total), *(declare(names[name], field.dtype) for name, field in fields.items())]
    loop = helper.make_graph(body.nodes, body.prefix + "step", inputs, [declare(result)], body.constants)
    rest = [field[1:] for field in fields.values()]
    return graph.add("Scan", first, *rest, body=loop, num_scan_inputs=len(rest))


def _add_term(graph: Graph, by_column: str, term: Mapping[str, Any]) -> str:
    x = graph.add("Gather", by_column, term["column"])
    is_gap = graph.add("IsNaN", x)
    if "level" in term:
        is_level = graph.add("Cast", graph.add("Equal", x, term["level"]), to=onnx.TensorProto.DOUBLE)
        x = graph.add("Where", graph.add("Less", term["level"], 0.0), x, is_level)
    # Runtimes differ in what Min and Max make of a gap, but it is replaced either way.
    x = graph.add("Min", graph.add("Max", x, term["low"]), term["high"])
    x = graph.add("Where", is_gap, term["fill"], x)
    return graph.add("Mul", graph.add("Sub", x, term["centre"]), term["weight"])
