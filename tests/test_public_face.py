"""What is promised for good. Add to these lists, and never take from them."""

import inspect
import operator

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
executor.Executor(program, place='cpu', use_cinn=True, *, threads=None, scope=None, \
seed=None, accuracy_check=False, profile=False, check_nan=False)
executor.InterpreterCore(program, scope=None, *, threads=None, profile=False, check_nan=False)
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

OTHER_NAMES = ["Error", "Program", "executor", "ir", "ir.Program"]

COMMANDS = """
replay PROGRAM --feed --random --shape --seed --fetch --place --no-cinn --threads --out --record --rtol --atol \
    --check --profile --trace --json
inspect PROGRAM --shape --place --no-cinn --kernels --why --graph --json
opt PROGRAM --after --passes --print-after-each --list --emit --place --no-cinn --check --locations --out --json
bench PROGRAM --feed --random --shape --seed --place --threads --seconds --json
batch PROGRAM FEEDS RESULTS --fetch --seed --place --no-cinn --threads --ray --actors --json
convert MODEL OUT_FOLDER --python --json
demo
""".strip().splitlines()

SIGNATURES = {
    name: inspect.signature(eval(f"lambda {line.partition('(')[2].removesuffix(')')}: None"))
    for line in CALLABLES
    for name in line.partition("(")[0].split()
}


def in_order(signature):
    """The parameters that a caller may give by position."""
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return [each.name for each in signature.parameters.values() if each.kind in positional and each.name != "self"]


@pytest.mark.parametrize("name", SIGNATURES)
def test_every_call_that_worked_still_works(name):
    promised, actual = SIGNATURES[name], inspect.signature(operator.attrgetter(name)(pg))
    assert in_order(actual)[: len(in_order(promised))] == in_order(promised)
    for parameter in promised.parameters.values():
        own = actual.parameters[parameter.name]
        assert own.kind == parameter.kind or own.kind == own.POSITIONAL_OR_KEYWORD
        assert parameter.default is parameter.empty or own.default == parameter.default
    for new in (own for own in actual.parameters.values() if own.name not in (*promised.parameters, "self")):
        assert new.default is not new.empty or new.kind in (new.VAR_POSITIONAL, new.VAR_KEYWORD)


def test_the_exported_names_are_those_listed():
    modules = {"": pg, "ir.": pg.ir, "executor.": pg.executor}
    exported = {prefix + name for prefix, module in modules.items() for name in module.__all__}
    listed = {*SIGNATURES, *OTHER_NAMES}
    methods = {name for name in listed if name.rpartition(".")[0] not in ("", "ir", "executor")}
    assert exported == listed - methods
    for name in OTHER_NAMES:
        operator.attrgetter(name)(pg)


def test_attributes():
    b = pg.ir.Builder()
    b.fetch(b.data("x", [1]), "out")
    executor = pg.Executor(b.program, use_cinn=False, profile=True)
    promised = [
        (b, "program builtin cinn"),
        (b.program, "feed_names fetch_names"),
        (executor, "program scope kernel_program instructions graph profile"),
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
    assert actual == {name: face(words) for name, *words in map(str.split, COMMANDS)}
    assert [each.opts for each in group.params] == [["--version"]]
