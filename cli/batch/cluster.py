"""Runs the jobs of a batch on Ray Data, with one executor in each actor.

Rows of the dataset are job numbers. The program travels once, through Ray's object store, and actors read and write the
files themselves, so every node must see the two folders at the same paths.
"""

from __future__ import annotations

import contextlib
import importlib
import logging
import math
import os
import site
import socket
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...executor.targets import target_for
from ...ir.errors import Error
from ...ir.operating_system import user_cache_folder
from ..report.output import explanation, report
from .jobs import LEFTOVER_PREFIX, Job, Outcome, Recipe, Worker

_MOST_JOBS_IN_BLOCK = 32
_BLOCKS_FOR_EACH_ACTOR = 16  # so that actors finish together and the bar moves
_MOST_DEATHS = 3
_CONNECT_SECONDS = 10


class Actor:
    def __init__(self, work: list[Any], threads: int, batch_id: str) -> None:
        self._recipe, self._jobs = _import_ray().get(work[0])
        self._threads, self._batch_id, self._worker = threads, batch_id, None

    def __call__(self, block: dict[str, np.ndarray]) -> dict[str, Any]:
        """An error that is no file's fault goes back as data too: Ray would bury it in tracebacks."""
        try:
            self._worker = self._worker or Worker(self._recipe, self._threads)
            outcomes = [attempt(self._worker, self._jobs[number], self._batch_id) for number in block["job"]]
            problems, is_fatal = [outcome.problem or "" for outcome in outcomes], False
        except (Error, OSError, MemoryError) as error:
            problems, is_fatal = [explanation(error)] * len(block["job"]), True
        problems = [problem.encode(errors="backslashreplace").decode() for problem in problems]  # Arrow wants UTF-8
        return {"job": block["job"], "problem": problems, "is_fatal": [is_fatal] * len(problems)}


def attempt(worker: Callable[[Job], Outcome], job: Job, batch_id: str) -> Outcome:
    """Ray repeats a dead worker's block without end, so a tally that only a death leaves behind sets a limit."""
    tally = job.result.parent / f"{LEFTOVER_PREFIX}{batch_id}" / job.result.name
    tally.parent.mkdir(parents=True, exist_ok=True)
    with tally.open("ab") as marks:
        if marks.tell() >= _MOST_DEATHS:
            return Outcome(job, f"its worker died {_MOST_DEATHS} times, perhaps for lack of memory")
        marks.write(b"|")
    outcome = worker(job)
    tally.unlink(missing_ok=True)
    return outcome


def run_on_ray(
    address: str, recipe: Recipe, jobs: Sequence[Job], threads: int, most_actors: int | None
) -> Generator[Outcome, None, None]:
    with _kept_to_this_machine() if address == "local" else contextlib.nullcontext({}) as options:
        ray = _connect(address, options)
        try:
            for row in _outcomes(ray, recipe, jobs, threads, most_actors or len(jobs)).iter_rows():
                if row["is_fatal"]:
                    raise Error(f"on Ray: {row['problem']}")
                yield Outcome(jobs[row["job"]], row["problem"] or None)
        except ray.exceptions.RayError as error:
            raise Error(f"Ray could not finish the batch, and running it again will resume it: {error}") from None
        finally:
            ray.shutdown()


@contextlib.contextmanager
def _kept_to_this_machine() -> Iterator[dict[str, Any]]:
    """Gives the options of a Ray that listens on loopback and contacts nothing. It reads the environment on import.

    Even with its usage reports off, Ray asks the metadata services of three clouds where it runs, unless the home
    folder has a cluster's configuration. It also asks Google's whether there is a TPU, unless it is told.
    """
    before = dict(os.environ)
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        with contextlib.suppress(RuntimeError):
            os.environ["XDG_CACHE_HOME"] = str(user_cache_folder())
        os.environ.update(
            HOME=home,
            PYTHONUSERBASE=site.getuserbase(),
            RAY_USAGE_STATS_ENABLED="0",
            RAY_USAGE_STATS_REPORT_URL="none",  # where Ray would report that reporting is off
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # on any system: use loopback, and look for no route outside
        )
        try:
            yield {"_node_ip_address": "127.0.0.1", "include_dashboard": False, "resources": {"TPU": 0}}
        finally:
            os.environ.clear()
            os.environ.update(before)


def _outcomes(ray: Any, recipe: Recipe, jobs: Sequence[Job], threads: int, most_actors: int) -> Any:
    """A dataset. The work's reference is in a list, so that Ray hands it on as it is."""
    gpus = target_for(recipe.place).gpus
    actors = min(_room_for_actors(ray, {"CPU": threads, "GPU": gpus}), most_actors, len(jobs))
    size = min(math.ceil(len(jobs) / (actors * _BLOCKS_FOR_EACH_ACTOR)), _MOST_JOBS_IN_BLOCK)
    rows = [{"job": number} for number in range(len(jobs))]
    return ray.data.from_items(rows, override_num_blocks=math.ceil(len(jobs) / size)).map_batches(
        Actor,
        fn_constructor_args=([ray.put((recipe, jobs))], threads, os.urandom(8).hex()),
        batch_size=size,
        compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=actors, max_size=most_actors),
        num_cpus=threads,
        num_gpus=gpus,
    )


def _room_for_actors(ray: Any, needs: dict[str, int]) -> int:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    room = sum(min(int(node.get(kind, 0)) // count for kind, count in needs.items() if count) for node in nodes)
    if not room:
        wanted = " and ".join(f"{count} {kind}" for kind, count in needs.items() if count)
        report(f"no node of the cluster has {wanted} for an actor; waiting for one to join")
    return max(room, 1)


def _connect(address: str, options: dict[str, Any]) -> Any:
    _check_address(address)
    ray = _import_ray()
    try:
        ray.init(address, logging_level=logging.ERROR, **options)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise Error(f"--ray {address}: {error}") from None
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)  # we report what failed, file by file
    return ray


def _check_address(address: str) -> None:
    """Ray itself would keep trying a wrong address for many minutes."""
    if address in ("auto", "local"):
        return
    host, _, port = address.rpartition(":")
    if "://" in host or not host or not port.isdecimal():
        raise Error(f"--ray takes the HOST:PORT of a cluster's head, auto or local, not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except (OSError, OverflowError, UnicodeError) as error:
        raise Error(f"--ray {address}: no Ray answers there ({error})") from None


def _import_ray() -> Any:
    try:
        importlib.import_module("ray.data")
    except ImportError as error:
        raise Error(f'--ray needs Ray Data ({error}); install piragua with its "ray" extra') from None
    return importlib.import_module("ray")
