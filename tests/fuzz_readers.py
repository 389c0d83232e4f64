"""Damages our own files, and loads them. Of those that load, some are run op by op and some are compiled and run.

`pg.Error` is the only failure allowed. Each batch of files gets a process of its own, with a cap on its memory and a
watchdog on its processor time, and each feed ends at a page that cannot be read. The exit status is 1 after a fault.
"""

import argparse
import json
import math
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each of its threads would take a share of the capped memory

import mutations
import numpy as np
import onnx_files
import piragua as pg
import piragua.executor.targets.cpu.tape_step  # once, before the forks
from fences import fenced
from ops.cases import CONFORMANCE, ORACLE, read_legacy_cases
from piragua.frontend.formats.readers import load_recording
from piragua.ir.core.types import TensorType
from piragua.ir.dims import estimate

BATCH = 20  # mutants of one original
MEMORY = 3 << 30
SECONDS = 20  # of processor time, for one stage of one file
SIZE = 6  # of an unknown axis
MOST_ELEMENTS = 1 << 20  # a valid program may be as slow as it likes, so only small ones run
FORMS = ["paddle"] * 4 + ["legacy"] * 4 + ["text"] * 3 + ["container", "kernels", "fused"]
CASES = [case for case in CONFORMANCE + ORACLE if len(case.files["model.json"]) < 20_000]
LEGACY_CASES = read_legacy_cases()
SAMPLE = Path(__file__).with_name("formats") / "1" / "sample.pir"


def write_original(draw, folder, forms):
    """The file to load, which may have its weights beside it."""
    form = draw.choice(forms)
    if form == "onnx":
        return form, onnx_files.write_original(draw, folder)
    case = draw.choice(LEGACY_CASES if form == "legacy" else CASES)
    if form in ("paddle", "legacy"):
        case.load(folder)
        return form, folder / case.program_name
    with tempfile.TemporaryDirectory() as scratch:
        program = pg.load(SAMPLE) if draw.random() < 0.1 else case.load(Path(scratch))
    if form in ("kernels", "fused"):
        program = pg.Executor(program, use_cinn=form == "fused").kernel_program
    path = folder / ("model.piragua" if form == "container" else "model.pir")
    pg.save(program, path, **{"feeds": feeds_for(program), "seed": 1} if form == "container" else {})
    return form, path


def feeds_for(program):
    feeds, numbers = {}, np.random.default_rng(0)
    for op in program.ops_named("pd_op.data"):
        shape = [max(estimate(dim, SIZE), 0) for dim in op.result.shape]
        feeds[op["name"]] = fenced(np.asarray(numbers.uniform(0, 3, shape)).astype(op.result.dtype))
    return feeds


def is_small(program):
    types = [value.type for op in program.block.walk() for value in op.results if isinstance(value.type, TensorType)]
    return all(math.prod(abs(estimate(dim, SIZE)) or 1 for dim in type.shape) <= MOST_ELEMENTS for type in types)


def exercise(path, use_cinn, enter):
    """`use_cinn` is None to stop after loading. `enter` is told each stage as it starts."""
    enter("load")
    program = load_recording(path).program
    if use_cinn is None:
        return "loaded"
    enter("compile")
    executor = pg.Executor(program, use_cinn=use_cinn, threads=1, seed=0)
    if not is_small(program) or not is_small(executor.kernel_program):
        return "compiled"
    enter("loop" if program.ops_named("pd_op.while") else "run")
    executor.run(feeds_for(program))
    return "ran fused" if use_cinn else "ran op by op"


