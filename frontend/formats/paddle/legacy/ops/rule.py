"""How a legacy op is declared: which `pd_op` it becomes, or which function spells it, and where its arguments are.

A legacy op has named slots where a `pd_op` has positions. A rule lists them in order, with a star after each that holds
a list, a dash for a result that has no slot, and `=` before an output that is read too. Attributes pass under their own
names, unless the rule gives them other sources.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ......ir import Builder
from ......ir.core.definition import REGISTRY, keywords_of
from ......ir.core.operations import Value, flatten
from ......ir.errors import FormatError, ShapeError, UnsupportedError
from ...schema import dtype_named
from ...spelling import Spelling, spell
from ..description import LegacyOp, LegacyVariable

Reader = Callable[[LegacyVariable], Value]
Spelled = TypeVar("Spelled", bound=Spelling)
TYPED_VALUES = "values bool_values int32_values int64_values fp16_values fp32_values fp64_values"  # one is not empty
_ELEMENT_TYPES = ("dtype", "out_dtype")  # attributes that hold the number of a type, or -1 for none


@dataclass(frozen=True)
class Given:
    """An attribute's value where the op has none of the sources that come before it."""

    value: Any


@dataclass(frozen=True)
class LegacyRule:
    """`sources` says where an attribute comes from: the first of some input slots or attributes that the op has.

    A spelling may ask for `attributes`, which are those that the target takes, and for the file's `version`.
    """

    target: str | None
    inputs: str
    outputs: str
    sources: Mapping[str, tuple[str | Given, ...]] = field(default_factory=dict)
    spelling: Spelling | None = None

    def apply(self, b: Builder, op: LegacyOp, read: Reader, version: int) -> dict[LegacyVariable, Value | None]:
        """Build the op, and return the new values of the variables that it writes."""
        known = {*self.inputs.replace("*", "").split(), *(name for names in self.sources.values() for name in names)}
        if unknown := [name for name in op.inputs if name not in known]:
            raise UnsupportedError(f"input {unknown[0]} of {b.location} is not supported")
        operands = [_operand(b, op, slot, read) for slot in self.inputs.split()]
        declared = REGISTRY[f"pd_op.{self.target}"].attributes if self.target else ()
        attributes = dict(self._attributes(b, op, declared, read))
        if self.spelling is None:
            return self._placed(b, op, b.create(f"pd_op.{self.target}", *operands, **attributes))
        own = dict(self._attributes(b, op, sorted(keywords_of(self.spelling)), read))
        return self._placed(
            b, op, spell(b, self.spelling, operands, own | {"attributes": attributes, "version": version})
        )

    def _attributes(self, b: Builder, op: LegacyOp, names: Iterable[str], read: Reader) -> Iterator[tuple[str, Any]]:
        for name in names:
            value = _first_present(_attribute(op, source, read) for source in self.sources.get(name, (name,)))
            if name in _ELEMENT_TYPES and isinstance(value, int):
                value = None if value < 0 else dtype_named(value, str(b.location))
            if value is not None:
                yield name, value

    def _placed(self, b: Builder, op: LegacyOp, made: Any) -> dict[LegacyVariable, Value | None]:
        slots, placed = self.outputs.split(), {}
        is_one = isinstance(made, Value) or (len(slots) == 1 and slots[0].endswith("*"))
        results: Any = [made] if is_one else made
        for slot, result in zip(slots, results, strict=False):
            variables, values = op.outputs.get(slot.rstrip("*"), []), list(flatten(result))
            if variables and values and len(variables) != len(values):
                raise FormatError(f"{b.location} has {len(variables)} results where {len(values)} are expected")
            placed.update(zip(variables, values, strict=False))
        return placed


def _operand(b: Builder, op: LegacyOp, slot: str, read: Reader) -> Any:
    name = slot.rstrip("*")
    variables = op.inputs.get(name) or (op.outputs.get(name[1:]) if name.startswith("=") else None)
    if not variables or slot.endswith("*"):
        return tuple(map(read, variables)) if variables else None
    if len(variables) > 1:
        raise FormatError(f"{b.location} needs one variable as its {name}")
    return read(variables[0])


def _attribute(op: LegacyOp, source: str | Given, read: Reader) -> Any:
    if isinstance(source, Given):
        return source.value
    if variables := op.inputs.get(source) or op.variable_attributes.get(source):
        return tuple(map(read, variables))
    return op.attribute(source)


def _first_present(attributes: Iterable[Any]) -> Any:
    """An empty list counts only if there is nothing else."""
    empty = None
    for attribute in attributes:
        if attribute == []:
            empty = attribute
        elif attribute is not None:
            return attribute
    return empty


def from_text(text: str, *, is_integer: bool = False) -> int | float:
    """A number that an attribute spells out. An integer may have more digits than a float holds."""
    try:
        return int(text) if is_integer and text.lstrip("-").isdigit() else float(text)
    except ValueError:
        raise ShapeError(f"{text!r:.80} is not a number") from None


RULES: dict[str, LegacyRule] = {}


def _sources(given: Mapping[str, Any]) -> dict[str, tuple[str | Given, ...]]:
    """Each is a name, names with spaces between them, a `Given`, or a tuple of those."""
    parts = {name: each if isinstance(each, tuple) else (each,) for name, each in given.items()}
    return {
        name: tuple(flatten([part.split() if isinstance(part, str) else part for part in each]))
        for name, each in parts.items()
    }


def rename(type: str, target: str, inputs: str = "X", outputs: str = "Out", /, **sources: Any) -> None:
    """Declare an op that means what a `pd_op` does."""
    RULES[type] = LegacyRule(target, inputs, outputs, _sources(sources))


def keep(types: str, inputs: str = "X", outputs: str = "Out", /, **sources: Any) -> None:
    """Declare ops that mean what the `pd_op`s of their own names do."""
    for type in types.split():
        rename(type, type, inputs, outputs, **sources)


def spelled(
    types: str, inputs: str = "X", outputs: str = "Out", target: str | None = None, /, **sources: Any
) -> Callable[[Spelled], Spelled]:
    """Declare ops that a function builds."""

    def declare(spelling: Spelled) -> Spelled:
        RULES.update(dict.fromkeys(types.split(), LegacyRule(target, inputs, outputs, _sources(sources), spelling)))
        return spelling

    return declare
