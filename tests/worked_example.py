"""The worked example in `docs/architecture.md`. Run this file to bring it up to date."""

import re
from pathlib import Path

from piragua.executor.compile.pipeline import stages
from piragua.executor.run.interpreter import InterpreterCore
from piragua.executor.targets import HOST
from piragua.ir.core.builder import clone
from piragua.ir.pass_manager import run_pipeline
from piragua.kernels.jit.loops.lowering import lower
from piragua.kernels.jit.variants import usual_request

PAGE = Path(__file__).parents[1] / "docs" / "architecture.md"
_OUTPUT = re.compile(r"(?<=<!-- generated: )(\w+) -->\n```text\n.*?```", re.DOTALL)


def _texts(page):
    """What the page's own Python gives, by the name that stands above each block."""
    names = {}
    exec(re.search(r"## A worked example.*?```python\n(.*?)```", page, re.DOTALL)[1], names)
    program = clone(names["softmax"].program)
    texts, previous_body = {"traced": str(program)}, None
    for stage in stages(HOST):
        run_pipeline(program, [stage])
        text = str(program).partition("program {")[2]
        body = "".join(re.findall(r"\n    .*", text))
        texts[stage.name] = "program {" + (text.replace(body, "\n    ...") if body and previous_body else text)
        previous_body = body
    (kernel,) = program.ops_named("cinn_runtime.jit_kernel")
    texts["loops"] = "\n".join(map(str, usual_request(kernel).lowered(lower)[0].nests))
    return texts | {"instructions": "\n".join(map(str, InterpreterCore(program).instructions))}


def current_page():
    texts = _texts(page := PAGE.read_text())
    return _OUTPUT.sub(lambda match: f"{match[1]} -->\n```text\n{texts[match[1]]}\n```", page)


if __name__ == "__main__":
    PAGE.write_text(current_page())