def run_batch(options, batch, numbers, folder, report):
    """In a process of its own. `report` takes a file's number, its form and stage, and its outcome once it has one."""
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # a program may print
    warnings.simplefilter("ignore")
    form, path = write_original(random.Random(f"{options.seed} batch {batch}"), folder, options.form or FORMS)
    originals = {file: file.read_bytes() for file in sorted(folder.iterdir())}
    for number in numbers:
        draw, stages = random.Random(f"{options.seed} file {number}"), []
        for file, content in originals.items():
            file.write_bytes(content)
        file = path if draw.random() < 0.7 else draw.choice([each for each in originals if each != path] or [path])
        mutate = mutations.of_bytes if draw.random() < 0.15 else mutations.BY_SUFFIX[file.suffix]
        file.write_bytes(mutate(draw, originals[file]))

        def enter(stage, number=number, suffix=file.suffix, stages=stages):
            stages.append(stage)
            report(number, suffix, stage, None)
            signal.setitimer(signal.ITIMER_PROF, 1 if stage == "loop" else SECONDS)  # its signal ends the process
            signal.alarm(30 * SECONDS)  # a deadlock takes no processor time

        share = options.compiled * (4 if form == "fused" else 1)
        try:
            outcome = exercise(path, draw.choices([True, False, None], [share, 0.3, max(0.7 - share, 0)])[0], enter)
        except pg.Error:
            outcome = f"refused at {stages[-1].replace('loop', 'run')}"
        except BaseException as error:  # a panic in a library written in Rust is no `Exception`
            frame = traceback.extract_tb(error.__traceback__)[-1]
            outcome = f"FAULT {type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}: {error!s:.100}"
            keep(folder, options, number)
        report(number, file.suffix, stages[-1], outcome)


def keep(folder, options, number):
    if options.keep:
        shutil.copytree(folder, options.keep / str(number), dirs_exist_ok=True)


def outcomes_of(options, batch, numbers):
    """Yields what `run_batch` reports of each file. If a file ends its process, a new one takes the files after it."""
    while numbers:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+", buffering=1) as log:
            if not (child := os.fork()):
                try:
                    run_batch(options, batch, numbers, Path(folder), lambda *row: print(json.dumps(row), file=log))
                except BaseException:
                    traceback.print_exc()
                    os._exit(1)
                os._exit(0)  # the folder is the parent's to remove
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            log.seek(0)
            rows = list(map(json.loads, log))
            yield from (row for row in rows if row[-1])
            if status == 0:
                return
            if not rows or rows[-1][-1]:
                raise RuntimeError(f"batch {batch} failed outside any file, with status {status}")
            number, suffix, stage, _ = rows[-1]
            cause = {-signal.SIGPROF: "hang", -signal.SIGALRM: "deadlock"}.get(status, f"crash with status {status}")
            is_endless = (stage, cause) == ("loop", "hang")  # which a valid program may be
            if not is_endless:
                keep(Path(folder), options, number)
            yield number, suffix, stage, "stopped in its own loop" if is_endless else f"FAULT {cause}"
            numbers = range(number + 1, numbers.stop)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--compiled", type=float, default=0.05, help="the share of loaded files to compile")
    parser.add_argument("--keep", type=Path, help="a folder for the files that show a fault")
    parser.add_argument(
        "--form", action="append", choices=[*sorted(set(FORMS)), "onnx"], help="only files of this form"
    )
    options = parser.parse_args()
    if "onnx" in (options.form or ()):
        onnx_files.originals()
    outcomes, suffixes = Counter(), Counter()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["PIRAGUA_CACHE_DIR"] = cache
        pg.Executor(pg.load(SAMPLE))  # what is set up on first use is then there for each batch
        for batch, start in enumerate(range(0, options.files, BATCH)):
            for number, suffix, stage, outcome in outcomes_of(options, batch, range(start, options.files)[:BATCH]):
                if outcome.startswith("FAULT"):
                    print(f"file {number} ({suffix}), {stage}: {outcome!a}", flush=True)
                outcomes["FAULT" if outcome.startswith("FAULT") else outcome] += 1
                suffixes[suffix] += 1
    faults = outcomes.pop("FAULT", 0)
    print(", ".join(f"{count} {suffix}" for suffix, count in suffixes.most_common()))
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    print(f"{suffixes.total()} files, {faults} faults")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
