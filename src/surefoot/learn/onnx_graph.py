"""A policy's network as a graph of ONNX operators."""

from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, helper, numpy_helper
from torch import nn

from surefoot.learn.networks import Policy


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.weights: list[Any] = []

    def add(self, operation: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Inputs are the names of earlier values, or constants. It gives the result's name."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = output or f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, names, [output], **attributes))
        return output

    def columns(self, value: str, start: int, stop: int) -> str:
        return self.add("Slice", value, [start], [stop], [1])

    def _constant(self, values: Any) -> str:
        name = f"weight{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(values), name))
        return name


def policy_graph(policy: Policy) -> GraphProto:
    """The operators that compute what `Policy.step` does."""
    graph, scales, past = _Graph(), policy.normaliser, policy.past_size
    seen = now = graph.add("Mul", graph.add("Sub", "observation", scales.mean), scales.scale)
    kept = []
    if past:
        seen = graph.add("Concat", now, graph.columns("memory", 0, past), axis=1)
        kept.append(graph.columns(seen, 0, past))
    if policy.cell is not None:
        state = graph.columns("memory", past, policy.memory_size)
        kept.append(_gated_unit(graph, policy.cell, now, state))
        seen = graph.add("Concat", seen, kept[-1], axis=1)
    for layer in policy.layers:
        if isinstance(layer, nn.Linear):
            seen = graph.add("Gemm", seen, layer.weight.T, layer.bias)
        else:
            seen = graph.add("Elu", seen)
    graph.add("Tanh", seen, output="action")

    inputs, outputs = {"observation": len(scales.mean)}, {"action": policy.action_size}
    if kept:
        graph.add("Concat", *kept, axis=1, output="next_memory")
        inputs["memory"] = outputs["next_memory"] = policy.memory_size
    return helper.make_graph(graph.nodes, "policy", _typed(inputs), _typed(outputs), graph.weights)


def _typed(sizes: dict[str, int]) -> list[Any]:
    """Declare each name as a float32 array of shape (batch, size)."""
    declare = helper.make_tensor_value_info
    return [declare(name, TensorProto.FLOAT, ["batch", size]) for name, size in sizes.items()]


def _gated_unit(graph: _Graph, cell: nn.GRUCell, value: str, state: str) -> str:
    """PyTorch's GRU, in plain operators, since small runtimes lack ONNX's own."""
    size = cell.hidden_size
    sums = (
        graph.add("Gemm", value, cell.weight_ih.T, cell.bias_ih),
        graph.add("Gemm", state, cell.weight_hh.T, cell.bias_hh),
    )
    resets, updates, (new, old) = (
        [graph.columns(each, k * size, (k + 1) * size) for each in sums] for k in range(3)
    )
    reset, update = (graph.add("Sigmoid", graph.add("Add", *each)) for each in (resets, updates))
    candidate = graph.add("Tanh", graph.add("Add", new, graph.add("Mul", reset, old)))
    return graph.add("Add", candidate, graph.add("Mul", update, graph.add("Sub", state, candidate)))
