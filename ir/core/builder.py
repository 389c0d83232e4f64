"""Programs, and the builder that each of them has.

A builder is the one way to make ops. Each is checked and typed as it is made, so a program is never without its shapes.
"""

from __future__ import annotations

import functools
import inspect
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..dims import Dim, Expr, Symbol, symbols_in
from ..errors import ShapeError, UnsupportedError
from . import limits
from .attributes import conform
from .definition import OpDefinition, Trait, find_definition
from .inference import Inference
from .locations import Location
from .operations import Block, Operation, Value, flatten, map_leaves
from .type_rules import checked_type, infer_contents, infer_types
from .types import INT64, TensorType, Type, element_type, kind_of
from .weights import Weight, Weights

_VALUE_WORDS = frozenset(["true", "false", "none", "inf", "nan"])  # in text, a dim of such a name would read as these


class Program:
    """Ops, and the weights that their `builtin.parameter` ops name. Make one with a `Builder`.

    It prints and pickles as its text, which `ir/text` sees to. `metadata` is what a model's file says about it, as text
    by name, such as the characters that an OCR model tells apart. No run reads it.
    """

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.block = Block()
        self._weights = Weights()
        self.metadata: dict[str, str] = {}

    @property
    def weights(self) -> Weights:
        return self._weights

    @weights.setter
    def weights(self, arrays: Mapping[str, np.ndarray | Weight]) -> None:
        self._weights = Weights(arrays)

    def ops_named(self, name: str) -> list[Operation]:
        return [op for op in self.block.walk() if op.name == name]

    @property
    def feeds(self) -> list[Operation]:
        return [op for op in self.block.ops if op.has(Trait.FEED)]

    @property
    def fetches(self) -> list[Operation]:
        return [op for op in self.block.ops if op.has(Trait.FETCH)]

    @property
    def feed_symbols(self) -> set[Symbol]:
        """Those that the shapes of the feeds give values to, before anything runs."""
        return {symbol for op in self.feeds for dim in op.result.shape for symbol in symbols_in(dim)}

    @property
    def feed_names(self) -> list[str]:
        return [op["name"] for op in self.feeds]

    @property
    def fetch_names(self) -> list[str]:
        return [op["name"] for op in self.fetches]


