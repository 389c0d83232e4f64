"""How an ONNX op is spelled in ours: by a rule, whose signature lists the op's inputs and attributes.

    @rule("Softmax", since=13)
    def softmax(b: FoldingBuilder, x: Value, *, axis: int = -1) -> Value: ...

Positional parameters are inputs. An attribute fills the parameter of its name, so one rule serves an op whose attribute
became an input in a later opset. A rule may also ask for `opset`, and for `outputs`, the number of the node's results.
"""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from ....ir.core.attributes import conform
from ....ir.core.operations import Value
from ....ir.errors import FormatError, UnsupportedError
from ....ir.forking import cached_property
from .elements import NarrowTensor, held
from .folding import FoldingBuilder

Decorated = TypeVar("Decorated", bound=Callable[..., Any])
# What a rule does with narrow numbers: refuses them, only moves those of its first input, or sees them as they are.
NarrowUse = Literal["refuses", "moves", "reads"]


@dataclass(frozen=True)
class OpRule:
    build: Callable[..., Any]
    since: int
    narrow: NarrowUse

    @cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self.build)

    @cached_property
    def _hints(self) -> dict[str, Any]:
        return typing.get_type_hints(self.build)

    def apply(
        self, b: FoldingBuilder, inputs: Sequence[Any], attributes: Mapping[str, Any], **context: int
    ) -> list[Any]:
        """A rule names the mistakes that people make. A file can hold any other, on which its arithmetic fails."""
        declared = self._signature.parameters
        if unknown := [name for name in attributes if name not in declared or name in context]:
            raise UnsupportedError(f"attribute {unknown[0]!r} is not supported")
        settings = {name: self._conformed(name, value) for name, value in attributes.items()}
        settings |= {name: value for name, value in context.items() if name in declared}
        try:
            made = self.build(b, *self._operands(inputs), **settings)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise FormatError(f"the inputs and attributes do not fit together ({error!s:.200})") from error
        results = made if isinstance(made, list) else [made]
        if self.narrow == "moves" and isinstance(inputs[0], NarrowTensor):
            return [NarrowTensor(result, inputs[0].dtype) for result in results]
        return results

    def _conformed(self, name: str, value: Any) -> Any:
        is_tensor_or_graph = isinstance(value, Value | NarrowTensor) or callable(value)
        return value if is_tensor_or_graph else conform(name, value, self._hints[name])

    def _operands(self, inputs: Sequence[Any]) -> Sequence[Any]:
        narrow = next((each for each in inputs if isinstance(each, NarrowTensor)), None)
        if narrow and self.narrow == "refuses":
            raise UnsupportedError(f"this op cannot take elements of type {narrow.dtype}")
        return inputs if self.narrow == "reads" else list(map(held, inputs))


_RULES: dict[str, list[OpRule]] = {}


def rule(*ops: str, since: int = 1, narrow: NarrowUse = "refuses") -> Callable[[Decorated], Decorated]:
    """Declare what these ops mean from opset `since` on, until another rule takes over."""

    def declare(build: Decorated) -> Decorated:
        for op in ops:
            _RULES.setdefault(op, []).append(OpRule(build, since, narrow))
        return build

    return declare


def find_rule(op: str, opset: int) -> OpRule | None:
    return max((each for each in _RULES.get(op, ()) if each.since <= opset), key=lambda each: each.since, default=None)
