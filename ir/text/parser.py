"""Reads a program's text. Types are inferred again, and may be left out.

The inferred type is always the one that counts. Lasting text may come from a release whose shape rules have since been
corrected, so the symbolic dims in its types are only for people to read.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core import limits
from ..core.builder import Builder, Program
from ..core.definition import OpDefinition, find_definition
from ..core.locations import Location
from ..core.operations import Block, Operation, Value, flatten
from ..core.type_rules import checked_type
from ..core.types import SHORT_NAMES, ArrayType, TensorType, Type, element_type
from ..core.verifier import verify_structure
from ..dialects.pd_op.structure.control_flow import while_
from ..dims import Dim, Expr, Symbol
from ..errors import CompilerError, FormatError, LimitError
from .dim_parser import DimReader
from .tokens import Tokens, least_op_count
from .versions import check_format, check_release, op_lasts

_DTYPES = {short: name for name, short in SHORT_NAMES.items()}
_LOCATION = re.compile(r"(\w+\.\w+) (?:at|in) (op \d+(?= of .)|.*)(?: of (.+))?", re.DOTALL)
_KEYWORDS = {"true": True, "false": False, "none": None}


def parse(text: str, weights: Mapping[str, np.ndarray] | None = None) -> Program:
    """The program that printed as `text`. `weights` holds the arrays of its parameters, by name."""
    limits.TEXT_BYTES.check(len(text))
    limits.OPS.check(least_op_count(text, limits.OPS.most + 1))
    try:
        program = _Parser(text).program()
        verify_structure(program)
    except CompilerError as error:
        raise FormatError(str(error)) from None
    except RecursionError:  # the limits leave room on Python's stack, unless the caller has taken much of it
        raise LimitError("the text is nested too deeply") from None
    program.weights.update(weights or {})
    return program


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens, self.builder = Tokens(text), Builder()
        self.dims = DimReader(self.tokens, self.builder.symbol_names)
        self.values: dict[str, Value] = {}
        self.op_count = 0

    def program(self) -> Program:
        if self.tokens.accept("format"):
            check_format(self.tokens.take("integer"))
        elif self.tokens.accept("piragua"):
            check_release(self._string())
        self.tokens.expect("program")
        self._ops(depth=0)
        if self.tokens.kind != "end":
            self.tokens.refuse("the end of the text")
        return self.builder.program

    def _ops(self, depth: int) -> None:
        self.tokens.expect("{")
        while not self.tokens.accept("}"):
            self._op(depth)

    def _op(self, depth: int) -> None:
        tokens, line = self.tokens, self.tokens.line
        with tokens.locating():
            self.op_count += 1
            limits.OPS.check(self.op_count)
            limits.REGION_DEPTH.check(depth)
            names = tokens.separated(lambda: tokens.take("value")) if tokens.kind == "value" else []
            if names:
                tokens.expect("=")
            definition = find_definition(tokens.current) if tokens.kind == "name" else tokens.refuse("an op")
            tokens.advance()
            arguments, place = tokens.enclosed("()", self._argument), self._place()
            settings = self._dictionary() if tokens.current == "{" else {}
            symbols = tokens.enclosed("()", self.dims.symbol) if tokens.accept("binds") else []
            types = tokens.separated(self._type) if tokens.accept(":") else None
        location = _location(self._string() if tokens.accept("from") else f"line {line}", definition)
        initial = list(flatten(arguments[1:])) if definition is while_ else []
        settings |= {"regions": self._regions(depth + 1, initial), "symbols": symbols}
        with self.builder.at(location), self.builder.on(place), self.builder.verbatim():
            self.builder.create(definition, *arguments, **settings)
        self._name_results(self.builder.block.ops[-1], names, types, line)

    def _name_results(self, op: Operation, names: list[str], types: list[Type] | None, line: int) -> None:
        inferred = [result.type for result in op.results]
        written = inferred if types is None else types
        agree = _agree_but_for_symbols if op_lasts(op.definition) else _agree
        if not len(names) == len(written) == len(inferred) or not all(map(agree, written, inferred)):
            raise FormatError(f"line {line}: the results of {op.name} are ({', '.join(map(str, inferred)):.1000})")
        for result, type in zip(op.results, written, strict=True):
            result.type = result.type.on(type.place if isinstance(type, TensorType) else None)
        self.values.update(zip(names, op.results, strict=True))

    def _regions(self, depth: int, initial: Sequence[Value]) -> list[Block]:
        """`initial` holds the values that a loop starts from."""
        regions = []
        while self.tokens.accept("region"):
            with self.tokens.locating():
                arguments = tuple(self.tokens.enclosed("()", self._block_argument))
            for argument, first in zip(arguments, initial, strict=False):
                argument.type = _carried(argument.type, first.type)
            with self.builder.inside(Block(arguments)) as block:
                self._ops(depth)
            if not block.ops:
                self.tokens.fail("a region must end in cf.yield")
            regions.append(block)
        return regions

    def _block_argument(self) -> Value:
        name = self.tokens.take("value")
        self.tokens.expect(":")
        self.values[name] = Value(self._type(), self.builder)
        return self.values[name]

    def _argument(self) -> Any:
        if self.tokens.current == "[":
            return tuple(self.tokens.enclosed("[]", self._argument))
        if self.tokens.accept("none"):
            return None
        if self.tokens.kind == "value" and self.tokens.current not in self.values:
            self.tokens.fail(f"{self.tokens.current:.60} is not defined")
        return self.values[self.tokens.take("value")]

    def _type(self) -> Type:
        tokens = self.tokens
        if tokens.accept("array"):
            tokens.expect("<")
            is_empty = tokens.current == ">"
            type = ArrayType() if is_empty else ArrayType(self._dtype(), tuple(tokens.enclosed("[]", self._size)))
            tokens.expect(">")
        else:
            dtype, shape = self._dtype(), tokens.enclosed("[]", self.dims.dim)
            type = TensorType(shape, dtype, self._place())
        return checked_type(type)

    def _place(self) -> str | None:
        return self.tokens.advance().removeprefix("@") if self.tokens.kind == "place" else None

    def _dtype(self) -> np.dtype:
        if self.tokens.current not in _DTYPES:
            self.tokens.refuse("an element type")
        return element_type(_DTYPES[self.tokens.advance()])

    def _size(self) -> Dim | None:
        return None if self.tokens.accept("?") else self.dims.dim()

    def _dictionary(self) -> dict[str, Any]:
        entries: dict[str, Any] = {}

        def entry() -> None:
            if self.tokens.current in entries:
                self.tokens.fail(f"attribute {self.tokens.current:.60} is given twice")
            name = self.tokens.take("name")
            self.tokens.expect("=")
            entries[name] = self._attribute()

        self.tokens.enclosed("{}", entry)
        return entries

    def _string(self) -> str:
        try:
            return json.loads(self.tokens.take("string"))
        except json.JSONDecodeError as error:
            self.tokens.fail(f"the string before this is malformed: {error.msg}")

    def _attribute(self) -> Any:
        tokens = self.tokens
        if tokens.current == "[":
            return tuple(tokens.enclosed("[]", self._attribute))
        if tokens.kind == "string":
            return self._string()
        if tokens.current in _KEYWORDS:
            return _KEYWORDS[tokens.advance()]
        sign = -1 if tokens.accept("-") else 1
        return sign * float(tokens.advance()) if tokens.kind == "float" else self.dims.dim(sign)


def _location(text: str, definition: OpDefinition) -> Location:
    """Text that does not start with an op, as a person might write it, is the site of this op itself."""
    match = _LOCATION.fullmatch(text)
    return Location(*match.groups("")) if match else Location(definition.name, text)


def _agree(written: Type, inferred: Type) -> bool:
    return written.on(None) == inferred.on(None)


def _agree_but_for_symbols(written: Type, inferred: Type) -> bool:
    if type(written) is not type(inferred) or (written.dtype is None) != (inferred.dtype is None):
        return False
    first, second = (each.shape if isinstance(each, TensorType) else each.sizes for each in (written, inferred))
    fixed = [(a, b) for a, b in zip(first, second, strict=False) if isinstance(a, int) and isinstance(b, int)]
    return written.dtype == inferred.dtype and len(first) == len(second) and all(a == b for a, b in fixed)


def _carried(written: Type, first: Type) -> Type:
    """A dim that a loop changes is a lone symbol. Any other formula only repeats the dim of the first value."""
    if not isinstance(written, TensorType) or not isinstance(first, TensorType) or written.rank != first.rank:
        return written
    shape = [new if _is_formula(old) else old for old, new in zip(written.shape, first.shape, strict=True)]
    return written.with_shape(shape).on(written.place)


def _is_formula(dim: Dim) -> bool:
    return isinstance(dim, Expr) and not isinstance(dim.atom, Symbol)
