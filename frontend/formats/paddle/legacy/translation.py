"""Builds a program from a legacy one.

Each write gives a variable a new value. A branch or a loop hands back the variables that it wrote. The ops that make
one `if` are read twice, once for each value of its condition: a conditional block is then either inlined or skipped,
and a `select_input` picks its operand at once.
"""

from __future__ import annotations

import functools
from collections import ChainMap, Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from .....ir import Builder, Program
from .....ir.core import limits
from .....ir.core.contents import uniform_value
from .....ir.core.locations import Location
from .....ir.core.operations import Block, Value
from .....ir.core.types import BOOL, TensorType
from .....ir.dialects.pd_op.structure.control_flow import build_while, if_
from .....ir.errors import FormatError, UnsupportedError
from ..schema import dtype_named
from .description import TENSOR_ARRAY, LegacyBlock, LegacyOp, LegacyProgram, LegacyVariable
from .merging import fitted, is_placeholder
from .ops import RULES
from .usage import CONDITION_SLOTS, VariableUsage
from .weights import check_fit

Path = Callable[[], Sequence[Value | None]]  # builds one side of a branch, and gives None for what it leaves unset
Shapes = Mapping[LegacyVariable, Sequence[int]]
_COPIES = {"assign", "share_data", "memcpy", "memcpy_d2h", "memcpy_h2d", "lod_reset"}


def is_supported(op: LegacyOp) -> bool:
    is_structure = op.type in {"feed", "fetch", "select_input", *_COPIES, *CONDITION_SLOTS}
    return is_structure or (op.type in RULES and RULES[op.type].is_available)


class _Restart(Exception):
    """A loop's body has shown that its variables must start in another form."""


