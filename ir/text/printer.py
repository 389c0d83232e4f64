"""Prints a program. Attributes that have their default value are left out."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ..core.builder import Program
from ..core.operations import Block, Operation, Value
from .versions import RELEASE, is_lasting


def to_text(program: Program, *, locations: bool = False) -> str:
    header = [] if is_lasting(program) else [f"piragua {attribute_text(RELEASE)}"]
    return "\n".join([*header, "program {", *Printer(locations).block(program.block, "  "), "}"])


def attribute_text(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(attribute_text, value))}]"
    if isinstance(value, str):
        # Half a surrogate pair, as in a file name that is not Unicode, has no UTF-8 but has an escape.
        return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
    return repr(value).lower() if value is None or isinstance(value, bool) else repr(value)


class Printer:
    def __init__(self, locations: bool = False) -> None:
        self._locations = locations
        self._numbers: dict[Value, int] = {}

    def name(self, value: Value) -> str:
        return f"%{self._numbers.setdefault(value, len(self._numbers))}"

    def block(self, block: Block, indent: str) -> Iterator[str]:
        for op in block.ops:
            yield indent + self._op(op) + ("" if not op.regions else " " + self.region_header(op.regions[0]))
            for region, following in zip(op.regions, [*op.regions[1:], None], strict=False):
                yield from self.block(region, indent + "  ")
                yield indent + "}" + (" " + self.region_header(following) if following else "")

    def region_header(self, region: Block) -> str:
        return f"region({', '.join(f'{self.name(value)}: {value.type}' for value in region.arguments)}) {{"

    def _argument(self, argument: Any) -> str:
        if isinstance(argument, tuple):
            return f"[{', '.join(map(self._argument, argument))}]"
        return "none" if argument is None else self.name(argument)

    def _op(self, op: Operation) -> str:
        declared = op.definition.attributes
        chosen = {name: value for name, value in op.attributes.items() if repr(value) != repr(declared[name].default)}
        parts = [
            f"{', '.join(map(self.name, op.results))} =" if op.results else "",
            f"{op.name}({', '.join(map(self._argument, op.arguments))})" + (f"@{op.place}" if op.place else ""),
            "{" + ", ".join(f"{name} = {attribute_text(each)}" for name, each in chosen.items()) + "}"
            if chosen
            else "",
            f"binds({', '.join(map(str, op.symbols))})" if op.symbols else "",
            f": {', '.join(str(result.type) for result in op.results)}" if op.results else "",
            f"from {attribute_text(str(op.location))}" if self._locations else "",
        ]
        return " ".join(filter(None, parts))