class Builder:
    """Builds a `program`, op by op.

    `b.exp(x)` makes a `pd_op`, `b.cinn.reduce_max(x, axis=-1)` a `cinn_op`, and `b.create(name, ...)` any op.
    Arguments after the operands fill the attributes in order. An attribute may be given as a value, as Paddle does.
    """

    def __init__(self) -> None:
        self.program = Program(self)
        self.block = self.program.block
        self.location: Location | None = None
        self.place: str | None = None
        self.builtin, self.cinn = _DialectMethods(self, "builtin"), _DialectMethods(self, "cinn_op")
        self.symbol_names: set[str] = set()
        self.named_dims: dict[Symbol, Dim] = {}  # what each symbol that shortens a dim stands for
        self._is_verbatim = False

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(self.create, name)

    def data(self, name: str, shape: Sequence[Dim | str | None], dtype: DTypeLike = "float32") -> Value:
        """A feed. A dim is a number, None for any size, or a name that feeds share."""
        sizes = [self._feed_dim(dim, f"{name}_{axis}") for axis, dim in enumerate(shape)]
        return self.create("data", name=name, shape=sizes, dtype=element_type(dtype))

    def parameter(self, name: str, array: ArrayLike) -> Value:
        """It holds a copy of `array` as it is now."""
        self.program.weights[name] = array
        weight = self.program.weights[name]
        return self.create("builtin.parameter", name=name, shape=weight.shape, dtype=weight.dtype)

    def constant(self, array: ArrayLike) -> Value:
        """A parameter that needs no name of its own."""
        names = (f"constant_{number}" for number in itertools.count(len(self.program.weights)))
        return self.parameter(next(name for name in names if name not in self.program.weights), array)

    def new_symbol(self, hint: str = "u", *, signed: bool = False) -> Symbol:
        stem = re.sub(r"\W|^(?=\d)", "_", hint, flags=re.ASCII)
        plain = [] if stem in _VALUE_WORDS or not stem else [stem]
        numbered = (f"{stem or 'u'}{number}" for number in itertools.count(len(self.symbol_names)))
        name = next(name for name in itertools.chain(plain, numbered) if name not in self.symbol_names)
        self.symbol_names.add(name)
        return Symbol(name, signed=signed)

    def _feed_dim(self, dim: Dim | str | None, hint: str) -> Dim:
        if isinstance(dim, str):
            if not re.fullmatch(r"[A-Za-z_]\w*", dim, flags=re.ASCII) or dim in _VALUE_WORDS:
                raise ShapeError(f"a dim's name must be an identifier that names no value, not {dim!r}")
            self.symbol_names.add(dim)
            return Symbol(dim).dim
        return self.new_symbol(hint).dim if dim is None or dim == -1 else dim

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outer, self.block = self.block, block
        try:
            yield block
        finally:
            self.block = outer

    @contextmanager
    def at(self, location: Location) -> Iterator[None]:
        outer, self.location = self.location, location
        try:
            yield
        finally:
            self.location = outer

    @contextmanager
    def on(self, place: str | None) -> Iterator[None]:
        """Ops that are made within are to run on this place, each on its library kernel."""
        outer, self.place = self.place, place
        try:
            yield
        finally:
            self.place = outer

    @contextmanager
    def verbatim(self) -> Iterator[None]:
        """For making ops again whose types others already rely on: their dims stay as they are, however large."""
        outer, self._is_verbatim = self._is_verbatim, True
        try:
            yield
        finally:
            self._is_verbatim = outer

    @contextmanager
    def in_place_of(self, op: Operation) -> Iterator[Block]:
        """Inside a new block, at the location and on the place of `op`, and verbatim."""
        outer = self.block, self.location, self.place, self._is_verbatim
        self.block, self.location, self.place, self._is_verbatim = Block(), op.location, op.place, True
        try:
            yield self.block
        finally:
            self.block, self.location, self.place, self._is_verbatim = outer

    def region(self, types: Iterable[Type], body: Callable[..., Iterable[Value]]) -> Block:
        """A block whose arguments have these types, and which yields what `body(*arguments)` returns."""
        with self.inside(Block(tuple(Value(type, self) for type in types))) as block:
            self.create("cf.yield", tuple(body(*block.arguments)))
        return block

    def create(self, op: str | OpDefinition, /, *arguments: Any, **attributes: Any) -> Any:
        """Append an op, and return its result, or its results arranged as its shape rule arranges their types."""
        definition = find_definition(op) if isinstance(op, str) else op
        regions, symbols = attributes.pop("regions", ()), attributes.pop("symbols", ())
        location = self.location or Location(definition.name, _caller())
        try:
            with self.at(location):
                operands = self._operands(definition, arguments[: len(definition.operands)])
                given = _given_attributes(definition, arguments[len(definition.operands) :], attributes)
                if definition.with_unknown_floats and any(map(_is_unknown_float, flatten(list(given.values())))):
                    return definition.with_unknown_floats(self, *operands, **given)
                settings = self._attributes(definition, given)
            if definition.choose_variant:
                definition = definition.choose_variant(settings)
            operation = Operation(definition, operands, settings, tuple(regions), location)
            operation.place, operation.read_from = self.place, _given_as_values(given)
            results = self._infer(operation, symbols)
        except (ShapeError, UnsupportedError) as error:
            types = ", ".join(str(value.type) for value in flatten(arguments) if isinstance(value, Value))
            raise type(error)(f"{error}\n  in {definition.name}({types:.1000}), from {location}") from error.__cause__
        self.block.ops.append(operation)
        if self._is_verbatim or operation.regions:
            return results
        with self.at(location):
            return map_leaves(self._with_short_dims, results)

    def _with_short_dims(self, value: Value) -> Value:
        """Each op can double the length of a dim. One that has grown long gets a symbol, bound during the run."""
        axes = limits.overgrown_axes(value.type.shape) if isinstance(value.type, TensorType) else []
        if not axes:
            return value
        named = self.builtin.name_dims(value, axes)
        self.named_dims.update(zip(named.producer.symbols, (value.shape[axis] for axis in axes), strict=True))
        return named

    def copy(self, op: Operation, values: dict[Value, Value]) -> Operation:
        """Append a copy of `op` that reads `values[operand]` for each operand there, and enter its results."""
        twin = Operation(**vars(op))
        twin.attributes = dict(op.attributes)
        twin.replace_operands(values)
        twin.regions = tuple(self.copy_block(region, values) for region in op.regions)
        twin.results = tuple(self._copy_value(result, twin, values) for result in op.results)
        self.block.ops.append(twin)
        return twin

    def copy_block(self, block: Block, values: dict[Value, Value]) -> Block:
        with self.inside(Block(tuple(self._copy_value(value, None, values) for value in block.arguments))) as twin:
            for op in block.ops:
                self.copy(op, values)
        return twin

    def _copy_value(self, value: Value, producer: Operation | None, values: dict[Value, Value]) -> Value:
        values[value] = twin = Value(value.type, self, producer)
        twin.contents = value.contents
        return twin

    def _operands(self, definition: OpDefinition, given: Sequence[Any]) -> tuple[Any, ...]:
        operands = []
        for parameter, operand in itertools.zip_longest(definition.operands, given):
            if operand is None and parameter.default is parameter.empty:
                raise ShapeError(f"operand {parameter.name} is missing")
            operands.append(map_leaves(lambda leaf: self._as_value(leaf, given), operand))
        return tuple(operands)

    def _as_value(self, operand: Any, beside: Sequence[Any]) -> Value:
        """A number becomes a tensor of the element type of the values beside it."""
        if isinstance(operand, Value):
            return operand
        if not isinstance(operand, int | float | Expr | np.generic):
            raise ShapeError(f"an operand must be a value or a number, not {type(operand).__name__}")
        dtypes = [value.dtype for value in flatten(beside) if isinstance(value, Value) and kind_of(value.dtype) != "b"]
        own = {bool: "bool", float: "float32"}.get(type(operand), getattr(operand, "dtype", INT64))
        return self.create("full", (), operand, dtypes[0] if dtypes else own)

    def _attributes(self, definition: OpDefinition, given: dict[str, Any]) -> dict[str, Any]:
        attributes = {}
        for name, parameter in definition.attributes.items():
            if name in given:
                attributes[name] = conform(name, self._read_values(given[name]), definition.hints[name])
            elif parameter.default is parameter.empty:
                raise ShapeError(f"attribute {name} is missing")
            else:
                attributes[name] = parameter.default
        if isinstance(shape := attributes.get("shape"), tuple):  # before a shape rule multiplies it out
            limits.check_shape(shape)
        return attributes

    def _read_values(self, attribute: Any) -> Any:
        """Put the elements of tensors in their place. Those that depend on data become symbols, read during the run."""
        if isinstance(attribute, Value):
            if attribute.contents is None:
                return self._read_values(self.builtin.read_dims(attribute))
            return tuple(attribute.contents.flat)
        if isinstance(attribute, list | tuple) and any(isinstance(element, Value) for element in attribute):
            return tuple(flatten([self._read_values(element) for element in attribute]))
        return attribute

    def _infer(self, op: Operation, symbols: Iterable[Symbol]) -> Any:
        check = Inference(lambda signed: self.new_symbol(signed=signed), symbols)
        results = map_leaves(lambda type: Value(checked_type(type), self, op), infer_types(op, check))
        op.results, op.symbols = tuple(flatten(results)), tuple(check.symbols)
        op.constraints = tuple(dict.fromkeys(check.constraints))
        limits.LIST.check(len(op.results))
        infer_contents(op)
        return results


