"""The table of ops in `docs/ops.md`. Run this file to bring it up to date."""

import re
from pathlib import Path

from piragua.ir.core.definition import REGISTRY, Trait
from piragua.ir.dialects.primitive import BasePrimitive

PAGE = Path(__file__).parents[2] / "docs" / "ops.md"
HEADER = "| Kind | Count | Ops |\n|---|--:|---|\n"
KINDS = ("Primitive", "Decomposes", "Library kernel only", "Program structure")


def _kind(definition):
    if isinstance(definition, BasePrimitive):
        return "Primitive"
    if Trait.INTERFACE in definition.traits or definition.takes_regions:
        return "Program structure"
    return "Decomposes" if definition.decompose or definition.convert else "Library kernel only"


def table():
    names = {kind: [] for kind in KINDS}
    for name, definition in sorted(REGISTRY.items()):
        if name.startswith("pd_op."):
            names[_kind(definition)].append(f"`{name.removeprefix('pd_op.')}`")
    return HEADER + "".join(f"| {kind} | {len(ops)} | {' '.join(ops)} |\n" for kind, ops in names.items())


def current_page():
    return re.sub(re.escape(HEADER) + r"(\|.*\n)*", table(), PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(current_page())
