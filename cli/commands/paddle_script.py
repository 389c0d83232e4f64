"""`python paddle_script.py LEGACY_PREFIX NEW_PREFIX` saves a legacy model again, as Paddle 3 saves models.

`piragua convert` runs it under a Python that has Paddle, and may lack piragua. Paddle logs to standard error, so the
cause of a failure goes to standard output.
"""

from __future__ import annotations

import importlib
import sys
from typing import Any

NO_PADDLE = 3


def translate(paddle: Any, legacy_prefix: str, new_prefix: str) -> None:
    paddle.enable_static()
    with paddle.pir_utils.OldIrGuard():
        legacy, feed_names, _ = paddle.static.load_inference_model(legacy_prefix, _executor(paddle))
    program = paddle.pir.translate_to_pir(legacy.desc)
    block = program.global_block()
    feeds = {op.attrs()["name"]: op.result(0) for op in block.ops if op.name() in ("pd_op.feed", "pd_op.data")}
    fetches = sorted((op for op in block.ops if op.name() == "pd_op.fetch"), key=lambda op: op.attrs()["col"])
    inputs, outputs = [feeds[name] for name in feed_names], [op.operand_source(0) for op in fetches]
    for op in fetches:  # saving adds them again
        block.remove_op(op)
    with paddle.static.program_guard(program):
        paddle.static.save_inference_model(new_prefix, inputs, outputs, _executor(paddle), program=program)


def _executor(paddle: Any) -> Any:
    return paddle.static.Executor(paddle.CPUPlace())


def main() -> int:
    try:
        paddle = importlib.import_module("paddle")
    except ImportError as error:
        print(error)
        return NO_PADDLE
    if paddle.__version__.startswith(("1.", "2.")):
        print(f"it has Paddle {paddle.__version__}")
        return NO_PADDLE
    try:
        translate(paddle, *sys.argv[1:])
    except Exception as error:
        print(f"{type(error).__name__}: {error}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
