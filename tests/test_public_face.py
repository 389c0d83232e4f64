"""All that the manual shows, which is what programs may rely on.

Add to these lists as the manual grows. Something that a release showed may break only if `CHANGELOG.md` names it, in
backticks, in a row that gives the upgrade step.
"""

import ast
import inspect
import operator
import pkgutil
import re
from pathlib import Path

import piragua as pg
import pytest
import typer
from piragua.cli import app

# Names under `pg`, then the parameters that each of them has.
CALLABLES = """
abs ceil cos erf exp expm1 floor isfinite isinf isnan log log1p logical_not nonzero reciprocal relu rsqrt(x)
add divide equal floor_divide greater_equal greater_than less_equal less_than logical_and logical_or maximum(x, y)
all any logsumexp max mean min(x, axis=None, keepdim=False)
arange(start=0, end=None, step=1, dtype=None)
argmax argmin(x, axis=None, keepdim=False, dtype='int64')
argsort sort(x, axis=-1, descending=False)
avg_pool2d(x, kernel_size, stride=None, padding=0, *, ceil_mode=False, exclusive=True, data_format='NCHW')
cast(x, dtype)
clip(x, min=None, max=None)
concat stack(x, axis=0)
cond(pred, true_fn=None, false_fn=None)
conv2d(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1, data_format='NCHW')
cumsum(x, axis=None, dtype=None)
dropout(x, p=0.5, *, training=True, mode='upscale_in_train')
einsum(equation, *operands)
embedding(x, weight)
Executor(program, place='cpu', use_cinn=True, *, threads=None, scope=None, \
seed=None, accuracy_check=False, profile=False, check_nan=False)
executor.InterpreterCore(program, scope=None)
Executor.run executor.InterpreterCore.run(feed=None, fetch_list=None, return_numpy=True)
executor.run(program, feed=None, fetch_list=None, place='cpu')
expand reshape(x, shape)
eye(num_rows, num_columns=None, dtype=None)
flatten(x, start_axis=0, stop_axis=-1)
flip unsqueeze(x, axis)
full(shape, fill_value, dtype=None, *, force_cpu=False)
full_like(x, fill_value, dtype=None)
gather(x, index, axis=0)
gaussian(shape, mean=0.0, std=1.0, *, dtype=None)
gelu(x, approximate=False)
InputSpec(shape, dtype='float32', name=None)
ir.Builder Scope.new_scope()
ir.Builder.constant(array)
ir.Builder.create(op, /, *arguments, **attributes)
ir.Builder.data(name, shape, dtype='float32')
ir.Builder.parameter(name, array)
ir.Builder.region(types, body)
ir.parse(text, weights=None)
ir.verify(program)
isclose(x, y, rtol=1e-05, atol=1e-08, equal_nan=False)
layer_norm(x, normalized_shape, weight=None, bias=None, epsilon=1e-05)
leaky_relu(x, negative_slope=0.01)
load(path)
log_softmax softmax(x, axis=-1)
matmul(x, y, transpose_x=False, transpose_y=False)
max_pool2d(x, kernel_size, stride=None, padding=0, *, ceil_mode=False, data_format='NCHW')
minimum multiply not_equal pow remainder subtract(x, y)
one_hot(x, num_classes)
ones zeros(shape, dtype=None)
ones_like zeros_like(x, dtype=None)
print(x, message='', summarize=20)
prod(x, axis=None, keepdim=False, dtype=None)
randint(low=0, high=None, shape=(1,), dtype=None)
roll(x, shifts, axis=None)
round(x, decimals=0)
save(program, path, *, feeds=None, fetches=None, seed=None)
scale(x, scale=1.0, bias=0.0, bias_after_scale=True)
Scope(parent=None)
seed(seed)
sigmoid sign silu sin sqrt square tan tanh(x)
split(x, num_or_sections, axis=0)
squeeze(x, axis=None)
std var(x, axis=None, unbiased=True, keepdim=False)
sum(x, axis=None, dtype=None, keepdim=False)
take_along_axis(arr, indices, axis)
tile(x, repeat_times)
to_static(function=None, input_spec=None, *, use_cinn=True, place='cpu')
to_tensor(data, dtype=None)
topk(x, k, axis=None, largest=True)
transpose(x, perm)
tril triu(x, diagonal=0)
uniform(shape, dtype=None, min=-1.0, max=1.0)
where(condition, x, y)
while_loop(cond, body, loop_vars)
""".strip().splitlines()

OTHER_NAMES = ["Error", "Program", "executor", "ir"]
IMPORTS = ["piragua.ir.dialects.pd_op.maths.abs_", "piragua.ir.rewriting.RuleSet", "piragua.ir.errors.UnsupportedError"]
IMPORTS += [f"piragua.adapters.{name}" for name in ("onnx_backend", "onnxruntime", "paddle_inference")]
NEEDING_OTHER_PACKAGES = ["piragua.adapters.rapidocr.RapidOCR"]  # `make test-adapters` imports it

COMMANDS = """
replay PROGRAM --feed --random --shape --seed --fetch --place --no-cinn --threads --out --record --rtol --atol \
    --check --profile --trace --json
inspect PROGRAM --shape --place --no-cinn --kernels --why --graph --json
opt PROGRAM --after --passes --print-after-each --list --emit --place --no-cinn --check --locations --out --json
bench PROGRAM --feed --random --shape --seed --place --threads --seconds --json
batch PROGRAM FEEDS RESULTS --fetch --seed --place --no-cinn --threads --ray --actors --json
convert MODEL OUT --json
demo
""".strip().splitlines()

