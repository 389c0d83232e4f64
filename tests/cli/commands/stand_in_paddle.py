"""As much of Paddle as `piragua convert` calls. Its "legacy format" is the word `legacy`, then a Paddle 3 program."""

import contextlib
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

__version__ = os.environ.get("STAND_IN_VERSION", "3.3.0")

_modes = set()


def enable_static():
    _modes.add("static")


@contextlib.contextmanager
def _mode(name):
    _modes.add(name)
    yield
    _modes.remove(name)


def _op(kind, **attributes):
    name = attributes["name"]
    return SimpleNamespace(
        name=lambda: kind, attrs=lambda: attributes, result=lambda _: name, operand_source=lambda _: name
    )


def _load(prefix, executor):
    assert _modes == {"static", "old IR"}
    if not Path(f"{prefix}.pdmodel").read_text().startswith("legacy"):
        raise ValueError("Failed to parse program_desc from binary string.")
    os.stat(f"{prefix}.pdiparams")
    return SimpleNamespace(desc=prefix), ["first", "second"], []


def _translate(prefix):
    """The ops are not in the order of the feeds and fetches."""
    ops = [_op(f"pd_op.{kind}", name=name, col=col) for kind in ("feed", "fetch") for name, col in _BACKWARDS]
    return SimpleNamespace(prefix=prefix, global_block=lambda: SimpleNamespace(ops=ops, remove_op=ops.remove))


def _save(prefix, inputs, outputs, executor, program):
    assert _modes == {"static", "program"}
    assert inputs == outputs == ["first", "second"]
    assert all(op.name() != "pd_op.fetch" for op in program.global_block().ops)
    Path(f"{prefix}.json").write_text(Path(f"{program.prefix}.pdmodel").read_text().removeprefix("legacy"))
    shutil.copy(f"{program.prefix}.pdiparams", f"{prefix}.pdiparams")


_BACKWARDS = [("second", 1), ("first", 0)]
CPUPlace = object
pir = SimpleNamespace(translate_to_pir=_translate)
pir_utils = SimpleNamespace(OldIrGuard=lambda: _mode("old IR"))
static = SimpleNamespace(
    Executor=lambda place: None,
    load_inference_model=_load,
    save_inference_model=_save,
    program_guard=lambda program: _mode("program"),
)
