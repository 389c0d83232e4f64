"""Decodes a legacy program into plain records, in which each name is resolved to the variable that it means.

A block declares its own variables and sees those of the blocks around it. Any op may write any variable, many times.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .....ir.core import limits
from .....ir.errors import FormatError, UnsupportedError
from ...disk import read_bytes
from ..schema import parse

PADDLE_3 = 3_000_000  # the first version of Paddle 3, which can still write this format
TENSOR, TENSOR_ARRAY = 7, 13  # kinds of variable
# The field that holds an attribute, by the number of its kind.
ATTRIBUTE_FIELDS = (
    *("int32", "float32", "text", "int32s", "float32s", "texts", "flag", "flags", "block", "int64", "blocks"),
    *("int64s", "float64s", "variable", "variables", "float64", "scalar", "scalars"),
)
_SCALAR_FIELDS = {1: "flag", 2: "int64", 3: "float64"}
_BLOCK, _VARIABLE, _VARIABLES = map(ATTRIBUTE_FIELDS.index, ["block", "variable", "variables"])
_NO_VARIABLE = b"@EMPTY@"
_DAMAGED = "this is not a Paddle program, or it is truncated or damaged"


@dataclass(eq=False)
class LegacyVariable:
    """Its declared type is sound only for a feed or a weight."""

    name: str
    kind: int = TENSOR
    element_type: int = -1
    shape: tuple[int, ...] = ()
    is_persistable: bool = False


Slots = dict[str, list[LegacyVariable]]


@dataclass(eq=False)
class LegacyOp:
    type: str
    number: int
    inputs: Slots  # only those that hold something
    outputs: Slots
    encoded: dict[str, Any]  # attributes, which are decoded on demand, since few of them are ever read
    variable_attributes: Slots
    body: LegacyBlock | None = None

    @property
    def reads(self) -> list[LegacyVariable]:
        return [each for slots in (self.inputs, self.variable_attributes) for slot in slots.values() for each in slot]

    @property
    def writes(self) -> list[LegacyVariable]:
        return [variable for slot in self.outputs.values() for variable in slot]

    def attribute(self, name: str, default: Any = None) -> Any:
        return _decoded(self.encoded[name]) if name in self.encoded else default


@dataclass(eq=False)
class LegacyBlock:
    variables: dict[bytes, LegacyVariable]
    ops: list[LegacyOp] = field(default_factory=list)

    def walk(self) -> Iterator[LegacyOp]:
        for op in self.ops:
            yield op
            if op.body:
                yield from op.body.walk()


@dataclass
class LegacyProgram:
    block: LegacyBlock
    stored: dict[str, LegacyVariable]  # those that have weights, in the order of the weights file
    version: int  # of the Paddle that wrote it: 2006002 is 2.6.2, and 0 is an early or an unreleased one

    def interface(self, type: str) -> list[LegacyOp]:
        """The ops of type `feed` or `fetch`, in order."""
        ops = [op for op in self.block.ops if op.type == type]
        if not all(isinstance(op.attribute("col"), int) for op in ops):
            raise FormatError(f"a {type} lacks its position")
        return sorted(ops, key=lambda op: op.attribute("col"))


def read_description(path: Path) -> LegacyProgram:
    message = parse("Program", read_bytes(path), _DAMAGED)
    if not message.blocks:
        raise FormatError(_DAMAGED)
    limits.OPS.check(len(message.blocks))
    limits.OPS.check(sum(len(block.ops) for block in message.blocks))
    try:
        decoder = _Decoder(message.blocks)
        return LegacyProgram(decoder.block(0, ChainMap()), decoder.stored(), message.version.number)
    except UnicodeDecodeError:
        raise FormatError(f"{_DAMAGED}: a name is not UTF-8") from None


class _Decoder:
    def __init__(self, blocks: Any) -> None:
        self.blocks, self.op_count = blocks, 0
        self.persistent: dict[bytes, LegacyVariable] = {}
        self.undeclared: dict[bytes, LegacyVariable] = {}
        self.unused = dict(enumerate(map(self.declarations, blocks)))

    def declarations(self, block: Any) -> dict[bytes, LegacyVariable]:
        """A persistable variable is the whole program's, whichever blocks declare it."""
        variables = {}
        for declared in block.variables:
            name, type, tensor = declared.name, declared.type, declared.type.dense.tensor
            variable = LegacyVariable(
                name.decode(), type.kind, tensor.element_type, tuple(tensor.dims), declared.persistable
            )
            variables[name] = self.persistent.setdefault(name, variable) if declared.persistable else variable
        return variables

    def stored(self) -> dict[str, LegacyVariable]:
        return {each.name: each for _, each in sorted(self.persistent.items()) if each.kind == TENSOR}

    def block(self, index: int, outer: ChainMap[bytes, LegacyVariable]) -> LegacyBlock:
        limits.REGION_DEPTH.check(len(outer.maps) - 1)
        if index not in self.unused:
            raise FormatError(f"block {index} is missing, or belongs to two ops: the program is truncated or damaged")
        variables = self.unused.pop(index)
        scope = outer.new_child(variables)
        return LegacyBlock(variables, [self.op(op, scope) for op in self.blocks[index].ops])

    def op(self, message: Any, scope: ChainMap[bytes, LegacyVariable]) -> LegacyOp:
        inputs, outputs = (
            {slot.name.decode(): found for slot in slots if (found := self.resolve(slot.variables, scope))}
            for slots in (message.inputs, message.outputs)
        )
        encoded = {attribute.name.decode(): attribute for attribute in message.attributes}
        op = LegacyOp(message.type.decode(), self.op_count, inputs, outputs, encoded, {})
        self.op_count += 1
        for name, attribute in encoded.items():
            if (kind := attribute.kind) in (_VARIABLE, _VARIABLES):
                names = [attribute.variable] if kind == _VARIABLE else attribute.variables
                op.variable_attributes[name] = self.resolve(names, scope)
            elif kind == _BLOCK and name == "sub_block":
                op.body = self.block(attribute.block, scope)
        if op.type == "recurrent" and op.body:
            self.link_steps(op, scope.new_child(op.body.variables))
        return op

    def link_steps(self, op: LegacyOp, inner: Mapping[bytes, LegacyVariable]) -> None:
        """A `recurrent` op hands each step its variables by name alone. They become slots, like any others."""
        for slots, name in [(op.outputs, "ex_states"), (op.inputs, "states")]:
            slots[f"step {name}"] = self.resolve(op.encoded[name].texts if name in op.encoded else (), inner)
        for slots, outer, name in [(op.outputs, op.inputs, "inputs"), (op.inputs, op.outputs, "outputs")]:
            slots[f"step {name}"] = self.resolve([each.name.encode() for each in outer.get(name, ())], inner)

    def resolve(self, names: Any, scope: Mapping[bytes, LegacyVariable]) -> list[LegacyVariable]:
        limits.LIST.check(len(names))
        return [scope.get(name) or self.unscoped(name) for name in names if name != _NO_VARIABLE]

    def unscoped(self, name: bytes) -> LegacyVariable:
        return self.persistent.get(name) or self.undeclared.setdefault(name, LegacyVariable(name.decode()))


def _decoded(attribute: Any) -> Any:
    if attribute.kind not in range(len(ATTRIBUTE_FIELDS)):
        raise UnsupportedError(f"attribute {attribute.name.decode()} is of kind {attribute.kind}, which cannot be read")
    name = ATTRIBUTE_FIELDS[attribute.kind]
    content = getattr(attribute, name)
    if name.startswith("scalar"):
        return _number(content) if name == "scalar" else list(map(_number, content))
    if name.startswith(("text", "variable")):
        texts = [text.decode(errors="replace") for text in (content if name.endswith("s") else [content])]
        return texts if name.endswith("s") else texts[0]
    return list(content) if name.endswith("s") else content


def _number(scalar: Any) -> Any:
    if scalar.kind not in _SCALAR_FIELDS:
        raise UnsupportedError("an attribute that is not a real number cannot be read")
    return getattr(scalar, _SCALAR_FIELDS[scalar.kind])
