"""`piragua batch`."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ...executor.run.threads import thread_count
from ...frontend.formats.readers import load
from ...ir.core.types import CPU, check_place
from ...ir.errors import Error, FeedError
from .. import options
from ..batch.cluster import run_on_ray
from ..batch.jobs import Job, Outcome, Recipe, Worker, find_jobs, remove_leftovers, triage
from ..report.output import BAD_INPUT, counted, printable, prints_aside, progress, report, show_json


def batch(
    program: options.ProgramPath,
    feeds: Annotated[
        Path, Argument(metavar="FEEDS", help="A folder of .npz, .safetensors or .npy files, each the feeds of one run.")
    ],
    results: Annotated[Path, Argument(metavar="RESULTS", help="A folder for an .npz of results for each of them.")],
    fetch: options.Fetch = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="For random ops, which restart for each file.")] = 0,
    place: options.Place = CPU,
    no_cinn: options.NoCinn = False,
    threads: Annotated[
        int | None, Option(metavar="N", help="Threads for each executor.  [default: the usable cores; 1 on Ray]")
    ] = None,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on Ray Data: HOST:PORT, auto, or local to start a Ray here.")
    ] = None,
    actors: Annotated[
        int | None, Option(metavar="N", min=1, help="The most executors on Ray.  [default: as many as fit]")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Run a program on a folder of feed files.

    Run the same command again to resume: a result is kept only if it came from the same program, options and feed
    file. A bad file is reported, the others still run, and the exit status is then 2.
    """
    if actors and not ray:
        raise Error("--actors needs --ray")
    threads = thread_count(1 if ray and threads is None else threads)
    loaded, jobs = load(program), _jobs_between(feeds, results)
    recipe = Recipe(loaded, options.chosen_fetches(loaded, fetch), check_place(place), not no_cinn, seed)
    with progress("Looking for finished results"):
        sorted_out = list(triage(jobs, recipe))
    pending = [each for each in sorted_out if isinstance(each, Job)]
    settled = [_reported(each) for each in sorted_out if isinstance(each, Outcome)]
    ran: list[Outcome] = []
    if pending:
        running = run_on_ray(ray, recipe, pending, threads, actors) if ray else _run_here(recipe, pending, threads)
        with progress("Running", len(pending)) as advance, prints_aside(), closing(running):
            for outcome in running:
                ran.append(_reported(outcome))
                advance()
    remove_leftovers(jobs)
    failed = sorted(outcome for outcome in settled + ran if outcome.problem)
    done, kept = (sum(not outcome.problem for outcome in outcomes) for outcomes in (ran, settled))
    if as_json:
        failures = [{"file": job.name, "problem": problem} for job, problem in failed]
        show_json({"files": len(jobs), "ran": done, "already_done": kept, "failed": failures})
    else:
        summary = f"{counted(len(jobs), 'file')}: {done:,} ran, {kept:,} already done, {len(failed):,} failed."
        print(summary, *[f"The results are in {printable(results)}."] * bool(done or kept))
    if failed:
        raise Exit(BAD_INPUT)


def _jobs_between(feeds: Path, results: Path) -> list[Job]:
    if not feeds.is_dir():
        raise FeedError(f"{feeds}: there is no such folder")
    if results.exists() and (not results.is_dir() or results.samefile(feeds)):
        raise Error(f"{results}: the results need a folder of their own")
    if not (jobs := find_jobs(feeds.resolve(), results.resolve())):
        raise FeedError(f"{feeds}: there is no .npz, .safetensors or .npy file in this folder")
    return jobs


def _run_here(recipe: Recipe, jobs: Sequence[Job], threads: int) -> Generator[Outcome, None, None]:
    yield from map(Worker(recipe, threads), jobs)


def _reported(outcome: Outcome) -> Outcome:
    if outcome.problem:
        report(f"{outcome.job.name}: {outcome.problem}")
    return outcome
