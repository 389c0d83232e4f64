"""`piragua inspect`."""

from __future__ import annotations

import shutil
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ...executor.compile.pipeline import lower
from ...executor.plan.instructions import RegisterNumbers
from ...executor.targets import target_for
from ...frontend.formats.readers import find_program, load
from ...ir import Program
from ...ir.core.locations import Location, without_dialect
from ...ir.core.types import CPU
from ...ir.errors import Error, FeedError, UnsupportedError
from .. import options
from ..feeds import OpenSizeError, Shapes, complete_shapes, feed_types, parse_shapes
from ..report import picture
from ..report.boundaries import Boundary, find_boundaries
from ..report.output import byte_text, counted, printable, progress, show_json, show_table
from ..report.survey import (
    KINDS,
    NestedPlan,
    describe_instructions,
    describe_memory,
    describe_program,
    describe_unsupported,
)

_KIND_HEADINGS = {"fused": "fused kernels", "library": "library kernels", "copy": "copies", "control": "control flow"}


def inspect(
    program: options.ProgramPath,
    shape: options.FeedShapes = None,
    place: options.Place = CPU,
    no_cinn: options.NoCinn = False,
    kernels: Annotated[bool, Option("--kernels", help="List every kernel and copy, in the order of a run.")] = False,
    why: Annotated[bool, Option("--why", help="List each pair of ops that was not fused, with the reason.")] = False,
    graph: Annotated[
        Path | None,
        Option(metavar="FILE", help="Draw the dependency graph: .dot, or with Graphviz .svg, .png or .pdf."),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Describe a program, and the kernels that it compiles to.

    Nothing is run, and no GPU is needed for any place. For a Paddle model with ops that piragua lacks, it lists them.
    """
    if why and no_cinn:
        raise Error("--why explains fusion, and with --no-cinn there is none")
    options.check_destination(graph, *picture.SUFFIXES)
    picture.check_drawable(graph)
    try:
        loaded = load(program)
    except UnsupportedError:
        file = find_program(program)
        if kernels or why or graph or file.suffix.lower() != ".json" or not (document := describe_unsupported(file)):
            raise
        document |= dict.fromkeys(["place", "instructions", "memory", "not_fused"])
        return show_json(document) if as_json else _show_program(document)
    given, target = parse_shapes(shape or (), feed_types(loaded)), target_for(place)
    with progress("Compiling"):
        kernel_program = lower(loaded, target, not no_cinn)
        plan = NestedPlan(kernel_program.block, RegisterNumbers())
        boundaries = find_boundaries(loaded, target) if why else None
    memory, lack = _memory(kernel_program, plan, given)
    document = describe_program(loaded)
    not_fused = boundaries and [dict(zip(each._fields, map(str, each), strict=True)) for each in boundaries]
    document |= {
        "place": place,
        "instructions": describe_instructions(plan, target),
        "memory": memory,
        "not_fused": not_fused,
    }
    if graph:
        with progress("Drawing"):
            picture.write_picture(plan, graph)
    if as_json:
        return show_json(document)
    _show_program(document)
    _show_instructions(document["instructions"], each=kernels)
    if boundaries is not None:
        _show_boundaries(boundaries)
    if memory:
        _show_memory(memory)
    else:
        _paragraph(f"Planned memory depends on the feeds' shapes, and {lack}")


def _memory(kernel_program: Program, plan: NestedPlan, given: Shapes) -> tuple[dict[str, Any] | None, str]:
    """The planned memory, or what is lacking for it. The user's shapes must fit; our guess at a batch need not."""
    try:
        return describe_memory(kernel_program, plan, complete_shapes(feed_types(kernel_program), given)), ""
    except FeedError as error:
        if given:
            raise
        return None, str(error) if isinstance(error, OpenSizeError) else "--shape gives them."


def _paragraph(text: str) -> None:
    print(
        textwrap.fill(printable(text), shutil.get_terminal_size((120, 0)).columns, break_long_words=False), end="\n\n"
    )


def _show_program(document: Mapping[str, Any]) -> None:
    rows = [
        (role, each["name"], each["dtype"] or "", "" if each["shape"] is None else _shape_text(each["shape"]))
        for role, described in [("feed", document["feeds"]), ("fetch", document["fetches"])]
        for each in described
    ]
    show_table(["", "name", "dtype", "shape"], rows)
    size = f" of {byte_text(document['parameter_bytes'])}" if document["parameter_bytes"] else ""
    totals = f"{counted(document['parameters'], 'parameter')}{size}, and {counted(sum(document['ops'].values()), 'op')}"
    _paragraph(f"{totals}: {', '.join(f'{without_dialect(name)}={count}' for name, count in document['ops'].items())}")
    if document["unsupported_ops"]:
        show_table(["unsupported op", ">count"], document["unsupported_ops"].items())
        print("piragua cannot run this program, since it lacks those ops.")


def _shape_text(shape: Sequence[int | str]) -> str:
    return f"[{', '.join(map(str, shape))}]"


def _show_instructions(instructions: Sequence[Mapping[str, Any]], *, each: bool) -> None:
    counts = Counter((instruction["place"], instruction["kind"]) for instruction in instructions)
    rows = [[place, *(counts[place, kind] for kind in KINDS)] for place in sorted({place for place, _ in counts})]
    show_table(["place", *(f">{_KIND_HEADINGS[kind]}" for kind in KINDS)], rows)
    in_python = Counter(row["ops"] for row in instructions if row["in_python"] and row["kind"] != "copy")
    _paragraph(f"Python runs: {', '.join(f'{name}={count}' for name, count in in_python.items()) or 'nothing'}")
    if each:
        rows = [
            [row["number"], row["kind"], row["place"], row["ops"], ", ".join(row["results"])] for row in instructions
        ]
        show_table([">#", "kind", "place", "ops", "results"], rows)


def _show_boundaries(boundaries: Sequence[Boundary]) -> None:
    if not boundaries:
        return _paragraph("No op hands a value to an op in another kernel.")
    rows = [(_brief(each.producer), _brief(each.consumer), each.reason) for each in boundaries]
    show_table(["producer", "consumer", "why they are not fused"], rows)


def _brief(location: Location) -> str:
    """The location without the model's file, which is the same for all its ops."""
    return f"{location.short_op} at {location.site}"


def _show_memory(memory: Mapping[str, Any]) -> None:
    reuse = f"{counted(memory['arena_values'], 'value')} in {counted(memory['arena_slots'], 'slot')}"
    rows = [
        ("weights", byte_text(memory["weight_bytes"]), "after constant folding"),
        (
            "arena",
            byte_text(memory["arena_bytes"]),
            f"{reuse}; {byte_text(memory['arena_bytes_without_reuse'])} if none were shared",
        ),
        ("other arrays", byte_text(memory["other_peak_bytes"]), "at their peak, with the results"),
    ]
    shapes = ", ".join(f"{name} {list(shape)}" for name, shape in memory["feed_shapes"].items())
    show_table(["planned memory", ">size", printable(f"for {shapes}") if shapes else ""], rows)
    if memory["values_sized_by_data"] or memory["regions_left_out"]:
        values, regions = (
            counted(memory["values_sized_by_data"], "value"),
            counted(memory["regions_left_out"], "region"),
        )
        _paragraph(f"Not counted: {values} that the data gives a size, and the insides of {regions} of control flow.")
