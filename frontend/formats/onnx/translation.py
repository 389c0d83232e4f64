"""Builds the nodes of a graph, and of the graphs and functions that those hold or call."""

from __future__ import annotations

import functools
from collections import ChainMap, defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ....ir.core import limits
from ....ir.core.locations import Location
from ....ir.errors import Error, FormatError, UnsupportedError
from . import ops as ops  # declares the rules
from .elements import AnyTensor, ElementType, tagged
from .folding import FoldingBuilder
from .functions import Functions, Opsets, expansion_of, rule_for
from .messages import Message, opsets_of, schema, text
from .tensors import read_sparse_tensor, read_tensor

NESTING = limits.Limit(limits.REGION_DEPTH.most, "graphs and calls of functions, one inside another")
NODES = limits.Limit(
    limits.OPS.most, "nodes in a model, counting those of a function or a loop each time they are read"
)


@dataclass(frozen=True)
class Namespace:
    """What the names in a graph stand for: tensors, sequences, and None for an absent input."""

    opsets: Opsets
    values: ChainMap[str, Any]
    attributes: Mapping[str, Message] = field(default_factory=dict)  # of the node whose function this is
    depth: int = 0
    caller: Location | None = None  # errors in ONNX's own functions speak of the user's node

    def read(self, name: str) -> Any:
        if name and name not in self.values:
            raise FormatError(f"{name!r} is read before anything defines it")
        return self.values.get(name)


class GraphTranslator:
    def __init__(self, b: FoldingBuilder, functions: Functions, path: Path) -> None:
        self.b, self.functions, self.path = b, functions, path
        self.node_count = 0

    def graph(self, graph: Message, names: Namespace) -> list[Any]:
        """The outputs. `names` already holds the inputs."""
        for tensor in graph.initializer:
            if tensor.name not in names.values.maps[0]:
                names.values[tensor.name] = self._stored(tensor.name, *read_tensor(tensor, self.path))
        for sparse in graph.sparse_initializer:
            name = sparse.values.name
            names.values[name] = self._stored(name, *read_sparse_tensor(sparse, self.path))
        self._nodes(graph.node, names)
        return [names.read(output.name) for output in graph.output]

    def _stored(self, name: str, array: np.ndarray, dtype: ElementType) -> AnyTensor:
        location = self.b.location or Location("onnx.Constant", self.path.name)
        with self.b.at(location):
            return tagged(self.b.stored(text(name), array), dtype)

    def _nodes(self, nodes: Sequence[Message], names: Namespace) -> None:
        NESTING.check(names.depth)
        for number, node in _in_order(nodes, names.values):
            self.node_count += 1
            NODES.check(self.node_count)
            model = self.path.name + (f", node {text(node.name)}" if node.name else "")
            location = names.caller or Location(f"onnx.{text(node.op_type)}", f"op {number}", model)
            try:
                with self.b.at(location):
                    self._node(self._with_references_resolved(node, names), names)
            except Error as error:
                if "\n  in " in str(error):
                    raise
                raise type(error)(f"{error}\n  in {location}") from error.__cause__

    def _node(self, node: Message, names: Namespace) -> None:
        limits.LIST.check(max(len(node.input), len(node.output)))
        inputs, outputs = list(map(names.read, _without_gaps_at_end(node.input))), _without_gaps_at_end(node.output)
        if function := self.functions.own(node):
            results = self._call(function, node, inputs, names)
        elif rule := rule_for(node, names.opsets):
            attributes = {text(each.name): self._attribute(each, node, names) for each in node.attribute}
            results = rule.apply(self.b, inputs, attributes, opset=names.opsets[""], outputs=len(outputs))
        else:
            function = expansion_of(node, names.opsets, list(map(names.read, node.input)))
            results = self._call(function, node, inputs, replace(names, caller=self.b.location))
        if len(results) < len(outputs):
            raise UnsupportedError(f"the node has {len(outputs)} outputs, where piragua gives {len(results)}")
        names.values.update((name, result) for name, result in zip(outputs, results, strict=False) if name)

    def _call(self, function: Message, node: Message, inputs: list[Any], names: Namespace) -> list[Any]:
        if len(inputs) > len(function.input):
            raise FormatError(f"the function takes {len(function.input)} inputs, not {len(inputs)}")
        inner = Namespace(
            {**names.opsets, **opsets_of(function)},
            ChainMap(dict.fromkeys(function.input) | dict(zip(function.input, inputs, strict=False))),
            {each.name: each for each in (*function.attribute_proto, *node.attribute)},
            names.depth + 1,
            names.caller,
        )
        self._nodes(function.node, inner)
        return [
            inner.read(name) if wanted else None for name, wanted in zip(function.output, node.output, strict=False)
        ]

    def _with_references_resolved(self, node: Message, names: Namespace) -> Message:
        """In a function, an attribute may stand for one of the caller's, and is absent if that is."""
        if not any(each.ref_attr_name for each in node.attribute):
            return node
        resolved = schema().NodeProto()
        resolved.CopyFrom(node)
        resolved.ClearField("attribute")
        for each in node.attribute:
            if source := names.attributes.get(each.ref_attr_name) if each.ref_attr_name else each:
                resolved.attribute.append(source)
                resolved.attribute[-1].name = text(each.name)
        return resolved

    def _attribute(self, attribute: Message, node: Message, names: Namespace) -> Any:
        kind = schema().AttributeProto.AttributeType.Name(attribute.type)
        name = node.output[0] if node.output else ""
        if kind == "GRAPH":
            return functools.partial(self._subgraph, attribute.g, names)
        if kind == "TENSOR":
            return self._stored(name, *read_tensor(attribute.t, self.path))
        if kind == "SPARSE_TENSOR":
            return self._stored(name, *read_sparse_tensor(attribute.sparse_tensor, self.path))
        if kind not in _PLAIN_ATTRIBUTES:
            raise FormatError(f"attribute {attribute.name!r} is of a kind that no op takes")
        return _PLAIN_ATTRIBUTES[kind](attribute)

    def _subgraph(self, graph: Message, outer: Namespace, *arguments: Any) -> list[Any]:
        if len(arguments) != len(graph.input):
            raise FormatError(f"graph {graph.name!r} takes {len(graph.input)} inputs, and is given {len(arguments)}")
        own = {each.name: argument for each, argument in zip(graph.input, arguments, strict=True)}
        return self.graph(graph, replace(outer, values=outer.values.new_child(own), depth=outer.depth + 1))


