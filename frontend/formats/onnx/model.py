"""Makes a program of a model: its feeds, its fetches and its metadata."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ....ir import Program
from ....ir.core import limits
from ....ir.core.locations import Location
from ....ir.core.operations import Value
from ....ir.core.types import TensorType
from ....ir.dims import Dim
from ....ir.errors import FormatError, UnsupportedError
from ....ir.passes.canonicalize.cleanup import drop_dead_ops
from .elements import AnyTensor, held, holder_of, tagged, type_of_code
from .folding import FoldingBuilder
from .functions import Functions
from .messages import Message, opsets_of, parse_model, text
from .translation import GraphTranslator, Namespace

# Exporters give these names to sizes that have nothing in common.
_ANY_SIZE = re.compile(r"\W*|-1|none|unk|unknown|dynamic", re.IGNORECASE)
_LONGEST_SYMBOL = 64


def read_model(path: Path) -> Program:
    model, b = parse_model(path), FoldingBuilder()
    functions, opsets = Functions(model), opsets_of(model)
    functions.refuse_missing_ops(model.graph.node, opsets)
    with b.at(Location("pd_op.data", path.name)):
        feeds = _feeds(b, model.graph)
    results = GraphTranslator(b, functions, path).graph(model.graph, Namespace(opsets, ChainMap(feeds)))
    outputs = {text(output.name): result for output, result in zip(model.graph.output, results, strict=True)}
    if len(outputs) < len(results):
        raise FormatError("two of the model's outputs have one name")
    with b.at(Location("pd_op.fetch", path.name)):
        for name, value in dict(each for output in outputs.items() for each in _fetches(*output)).items():
            b.fetch(value, name)
    drop_dead_ops(b.program)  # most shape arithmetic has become attributes
    limits.OPS.check(sum(1 for _ in b.program.block.walk()))
    b.program.metadata = {text(entry.key): text(entry.value) for entry in model.metadata_props}
    return b.program


def _feeds(b: FoldingBuilder, graph: Message) -> dict[str, AnyTensor]:
    """Older models list their weights among the inputs."""
    stored = {tensor.name for tensor in graph.initializer} | {each.values.name for each in graph.sparse_initializer}
    feeds: dict[str, AnyTensor] = {}
    symbols: dict[str, Dim] = {}
    for each in graph.input:
        if (name := text(each.name)) in feeds:
            raise FormatError(f"there is more than one input named {name!r}")
        if name not in stored:
            feeds[name] = _feed(b, name, each.type, symbols)
    return feeds


def _feed(b: FoldingBuilder, name: str, type: Message, symbols: dict[str, Dim]) -> AnyTensor:
    if (kind := type.WhichOneof("value")) != "tensor_type":
        raise UnsupportedError(
            f"input {name!r} is a {(kind or 'thing').removesuffix('_type')}; only a tensor can be fed"
        )
    dtype = type_of_code(type.tensor_type.elem_type)
    if not type.tensor_type.HasField("shape"):
        raise UnsupportedError(f"input {name!r} states no rank; give it a shape, whose sizes may all be unknown")
    limits.RANK.check(len(type.tensor_type.shape.dim))
    shape = [_size(b, dim, f"{name}_{axis}", symbols) for axis, dim in enumerate(type.tensor_type.shape.dim)]
    return tagged(b.data(name, shape, holder_of(dtype)), dtype)


def _size(b: FoldingBuilder, dim: Message, hint: str, symbols: dict[str, Dim]) -> Dim:
    """Sizes of one name share a symbol, which is that name as far as a symbol's letters allow."""
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return dim.dim_value
    if _ANY_SIZE.fullmatch(name := text(dim.dim_param)):
        return b.new_symbol(hint[-_LONGEST_SYMBOL:]).dim
    if name not in symbols:
        symbols[name] = b.new_symbol(name[:_LONGEST_SYMBOL]).dim
    return symbols[name]


def _fetches(name: str, result: Any) -> Iterator[tuple[str, Value]]:
    """Each tensor of a sequence is a fetch of its own."""
    if isinstance(result, tuple):
        for number, element in enumerate(result):
            yield from _fetches(f"{name}[{number}]", element)
    elif isinstance(value := held(result), Value) and isinstance(value.type, TensorType):
        yield name, value
    else:
        raise UnsupportedError(f"output {name!r} must be a tensor, or a sequence whose length is known before the run")
