"""Small files that ask for too much. Each is refused by name, in a process with little memory and time to spend."""

import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import piragua as pg
import pytest
from paddle_files import document_of, op, parameter, region
from piragua.ir.core import limits
from piragua.ir.errors import LimitError

ROOT = Path(__file__).parents[3]
LOADER = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
import piragua as pg
for path in sys.argv[1:]:
    try:
        print(json.dumps(f"loaded {len(pg.load(path).block.ops)} ops"))
    except pg.Error as error:
        print(json.dumps(f"{type(error).__name__} {error}"))
"""


def text(*lines, shape="[n]"):
    return "\n".join(["program {", f'%x = data() {{name = "x", shape = {shape}}}', *lines, "}"])


def paddle(*ops):
    return json.dumps(document_of(list(ops)))


def feed(shape, result=1, dtype="float32"):
    return op(
        "data", [], result, name=("0.a_str", f"x{result}"), shape=("1.a_intarray", shape), dtype=("1.a_dtype", dtype)
    )


def nested_loops(depth):
    """Each carries a tensor of its own, and doubles it."""
    if not depth:
        return []
    carried, pair, doubled = 10 * depth + 2, 10 * depth + 3, 10 * depth + 4
    body = [
        *nested_loops(depth - 1),
        op("", [carried, carried], pair) | {"#": "0.combine"},
        op("concat", [pair], doubled, axis=("0.a_i32", 0)),
        op("", [2, doubled], 0) | {"#": "2.yield"},
    ]
    return [op("while", [2, 1], 10 * depth + 5) | {"regions": [region(body, [carried])]}]


def safetensors_of(shape):
    header = json.dumps({"w": {"dtype": "F32", "shape": shape, "data_offsets": [0, 0]}}).encode()
    return struct.pack("<Q", len(header)) + header


def weights_of(*description):
    return struct.pack("<IQII", 0, 0, 0, len(description)) + bytes(description)


SUMS = [f"(a{number} + 1)" for number in range(32)]
PARAMETER = text('%w = builtin.parameter() {name = "w", shape = [0], dtype = "float32"}')
LEVELS = "min_level = 0, max_level = 1000000000, refer_level = 4, refer_scale = 224"
FLAG = '%c = full() {shape = [], value = true, dtype = "bool"}'
# Each case has the limit that it passes, and its files. A number stands for that many zeros.
CASES = {
    "long text": (limits.TEXT_BYTES, {".pir": 1 << 34}),
    "long JSON": (limits.TEXT_BYTES, {".json": 1 << 34}),
    "many ops in text": (limits.OPS, {".pir": text("%x = exp(%x)\n" * limits.OPS.most)}),
    "many ops in JSON": (limits.OPS, {".json": paddle(*[{}] * (limits.OPS.most + 1))}),
    "deep regions in text": (limits.REGION_DEPTH, {".pir": text(FLAG, "if(%c) region() {" * 10_000)}),
    "deep regions in JSON": (limits.REGION_DEPTH, {".json": paddle(*nested_loops(33))}),
    "loops that all grow": (limits.LOOP_READINGS, {".json": paddle(feed([1]), feed([], 2, "bool"), *nested_loops(12))}),
    "deep lists": (limits.BRACKET_DEPTH, {".pir": text(shape="[" * 100_000)}),
    "deep parentheses": (limits.BRACKET_DEPTH, {".pir": text(shape="(" * 100_000)}),
    "many operands": (limits.LIST, {".pir": text(f"%y = concat([{'%x, ' * 20_000} %x]) {{axis = 0}}")}),
    "a long attribute": (limits.LIST, {".pir": text(f"%y = sum(%x) {{axis = {[0] * 20_000}}}")}),
    "many results": (limits.LIST, {".pir": text("%y = unbind(%x)", shape="[20000]")}),
    "a long axis taken apart": (limits.LIST, {".pir": text("%y = unbind(%x)", shape=[10**9])}),
    "many parts": (limits.LIST, {".pir": text("%y = split_with_num(%x) {num = 1000000000}")}),
    "many levels": (
        limits.LIST,
        {".pir": text(f"%y = distribute_fpn_proposals(%x) {{{LEVELS}}}", shape=[1, 4])},
    ),
    "many coordinates": (
        limits.RANK,
        {".pir": text('%i = cast(%x) {dtype = "int64"} %y = gather_nd(%x, %i)', shape=[10**9])},
    ),
    "many digits": (limits.INTEGER, {".pir": text(shape="9" * 1_000_000)}),
    "a large product": (limits.INTEGER, {".pir": text(shape="*".join(["99999"] * 100_000))}),
    "a large integer in JSON": (limits.INTEGER, {".json": paddle(feed([10**400]))}),
    "many axes in text": (limits.RANK, {".pir": text(shape=[1] * 33)}),
    "many axes in JSON": (limits.RANK, {".json": paddle(feed([-1] * 100_000))}),
    "axes that add up": (limits.RANK, {".pir": text("%x = unsqueeze(%x) {axis = [0]}\n" * 40)}),
    "many axes in a safetensors": (limits.RANK, {".pir": PARAMETER, ".safetensors": safetensors_of([0] * 70)}),
    "a large tensor": (limits.TENSOR_BYTES, {".pir": text(shape=[1 << 32, 1 << 32])}),
    "a large empty tensor": (limits.TENSOR_BYTES, {".pir": text(shape=[0, 1 << 32, 1 << 32])}),
    "a tensor that doubles": (
        limits.TENSOR_BYTES,
        {".pir": text("%x = concat([%x, %x]) {axis = 0}\n" * 70, shape=[1])},
    ),
    "a large empty weight": (
        limits.TENSOR_BYTES,
        {".json": paddle(parameter("w", 1, [0])), ".pdiparams": weights_of(8, 5, 16, 0, 16, *[0xFF] * 9, 1)},
    ),
    "a product of sums": (limits.DIM_TERMS, {".pir": text(shape="*".join(SUMS))}),
    "a shape of sums": (limits.DIM_TERMS, {".pir": text(f"%y = reshape(%x) {{shape = [{', '.join(SUMS)}]}}")}),
    "a wide function": (limits.DIM_OPERANDS, {".pir": text(shape=f"max({', '.join(f'a{n}' for n in range(5000))})")}),
    "a dim that squares": (
        limits.DIM_LETTERS,
        {".pir": text("%c = unsqueeze(%x) {axis = [1]} %y = add(%c, %x) %x = reshape(%y) {shape = [-1]}\n" * 64)},
    ),
    "a deep dim": (limits.DIM_DEPTH, {".pir": text(shape="$a//(" * 60 + "$b" + ")" * 60)}),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder, paths = tmp_path_factory.mktemp("limits"), []
    for name, (_, files) in CASES.items():
        paths.append(folder / f"{name}{next(iter(files))}")
        for suffix, content in files.items():
            with (folder / f"{name}{suffix}").open("wb") as file:
                if isinstance(content, int):
                    file.truncate(content)
                else:
                    file.write(content.encode() if isinstance(content, str) else content)
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each of its threads would take a share of the memory
    loader = subprocess.run([sys.executable, "-c", LOADER, *paths], capture_output=True, env=environment, cwd=folder)
    for file in folder.iterdir():
        file.unlink()
    assert loader.returncode == 0, loader.stderr.decode()
    return dict(zip(CASES, map(json.loads, loader.stdout.splitlines()), strict=True))


def test_each_case_is_refused_by_its_limit(outcomes):
    for name, (limit, _) in CASES.items():
        assert outcomes[name].startswith("LimitError") and f"{name}." in outcomes[name], outcomes[name]
        assert f"at most {limit.most:,} {limit.unit}" in outcomes[name]


def test_each_limit_is_tried_and_stated():
    page = (ROOT / "docs" / "saved-format.md").read_text()
    for limit in (each for each in vars(limits).values() if isinstance(each, limits.Limit)):
        assert limit in {tried for tried, _ in CASES.values()}
        assert f"| {limit.most:,} | {limit.unit}" in page


def test_a_program_at_the_limits_is_read_back():
    depth, dim = limits.REGION_DEPTH.most, "$a//(" * limits.DIM_DEPTH.most + "$b" + ")" * limits.DIM_DEPTH.most
    feeds = f'%a = data() {{name = "a", shape = [$a, $b]}} %b = data() {{name = "b", shape = {[1] * 32}}}'
    innermost = f"%d = full() {{shape = [], value = {dim}}}"
    nest = "if(%c) region() {" * depth + innermost + "cf.yield([]) } region() { cf.yield([]) }" * depth
    program = pg.ir.parse(text(FLAG, feeds, nest, shape=[1 << 42]))
    assert str(pg.ir.parse(str(program))) == str(program)


def test_what_could_not_be_read_is_not_saved(tmp_path):
    b = pg.ir.Builder()
    flag = b.data("flag", [], "bool")

    def nest(depth):
        if depth:
            b.create("if", flag, regions=[b.region((), lambda: nest(depth - 1)), b.region((), tuple)])
        return ()

    nest(limits.REGION_DEPTH.most + 1)
    with pytest.raises(LimitError, match="regions"):
        pg.save(b.program, tmp_path / "deep.piragua")


def test_arithmetic_on_sizes_that_outgrows_a_dim_is_left_to_kernels():
    b = pg.ir.Builder()
    size = b.shape64(b.data("x", ["n"])) + 1
    for _ in range(40):
        size = size * size
    b.fetch(size, "out")
    expected = pow(3, 2**40, 2**64)
    assert pg.Executor(b.program, use_cinn=False).run({"x": [0, 0]})[0].view("uint64") == expected
