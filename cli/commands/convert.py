"""`piragua convert`."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...frontend.formats.disk import reading, refuse_foreign, writing_atomically
from ...frontend.formats.readers import load
from ...ir.errors import Error, FormatError, UnsupportedError
from ..options import AsJson
from ..report.output import printable, progress, report, show_json
from . import paddle_script

_LINES_OF_FAILURE = 12


def convert(
    model: Annotated[Path, Argument(metavar="MODEL", help="A legacy .pdmodel, its prefix or its folder.")],
    out_folder: Annotated[Path, Argument(metavar="OUT_FOLDER", help="Where to write NAME.json and NAME.pdiparams.")],
    python: Annotated[
        str | None, Option(metavar="PATH", help="A Python that has Paddle 3 installed.  [default: this one]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Translate a legacy .pdmodel, with an installed Paddle.

    The result is what Paddle 3 saves, and every other command reads it with no Paddle. No file is overwritten.
    """
    legacy = _find_legacy_model(model)
    program, weights = (out_folder / legacy.with_suffix(suffix).name for suffix in (".json", ".pdiparams"))
    for target in (program, weights):
        if target.exists():
            raise Error(f"{target} exists already; convert into another folder")
    with tempfile.TemporaryDirectory() as scratch:
        with progress("Converting"):
            translated = _translate(legacy, python or sys.executable, Path(scratch))
            obstacle = _obstacle_to_loading(translated)
        written = _publish({translated.with_suffix(target.suffix): target for target in (program, weights)})
    if obstacle:
        report(f"Paddle has converted it, but piragua cannot run it: {obstacle}")
    if as_json:
        show_json({"files": list(map(str, written)), "runnable": obstacle is None})
    else:
        print(f"Wrote {' and '.join(map(printable, written))}.")


def _find_legacy_model(path: Path) -> Path:
    if path.is_dir():
        found = sorted(file for file in path.glob("[!.]*") if file.suffix.lower() == ".pdmodel")
    else:
        prefix = path.with_suffix("") if path.suffix == ".pdiparams" else path
        candidate = path if path.suffix.lower() == ".pdmodel" else prefix.with_name(f"{prefix.name}.pdmodel")
        found = [candidate] if candidate.is_file() else []
    if len(found) > 1:
        raise FormatError(f"{path}: there are several models here: {', '.join(file.name for file in found)}; name one")
    if not found:
        advice = "; Paddle 3's .json needs no converting" if path.exists() else ""
        raise FormatError(f"{path}: there is no .pdmodel here{advice}")
    return found[0]


def _translate(legacy: Path, python: str, scratch: Path) -> Path:
    """Paddle sees copies with plain names: given a prefix, it would prefer a `.json` that lies beside the model."""
    if not (interpreter := shutil.which(python)):
        raise Error(f"--python {python}: there is no such program")
    for file in filter(Path.exists, (legacy, legacy.with_suffix(".pdiparams"))):
        with reading(file), file.open("rb") as content:
            refuse_foreign(content.read(64))
        shutil.copyfile(file, scratch / f"legacy{file.suffix.lower()}")
    script = shutil.copy(paddle_script.__file__, scratch)  # away from our own modules
    command = [interpreter, script, scratch / "legacy", scratch / "model"]
    finished = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    translated = command[-1].with_suffix(".json")
    if finished.returncode or not translated.exists():
        raise _failure(finished, legacy, python)
    return translated


def _failure(finished: subprocess.CompletedProcess[str], legacy: Path, python: str) -> Error:
    said = "\n  ".join(finished.stdout.strip().splitlines()[-_LINES_OF_FAILURE:]) or f"status {finished.returncode}"
    if finished.returncode == paddle_script.NO_PADDLE:
        return Error(
            f"converting needs Paddle 3, which {python} lacks ({said}). "
            "Run `pip install paddlepaddle` in any environment, and name its Python with --python"
        )
    weights = legacy.with_suffix(".pdiparams")
    note = "" if weights.exists() else f", perhaps because {weights.name} is not beside it"
    return FormatError(f"{legacy}: Paddle could not convert this model{note}:\n  {said}")


def _obstacle_to_loading(program: Path) -> str | None:
    try:
        load(program)
    except UnsupportedError as error:
        return str(error).replace(f"{program}: ", "")
    return None


def _publish(targets: dict[Path, Path]) -> list[Path]:
    """The program is renamed into place last, so that it is never seen without its weights."""
    made = {source: target for source, target in targets.items() if source.exists()}
    with ExitStack() as stack:
        for source, target in made.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, stack.enter_context(writing_atomically(target)))
    return list(made.values())