SIGNATURES = {
    name: inspect.signature(eval(f"lambda {line.partition('(')[2].removesuffix(')')}: None"))
    for line in CALLABLES
    for name in line.partition("(")[0].split()
}


ROOT = Path(__file__).parents[1]
MANUAL = "\n".join(page.read_text() for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))])
CODE_IN_MANUAL = "\n".join(re.findall(r"```.*?```|`.*?`", MANUAL, re.DOTALL))


def with_upgrade_steps(changelog):
    """The names in backticks under "Change", in the rows that say what to do."""
    rows = re.findall(r"^\| (.+?) \| (.*?) ?\|$", changelog, re.MULTILINE)
    return {name for change, step in rows if step for name in re.findall(r"`([^`]+)`", change)}


BROKEN = with_upgrade_steps((ROOT / "CHANGELOG.md").read_text())


def kept(names, prefix="pg."):
    return [name for name in names if prefix + name not in BROKEN]


def in_order(signature):
    """The parameters that a caller may give by position."""
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return [each.name for each in signature.parameters.values() if each.kind in positional and each.name != "self"]


@pytest.mark.parametrize("name", kept(SIGNATURES))
def test_every_call_that_worked_still_works(name):
    promised, actual = SIGNATURES[name], inspect.signature(operator.attrgetter(name)(pg))
    assert in_order(actual)[: len(in_order(promised))] == in_order(promised)
    for parameter in promised.parameters.values():
        own = actual.parameters[parameter.name]
        assert own.kind == parameter.kind or own.kind == own.POSITIONAL_OR_KEYWORD
        assert parameter.default is parameter.empty or own.default == parameter.default
    for new in (own for own in actual.parameters.values() if own.name not in (*promised.parameters, "self")):
        assert new.default is not new.empty or new.kind in (new.VAR_POSITIONAL, new.VAR_KEYWORD)


def test_other_names_and_imports_still_work():
    for name in kept(OTHER_NAMES):
        assert operator.attrgetter(name)(pg)
    for path in kept(IMPORTS, prefix=""):
        assert pkgutil.resolve_name(path)


def test_the_lists_hold_all_that_the_manual_shows():
    listed = {*SIGNATURES, *OTHER_NAMES}
    assert set(re.findall(r"\bpg\.((?:ir\.|executor\.)?\w+)", CODE_IN_MANUAL)) <= listed
    imported = {".".join(each) for each in re.findall(r"from (piragua\S*) import (\w+)", CODE_IN_MANUAL)}
    assert imported <= {*IMPORTS, *NEEDING_OTHER_PACKAGES}
    assert set(pg.__all__) <= listed


def test_the_lists_hold_no_more_than_the_manual_shows():
    words = set(re.findall(r"[\w-]+", CODE_IN_MANUAL))
    flags = (word for line in COMMANDS for word in line.split() if word.startswith("--"))
    names = [*kept([*SIGNATURES, *OTHER_NAMES]), *kept([*IMPORTS, *flags], prefix="")]
    assert [name for name in names if name.rpartition(".")[2] not in words] == []


def test_the_adapters_import_only_what_the_manual_shows():
    nodes = (node for file in (ROOT / "adapters").glob("*.py") for node in ast.walk(ast.parse(file.read_text())))
    imports = (node for node in nodes if isinstance(node, ast.ImportFrom) and node.level == 2)
    names = {".".join(filter(None, ["piragua", node.module, each.name])) for node in imports for each in node.names}
    assert "piragua.Executor" in names
    assert names <= {*IMPORTS, *(f"piragua.{name}" for name in (*SIGNATURES, *OTHER_NAMES))}


def test_a_break_needs_its_upgrade_step():
    changelog = "| `pg.old` is gone. | Call `pg.new`. |\n| `pg.other` is gone. | |\n"
    assert with_upgrade_steps(changelog) == {"pg.old"}


def test_attributes():
    b = pg.ir.Builder()
    b.fetch(b.data("x", [1]), "out")
    executor = pg.Executor(b.program, use_cinn=False, profile=True)
    promised = [
        (b, "program builtin cinn"),
        (b.program, "feed_names fetch_names feeds fetches metadata"),
        (b.program.feeds[0].result, "dtype shape"),
        (b.program.fetches[0].input, "dtype shape"),
        (executor, "program scope kernel_program instructions graph profile release_memory"),
        (executor.profile, "clear save_trace"),
        (executor.scope, "__getitem__ __setitem__ __contains__"),
        (pg.to_static(lambda x: x, [pg.InputSpec([1])], use_cinn=False), "program"),
    ]
    assert [(holder, name) for holder, names in promised for name in names.split() if not hasattr(holder, name)] == []


def test_the_commands_arguments_and_flags_are_those_listed():
    def face(words):
        return [word for word in words if word[0] != "-"], {word for word in words if word[0] == "-"}

    group = typer.main.get_command(app)
    actual = {
        name: face([word if word[0] == "-" else word.upper() for each in command.params for word in each.opts])
        for name, command in group.commands.items()
    }
    assert actual == {name: face(kept(words, f"piragua {name} ")) for name, *words in map(str.split, COMMANDS)}
    assert [each.opts for each in group.params] == [["--version"]]
