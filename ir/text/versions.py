"""Which text lasts.

A program as users build or load it is written in the lasting format, which every later release reads. What only passes
make may change in any release, so text that holds any of it names the release that wrote it.
"""

from __future__ import annotations

from ..core.builder import Program
from ..core.definition import OpDefinition, Trait
from ..errors import FormatError

FORMAT = 1  # and, for good, the format of text that names none
RELEASE = "0.2.0"


def op_lasts(definition: OpDefinition) -> bool:
    return Trait.TRANSIENT not in definition.traits


def is_lasting(program: Program) -> bool:
    return all(
        op_lasts(op.definition) and not op.place and all(result.type == result.type.on(None) for result in op.results)
        for op in program.block.walk()
    )


def check_format(version: str) -> None:
    if version != str(FORMAT):
        raise FormatError(
            f"its format version is {version:.20}, and piragua {RELEASE} reads up to {FORMAT}; upgrade piragua"
        )


def check_release(release: str) -> None:
    if release != RELEASE:
        raise FormatError(
            f"this is a compiler stage that piragua {release:.40} wrote, which piragua {RELEASE} cannot read; "
            "compile the original program again"
        )