class LegacyTranslator:
    def __init__(self, program: LegacyProgram, source: str, *, has_scalars: bool = True) -> None:
        """Without `has_scalars`, a result that the file declares as `[1]` keeps that axis, as before Paddle 2.5."""
        self.b, self.program, self.source, self.has_scalars = Builder(), program, source, has_scalars
        self.usage = VariableUsage(program.block)
        self.values: ChainMap[LegacyVariable, Value | None] = ChainMap()
        self.truths: dict[Value, bool] = {}  # the conditions of the branches that we are in
        self.readings: Counter[LegacyOp] = Counter()
        self.fetched: dict[LegacyOp, Value] = {}

    def translate(self, weights: Mapping[str, np.ndarray], feed_shapes: Shapes) -> Program:
        self._declare_feeds(feed_shapes)
        self._declare_parameters(weights)
        initial = dict(self.values)
        self._ops(self.program.block, 0, len(self.program.block.ops))
        for variable in self.usage.read_before_written(self.program.block):
            if variable in initial and variable.is_persistable and self.values[variable] is not initial[variable]:
                raise UnsupportedError(f"the program keeps state from run to run, in variable {variable.name}")
        self._declare_fetches()
        return self.b.program

    def _at(self, op: LegacyOp) -> contextmanager:
        return self.b.at(Location(op.type, f"op {op.number}", self.source))

    def _declare_feeds(self, shapes: Shapes) -> None:
        for op in self.program.interface("feed"):
            with self._at(op):
                variable = self._only(op.outputs, "Out")
                if variable.name in self.b.program.feed_names:
                    raise FormatError(f"there is more than one feed named {variable.name!r}")
                limits.RANK.check(len(variable.shape))
                dtype = dtype_named(variable.element_type, f"feed {variable.name!r}")
                self.values[variable] = self.b.data(variable.name, shapes.get(variable, variable.shape), dtype)

    def _declare_parameters(self, weights: Mapping[str, np.ndarray]) -> None:
        with self.b.at(Location("builtin.parameter", self.source)):
            for name, variable in self.program.stored.items():
                if self.usage.read_counts[variable] and variable not in self.values:
                    check_fit(variable, weights[name])
                    self.values[variable] = self.b.parameter(name, weights[name])

    def _declare_fetches(self) -> None:
        names: set[str] = set()
        for op in self.program.interface("fetch"):
            name = op.inputs["X"][0].name
            while name in names:  # one variable, returned twice
                name = f"{name}_{len(names)}"
            names.add(name)
            with self._at(op):
                self.b.fetch(self.fetched[op], name)

    def _only(self, slots: Mapping[str, Sequence[LegacyVariable]], name: str) -> LegacyVariable:
        if len(slots.get(name, ())) != 1:
            raise FormatError(f"{self.b.location} needs one variable as its {name}")
        return slots[name][0]

    def _current(self, variable: LegacyVariable) -> Value | None:
        """No op makes an array: it is empty until it is written."""
        if variable.kind == TENSOR_ARRAY and self.values.get(variable) is None:
            self.values[variable] = self.b.create_array()
        return self.values.get(variable)

    def _read(self, variable: LegacyVariable) -> Value:
        if (value := self._current(variable)) is not None:
            return value
        if variable in self.values:
            raise UnsupportedError(f"{self.b.location} reads {variable.name}, which inference gives no value")
        raise FormatError(f"{self.b.location} reads {variable.name}, which nothing has written")

    def _ops(self, block: LegacyBlock, start: int, end: int) -> None:
        while start < end:
            op, following = block.ops[start], start + 1
            self.readings[op] += 1
            limits.LOOP_READINGS.check(self.readings[op])
            with self._at(op):
                if op.type.startswith("conditional_block"):
                    following = self._conditional(block, start, end)
                else:
                    _STRUCTURE.get(op.type, LegacyTranslator._ordinary)(self, op)
            start = following

    def _body(self, op: LegacyOp) -> None:
        if op.body is None:
            raise FormatError(f"{self.b.location} lacks its block")
        self._ops(op.body, 0, len(op.body.ops))

    def _ordinary(self, op: LegacyOp) -> None:
        made = RULES[op.type].apply(self.b, op, self._read, self.program.version)
        read = set(op.reads)
        for variable in op.writes:
            if (value := made.get(variable)) is not None:
                keeps_axis = not self.has_scalars and variable.shape == (1,) and not getattr(value.type, "rank", 1)
                self.values[variable] = self.b.cinn.reshape(value, [1]) if keeps_axis else value
            elif variable not in read and not variable.is_persistable:
                self.values[variable] = None

    def _copy(self, op: LegacyOp) -> None:
        self.values[self._only(op.outputs, "Out")] = self._current(self._only(op.inputs, "X"))

    def _fetch(self, op: LegacyOp) -> None:
        self.fetched[op] = self._read(self._only(op.inputs, "X"))

    def _truth(self, condition: Value) -> bool | None:
        """What a condition or a mask is known to be here, or None."""
        source, is_negated = _source_of(condition)
        known = self.truths.get(source, uniform_value(source))
        return known != is_negated if isinstance(known, bool) and source.tensor.size == 1 else None

    @contextmanager
    def _scope(self) -> Iterator[None]:
        outer, self.values = self.values, self.values.new_child()
        try:
            yield
        finally:
            self.values = outer

    def _conditional(self, block: LegacyBlock, start: int, limit: int) -> int:
        """Returns where the next op to be read is."""
        op = block.ops[start]
        if op.attribute("is_scalar_condition") is not True:
            raise UnsupportedError(f"{self.b.location} runs by whether its inputs are empty, not by a condition")
        condition = self._read(self._only(op.inputs, "Cond"))
        if (truth := self._truth(condition)) is not None:
            if truth:
                self._body(op)
            return start + 1
        end = min(self.usage.ends_of_choices(block).get(op, start + 1), limit)
        variables, (source, is_negated) = self.usage.handed_on(block.ops[start:end]), _source_of(condition)

        def side(is_taken: bool) -> list[Value | None]:
            self.truths[source] = is_taken != is_negated
            try:
                if is_taken:
                    self._body(op)
                self._ops(block, start + 1, end)
                return list(map(self._current, variables))
            finally:
                del self.truths[source]

        results = self._branch(condition, lambda: side(True), lambda: side(False))
        self.values.update(zip(variables, results, strict=True))
        return end

    def _branch(self, condition: Value, if_true: Path, if_false: Path) -> list[Value | None]:
        outer_symbols, regions, sides = set(self.b.symbol_names), (Block(), Block()), []
        limits.REGION_DEPTH.check(len(self.values.maps))
        for region, path in zip(regions, (if_true, if_false), strict=True):
            with self.b.inside(region), self._scope():
                sides.append(path())
        pairs = {number: pair for number, pair in enumerate(zip(*sides, strict=True)) if any(pair)}
        yielded: tuple[list[Value], list[Value]] = ([], [])
        for pair in map(list, pairs.values()):
            for side in (0, 1) if pair[0] is None or (pair[1] and is_placeholder(pair[0])) else (1, 0):
                with self.b.inside(regions[side]):
                    pair[side] = fitted(self.b, pair[side], pair[1 - side].type, outer_symbols)
                yielded[side].append(pair[side])
        for region, values in zip(regions, yielded, strict=True):
            with self.b.inside(region):
                self.b.create("cf.yield", tuple(values))
        results = dict(zip(pairs, self.b.create(if_, condition, regions=regions), strict=True))
        return [results.get(number) for number in range(len(sides[0]))]

    def _select(self, op: LegacyOp) -> None:
        mask, choices = self._read(self._only(op.inputs, "Mask")), op.inputs.get("X", [])
        if not choices:
            raise FormatError(f"{self.b.location} has nothing to choose from")

        def chosen(first: int) -> list[Value | None]:
            if first == len(choices) - 1:
                return [self._current(choices[first])]
            return self._branch(
                self.b.equal(mask, first), lambda: [self._current(choices[first])], lambda: chosen(first + 1)
            )

        truth = self._truth(mask) if len(choices) == 2 else None
        self.values[self._only(op.outputs, "Out")] = chosen(0)[0] if truth is None else self._current(choices[truth])

    def _loop(self, op: LegacyOp) -> None:
        test, outer_symbols = self._only(op.inputs, "Condition"), set(self.b.symbol_names)
        limits.REGION_DEPTH.check(len(self.values.maps))
        condition = self._read(test)
        initial = {variable: self._current(variable) for variable in self.usage.handed_on([op])}
        while True:
            carried = {variable: value for variable, value in initial.items() if value is not None}
            trip = functools.partial(self._trip, op, initial, list(carried))
            try:
                results = build_while(self.b, condition, list(carried.values()), trip)
                return self.values.update(zip(carried, results, strict=True))
            except _Restart as restart:
                for variable, later in restart.args[0].items():
                    first = initial[variable]
                    is_number = first is not None and not is_placeholder(first)
                    fit = self.b.cinn.reshape(first, ()) if is_number else fitted(self.b, None, later, outer_symbols)
                    initial[variable] = fit

    def _trip(
        self, op: LegacyOp, initial: Mapping[LegacyVariable, Value | None], carried: list[LegacyVariable], *now: Value
    ) -> list[Value]:
        with self._scope():
            self.values.update(zip(carried, now, strict=True))
            self._body(op)
            later = {variable: value.type for variable in initial if (value := self._current(variable)) is not None}
            if misfits := {each: type for each, type in later.items() if _must_change(initial[each], type)}:
                raise _Restart(misfits)
            return [self._read(variable) for variable in [op.inputs["Condition"][0], *carried]]


def _must_change(first: Value | None, later: object) -> bool:
    """Whether a loop cannot start from this value. One that is a lone number takes any rank, once it is 0-d."""
    if first is None or not isinstance(first.type, TensorType):
        return first is None
    if is_placeholder(first):
        return not isinstance(later, TensorType) or (first.dtype, first.rank) != (later.dtype, later.rank)
    return isinstance(later, TensorType) and first.type.size == 1 and first.rank not in (0, later.rank)


def _source_of(condition: Value) -> tuple[Value, bool]:
    """The boolean that a condition or a mask was made from, and whether it was negated on the way."""
    is_negated = False
    while (op := condition.producer) and op.name in ("pd_op.cast", "pd_op.logical_not") and op.input.dtype == BOOL:
        condition, is_negated = op.input, is_negated != (op.name == "pd_op.logical_not")
    return condition, is_negated


_STRUCTURE: dict[str, Callable[[LegacyTranslator, LegacyOp], None]] = {
    "feed": lambda translator, op: None,
    "fetch": LegacyTranslator._fetch,
    "select_input": LegacyTranslator._select,
    "while": LegacyTranslator._loop,
    **dict.fromkeys(_COPIES, LegacyTranslator._copy),
}
