"""A program as plain data, for caches. Restoring one infers and checks nothing, which makes it fast.

It is for data that this same compiler wrote, and never for a user's file.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..core.builder import Builder, Program
from ..core.contents import objects
from ..core.definition import REGISTRY
from ..core.locations import Location
from ..core.operations import Block, Operation, Value, map_leaves
from ..core.types import ArrayType, TensorType, element_type, name_of
from ..dims import Constraint, Expr, Symbol
from . import parse_dim

_RECORDS = {kind.__name__: kind for kind in (Constraint, Location, TensorType, ArrayType)}
_PLAIN = frozenset([bool, int, float, str, type(None)])


def to_plain(setting: Any) -> Any:
    """An attribute, a dim, a type or a constraint, as JSON can hold it."""
    if isinstance(setting, (tuple, list)):
        return [element if type(element) in _PLAIN else to_plain(element) for element in setting]
    if isinstance(setting, Expr | Symbol):
        return {type(setting).__name__: str(setting)}
    if isinstance(setting, dict):
        return {"dict": [list(setting), to_plain(list(setting.values()))]}
    if isinstance(setting, np.dtype):
        return {"dtype": name_of(setting)}
    if isinstance(setting, Constraint | Location | TensorType | ArrayType):
        return {type(setting).__name__: to_plain([getattr(setting, name) for name in setting.__match_args__])}
    return setting


class PlainDecoder:
    def __init__(self) -> None:
        self._dim = functools.cache(parse_dim)

    def __call__(self, plain: Any) -> Any:
        """Undoes `to_plain`."""
        if type(plain) is list:
            return tuple([each if type(each) in _PLAIN else self(each) for each in plain])
        if type(plain) is not dict:
            return plain
        ((kind, content),) = plain.items()
        if kind == "dict":
            return dict(zip(content[0], self(content[1]), strict=True))
        if kind in _RECORDS:
            return _RECORDS[kind](*self(content))
        if kind == "dtype":
            return element_type(content)
        dim: Any = self._dim(content)
        return dim.atom if kind == "Symbol" else dim


def take_snapshot(program: Program) -> dict[str, Any]:
    """All but its weights and compiled code."""
    numbers: dict[Value, int] = {}
    types: dict[Any, int] = {}

    def value(each: Value) -> list[Any]:
        numbers[each] = len(numbers)
        contents = None if each.contents is None else to_plain(list(each.contents.flat))
        return [types.setdefault(each.type, len(types)), contents]

    def operation(op: Operation) -> list[Any]:
        settings = to_plain([op.attributes, op.location, op.symbols, op.constraints])
        operands = map_leaves(lambda operand: numbers.get(operand, -1), op.arguments)  # the verifier reports a -1
        regions = list(map(block, op.regions))
        return [op.name, operands, settings, op.place, regions, list(map(value, op.results))]

    def block(each: Block) -> list[Any]:
        return [list(map(value, each.arguments)), list(map(operation, each.ops))]

    return {
        "block": block(program.block),
        "types": to_plain(list(types)),
        "names": sorted(program.builder.symbol_names),
    }


def restore_snapshot(snapshot: dict[str, Any], restore: PlainDecoder) -> Program:
    b, types = Builder(), restore(snapshot["types"])
    values: list[Value] = []

    def value(type_number: int, contents: Any, producer: Operation | None = None) -> Value:
        values.append(each := Value(types[type_number], b, producer))
        if contents is not None:
            each.contents = objects(restore(contents)).reshape(tuple(map(int, each.shape)))
        return each

    def operation(name: str, operands: Any, settings: Any, place: str | None, regions: Any, results: Any) -> Operation:
        attributes, location, symbols, constraints = restore(settings)
        arguments, blocks = map_leaves(values.__getitem__, operands), tuple(block(*region) for region in regions)
        op = Operation(REGISTRY[name], arguments, attributes, blocks, location, (), symbols, constraints, place)
        op.results = tuple(value(number, contents, op) for number, contents in results)
        return op

    def block(arguments: Any, ops: Any) -> Block:
        return Block(tuple(value(*argument) for argument in arguments), [operation(*op) for op in ops])

    b.symbol_names.update(snapshot["names"])
    b.block.ops = block(*snapshot["block"]).ops
    return b.program
