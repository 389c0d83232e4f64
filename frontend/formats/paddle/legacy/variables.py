"""What the variables of a legacy program hold at one point of it, and what is known there of its conditions."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from .....ir import Builder
from .....ir.core import limits
from .....ir.core.contents import uniform_value
from .....ir.core.operations import Value
from .....ir.core.types import BOOL
from .....ir.dialects.pd_op.elementwise.cast import cast
from .....ir.dialects.pd_op.elementwise.logic import logical_not
from .....ir.errors import FormatError, UnsupportedError
from .description import TENSOR_ARRAY, LegacyVariable
from .merging import Values, build_branch


class VariableValues:
    def __init__(self, b: Builder) -> None:
        self._b = b
        self._values: ChainMap[LegacyVariable, Value | None] = ChainMap()
        self._truths: ChainMap[Value, bool] = ChainMap()  # the conditions of the branches that we are in

    def get(self, variable: LegacyVariable) -> Value | None:
        """No op makes an array: it is empty until it is written."""
        if variable.kind == TENSOR_ARRAY and self._values.get(variable) is None:
            self._values[variable] = self._b.create_array()
        return self._values.get(variable)

    def get_all(self, variables: Iterable[LegacyVariable]) -> Values:
        return list(map(self.get, variables))

    def read(self, variable: LegacyVariable) -> Value:
        if value := self.get(variable):
            return value
        if variable in self._values:
            raise UnsupportedError(f"{self._b.location} reads {variable.name}, to which inference gives no value")
        raise FormatError(f"{self._b.location} reads {variable.name}, which nothing has written")

    def write(self, variable: LegacyVariable, value: Value | None) -> None:
        self._values[variable] = value

    def write_all(self, variables: Sequence[LegacyVariable], values: Values) -> None:
        if len(variables) != len(values):
            raise FormatError(f"{self._b.location} has {len(variables)} variables where {len(values)} are expected")
        self._values.update(zip(variables, values, strict=True))

    @contextmanager
    def region(self) -> Iterator[None]:
        """What is written or assumed within is forgotten after."""
        limits.REGION_DEPTH.check(len(self._values.maps))
        outer = self._values, self._truths
        self._values, self._truths = self._values.new_child(), self._truths.new_child()
        try:
            yield
        finally:
            self._values, self._truths = outer

    def branch(self, condition: Value, build: Callable[[bool], Values]) -> Values:
        """`build` is called for each value of the condition, with that value assumed."""
        source, is_negated = _source_of(condition)

        def side(truth: bool) -> Values:
            with self.region():
                self._truths[source] = truth != is_negated
                return build(truth)

        return build_branch(self._b, condition, lambda: side(True), lambda: side(False))

    def truth_of(self, condition: Value) -> bool | None:
        """What a condition, or a mask that was cast from one, is known to be here; otherwise None."""
        source, is_negated = _source_of(condition)
        known = self._truths.get(source, uniform_value(source) if source.tensor.size == 1 else None)
        return known != is_negated if isinstance(known, bool) else None


def _source_of(condition: Value) -> tuple[Value, bool]:
    """The boolean that a condition or a mask was made from, and whether it was negated on the way."""
    is_negated = False
    while (op := condition.made_by(cast) or condition.made_by(logical_not)) and op.input.dtype == BOOL:
        condition, is_negated = op.input, is_negated != (op.definition is logical_not)
    return condition, is_negated
