"""An ONNX graph under construction."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_ROWS = "rows"


class Graph:
    """Collects nodes. A value is known by its name, and any other operand becomes a constant."""

    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix  # keeps the names in a loop's body apart from those outside
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []

    def add(self, operator: str, *operands: Any, n_results: int = 1, **attributes: Any) -> str:
        """Return the first result."""
        name = f"{self.prefix}{operator}_{len(self.nodes)}"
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
        name = f"{self.prefix}constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name
