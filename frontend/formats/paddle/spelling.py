"""Calls a function that spells one of Paddle's ops in ours, with operands and attributes from a file.

Such a function takes the builder, then the op's operands, then its attributes as keyword-only parameters. As for a
shape rule, each attribute is checked against its annotation, so the function sees no value of another kind.
"""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ....ir import Builder
from ....ir.core.attributes import conform
from ....ir.core.operations import Value, flatten
from ....ir.errors import FormatError, ShapeError, UnsupportedError

Spelling = Callable[..., Any]


@functools.cache
def _signature(spelling: Spelling) -> tuple[list[inspect.Parameter], list[inspect.Parameter], dict[str, Any]]:
    _, *parameters = inspect.signature(spelling).parameters.values()
    operands = [each for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
    return operands, parameters[len(operands) :], typing.get_type_hints(spelling)


def spell(b: Builder, spelling: Spelling, operands: Sequence[Any], attributes: Mapping[str, Any]) -> Any:
    """An attribute that is annotated `Any` is passed as it is, so it may still be a tensor."""
    positional, keywords, hints = _signature(spelling)
    given = [*operands, *[None] * len(positional)][: len(positional)]
    for parameter, operand in zip(positional, given, strict=True):
        is_list = typing.get_origin(hints[parameter.name]) is tuple
        if not (isinstance(operand, tuple if is_list else Value) and operand) and operand is not parameter.default:
            raise FormatError(f"operand {parameter.name} of {b.location} is missing, or is of another kind")
    if missing := [each.name for each in keywords if each.name not in attributes and each.default is each.empty]:
        raise FormatError(f"{b.location} lacks its attribute {missing[0]}")
    try:
        names = (each.name for each in keywords if each.name in attributes)
        return spelling(b, *given, **{name: _conformed(b, name, attributes[name], hints[name]) for name in names})
    except (ShapeError, UnsupportedError) as error:
        if str(b.location) in str(error):
            raise
        raise type(error)(f"{error}\n  in {b.location}") from None


def _conformed(b: Builder, name: str, attribute: Any, hint: Any) -> Any:
    if hint is Any:
        return attribute
    leaves = list(flatten(attribute))
    if any(isinstance(leaf, Value) for leaf in leaves):
        attribute = [element for leaf in leaves for element in _elements(b, leaf)]
    return conform(name, attribute, hint)


def _elements(b: Builder, tensor: Value) -> list[Any]:
    """Those that depend on data become symbols, which are read during the run."""
    return _elements(b, b.builtin.read_dims(tensor)) if tensor.contents is None else list(tensor.contents.flat)