def _in_order(nodes: Sequence[Message], known: Container[str]) -> Iterator[tuple[int, Message]]:
    """With their numbers. ONNX wants each after those that it reads, but ONNX Runtime's quantizer saves some before."""
    awaited = {name for node in nodes for name in node.output if name and name not in known}
    unchecked, waiting = list(map(_names_read, nodes)), defaultdict[str, list[int]](list)
    for first in range(len(nodes)):
        for number in (ready := [first]):
            if missing := next((name for name in unchecked[number] if name in awaited), None):
                waiting[missing].append(number)
            else:
                yield number, nodes[number]
                awaited.difference_update(nodes[number].output)
                ready += (other for name in nodes[number].output for other in waiting.pop(name, ()))
    yield from (
        (number, nodes[number]) for numbers in waiting.values() for number in numbers
    )  # a circle, to be refused


def _names_read(node: Message) -> Iterator[str]:
    """Also by the graphs that it holds."""
    yield from node.input
    for graph in (each.g for each in node.attribute if each.HasField("g")):
        own = {each.name for each in (*graph.input, *graph.initializer)}.union(*(inner.output for inner in graph.node))
        read = [*(name for inner in graph.node for name in _names_read(inner)), *(each.name for each in graph.output)]
        yield from (name for name in read if name not in own)


def _without_gaps_at_end(names: Sequence[str]) -> list[str]:
    kept = list(names)
    while kept and not kept[-1]:
        kept.pop()
    return kept


_PLAIN_ATTRIBUTES: dict[str, Callable[[Message], Any]] = {
    "FLOAT": lambda attribute: attribute.f,
    "INT": lambda attribute: attribute.i,
    "STRING": lambda attribute: text(attribute.s),
    "FLOATS": lambda attribute: tuple(attribute.floats),
    "INTS": lambda attribute: tuple(attribute.ints),
    "STRINGS": lambda attribute: tuple(map(text, attribute.strings)),
    "TYPE_PROTO": lambda attribute: attribute.tp,
}
