"""Reads a program's text. Types are inferred again; those that are written must agree, and may be left out."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..builder import Builder
from ..core import Block, Program, Value
from ..dims import Dim, Symbol
from ..dims.extrema import FUNCTIONS
from ..errors import CompilerError, FormatError
from ..types import SHORT_NAMES, ArrayType, TensorType, Type, element_type
from ..verifier import verify
from .tokens import Tokens
from .versions import check_format, check_release

_DTYPES = {short: name for name, short in SHORT_NAMES.items()}
_KEYWORDS = {"true": True, "false": False, "none": None}


def parse(text: str, weights: Mapping[str, np.ndarray] | None = None) -> Program:
    """The program that printed as `text`. `weights` holds the arrays of its parameters, by name."""
    program = _Parser(text).program()
    program.weights.update(weights or {})
    try:
        verify(program)
    except CompilerError as error:
        raise FormatError(str(error)) from None
    return program


def parse_dim(text: str) -> Dim:
    return _Parser(text).dim()


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens, self.builder = Tokens(text), Builder()
        self.values: dict[str, Value] = {}

    def program(self) -> Program:
        if self.tokens.accept("format"):
            check_format(self.tokens.take("integer"))
        elif self.tokens.accept("piragua"):
            check_release(self._string())
        self.tokens.expect("program")
        self._ops()
        if self.tokens.kind != "end":
            self.tokens.refuse("the end of the text")
        return self.builder.program

    def _ops(self) -> None:
        self.tokens.expect("{")
        while not self.tokens.accept("}"):
            self._op()

    def _op(self) -> None:
        tokens, line = self.tokens, self.tokens.line
        names = tokens.separated(lambda: tokens.take("value")) if tokens.kind == "value" else []
        if names:
            tokens.expect("=")
        name, arguments = tokens.take("name"), tokens.enclosed("()", self._argument)
        settings = self._dictionary() if tokens.current == "{" else {}
        settings["symbols"] = tokens.enclosed("()", self._symbol) if tokens.accept("binds") else ()
        types = tokens.separated(self._type) if tokens.accept(":") else None
        location = self._string() if tokens.accept("from") else f"{name} at line {line}"
        settings["regions"] = self._regions()
        with self.builder.at(location):
            self.builder.create(name, *arguments, **settings)
        self._name_results(names, types, line)

    def _name_results(self, names: list[str], types: list[Type] | None, line: int) -> None:
        op = self.builder.block.ops[-1]
        inferred = [result.type.on(None) for result in op.results]
        if len(names) != len(inferred) or (types is not None and [type.on(None) for type in types] != inferred):
            raise FormatError(f"line {line}: the results of {op.name} are ({', '.join(map(str, inferred))})")
        for result, type in zip(op.results, types or (), strict=False):
            result.type = type
        self.values.update(zip(names, op.results, strict=True))

    def _regions(self) -> list[Block]:
        regions = []
        while self.tokens.accept("region"):
            with self.builder.inside(Block(tuple(self.tokens.enclosed("()", self._block_argument)))) as block:
                self._ops()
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
            self.tokens.fail(f"{self.tokens.current} is not defined")
        return self.values[self.tokens.take("value")]

    def _type(self) -> Type:
        tokens = self.tokens
        if tokens.accept("array"):
            elements = tokens.enclosed("<>", lambda: ArrayType(self._dtype(), tuple(tokens.enclosed("[]", self._size))))
            return elements[0] if elements else ArrayType()
        dtype, shape = self._dtype(), tokens.enclosed("[]", self.dim)
        return TensorType(shape, dtype, tokens.advance()[1:] if tokens.kind == "place" else None)

    def _dtype(self) -> np.dtype:
        if self.tokens.current not in _DTYPES:
            self.tokens.refuse("an element type")
        return element_type(_DTYPES[self.tokens.advance()])

    def _size(self) -> Dim | None:
        return None if self.tokens.accept("?") else self.dim()

    def _dictionary(self) -> dict[str, Any]:
        def entry() -> tuple[str, Any]:
            name = self.tokens.take("name")
            self.tokens.expect("=")
            return name, self._attribute()

        return dict(self.tokens.enclosed("{}", entry))

    def _string(self) -> str:
        try:
            return json.loads(self.tokens.take("string"))
        except json.JSONDecodeError as error:
            self.tokens.fail(f"the string before this is malformed: {error.msg}")

    def _attribute(self) -> Any:
        tokens = self.tokens
        if tokens.current == "[":
            return tuple(tokens.enclosed("[]", self._attribute))
        if tokens.current == "{":
            return self._dictionary()
        if tokens.kind == "string":
            return self._string()
        if tokens.current in _KEYWORDS:
            return _KEYWORDS[tokens.advance()]
        sign = -1 if tokens.accept("-") else 1
        return sign * float(tokens.advance()) if tokens.kind == "float" else self.dim(sign)

    def dim(self, sign: int = 1) -> Dim:
        result = self._product(-sign if self.tokens.accept("-") else sign)
        while self.tokens.current in ("+", "-"):
            result = result + self._product(1 if self.tokens.advance() == "+" else -1)
        return result

    def _product(self, sign: int) -> Dim:
        result = sign * self._factor()
        while self.tokens.current in ("*", "//"):
            result = result * self._factor() if self.tokens.advance() == "*" else result // self._factor()
        return result

    def _factor(self) -> Dim:
        tokens = self.tokens
        if tokens.kind == "integer":
            return int(tokens.advance())
        if tokens.accept("("):
            inner = self.dim()
            tokens.expect(")")
            return inner
        if tokens.current not in FUNCTIONS:
            return self._symbol().dim
        name, operands = tokens.advance(), tokens.enclosed("()", self.dim)
        if not operands or (name == "select" and len(operands) != 3):
            tokens.fail(f"{name} has the wrong number of operands")
        return FUNCTIONS[name](*operands)

    def _symbol(self) -> Symbol:
        name = self.tokens.take("name")
        self.builder.symbol_names.add(name.removeprefix("$"))
        return Symbol(name.removeprefix("$"), signed=name.startswith("$"))
