"""`piragua opt`."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ...executor.compile.pipeline import stages
from ...executor.targets import target_for
from ...executor.targets.target import Target
from ...frontend.formats.disk import writing_atomically
from ...frontend.formats.readers import load
from ...frontend.formats.saved import save
from ...ir import Program, verify
from ...ir.core.types import CPU
from ...ir.errors import Error, NotFoundError
from ...ir.pass_manager import StagedPass, passes_of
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
    target = _target_for(emit, place)
    pipeline = passes_of(stages(target, not no_cinn, check))
    if list_passes:
        return _list(pipeline, as_json)
    if program is None:
        raise Error("name a PROGRAM, or ask for --list")
    if emit is not Emit.IR and (after or passes is not None or no_cinn or print_after_each):
        raise Error(f"--emit {emit} prints the end of the whole pipeline, and takes no option that chooses passes")
    options.check_destination(out, *([".pir", ".piragua"] if emit is Emit.IR else []))
    staged = pipeline if passes is None else _chosen(passes, target)
    staged = staged if after is None else _up_to(after, staged)
    verify(loaded := load(program))
    with progress("Running passes"):
        log = [_run(each, loaded, print_after_each, locations, verified=passes is not None) for each in staged]
        text = to_text(loaded, locations=locations) if emit is Emit.IR else target.source_of(loaded)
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


def _target_for(emit: Emit, place: str | None) -> Target:
    target = target_for(place or ("gpu:0" if emit is Emit.CUDA else CPU))
    if emit not in (Emit.IR, target.language):
        raise Error(f"--emit {emit} does not go with --place {place}: the CPU runs llvm, and a GPU runs cuda")
    return target


def _run(staged: StagedPass, program: Program, with_text: bool, locations: bool, *, verified: bool) -> dict[str, Any]:
    seconds = staged.run(program, verified=verified)
    entry = {"name": str(staged), "seconds": seconds, "ops": sum(1 for _ in program.block.walk())}
    return entry | ({"text": to_text(program, locations=locations)} if with_text else {})


def _list(staged: Sequence[StagedPass], as_json: bool) -> None:
    if as_json:
        return show_json({"passes": [{"name": str(each)} for each in staged]})
    names = {each.stage: [other.name for other in staged if other.stage == each.stage] for each in staged}
    show_table(["stage", "passes"], [(stage, ", ".join(passes)) for stage, passes in names.items()])


def _chosen(names: str, target: Target) -> list[StagedPass]:
    """The passes of these names, from every stage that there is, whether or not the options would include it."""
    every = {stage.name: stage for use_cinn in (True, False) for stage in stages(target, use_cinn, True)}
    known = passes_of(every.values())
    return [known[number] for name in names.split(",") if name.strip() for number in _positions(name, known)]


def _up_to(name: str, staged: Sequence[StagedPass]) -> Sequence[StagedPass]:
    return [] if name == "load" else staged[: _positions(name, staged)[-1] + 1]


def _positions(name: str, staged: Sequence[StagedPass]) -> list[int]:
    """The positions of the passes of a stage, or else of the first run of a pass."""
    wanted = name.strip().replace("-", "_")
    in_stage = [number for number, each in enumerate(staged) if each.stage == wanted]
    named = [number for number, each in enumerate(staged) if wanted in (each.name, str(each))]
    if not in_stage and not named:
        known = dict.fromkeys([*(each.stage for each in staged), *(each.name for each in staged)])
        raise NotFoundError(f"there is no pass or stage {name!r} here; there are: {', '.join(known)}")
    return in_stage or named[:1]
