"""Ops that are defined by a list of nodes: a model's own functions, and those of ONNX's specification."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ....ir.core.operations import Value
from ....ir.errors import FormatError, UnsupportedError
from ....ir.forking import no_fork
from .elements import NarrowTensor, code_of, held
from .messages import Message, domain_of, opsets_of, schema, text, walk
from .rules import OpRule, find_rule

OLDEST_OPSET, NEWEST_OPSET = 7, 29
_STANDARD_DOMAINS = ("", "ai.onnx.preview")

Opsets = Mapping[str, int]


class Functions:
    def __init__(self, model: Message) -> None:
        self._own = {(domain_of(each), each.name, each.overload): each for each in model.functions}

    def own(self, node: Message) -> Message | None:
        return self._own.get((domain_of(node), node.op_type, node.overload)) if self._own else None

    def refuse_missing_ops(self, nodes: Iterable[Message], opsets: Opsets) -> None:
        """Name all that we lack at once, in the graph and in the functions that it calls."""
        missing: Counter[str] = Counter()
        waiting, seen = [(nodes, opsets)], set()
        while waiting:
            nodes, opsets = waiting.pop()
            for node in walk(nodes):
                if (function := self.own(node)) is None:
                    if not rule_for(node, opsets) and not _definition_of(node, opsets):
                        missing[".".join(filter(None, [domain_of(node), text(node.op_type)]))] += 1
                elif id(function) not in seen:
                    seen.add(id(function))
                    waiting.append((function.node, {**opsets, **opsets_of(function)}))
        if missing:
            listing = ", ".join(f"{name} (x{count})" for name, count in sorted(missing.items()))
            raise UnsupportedError(f"the model uses ops that piragua lacks: {listing}")


def rule_for(node: Message, opsets: Opsets) -> OpRule | None:
    if domain_of(node):
        return None
    if "" not in opsets:
        raise FormatError("the model uses ONNX's standard ops, and names no opset for them")
    if not OLDEST_OPSET <= opsets[""] <= NEWEST_OPSET:
        raise UnsupportedError(f"the model has opset {opsets['']}; piragua reads {OLDEST_OPSET} to {NEWEST_OPSET}")
    return find_rule(node.op_type, opsets[""])


def _definition_of(node: Message, opsets: Opsets) -> Any:
    domain = domain_of(node)
    if domain not in _STANDARD_DOMAINS or not 0 < opsets.get(domain, 0) <= NEWEST_OPSET:
        return None
    return _standard_function(text(node.op_type), domain, opsets[domain])


@functools.lru_cache(maxsize=256)
def _standard_function(name: str, domain: str, opset: int) -> Any:
    """The specification of an op, if that spells it in other ops. Only this takes the whole `onnx` package."""
    with no_fork:
        from onnx import defs

    if not defs.has(name, opset, domain):
        return None
    definition: Any = defs.get_schema(name, opset, domain)
    return definition if definition.has_function or definition.has_context_dependent_function else None


def expansion_of(node: Message, opsets: Opsets, inputs: Sequence[Any]) -> Message:
    """The specification's function for a node. It may depend on the attributes and on the types of the inputs."""
    definition = _definition_of(node, opsets)
    if definition is None:
        raise UnsupportedError(f"the model uses ops that piragua lacks: {node.op_type}")
    _check_node(node, opsets)
    in_context = definition.has_context_dependent_function
    versions = (
        definition.context_dependent_function_opset_versions if in_context else definition.function_opset_versions
    )
    version = max((each for each in versions if each <= opsets[domain_of(node)]), default=min(versions))
    try:
        if in_context:
            types = [_type_of(each).SerializeToString() for each in inputs]
            body = definition.get_context_dependent_function_with_opset_version(
                version, node.SerializeToString(), types
            )
        else:
            body = definition.get_function_with_opset_version(version)
    except Exception as error:  # native code raises several classes of its own, with no common base
        raise FormatError(f"ONNX cannot expand this node: {error!s:.200}") from None
    function = schema().FunctionProto.FromString(body)
    if not function.node:
        raise UnsupportedError("ONNX does not define this op for these attributes and types")
    function.attribute_proto.extend(
        each.default_value for each in definition.attributes.values() if each.default_value.name
    )
    return function


def _check_node(node: Message, opsets: Opsets) -> None:
    """ONNX's expansions are native code, which counts on a node having the inputs and attributes that it should."""
    with no_fork:
        from onnx import IR_VERSION, checker

    context = checker.C.CheckerContext()
    context.ir_version = IR_VERSION
    context.opset_imports = {
        name: opsets[name] for name in _STANDARD_DOMAINS if 0 < opsets.get(name, 0) <= NEWEST_OPSET
    }
    flat = schema().NodeProto(op_type=node.op_type, domain=domain_of(node))
    flat.attribute.extend(each for each in node.attribute if not each.HasField("g"))
    flat.input.extend(map(text, node.input))
    flat.output.extend(map(text, node.output))
    try:
        checker.check_node(flat, context)
    except (checker.ValidationError, UnicodeDecodeError) as error:
        raise FormatError(str(error).partition("\n")[0][:300]) from None


def _type_of(tensor: Any) -> Message:
    type = schema().TypeProto()
    if isinstance(tensor, Value | NarrowTensor):
        type.tensor_type.elem_type = code_of(tensor.dtype)
        type.tensor_type.shape.SetInParent()
        for size in held(tensor).shape:
            type.tensor_type.shape.dim.add(**{"dim_value": size} if isinstance(size, int) else {"dim_param": str(size)})
    return type
