"""How an op is declared: by its shape rule, whose signature also lists its operands and attributes.

    @pd_op.define()
    def softmax(x: TensorType, *, axis: int = -1) -> TensorType: ...

Positional parameters are operands, and keyword-only ones are attributes, which are checked against their annotations.
A rule that needs to compare or invent dims takes `check: Inference` first; one with regions takes `regions`.
"""

from __future__ import annotations

import enum
import functools
import inspect
import typing
from collections.abc import Callable
from typing import Any, TypeVar

from ..errors import UnsupportedError
from ..forking import cached_property

Decorated = TypeVar("Decorated", bound=Callable[..., Any])


class Trait(enum.Enum):
    """What passes ask about an op, so that they need no lists of names."""

    EFFECT = "is never dropped, merged or moved past another effect"
    RANDOM = "takes the next random key when it runs, which its kernel gets after the operands"
    INTERFACE = "names a feed, a fetch, a parameter or a region's results, and runs no kernel"
    FEED = "gives an input of the program"
    FETCH = "takes an output of the program"
    TERMINATOR = "ends a region, and hands its operands back"
    ISOLATED = "has a region that sees its operands and no other value"
    TRANSIENT = "is made only by passes or by tracing, so that text which holds it is good for one release"
    FILL = "has its attribute `value` in every element"
    BILINEAR = "sums products of an element of each of its two operands"

    # Each primitive has one of these, from its class in `dialects/primitive.py`.
    GENERATOR = "computes an element from its index alone, at next to no cost"
    HASH = "computes an element from its index and a key"
    ELEMENTWISE = "computes an element from the operands' elements at the same index"
    VIEW = "finds an element at another index of its operand"
    SELECTION = "finds an element by testing its index or looking it up"
    SCATTER = "writes elements at indices that it looks up"
    REDUCTION = "combines elements along axes"
    SCAN = "combines each element with all that come before it along an axis"
    CONTRACTION = "sums products along axes"

    __hash__ = object.__hash__  # an enum's own is written in Python


@functools.cache
def keywords_of(function: Callable[..., Any]) -> frozenset[str]:
    parameters = inspect.signature(function).parameters.values()
    return frozenset(parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY)


def accepted_by(function: Callable[..., Any], offered: dict[str, Any]) -> dict[str, Any]:
    """Those of `offered` that `function` declares as keyword-only: a rule or kernel names just what it needs."""
    wanted = keywords_of(function)
    return {name: value for name, value in offered.items() if name in wanted}


class OpDefinition:
    def __init__(self, name: str, infer: Callable[..., Any], traits: tuple[Trait, ...]) -> None:
        self.name, self.infer, self.traits = name, infer, frozenset(traits)
        self.decompose: Callable[..., Any] | None = None
        self.convert: Callable[..., Any] | None = None
        self.choose_variant: Callable[[dict[str, Any]], OpDefinition] | None = None
        self.find_contents: Callable[..., Any] | None = None
        self.fold: Callable[..., Any] | None = None
        self.with_unknown_floats: Callable[..., Any] | None = None

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        return dict(inspect.signature(self.infer).parameters)

    @property
    def takes_inference(self) -> bool:
        return "check" in self._parameters

    @property
    def takes_regions(self) -> bool:
        return "regions" in self._parameters

    @cached_property
    def operands(self) -> list[inspect.Parameter]:
        return [p for p in self._parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD and p.name != "check"]

    @cached_property
    def attributes(self) -> dict[str, inspect.Parameter]:
        return {name: p for name, p in self._parameters.items() if p.kind is p.KEYWORD_ONLY and name != "regions"}

    @cached_property
    def hints(self) -> dict[str, Any]:
        return typing.get_type_hints(self.infer)

    def decomposition(self, rule: Decorated) -> Decorated:
        """Spell this composite in simpler ops: `rule(b, *operands, **attributes)` returns what replaces its results.

        The rule may ask for `result`, the type of the first result, and for `attributes`, all of them in a dict.
        It declines by returning None.
        """
        self.decompose = rule
        return rule

    def to_cinn(self, rule: Decorated) -> Decorated:
        """Like `decomposition`, for an op that is a `cinn_op` primitive in all but its attributes."""
        self.convert = rule
        return rule

    def variants(self, rule: Decorated) -> Decorated:
        """For an op whose traits depend on its attributes: `rule(attributes)` names the op to be built in its place."""
        self.choose_variant = rule
        return rule

    def unknown_floats(self, rule: Decorated) -> Decorated:
        """For when an attribute is given as floats that only a run computes: `rule(b, *operands, **attributes)`."""
        self.with_unknown_floats = rule
        return rule

    def contents(self, rule: Decorated) -> Decorated:
        """Give the elements of a small result ahead of the run: `rule(op)` returns numbers and dims, or None."""
        self.find_contents = rule
        return rule

    def folding(self, rule: Decorated) -> Decorated:
        """Like `contents`, as `rule(op, *operands)` on object arrays, for when those of all operands are known."""
        self.fold = rule
        return rule


Definition = TypeVar("Definition", bound=OpDefinition)
REGISTRY: dict[str, OpDefinition] = {}


def find_definition(name: str) -> OpDefinition:
    """An op by its full name. A bare name is looked up in `pd_op`."""
    full_name = name if "." in name else f"pd_op.{name}"
    if full_name not in REGISTRY:
        raise UnsupportedError(f"there is no op {full_name}")
    return REGISTRY[full_name]


class Dialect:
    def __init__(self, name: str) -> None:
        self.name = name

    def define(self, *traits: Trait, name: str | None = None) -> Callable[[Callable[..., Any]], OpDefinition]:
        """Declare an op, named after its shape rule less any trailing underscore."""

        return lambda infer: self.add(OpDefinition(name or infer.__name__.rstrip("_"), infer, traits))

    def add(self, definition: Definition) -> Definition:
        """Declare an op whose definition is made already, as those of primitives are."""
        definition.name = f"{self.name}.{definition.name}"
        REGISTRY[definition.name] = definition
        return definition


builtin, cf, pd_op, cinn_op, cinn_runtime, pd_kernel = map(
    Dialect, ["builtin", "cf", "pd_op", "cinn_op", "cinn_runtime", "pd_kernel"]
)
