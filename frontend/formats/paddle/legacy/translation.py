"""Builds a program from a legacy one.

Each write gives a variable a new value, and a branch or a loop hands back the variables that it wrote. The ops that
make one `if` are read twice, once for each value of its condition: a conditional block is then either inlined or
skipped, and a `select_input` picks its operand at once.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager

import numpy as np

from .....ir import Builder, Program
from .....ir.core import limits
from .....ir.core.locations import Location
from .....ir.core.operations import Value
from .....ir.core.types import TensorType
from .....ir.errors import FormatError, UnsupportedError
from ..schema import dtype_named
from .description import LegacyBlock, LegacyOp, LegacyProgram, LegacyVariable, Slots
from .merging import Values, build_loop
from .ops import RULES
from .ops.arrays import build_scan
from .usage import CONDITIONAL_BLOCKS, VariableUsage
from .variables import VariableValues
from .weights import check_fit

FeedShapes = Mapping[LegacyVariable, Sequence[int]]


def is_supported(type: str) -> bool:
    return type in _STRUCTURE or type in CONDITIONAL_BLOCKS or type in RULES


class LegacyTranslator:
    def __init__(self, program: LegacyProgram, source: str, *, has_scalars: bool = True) -> None:
        """Without `has_scalars`, a result that the file declares as `[1]` keeps that axis, as before Paddle 2.5."""
        self.b, self.program, self.source, self.has_scalars = Builder(), program, source, has_scalars
        self.usage, self.values = VariableUsage(program.block), VariableValues(self.b)
        self.readings: Counter[LegacyOp] = Counter()
        self.fetched: dict[LegacyOp, Value] = {}

    def translate(self, weights: Mapping[str, np.ndarray], shapes: FeedShapes) -> Program:
        """`shapes` take the place of those that feeds declare."""
        parameters = self._declare_parameters(weights)
        self._declare_feeds(shapes)
        self._ops(self.program.block, 0, len(self.program.block.ops))
        for variable, parameter in parameters.items():
            if self.values.get(variable) is not parameter:
                raise UnsupportedError(f"the program keeps state from run to run, in variable {variable.name}")
        self._declare_fetches()
        return self.b.program

    def _at(self, op: LegacyOp) -> AbstractContextManager[None]:
        return self.b.at(Location(op.type, f"op {op.number}", self.source))

    def _declare_parameters(self, weights: Mapping[str, np.ndarray]) -> dict[LegacyVariable, Value]:
        parameters, needed = {}, self.usage.read_before_written(self.program.block)
        with self.b.at(Location("builtin.parameter", self.source)):
            for variable in filter(needed.__contains__, self.program.stored.values()):
                check_fit(variable, weights[variable.name])
                parameters[variable] = self.b.parameter(variable.name, weights[variable.name])
                self.values.write(variable, parameters[variable])
        return parameters

    def _declare_feeds(self, shapes: FeedShapes) -> None:
        names: set[str] = set()
        for op in self.program.interface("feed"):
            with self._at(op):
                variable = self._only(op.outputs, "Out")
                if variable.name in names:
                    raise FormatError(f"there is more than one feed named {variable.name!r}")
                names.add(variable.name)
                limits.RANK.check(len(variable.shape))
                dtype = dtype_named(variable.element_type, f"feed {variable.name!r}")
                self.values.write(variable, self.b.data(variable.name, shapes.get(variable, variable.shape), dtype))

    def _declare_fetches(self) -> None:
        names: set[str] = set()
        for op in self.program.interface("fetch"):
            with self._at(op):
                name = self._only(op.inputs, "X").name
                while name in names:  # one variable, returned twice
                    name = f"{name}_{len(names)}"
                names.add(name)
                if op not in self.fetched:
                    raise FormatError(f"{self.b.location} lies inside a branch")
                self.b.fetch(self.fetched[op], name)

    def _only(self, slots: Slots, name: str) -> LegacyVariable:
        if len(slots.get(name, ())) != 1:
            raise FormatError(f"{self.b.location} needs one variable as its {name}")
        return slots[name][0]

    def _operand(self, op: LegacyOp, slot: str) -> Value:
        return self.values.read(self._only(op.inputs, slot))

    def _ops(self, block: LegacyBlock, start: int, end: int) -> None:
        while start < end:
            op, start = block.ops[start], start + 1
            self.readings[op] += 1
            limits.LOOP_READINGS.check(self.readings[op])
            with self._at(op):
                if op.type in CONDITIONAL_BLOCKS:
                    start = self._conditional(op, block, start, end)
                else:
                    _STRUCTURE.get(op.type, LegacyTranslator._ordinary)(self, op)

    def _body(self, op: LegacyOp) -> None:
        if op.body is None:
            raise FormatError(f"{self.b.location} lacks its block")
        self._ops(op.body, 0, len(op.body.ops))

    def _ordinary(self, op: LegacyOp) -> None:
        """Results that only training needs are unset, unless they are statistics that inference leaves as they are."""
        made, reads = RULES[op.type].apply(self.b, op, self.values.read, self.program.version), set(op.reads)
        for variable in op.writes:
            if value := made.get(variable):
                is_scalar = isinstance(value.type, TensorType) and not value.rank
                keeps_axis = is_scalar and not self.has_scalars and variable.shape == (1,)
                self.values.write(variable, self.b.cinn.reshape(value, [1]) if keeps_axis else value)
            elif variable not in reads and not variable.is_persistable:
                self.values.write(variable, None)

    def _copy(self, op: LegacyOp) -> None:
        self.values.write(self._only(op.outputs, "Out"), self.values.get(self._only(op.inputs, "X")))

    def _fetch(self, op: LegacyOp) -> None:
        if self.b.block is self.b.program.block:
            self.fetched[op] = self._operand(op, "X")

    def _conditional(self, op: LegacyOp, block: LegacyBlock, following: int, limit: int) -> int:
        """`following` is the position after `op`. Returns the position of the next op that is still to be read."""
        if op.attribute("is_scalar_condition") is not True:
            raise UnsupportedError(f"{self.b.location} runs by whether its inputs are empty, not by a condition")
        condition = self._operand(op, "Cond")
        if (truth := self.values.truth_of(condition)) is not None:
            if truth:
                self._body(op)
            return following
        end = max(min(self.usage.ends_of_choices(block).get(op, following), limit), following)
        variables = self.usage.handed_on(block.ops[following - 1 : end])

        def side(is_taken: bool) -> Values:
            if is_taken:
                self._body(op)
            self._ops(block, following, end)
            return self.values.get_all(variables)

        self.values.write_all(variables, self.values.branch(condition, side))
        return end

    def _select(self, op: LegacyOp) -> None:
        mask, choices = self._operand(op, "Mask"), op.inputs.get("X", [])
        if not choices:
            raise FormatError(f"{self.b.location} has nothing to choose from")

        def chosen(first: int) -> Values:
            if first == len(choices) - 1:
                return self.values.get_all(choices[first:])
            return self.values.branch(
                self.b.equal(mask, first), lambda hit: [self.values.get(choices[first])] if hit else chosen(first + 1)
            )

        truth = self.values.truth_of(mask) if len(choices) == 2 else None
        (value,) = chosen(0) if truth is None else [self.values.get(choices[truth])]
        self.values.write(self._only(op.outputs, "Out"), value)

    def _loop(self, op: LegacyOp) -> None:
        variables = self.usage.handed_on([op])

        def trip(now: Values) -> tuple[Value, Values]:
            with self.values.region():
                self.values.write_all(variables, now)
                self._body(op)
                again = self._operand(op, "Condition")  # a size that a trip decides can be checked only within it
                again = again if again.tensor.is_static else self.b.cinn.reshape(again, ())
                return again, self.values.get_all(variables)

        condition, initial = self._operand(op, "Condition"), self.values.get_all(variables)
        self.values.write_all(variables, build_loop(self.b, condition, initial, trip))

    def _recurrence(self, op: LegacyOp) -> None:
        def read(slot: str) -> list[Value]:
            return list(map(self.values.read, op.inputs.get(slot, ())))

        def step(inputs: Sequence[Value], states: Sequence[Value]) -> tuple[list[Value], list[Value]]:
            with self.values.region():
                self.values.write_all(op.outputs.get("step inputs", []), inputs)
                self.values.write_all(op.outputs.get("step ex_states", []), states)
                self._body(op)
                return read("step outputs"), read("step states")

        outputs, is_reversed = op.outputs.get("outputs", []), bool(op.attribute("reverse"))
        stacks = build_scan(self.b, read("inputs"), read("initial_states"), len(outputs), step, is_reversed)
        self.values.write_all(outputs, stacks)


_COPIES = ["assign", "share_data", "memcpy", "memcpy_d2h", "memcpy_h2d", "rnn_memory_helper"]
_STRUCTURE: dict[str, Callable[[LegacyTranslator, LegacyOp], None]] = {
    "feed": lambda translator, op: None,
    "fetch": LegacyTranslator._fetch,
    "recurrent": LegacyTranslator._recurrence,
    "select_input": LegacyTranslator._select,
    "while": LegacyTranslator._loop,
    **dict.fromkeys(_COPIES, LegacyTranslator._copy),
}
