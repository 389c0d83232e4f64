"""Runs the jobs of a batch on Ray Data, with one executor in each actor.

Rows of the dataset are job numbers. The program travels once, through Ray's object store, and actors read and write the
files themselves, so every node must see the two folders at the same paths.
"""

from __future__ import annotations

import importlib
import logging
import math
import socket
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import numpy as np

from ..ir.errors import Error
from ..ir.types import CPU
from .jobs import Job, Outcome, Recipe, Worker
from .output import report

_MOST_JOBS_IN_BLOCK = 32
_BLOCKS_FOR_EACH_ACTOR = 16  # at least, so that actors finish together and the bar moves
_RETRIES = 2  # of a block whose worker died; without a limit, a file that exhausts memory would be tried for ever
_CONNECT_SECONDS = 10


class Actor:
    def __init__(self, work: Any, threads: int) -> None:
        self._recipe, self._jobs = _import_ray().get(work[0])
        self._threads, self._worker = threads, None

    def __call__(self, block: dict[str, np.ndarray]) -> dict[str, Any]:
        """An error that is no file's fault goes back as data too: Ray would bury it in tracebacks."""
        try:
            self._worker = self._worker or Worker(self._recipe, self._threads)
            problems, is_fatal = [self._worker(self._jobs[number]).problem or "" for number in block["job"]], False
        except Exception as error:
            problems, is_fatal = [str(error) if isinstance(error, Error) else repr(error)] * len(block["job"]), True
        problems = [problem.encode(errors="backslashreplace").decode() for problem in problems]  # Arrow wants UTF-8
        return {"job": block["job"], "problem": problems, "is_fatal": [is_fatal] * len(problems)}


def run_on_ray(
    address: str, recipe: Recipe, jobs: Sequence[Job], threads: int, most_actors: int | None
) -> Generator[Outcome, None, None]:
    """Ray starts a dead worker again, and repeats its block. Blocks that it gives up on are tried file by file."""
    ray = _connect(address)
    try:
        needs = {"CPU": threads, "GPU": int(recipe.place != CPU)}
        actors = min(_room_for_actors(ray, needs), most_actors or len(jobs))
        work, left = [ray.put((recipe, jobs))], set(range(len(jobs)))
        usual = min(math.ceil(len(jobs) / (actors * _BLOCKS_FOR_EACH_ACTOR)), _MOST_JOBS_IN_BLOCK)
        for size in dict.fromkeys([usual, 1]):
            for row in _rows(ray, sorted(left), size, work, needs, actors, most_actors) if left else ():
                if row["is_fatal"]:
                    raise Error(f"on Ray: {row['problem']}")
                left.discard(row["job"])
                yield Outcome(jobs[row["job"]], row["problem"] or None)
        problem = f"its worker died {_RETRIES + 1} times, perhaps for lack of memory"
        yield from (Outcome(jobs[number], problem) for number in sorted(left))
    except ray.exceptions.RayError as error:
        raise Error(f"Ray could not finish the batch, and running it again will resume it: {error}") from None
    finally:
        ray.shutdown()


def _rows(
    ray: Any, numbers: list[int], size: int, work: Any, needs: dict[str, int], actors: int, most_actors: int | None
) -> Iterator[dict[str, Any]]:
    blocks = math.ceil(len(numbers) / size)
    pool = ray.data.ActorPoolStrategy(
        min_size=1,
        initial_size=min(actors, blocks),
        max_size=min(most_actors or blocks, blocks),
        max_tasks_in_flight_per_actor=1,  # a block that waits on a dying actor would use up its retries
    )
    outcomes = ray.data.from_items([{"job": number} for number in numbers], override_num_blocks=blocks).map_batches(
        Actor,
        fn_constructor_args=(work, needs["CPU"]),
        batch_size=None,
        compute=pool,
        num_cpus=needs["CPU"],
        num_gpus=needs["GPU"],
        max_task_retries=_RETRIES,
    )
    return outcomes.iter_rows()


def _room_for_actors(ray: Any, needs: dict[str, int]) -> int:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    room = sum(min(int(node.get(kind, 0)) // count for kind, count in needs.items() if count) for node in nodes)
    if not room:
        wanted = " and ".join(f"{count} {kind}" for kind, count in needs.items() if count)
        report(f"no node of the cluster has {wanted} for an actor; waiting for one to join")
    return max(room, 1)


def _connect(address: str) -> Any:
    _check_address(address)
    ray = _import_ray()
    try:
        ray.init(address, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise Error(f"--ray {address}: {error}") from None
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    context.max_errored_blocks = -1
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
