"""Decodes Paddle's JSON into plain records.

Format versions 1 to 4 differ only in the widths of attributes and in attributes that were added, so one reader takes
them all. The types that the file declares for results can be wrong, and are not read.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ....ir.core import limits
from ....ir.core.types import CPU
from ....ir.errors import FormatError, UnsupportedError
from ..disk import read_text

NEWEST_VERSION = 4
ABSENT = 0  # the id of an optional operand that is left out

_DIALECTS = {"0": "builtin", "1": "pd_op", "2": "cf", "3": "custom_op", "4": "pd_dist"}
_DTYPES = {"bool": "bool", "bf16": "bfloat16", "c64": "complex64", "c128": "complex128"} | {
    f"{short}{bits}": f"{name}{bits}"
    for short, name in [("i", "int"), ("ui", "uint"), ("f", "float")]
    for bits in (8, 16, 32, 64)
}
_PLAIN_ATTRIBUTES = {"a_bool", "a_i32", "a_i64", "a_index", "a_f32", "a_f64", "a_str", "a_intarray", "a_layout"}


@dataclass(frozen=True)
class UnknownAttribute:
    """Refused only if an op needs it: many attributes serve training or debugging alone."""

    kind: str


@dataclass
class SavedOp:
    name: str
    operands: list[int]
    results: list[int]
    attributes: dict[str, Any]
    regions: list[SavedBlock] = field(default_factory=list)
    lists: frozenset[int] = frozenset()  # the results that are lists of tensors
    is_stored: bool = False  # of a parameter or a feed: whether the weights file has it


@dataclass
class SavedBlock:
    arguments: list[int]
    ops: list[SavedOp]

    def walk(self) -> Iterator[SavedOp]:
        for op in self.ops:
            yield op
            for region in op.regions:
                yield from region.walk()


def read_document(path: Path) -> SavedBlock:
    try:
        document = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        is_cut = error.pos == len(error.doc) or error.msg.startswith("Unterminated")
        raise FormatError(f"this is not JSON{', or is truncated' * is_cut}: {error}") from None
    except (ValueError, RecursionError):
        raise FormatError("this JSON has a number too long or brackets too deep for a Paddle program") from None
    header = document.get("base_code") if isinstance(document, dict) else None
    if not isinstance(header, dict) or header.get("magic") != "pir":
        raise FormatError("this JSON is not a Paddle program")
    if header.get("version") not in range(1, NEWEST_VERSION + 1):
        raise FormatError(
            f"its format version is {header.get('version')!r:.20}; versions 1 to {NEWEST_VERSION} can be read"
        )
    try:
        outermost = document["program"]["regions"][0]
        limits.OPS.check(_count_ops(outermost))
        return _block(outermost)
    except (LookupError, TypeError, OverflowError, ValueError, AttributeError, RecursionError) as error:
        raise FormatError(f"this Paddle program is malformed ({type(error).__name__}: {error})") from None


def _count_ops(region: Any, depth: int = 0) -> int:
    limits.REGION_DEPTH.check(depth)
    ops = region["blocks"][0]["ops"]
    return len(ops) + sum(_count_ops(inner, depth + 1) for op in ops for inner in op.get("regions", ()))


def _block(region: Any) -> SavedBlock:
    (block,) = region["blocks"]
    return SavedBlock([int(argument["#"]) for argument in block["args"]], list(map(_op, block["ops"])))


def _op(op: Any) -> SavedOp:
    if op["#"] == "p":
        return _parameter(op)
    dialect, _, name = op["#"].partition(".")
    attributes = {str(entry["N"]): _attribute(entry["AT"]) for entry in op["A"]}
    if name == "feed":  # a feed translated from the legacy format has nothing but its declared type
        attributes |= _declared_type(op["O"][0]["TT"])
    marks = {entry["N"]: entry["AT"] for entry in op.get("OA", ())} if name == "data" else {}
    if is_stored := "persistable" in marks and _attribute(marks["persistable"]) == [True]:
        attributes |= _declared_type(op["O"][0]["TT"]) | {"name": str(attributes["name"])}
    return SavedOp(
        f"{_DIALECTS.get(dialect, dialect)}.{name}",
        [int(operand["%"]) for operand in op["I"]],
        [int(result["%"]) for result in op["O"]],
        attributes,
        list(map(_block, op.get("regions", ()))),
        frozenset(result["%"] for result in op["O"] if result["TT"]["#"] == "0.t_vec"),
        is_stored,
    )


def _parameter(op: Any) -> SavedOp:
    attributes = {"name": str(op["A"][3])} | _declared_type(op["O"]["TT"])
    return SavedOp("builtin.parameter", [], [int(op["O"]["%"])], attributes, is_stored=bool(op.get("OA", [1])[0]))


def _declared_type(type: Any) -> dict[str, Any]:
    element, shape = type["D"][:2]
    short_name = element["#"].removeprefix("0.t_")
    return {"shape": [int(size) for size in shape], "dtype": _DTYPES.get(short_name, short_name)}


def _attribute(attribute: Any) -> Any:
    kind = attribute["#"].partition(".")[2]
    if "VD" in attribute:
        return float(attribute["VD"])
    if kind == "a_array":
        return list(map(_attribute, attribute["D"]))
    if kind == "a_dtype":
        return None if attribute["D"].startswith("Undefined") else attribute["D"]
    if kind == "a_place":
        return _place(*attribute["D"][:2])
    return attribute["D"] if kind in _PLAIN_ATTRIBUTES else UnknownAttribute(attribute["#"])


def _place(kind: int, number: int) -> str | None:
    """Pinned memory is the host's. An undefined place, or another maker's device, is left to the executor."""
    return {1: CPU, 2: f"gpu:{max(int(number), 0)}", 3: CPU}.get(kind)


def known(name: str, attribute: Any) -> Any:
    if isinstance(attribute, UnknownAttribute):
        raise UnsupportedError(f"attribute {name} is of kind {attribute.kind}, which cannot be read")
    return attribute