def _given_attributes(definition: OpDefinition, in_order: Sequence[Any], named: dict[str, Any]) -> dict[str, Any]:
    declared = definition.attributes
    if unknown := [name for name in named if name not in declared]:
        raise ShapeError(f"there is no attribute {unknown[0]}; there are: {', '.join(declared) or 'none'}")
    if any(extra is not None for extra in in_order[len(declared) :]):
        raise ShapeError("there are too many operands")
    return named | {name: value for name, value in zip(declared, in_order, strict=False) if value is not None}


def _given_as_values(given: dict[str, Any]) -> dict[str, Any]:
    return {name: each for name, each in given.items() if any(isinstance(leaf, Value) for leaf in flatten(each))}


def _is_unknown_float(given: Any) -> bool:
    """Only integers can be read into dims during a run."""
    if not isinstance(given, Value) or kind_of(given.dtype) != "f":
        return False
    return given.contents is None or any(isinstance(element, Expr) for element in given.contents.flat)


def successor_of(program: Program) -> Builder:
    """A builder of a new program that has the same weights and symbols, and no ops yet. Weights are read-only."""
    builder = Builder()
    builder.symbol_names.update(program.builder.symbol_names)
    builder.program.weights.update(program.weights)
    builder.program.metadata.update(program.metadata)
    return builder


def clone(program: Program) -> Program:
    """A copy for passes to change."""
    builder, values = successor_of(program), {}
    for op in program.block.ops:
        builder.copy(op, values)
    return builder.program


class _DialectMethods:
    def __init__(self, builder: Builder, dialect: str) -> None:
        self._builder, self._dialect = builder, dialect

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return functools.partial(self._builder.create, f"{self._dialect}.{name}")


def _caller() -> str:
    """The innermost line of the stack that is not ours."""
    package = __name__.partition(".")[0]
    frame = inspect.currentframe()
    while frame and frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == package:
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "an unknown place"
