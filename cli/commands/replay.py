"""`piragua replay`."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Exit, Option

from ...executor import Executor
from ...executor.plan.instructions import Instruction
from ...executor.run.profile import Event, Profile
from ...frontend.formats.disk import writing_atomically
from ...frontend.formats.readers import load_recording
from ...frontend.formats.saved import save
from ...ir.core.types import CPU, kind_of
from ...ir.errors import Error
from .. import options
from ..arrays import NAMED_SUFFIXES, write_arrays
from ..feeds import gather_feeds
from ..report.comparison import Agreement, compare
from ..report.labels import kind_of_instruction, result_types, title_of
from ..report.output import MISMATCH, byte_text, counted, prints_aside, progress, show_json, show_table, time_text

_SHOWN = 4  # elements
_SLOWEST_SHOWN = 20


def replay(
    program: options.ProgramPath,
    feed: options.FeedFiles = None,
    random: options.Random = False,
    shape: options.FeedShapes = None,
    seed: options.Seed = None,
    fetch: options.Fetch = None,
    place: options.Place = CPU,
    no_cinn: options.NoCinn = False,
    threads: options.Threads = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the results to this .npz or .safetensors, by fetch name.")
    ] = None,
    record: Annotated[
        Path | None, Option(metavar="FILE", help="Save the program, feeds, seed and results as this .piragua file.")
    ] = None,
    rtol: Annotated[
        float | None, Option(metavar="X", min=0, help="The relative tolerance against recorded results.")
    ] = None,
    atol: Annotated[
        float | None, Option(metavar="X", min=0, help="The absolute tolerance against recorded results.")
    ] = None,
    check: Annotated[bool, Option("--check", help="Check each fused kernel against library kernels.")] = False,
    profile: Annotated[bool, Option("--profile", help="Show where the time went, in a second run.")] = False,
    trace: Annotated[
        Path | None, Option(metavar="FILE", help="Write the timeline of a second run, as JSON for Perfetto.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Run a program on given, random or recorded feeds.

    A .piragua file that was saved with --record is run on its own feeds and seed, and its results are compared with
    the recorded ones. The exit status is 1 if they differ, or if --check fails.
    """
    if check and no_cinn:
        raise Error("--check checks fused kernels, and with --no-cinn there are none")
    options.check_destination(out, *NAMED_SUFFIXES)
    options.check_destination(record, ".piragua")
    options.check_destination(trace)
    saved = load_recording(program)
    names, saved_seed = options.chosen_fetches(saved.program, fetch), saved.seed or 0
    seed = saved_seed if seed is None else seed
    feeds = gather_feeds(saved.program, feed, random, shape, seed, saved.feeds)
    is_timed = profile or trace is not None
    with progress("Compiling"):
        executor = Executor(
            saved.program, place, not no_cinn, threads=threads, seed=seed, accuracy_check=check, profile=is_timed
        )
    with prints_aside() if as_json else nullcontext():
        results = dict(zip(names, executor.run(feeds, names), strict=True))
    if executor.profile is not None:
        executor.profile.clear()  # a first run pays for its memory
        with prints_aside():
            executor.run(feeds, names)
    with ExitStack() as written:  # no file moves into place until all are written
        if out:
            write_arrays(written.enter_context(writing_atomically(out)), results)
        if trace and executor.profile is not None:
            executor.profile.save_trace(written.enter_context(writing_atomically(trace)))
        if record:
            save(saved.program, record, feeds=feeds, fetches=results, seed=seed)
    is_repeat = seed == saved_seed and all(array is saved.feeds.get(name) for name, array in feeds.items())
    recorded = saved.fetches if is_repeat else {}
    comparisons = {name: compare(results[name], recorded[name], rtol, atol) for name in names if name in recorded}
    matches = all(each.matches for each in comparisons.values()) if comparisons else None
    document = {
        "feeds": [_described(name, array) for name, array in feeds.items()],
        "fetches": [_summarized(name, array, comparisons.get(name)) for name, array in results.items()],
        "seed": seed,
        "matches_recording": matches,
        "checked_kernels": _count_kernels(executor) if check else None,
        "profile": _time_spent(executor.profile) if profile and executor.profile is not None else None,
    }
    (show_json if as_json else _show)(document)
    if matches is False:
        raise Exit(MISMATCH)


