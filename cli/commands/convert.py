"""`piragua convert`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument

from ...frontend.formats.readers import find_program, load
from ...frontend.formats.saved import save
from ...ir.errors import WriteError
from ..options import AsJson
from ..report.output import printable, progress, show_json

_SUFFIX = ".piragua"
_OTHER_FORMATS = (".json", ".onnx", ".pdmodel", ".pir")  # a folder of such a name is surely not what was meant


def convert(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="Any model that piragua reads: a file, a prefix or a folder.")
    ],
    out: Annotated[Path, Argument(metavar="OUT", help="A .piragua file, or a folder to write NAME.piragua in.")],
    as_json: AsJson = False,
) -> None:
    """Save a model and its weights as one .piragua file.

    It opens in every later release of piragua. No file is overwritten.
    """
    if out.suffix.lower() in _OTHER_FORMATS:
        raise WriteError(f"{out}: the name of this file must end in {_SUFFIX}")
    with progress("Converting"):
        program = load(model)
        name = find_program(model).stem.strip("_")
        target = out if out.suffix.lower() == _SUFFIX else out / f"{name}{_SUFFIX}"
        if target.exists():
            raise WriteError(f"{target} exists already; name another file or folder")
        _make_folder(target.parent)
        save(program, target)
    if as_json:
        show_json({"files": [str(target)]})
    else:
        print(f"Wrote {printable(target)}.")


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise WriteError(f"{folder} cannot be made a folder: {error.strerror or error}") from None
