"""Applies an op's rules to operands and attributes that may have come from any file."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, get_origin

from ..dims import Expr, Symbol
from ..errors import LimitError, ShapeError
from . import limits
from .contents import attach_contents
from .inference import Inference
from .operations import Operation, map_leaves
from .types import TensorType, Type


def infer_types(op: Operation, check: Inference) -> Any:
    """The types of the results, arranged as the shape rule arranges them."""
    definition = op.definition
    types = map_leaves(lambda value: value.type.on(None), op.arguments)
    for parameter, type in zip(definition.operands, types, strict=True):
        if type.__class__ is not (hint := definition.hints[parameter.name]):
            _check_operand(parameter.name, type, hint)
    if op.regions and not definition.takes_regions:
        raise ShapeError("this op has no regions")
    leading = (check,) if definition.takes_inference else ()
    regions = {"regions": op.regions} if definition.takes_regions else {}
    return _apply(definition.infer, *leading, *types, **op.attributes, **regions)


def infer_contents(op: Operation) -> None:
    """What is too long to be followed as a dim is left for a kernel to compute."""
    _apply(attach_contents, op)
    for result in op.results:
        try:
            if result.contents is not None:
                limits.check_factors(result.contents.flat)
        except LimitError:
            result.contents = None
    if op.symbols:
        _check_signs(op)


def checked_type(type: Type) -> Type:
    shape = type.shape if isinstance(type, TensorType) else [1 if size is None else size for size in type.sizes]
    if [size for size in shape if isinstance(size, int) and size < 0]:
        raise ShapeError(f"a size cannot be negative, as in {type}")
    limits.check_shape(shape, 1 if type.dtype is None else type.dtype.itemsize)
    return type


def _apply(rule: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """A rule names the mistakes that people make. A file can hold any other, on which the rule's arithmetic fails."""
    try:
        return rule(*arguments, **keywords)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ShapeError(f"the operands and attributes do not fit together ({error})") from error


def _check_operand(name: str, type: Any, hint: Any) -> None:
    if get_origin(hint) is not tuple:
        if not isinstance(type, hint):
            raise ShapeError(f"operand {name} must be one tensor")
        return
    (element, _) = hint.__args__
    if not isinstance(type, tuple) or not (element is Any or all(isinstance(each, element) for each in type)):
        raise ShapeError(f"operand {name} must be a list of tensors")
    limits.LIST.check(len(type))


def _check_signs(op: Operation) -> None:
    """An element that is read as a dim may be negative. Were it taken for a size, its checks would count as proved."""
    elements = [element for result in op.results if result.contents is not None for element in result.contents.flat]
    for atom in (element.atom for element in elements if isinstance(element, Expr)):
        if isinstance(atom, Symbol) and atom in op.symbols and not atom.signed:
            raise ShapeError(f"dim {atom} may be negative, so it must be written ${atom}")
