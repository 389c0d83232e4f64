"""The jobs of a batch: one feed file in, one result file out.

A result carries a stamp, as the comment of its archive: a digest of the program, the options and the feed file that it
came from. The stamp and the result arrive by one rename, so there is no list of finished work to fall out of step.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...executor import Executor
from ...frontend.formats.disk import writing_atomically
from ...frontend.ops import seed
from ...ir import Program
from ...ir.errors import DeviceError, Error
from ...ir.forking import cached_property
from ...ir.text.versions import RELEASE
from ..arrays import NAMED_SUFFIXES, SINGLE_SUFFIX, write_npz
from ..feeds import feed_types, read_feeds
from ..report.output import explanation

LEFTOVER_PREFIX = ".partial-"  # of the folders that `writing_atomically` works in

_STAMP_PREFIX = b"piragua batch "


class Job(NamedTuple):
    name: str  # the path of the feed file inside its folder
    feed: Path
    result: Path


class Outcome(NamedTuple):
    job: Job
    problem: str | None


@dataclass(frozen=True)
class Recipe:
    """All that a result depends on, besides its feed file."""

    program: Program
    fetches: list[str]
    place: str
    use_cinn: bool
    seed: int

    @cached_property
    def digest(self) -> bytes:
        settings = (RELEASE, str(self.program), self.fetches, self.place, self.use_cinn, self.seed)
        digest = hashlib.sha256(ascii(settings).encode())
        for name in sorted(self.program.weights):
            digest.update(np.ravel(self.program.weights[name]).view(np.uint8).data)
        return digest.digest()

    def stamp(self, feed: Path) -> bytes:
        with feed.open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.sha256(self.digest))
        return _STAMP_PREFIX + digest.hexdigest().encode()


class Worker:
    """Compiles once, then takes job after job."""

    def __init__(self, recipe: Recipe, threads: int | None) -> None:
        self._recipe, self._types = recipe, feed_types(recipe.program)
        self._executor = Executor(recipe.program, recipe.place, recipe.use_cinn, threads=threads)

    def __call__(self, job: Job) -> Outcome:
        try:
            self._run(job)
        except DeviceError:
            raise  # no fault of this file
        except (Error, OSError, MemoryError) as error:
            return Outcome(job, explanation(error).removeprefix(f"{job.feed}: "))
        return Outcome(job, None)

    def _run(self, job: Job) -> None:
        job.result.unlink(missing_ok=True)  # should this fail, a stale result must not pass for its answer
        stamp = self._recipe.stamp(job.feed)  # before reading: a file that changes meanwhile is run again next time
        feeds = read_feeds(job.feed, self._types)
        seed(self._recipe.seed)  # so that a result does not depend on which files came before it
        results = self._executor.run(feeds, self._recipe.fetches)
        job.result.parent.mkdir(parents=True, exist_ok=True)
        with writing_atomically(job.result) as temporary:
            write_npz(temporary, dict(zip(self._recipe.fetches, results, strict=True)), stamp)


def find_jobs(feeds: Path, results: Path) -> list[Job]:
    """The folder of results mirrors that of feeds."""
    names = sorted(path.relative_to(feeds) for path in _feed_files(feeds, results))
    return [Job(name.as_posix(), feeds / name, results / name.with_suffix(".npz")) for name in names]


def _feed_files(folder: Path, results: Path, *outer: Path) -> Iterator[Path]:
    """Links are followed, but not into the results, nor back to a folder that they lie in."""
    walked = (*outer, folder.resolve())
    for path in folder.iterdir():
        if path.name.startswith("."):
            continue
        if path.is_dir():
            is_barred = path.resolve() in walked or path.resolve() == results
            yield from () if is_barred else _feed_files(path, results, *walked)
        elif path.suffix.lower() in (*NAMED_SUFFIXES, SINGLE_SUFFIX) or not path.exists():
            yield path  # a broken link may have been a folder of feeds, and is reported like a bad file


def triage(jobs: list[Job], recipe: Recipe) -> Iterator[Job | Outcome]:
    """A job that has yet to run, or the outcome of one that is done already or must not run."""
    sharing: dict[Path, list[str]] = defaultdict(list)
    for job in jobs:
        sharing[job.result].append(job.name)
    for job in jobs:
        stamp = _stamp_of(job.result)
        if len(sharing[job.result]) > 1:
            yield Outcome(job, f"{' and '.join(sharing[job.result])} would have the same result file; rename one")
        elif stamp is not None and not stamp.startswith(_STAMP_PREFIX):
            yield Outcome(job, f"{job.result} is in the way, and is not a result of piragua batch; move it")
        else:
            is_done = stamp is not None and os.access(job.feed, os.R_OK) and stamp == recipe.stamp(job.feed)
            yield Outcome(job, None) if is_done else job


def _stamp_of(result: Path) -> bytes | None:
    """The digest that a result file carries, or None if it is no whole archive."""
    try:
        with zipfile.ZipFile(result) as archive:
            return archive.comment
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return None


def remove_leftovers(jobs: list[Job]) -> None:
    """What workers that were killed had half written."""
    for folder in {job.result.parent for job in jobs}:
        for leftover in folder.glob(f"{LEFTOVER_PREFIX}*"):
            shutil.rmtree(leftover, ignore_errors=True)
