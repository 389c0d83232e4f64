"""`piragua opt`."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ...executor.compile.pipeline import generated_source, stages
from ...frontend.formats.disk import writing_atomically
from ...frontend.formats.readers import load
from ...frontend.formats.saved import save
from ...ir import Program, verify
from ...ir.core.types import CPU, check_place
from ...ir.errors import Error, NotFoundError
from ...ir.pass_manager import Step, steps_of
from ...ir.text import to_text
from .. import options
from ..report.output import progress, show_json, show_table


class Emit(enum.StrEnum):
    IR = "ir"
    LLVM = "llvm"
    CUDA = "cuda"


def opt(
    program: Annotated[Path | None, options.PROGRAM] = None,
    after: Annotated[
        str | None, Option(metavar="NAME", help="Stop after this pass, stage or STAGE/PASS; or `load`, before any.")
    ] = None,
    passes: Annotated[
        str | None, Option(metavar="NAME,...", help="Run these passes or stages instead, in this order.")
    ] = None,
    print_after_each: Annotated[bool, Option("--print-after-each", help="Print the IR after every pass.")] = False,
    list_passes: Annotated[bool, Option("--list", help="List the stages and their passes, and exit.")] = False,
    emit: Annotated[Emit, Option(help="The IR, or the source of its kernels: LLVM IR or CUDA C.")] = Emit.IR,
    place: Annotated[
        str | None, Option("--place", metavar="PLACE", help="cpu, or gpu:N.  [default: cpu; gpu:0 for --emit cuda]")
    ] = None,
    no_cinn: options.NoCinn = False,
    check: Annotated[bool, Option("--check", help="Include the stage that adds accuracy checks.")] = False,
    locations: Annotated[bool, Option("--locations", help="Say which of the user's ops each op comes from.")] = False,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the result here: source, or a .pir with its weights beside it.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Print the IR after any pass, or the generated source.

    By default every pass runs, and the kernel program is printed. No GPU is needed, whatever the place.
    """
    place = _place_for(emit, place)
    pipeline = steps_of(stages(place, not no_cinn, check))
    if list_passes:
        return _list(pipeline, as_json)
    if program is None:
        raise Error("name a PROGRAM, or ask for --list")
    if emit is not Emit.IR and (after or passes is not None or no_cinn or print_after_each):
        raise Error(f"--emit {emit} prints the end of the whole pipeline, and takes no option that chooses passes")
    options.check_destination(out, *([".pir", ".piragua"] if emit is Emit.IR else []))
    steps = pipeline if passes is None else _chosen(passes, place)
    steps = steps if after is None else _up_to(after, steps)
    verify(loaded := load(program))
    with progress("Running passes"):
        log = [_run(step, loaded, print_after_each, locations, verified=passes is not None) for step in steps]
        text = to_text(loaded, locations=locations) if emit is Emit.IR else generated_source(loaded, place)
    if out and emit is Emit.IR:
        save(loaded, out)
    elif out:
        with writing_atomically(out) as temporary:
            temporary.write_text(text, encoding="utf-8")
    if as_json:
        show_json({"passes": log, "text": text})
    elif print_after_each and log:
        print("\n\n".join(f"# after {entry['name']}\n{entry['text']}" for entry in log))
    elif not out:
        print(text)


def _place_for(emit: Emit, place: str | None) -> str:
    place = check_place(place or ("gpu:0" if emit is Emit.CUDA else CPU))
    if emit is (Emit.CUDA if place == CPU else Emit.LLVM):
        raise Error(f"--emit {emit} does not go with --place {place}: the CPU runs llvm, and a GPU runs cuda")
    return place


def _run(step: Step, program: Program, with_text: bool, locations: bool, *, verified: bool) -> dict[str, Any]:
    seconds = step.run(program, verified=verified)
    entry = {"name": str(step), "seconds": seconds, "ops": sum(1 for _ in program.block.walk())}
    return entry | ({"text": to_text(program, locations=locations)} if with_text else {})


def _list(steps: Sequence[Step], as_json: bool) -> None:
    if as_json:
        return show_json({"passes": [{"name": str(step)} for step in steps]})
    names = {step.stage: [other.name for other in steps if other.stage == step.stage] for step in steps}
    show_table(["stage", "passes"], [(stage, ", ".join(passes)) for stage, passes in names.items()])


def _chosen(names: str, place: str) -> list[Step]:
    """From every stage that there is, whether or not the options would include it."""
    every = {stage.name: stage for use_cinn in (True, False) for stage in stages(place, use_cinn, True)}
    known = steps_of(every.values())
    return [known[number] for name in names.split(",") if name.strip() for number in _positions(name, known)]


def _up_to(name: str, steps: Sequence[Step]) -> Sequence[Step]:
    return [] if name == "load" else steps[: _positions(name, steps)[-1] + 1]


def _positions(name: str, steps: Sequence[Step]) -> list[int]:
    """Of the passes of a stage, or else of the first run of a pass."""
    wanted = name.strip().replace("-", "_")
    in_stage = [number for number, step in enumerate(steps) if step.stage == wanted]
    named = [number for number, step in enumerate(steps) if wanted in (step.name, str(step))]
    if not in_stage and not named:
        known = dict.fromkeys([*(step.stage for step in steps), *(step.name for step in steps)])
        raise NotFoundError(f"there is no pass or stage {name!r} here; there are: {', '.join(known)}")
    return in_stage or named[:1]
