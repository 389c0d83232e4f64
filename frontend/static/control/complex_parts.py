"""Computes the complex numbers in a loop as pairs of real ones. Those fuse, and a tape can follow the loop."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ....ir import Builder, Program
from ....ir.core.definition import Trait
from ....ir.core.operations import Block, Operation, Value, flatten
from ....ir.core.types import TensorType
from ....ir.dialects.pd_op.structure.control_flow import while_

# These do to each part what they do to the whole.
_LINEAR = """
    add subtract where sum assign expand reshape squeeze unsqueeze transpose concat stack
    gather gather_nd strided_slice index_put set_value_with_tensor
"""


class _Parts(NamedTuple):
    real: Value
    imag: Value


def _is_complex(value: Value) -> bool:
    return isinstance(value.type, TensorType) and value.dtype.kind == "c"


def _real_type(dtype: np.dtype) -> np.dtype:
    return np.finfo(dtype).dtype


def _name(op: Operation) -> str:
    return op.name.removeprefix("pd_op.")


def _is_control(op: Operation) -> bool:
    return bool(op.regions) or op.has(Trait.TERMINATOR)


def split_complex_loops(program: Program) -> None:
    """A loop is left as it is unless all of its complex ops have rules."""
    b, values, ops = program.builder, dict[Value, Value](), program.block.ops
    program.block.ops = []
    for op in ops:
        for inner in op.walk():
            inner.replace_operands(values)
        touching = [each for each in op.walk() if any(map(_is_complex, (*each.operands, *each.results)))]
        has_rules = all(not each.symbols if _is_control(each) else _name(each) in _RULES for each in touching)
        if op.definition is while_ and touching and has_rules:
            with b.at(op.location), b.verbatim():
                values.update(_Splitter(b).loop(op))
        else:
            program.block.ops.append(op)


class _Splitter:
    def __init__(self, b: Builder) -> None:
        self.b, self._values = b, dict[Value, Any]()

    def loop(self, op: Operation) -> dict[Value, Value]:
        for value in filter(_is_complex, dict.fromkeys([*op.operands, *op.regions[0].captures()])):
            self._values[value] = _Parts(self.b.real(value), self.b.imag(value))
        results = zip(op.results, self._rebuilt(op), strict=True)
        return {old: self.b.complex(*new) if _is_complex(old) else new for old, new in results}

    def _given(self, operand: Any) -> Any:
        return tuple(map(self._given, operand)) if type(operand) is tuple else self._values.get(operand, operand)

    def _region(self, block: Block) -> Block:
        for value in block.arguments:
            part = value.tensor.with_dtype(_real_type(value.dtype)) if _is_complex(value) else None
            self._values[value] = value if part is None else _Parts(Value(part, self.b), Value(part, self.b))
        with self.b.inside(Block(tuple(flatten(self._given(block.arguments))))) as rebuilt:
            for op in block.ops:
                with self.b.at(op.location):
                    self._values.update(zip(op.results, self._rebuilt(op), strict=True))
        return rebuilt

    def _rebuilt(self, op: Operation) -> list[Any]:
        operands = self._given(op.arguments)
        if not _is_control(op) and any(map(_is_complex, (*op.operands, *op.results))):
            return [_RULES[_name(op)](self.b, op, *operands)]
        operands = [tuple(flatten(each)) if type(each) is tuple else each for each in operands]
        regions = [self._region(region) for region in op.regions]
        results = flatten(self.b.create(op.definition, *operands, **op.attributes, regions=regions, symbols=op.symbols))
        return [_Parts(next(results), next(results)) if _is_complex(old) else next(results) for old in op.results]


def _on_each_part(b: Builder, op: Operation, *operands: Any) -> _Parts:
    def part(operand: Any, number: int) -> Any:
        if isinstance(operand, _Parts):
            return operand[number]
        return tuple(part(each, number) for each in operand) if isinstance(operand, tuple) else operand

    return _Parts(*(b.create(op.definition, *part(operands, number), **op.attributes) for number in range(2)))


def _product(b: Builder, op: Operation, x: _Parts, y: _Parts) -> _Parts:
    def times(first: Value, second: Value) -> Value:
        return b.create(op.definition, first, second, **op.attributes)

    return _Parts(times(x.real, y.real) - times(x.imag, y.imag), times(x.real, y.imag) + times(x.imag, y.real))


def _cast(b: Builder, op: Operation, x: Any) -> Any:
    dtype = op.result.dtype
    if not _is_complex(op.result):
        return b.cast(x.real, dtype) | b.cast(x.imag, dtype) if dtype.kind == "b" else b.cast(x.real, dtype)
    parts = x if isinstance(x, _Parts) else (x, b.full(x.shape, 0, x.dtype))
    return _Parts(*(b.cast(part, _real_type(dtype)) for part in parts))


def _full(b: Builder, op: Operation) -> _Parts:
    return _Parts(*(b.full(op.result.shape, value, _real_type(op.result.dtype)) for value in (op["value"], 0)))


_RULES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_LINEAR.split(), _on_each_part),
    "multiply": _product,
    "matmul": _product,
    "cast": _cast,
    "full": _full,
    "real": lambda b, op, x: x.real,
    "imag": lambda b, op, x: x.imag,
    "conj": lambda b, op, x: _Parts(x.real, -x.imag),
    "complex": lambda b, op, real, imag: _Parts(*b.broadcast_tensors((real, imag))),
}
