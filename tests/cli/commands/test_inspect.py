import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import piragua as pg
import pytest
from paddle_files import op, write_model
from support import build

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def two_layers(b, x, w):
    return b.argsort(b.matmul(b.relu(b.matmul(x, w)), w))[0] + 1


def test_inspect(piragua):
    rows = piragua("inspect model --kernels").rows
    for row in ["feed x float32 [x_0, 1, 4, 4]", "fetch fetch_name_0 float32 [x_0, 1, 2, 2]", "cpu 1 0 0 0"]:
        assert row in rows
    assert "2 parameters of 16 B, and 4 ops: full_int_array=1, pool2d=1, multiply=1, add=1" in rows
    assert "0 fused cpu pool2d, multiply, add f32[x_0, 1, 2, 2]" in rows
    assert "planned memory size for x [1, 1, 4, 4]" in rows
    assert "cpu 0 3 0 0" in piragua("inspect model --no-cinn").rows


def test_kernels_memory_and_reasons(piragua):
    pg.save(build(two_layers, [None, 8], [8, 8]), "p.pir")
    document = piragua("inspect p.pir --shape x0=1000,8 --why --json").json
    kernels = [(each["kind"], each["ops"]) for each in document["instructions"]]
    assert kernels == [("fused", "matmul, relu"), ("fused", "matmul"), ("library", "argsort"), ("fused", "add")]
    memory = document["memory"]
    assert (memory["arena_values"], memory["arena_bytes_without_reuse"]) == (1, 32_000)
    assert 32_000 <= memory["arena_bytes"] < 33_000
    assert memory["other_peak_bytes"] == 32_000 + 32_000 + 64_000  # the operand and both results of argsort
    reasons = {
        (each["producer"].split()[0], each["consumer"].split()[0]): each["reason"] for each in document["not_fused"]
    }
    assert reasons == {
        ("pd_op.relu", "pd_op.matmul"): "a contraction reads each element many times",
        ("pd_op.matmul", "pd_op.argsort"): "argsort has no fused form, and runs on a library kernel",
        ("pd_op.argsort", "pd_op.add"): "argsort has no fused form, and runs on a library kernel",
    }
    assert "a contraction reads each element many times" in piragua("inspect p.pir --why").out


def test_memory_that_cannot_be_planned_yet_is_said_so(piragua):
    pg.save(build(lambda b, x: b.nonzero(x) + 1, [2, None]), "p.pir")
    assert piragua("inspect p.pir --json").json["memory"] is None
    assert "--shape x0=2,N" in " ".join(piragua("inspect p.pir").rows)
    assert "Not counted: 2 values that the data gives a size" in piragua("inspect p.pir --shape 2,5").out


def test_the_graph_has_the_executors_edges(piragua):
    pg.save(program := build(lambda b, x: [b.cumprod(b.exp(x), 0), b.argsort(x)[0]], [8]), "p.pir")
    piragua("inspect p.pir --graph graph.dot")
    lines = [line.split() for line in Path("graph.dot").read_text().splitlines() if "->" in line]
    drawn = {(int(line[0].strip('"')), int(line[2].strip('"'))) for line in lines if line[0] != "feed0"}
    assert drawn == {(earlier.number, later.number) for earlier, later in pg.Executor(program).graph.edges}
    assert len(lines) - len(drawn) == 2


def test_copies_are_counted_and_places_have_colours(piragua, mixed_places):
    rows = piragua("inspect mixed.pir --place gpu:0 --kernels --graph graph.dot").rows
    assert {"cpu 0 2 0 0", "gpu:0 1 0 2 0"} <= set(rows)  # `y` goes in, and the fetch comes out
    colours = dict(re.findall(r'label="#\d+ (\w+).*fillcolor="(.*)"', Path("graph.dot").read_text()))
    assert colours["full"] == colours["print"]
    assert len({colours["print"], colours["memcpy_h2d"], colours["relu"]}) == 3


def test_control_flow_is_looked_into(piragua):
    @pg.to_static(input_spec=[pg.InputSpec([4], "float32")])
    def branch(x):
        return pg.cond(x.sum() > 0, lambda: pg.exp(x), lambda: pg.tanh(x))

    pg.save(branch.program, "p.pir")
    document = piragua("inspect p.pir --why --graph graph.dot --json").json
    assert [(each["number"], each["ops"]) for each in document["instructions"][1:]] == [
        ("1", "if"),
        ("1.0.0", "exp"),
        ("1.1.0", "tanh"),
    ]
    assert [each["reason"] for each in document["not_fused"]] == ["if is control flow"]
    assert Path("graph.dot").read_text().count("subgraph") == 2


@needs_graphviz
def test_names_stay_text_in_the_picture(piragua):
    names = ['"] ; a -> b [x="', "\\N\\l&lt;<b>图</b>\\", "line\nbreak"]
    b = pg.ir.Builder()
    for name in names:
        b.fetch(b.data(name, [1]), f"{name}!")
    pg.save(b.program, "p.pir")
    piragua("inspect p.pir --graph graph.svg")
    texts = [text.text for text in ElementTree.parse("graph.svg").findall(".//{*}text")]
    assert {names[0], names[1], "line\\nbreak", f"#1 {names[1]}!"} <= set(texts)


def test_a_model_with_unsupported_ops_is_still_described(piragua, refused, folder):
    write_model(folder / "odd", more_ops=[op("levitate", [7], 20), op("levitate", [20], 21), op("vanish", [21], 22)])
    document = piragua("inspect odd --json").json
    assert document["unsupported_ops"] == {"pd_op.levitate": 2, "pd_op.vanish": 1}
    assert document["feeds"] == [{"name": "x", "dtype": "float32", "shape": ["?", 1, 4, 4]}]
    assert (document["ops"]["pd_op.pool2d"], document["instructions"]) == (1, None)
    assert document.keys() == piragua("inspect model --json").json.keys()
    assert "pd_op.levitate 2" in piragua("inspect odd").rows
    refused("inspect odd --graph graph.dot", "ops that piragua lacks")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("nowhere", "nowhere: No such file"),
        ("model --graph graph.txt", "must end in .dot"),
        ("model --graph graph.svg", "needs Graphviz"),
        ("model --graph graph.dot --shape 1,1,4,5", "but has shape [1, 1, 4, 5]"),
        ("model --why --no-cinn", "--why explains fusion"),
    ],
)
def test_bad_input(refused, monkeypatch, line, message):
    monkeypatch.setenv("PATH", "")
    refused(f"inspect {line}", message)


LOOPS = """program {
  %x = data() {name = "x", shape = [4]}
  %go = data() {name = "go", shape = [], dtype = "bool"}
  %y = while(%go, [%x]) region(%now: f32[4]) {
    %next = STEP(%now)
    %largest = max(%next)
    %again = less_than(%largest, %largest)
    cf.yield([%again, %next])
  }
  fetch(%y) {name = "y"}
}"""


@pytest.mark.parametrize(("step", "expected"), [("exp", "nothing"), ("cumprod", "while=1, cumprod=1")])
def test_it_says_what_still_runs_in_python(piragua, step, expected):
    Path("loop.pir").write_text(LOOPS.replace("STEP", step))
    assert f"Python runs: {expected}" in piragua("inspect loop.pir").out
