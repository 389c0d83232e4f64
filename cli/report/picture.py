"""The dependency graph as a picture: DOT text, or what Graphviz draws from it."""

from __future__ import annotations

import re
import shutil
import subprocess
import textwrap
from collections.abc import Iterator
from pathlib import Path

from ...executor.plan.instructions import Instruction
from ...executor.targets import target_for
from ...frontend.formats.disk import writing_atomically
from ...ir.core.definition import Trait
from ...ir.core.types import CPU
from ...ir.errors import Error
from .labels import kind_of_instruction, result_types, title_of
from .output import printable
from .survey import NestedPlan

SUFFIXES = (".dot", ".gv", ".svg", ".png", ".pdf")

_COLOURS, _COPY = {"cpu": "#cfe2f9", "gpu": "#c9ebc0"}, "#ffd9a0"
_SHAPES = {"fused": "box", "library": "box", "copy": "box", "control": "hexagon", "fetch": "ellipse"}
_LINE_WIDTH, _MOST_LINES = 48, 4
_GLUE = "\N{NO-BREAK SPACE}"
_LEGEND = (
    "blue: cpu    green: gpu    orange: copy    rounded: fused kernel    square: library kernel\n"
    "solid edge: data    dashed edge: reuse of memory, or order of effects"
)


def check_drawable(path: Path | None) -> None:
    if path and _needs_graphviz(path) and not shutil.which("dot"):
        raise Error(f"{path}: drawing needs Graphviz's `dot`, which is not installed; a .dot file needs nothing")


def write_picture(plan: NestedPlan, path: Path) -> None:
    text = to_dot(plan).encode()
    with writing_atomically(path) as temporary:
        temporary.write_bytes(_drawn(text, path.suffix.lower()[1:]) if _needs_graphviz(path) else text)


def _needs_graphviz(path: Path) -> bool:
    return path.suffix.lower() not in (".dot", ".gv")


def _drawn(text: bytes, format: str) -> bytes:
    finished = subprocess.run(["dot", f"-T{format}"], input=text, capture_output=True)
    if finished.returncode:
        raise Error(f"Graphviz could not draw the graph: {finished.stderr.decode(errors='replace').strip()}")
    return finished.stdout


def to_dot(plan: NestedPlan) -> str:
    lines = [
        f'graph [fontname="Helvetica", fontsize=10, labelloc=t, label={_quoted(*_LEGEND.splitlines())}, ranksep=0.3]',
        'node [fontname="Helvetica", fontsize=10, style=filled]',
        *_feeds(plan),
        *_block(plan),
    ]
    return "\n".join(["digraph instructions {", *(f"  {line}" for line in lines), "}", ""])


def _feeds(plan: NestedPlan) -> Iterator[str]:
    for number, op in enumerate(op for op in plan.block.block.ops if op.has(Trait.FEED)):
        label = _quoted(*_wrapped(op["name"]), *_wrapped(str(op.result.type.on(None))))
        yield f'feed{number} [label={label}, shape=ellipse, fillcolor="{_colour(op.result.tensor.place)}"]'
        readers = (instruction for instruction in plan.block.instructions if op.result in instruction.inputs)
        yield from (f"feed{number} -> {_id(plan, reader)}" for reader in readers)


def _block(plan: NestedPlan) -> Iterator[str]:
    for instruction in plan.block.instructions:
        yield _node(plan, instruction)
        for region in plan.regions.get(instruction, ()):
            yield f'subgraph "cluster {region.prefix}" {{'
            yield f'  graph [label="region {region.prefix.removesuffix(".")}", style=rounded, color=gray50]'
            yield from (f"  {line}" for line in _block(region))
            yield "}"
            starts = (first for first, needs in region.block.graph.in_degree if not needs)
            yield from (f"{_id(plan, instruction)} -> {_id(region, first)} [style=dotted]" for first in starts)
    for earlier, later, kind in plan.block.graph.edges(data="kind"):
        style = "solid" if kind == "read after write" else "dashed"
        yield f'{_id(plan, earlier)} -> {_id(plan, later)} [style={style}, tooltip="{kind}"]'


def _node(plan: NestedPlan, instruction: Instruction) -> str:
    kind = kind_of_instruction(instruction)
    title = _wrapped(f"#{plan.number_of(instruction)} {title_of(instruction)}")
    label = _quoted(*title, *_wrapped(", ".join(result_types(instruction))))
    colour = _COPY if kind == "copy" else _colour(instruction.place)
    style = "filled,rounded" if kind == "fused" else "filled"
    return f'{_id(plan, instruction)} [label={label}, shape={_SHAPES[kind]}, style="{style}", fillcolor="{colour}"]'


def _id(plan: NestedPlan, instruction: Instruction) -> str:
    return f'"{plan.number_of(instruction)}"'


def _colour(place: str | None) -> str:
    return _COLOURS[target_for(place or CPU).kind]


def _wrapped(text: str) -> list[str]:
    """Lines break after commas, and not inside a dim."""
    glued = re.sub("(?<!,) ", _GLUE, printable(text))
    lines = textwrap.wrap(glued, _LINE_WIDTH, max_lines=_MOST_LINES, placeholder=" ...", break_on_hyphens=False)
    return [line.replace(_GLUE, " ") for line in lines]


def _quoted(*lines: str) -> str:
    """Inside quotes Graphviz still reads backslash escapes and HTML entities."""
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'