def _described(name: str, array: np.ndarray) -> dict[str, Any]:
    return {"name": name, "dtype": array.dtype.name, "shape": list(array.shape)}


def _summarized(name: str, array: np.ndarray, comparison: Agreement | None) -> dict[str, Any]:
    """Complex numbers have no order, and JSON holds them only as text."""
    number = {"f": float, "b": bool, "c": "{:.6g}".format}.get(kind_of(array.dtype), int)
    is_ordered = array.size and kind_of(array.dtype) != "c"
    with np.errstate(invalid="ignore"):
        least, greatest = (number(array.min()), number(array.max())) if is_ordered else (None, None)
    return _described(name, array) | {
        "min": least,
        "max": greatest,
        "first": list(map(number, array.flat[:_SHOWN])),
        "recorded": comparison._asdict() if comparison else None,
    }


def _count_kernels(executor: Executor) -> int:
    return len(executor.kernel_program.ops_named("cinn_runtime.jit_kernel"))


def _time_spent(profile: Profile) -> list[dict[str, Any]]:
    """Slowest first. The time of an `if` or a `while` is that of the instructions inside it."""
    calls: dict[Instruction, list[Event]] = defaultdict(list)
    for event in profile.events:
        if kind_of_instruction(event.instruction) != "control":
            calls[event.instruction].append(event)
    rows = [
        {
            "number": instruction.number,
            "kind": kind_of_instruction(instruction),
            "ops": title_of(instruction),
            "results": result_types(instruction),
            "sources": instruction.sources,
            "calls": len(events),
            "seconds": sum(event.seconds for event in events),
            "bytes": round(statistics.mean(event.bytes for event in events)),
        }
        for instruction, events in calls.items()
    ]
    return sorted(rows, key=lambda row: -row["seconds"])


def _show(document: Mapping[str, Any]) -> None:
    if document["feeds"]:
        show_table(["feed", "dtype", "shape"], (feed.values() for feed in document["feeds"]))
    is_compared = document["matches_recording"] is not None
    headings = ["fetch", "dtype", "shape", ">min", ">max", "against the recording" if is_compared else "values"]
    show_table(headings, map(_fetch_row, document["fetches"]))
    if document["profile"] is not None:
        _show_profile(document["profile"])
    if document["checked_kernels"] is not None:
        print(f"Checked {counted(document['checked_kernels'], 'fused kernel')}: all agree with library kernels.")
    if is_compared:
        print(f"The results {'match' if document['matches_recording'] else 'DO NOT match'} the recording.")


def _fetch_row(fetch: Mapping[str, Any]) -> list[object]:
    values = [*map(_number_text, fetch["first"]), *["..."] * (math.prod(fetch["shape"]) > _SHOWN)]
    last = fetch["recorded"]["summary"] if fetch["recorded"] else ", ".join(values)
    return [fetch["name"], fetch["dtype"], fetch["shape"], _number_text(fetch["min"]), _number_text(fetch["max"]), last]


def _number_text(number: float | str | None) -> str:
    return "" if number is None else f"{number:.5g}" if isinstance(number, float) else str(number)


def _show_profile(rows: list[dict[str, Any]]) -> None:
    total = sum(row["seconds"] for row in rows)
    show_table(
        [">#", ">share", ">time", ">calls", ">touches", "kind", "ops"],
        (
            [
                *(row["number"], f"{row['seconds'] / total:.1%}", time_text(row["seconds"]), row["calls"]),
                *(byte_text(row["bytes"]), row["kind"], row["ops"]),
            ]
            for row in rows[:_SLOWEST_SHOWN]
        ),
    )
    shown = f"; these are the slowest {_SLOWEST_SHOWN}, and --json has all" if len(rows) > _SLOWEST_SHOWN else ""
    print(f"{time_text(total)} in {counted(len(rows), 'instruction')}{shown}.")
